"""The manual agrees with the programs. tests/vm runs the commands of the README and of the getting-started page."""

import json
import re
import subprocess
import sys
from pathlib import PurePath

import pytest
from support.programs import BUILD, SOURCE, TPUCTL, TPUD

DOCS = SOURCE / "docs"
CLIENTS = re.findall(r"```(sh|python)\n(.*?)```", (DOCS / "protocol.md").read_text(), re.DOTALL)


def output(*command, **options):
    return subprocess.check_output(command, text=True, timeout=60, **options)


@pytest.mark.parametrize(("language", "code"), CLIENTS, ids=["socat", "nc", "python"])
def test_the_protocol_page_s_clients(simulate, language, code):
    daemon = simulate(1, scale=0.1)
    reply = json.loads(output(sys.executable if language == "python" else "sh", "-c", code, env=daemon.env))
    assert reply["result"]["success"] is True
    assert daemon.states() == {"sim0": "ready" if "initialize" in code else "off"}


def test_the_method_reference_is_the_method_table(monkeypatch):
    monkeypatch.setenv("TPUD_BUILD_DIR", str(BUILD))
    assert (DOCS / "methods.md").read_text() == output(SOURCE / "scripts/method-reference")


def test_every_setting_is_documented():
    flags = set(re.findall(r"(?m)^  --([\w-]+)", output(TPUD, "--help"))) - {"version", "config", "check-config"}
    assert "simulate" in flags
    assert not {flag for flag in flags if f"`{flag}`" not in (DOCS / "configuration.md").read_text()}


def test_every_verb_is_documented():
    verbs = re.findall(r"(?m)^  ([a-z]+)", output(TPUCTL, "--help"))
    assert "shutdown" in verbs
    assert not {verb for verb in verbs if not re.search(f"`{verb}[ `]", (DOCS / "tpuctl.md").read_text())}


def test_includes_follow_the_architecture_page():
    table = (DOCS / "architecture.md").read_text().partition("| In `lib/` |")[2].partition("\n\n")[0]
    allowed = {}
    for name, uses in re.findall(r"(?m)^\| `(\w+)` \|.*\|(.*)\|$", table):
        allowed[f"lib/{name}"] = {f"lib/{name}"}.union(*(allowed[f"lib/{each}"] for each in re.findall(r"\w+", uses)))
    assert set(allowed) == {f"lib/{each.name}" for each in (SOURCE / "lib").iterdir() if each.is_dir()}
    allowed |= {
        "hal": {"lib", "hal"},
        "daemon": {"lib", "hal", "daemon"},
        "cli": {"lib", "hal/types.hpp", "cli"},
        **{f"drivers/{each.name}": {"lib", "hal", f"drivers/{each.name}"} for each in (SOURCE / "drivers").iterdir()},
    }
    strays = {
        str(file.relative_to(SOURCE))
        for folder, uses in allowed.items()
        for file in (SOURCE / folder).rglob("*.[ch]pp")
        for header in re.findall(r'(?m)^#include "(.*)"', file.read_text())
        if not any(PurePath(header).is_relative_to(each) for each in uses)
    }
    assert strays == {"daemon/drivers.cpp"}


def test_links_lead_somewhere():
    def anchors(page):
        return {
            re.sub(r"[^\w -]", "", title).lower().replace(" ", "-")
            for title in re.findall(r"(?m)^#+ (.*)", page.read_text())
        }

    broken = []
    for page in [*SOURCE.glob("*.md"), *DOCS.glob("*.md")]:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert not broken
