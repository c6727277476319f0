#!/usr/bin/env python3
"""Usage: man_page.py TEMPLATE VERSION COMMAND...

Prints a manual page: the template, with what COMMAND and each of its verbs say to --help filled in.
"""

import re
import string
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

# A name, and its meaning: beside it, or on the next line if the name is long.
ENTRY = re.compile(r"^  (\S.*?)(?:\n? {2,}(\S.*))?$", re.MULTILINE)
SECTION = re.compile(r"^(\w+):\n((?:  .*\n)+)", re.MULTILINE)


@dataclass
class Help:
    summary: str
    usage: str
    sections: dict[str, list[tuple[str, str]]]


def ask(command: list[str]) -> Help:
    text = subprocess.run([*command, "--help"], stdout=subprocess.PIPE, text=True, check=True).stdout
    summary, _, rest = text.partition("\nUsage: ")
    return Help(summary, rest.splitlines()[0], {name: ENTRY.findall(body) for name, body in SECTION.findall(rest)})


def roff(text: str) -> str:
    return r"\&" + text.replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq")


def options(page: Help) -> Iterator[str]:
    for name, meaning in page.sections.get("Arguments", []) + page.sections.get("Options", []):
        if name != "-h,--help":
            yield from (".TP", rf"\fB{roff(name.replace(' REQUIRED', ''))}\fR", roff(meaning))


def verbs(command: list[str], page: Help) -> Iterator[str]:
    for names, _ in page.sections.get("Verbs", []):
        name, *aliases = names.split(", ")
        verb = ask([*command, name])
        if "Verbs" not in verb.sections:
            yield from (f'.SS "{roff(verb.usage)}"', roff(verb.summary + "."))
            yield from (rf"Also called \fB{alias}\fR." for alias in aliases)
            yield from options(verb)
        yield from verbs([*command, name], verb)


def main(template: str, version: str, *words: str) -> None:
    command = list(words)
    page = ask(command)
    parts = {"usage": roff(page.usage), "options": "\n".join(options(page)), "verbs": "\n".join(verbs(command, page))}
    sys.stdout.write(string.Template(Path(template).read_text()).substitute(parts, version=version))


if __name__ == "__main__":
    main(*sys.argv[1:])
