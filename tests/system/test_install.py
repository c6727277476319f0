"""What `meson install` gives besides the programs: the client library, the manual pages and the completion."""

import os
import re
import shlex
import subprocess

import pytest
from support.inference import simulated_outputs
from support.models import Model, Tensor
from support.programs import BUILD, SOURCE, TPUCTL, TPUD
from support.sanitizers import SANITIZED, SANITIZERS, introspect

MAIN = """
#include <cstdio>

int main() {
    const Tensor scores = classify(Tensor::adopt({DType::Uint8, {1, 4}}, Bytes(4, 7)));
    std::fwrite(scores.bytes.data(), 1, scores.bytes.size(), stdout);
}
"""


def output(*command, **options):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, **options).stdout


def listed(section, help_text):
    """The first word of each entry in a section of the help."""
    body = help_text.partition(f"\n{section}:\n")[2].partition("\n\n")[0]
    return re.findall(r"(?m)^  (?:-\w,)?([a-z0-9-]+)", body)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    output("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", folder)
    return folder


def test_the_documented_example_runs_against_the_installed_library(installed, ready, tmp_path):
    [description] = installed.rglob("tpud-client.pc")
    environment = os.environ | {"PKG_CONFIG_PATH": str(description.parent)}
    prefix = output("pkg-config", "--variable=prefix", "tpud-client", env=environment).strip()
    text = description.read_text()
    description.write_text(text.replace(f"prefix={prefix}", f"prefix={installed}{prefix}"))
    flags = shlex.split(output("pkg-config", "--cflags", "--libs", "tpud-client", env=environment))

    example = re.search(r"(?s)```cpp\n(.*?)```", (SOURCE / "docs/sharing.md").read_text())[1]
    headers = "".join(f'#include "{header}"\n' for header in installed.rglob("*.hpp"))
    (tmp_path / "example.cpp").write_text(example + headers + MAIN)
    output(*compiler(), "-std=c++20", "example.cpp", *flags, "-o", "example", cwd=tmp_path)

    model = Model("mobilenet", inputs=[Tensor((1, 4))], outputs=[Tensor((1, 10))])
    model.write(tmp_path)
    ran = subprocess.run(["./example"], cwd=tmp_path, env=ready(1).env, stdout=subprocess.PIPE, check=True)
    assert [ran.stdout] == simulated_outputs(model.tflite(), [b"\7" * 4], [10])


def compiler():
    """A library that was built with sanitizers needs them, from the same compiler, at the link as well."""
    if not SANITIZED:
        return ["c++"]
    [tpud] = [each for each in introspect("targets") if each["name"] == "tpud"]
    return [*tpud["target_sources"][0]["compiler"], f"-fsanitize={SANITIZERS}"]


@pytest.mark.parametrize(("page", "program"), [("tpuctl.1", TPUCTL), ("tpud.8", TPUD)])
def test_the_manual_pages_have_every_verb_and_flag(installed, page, program):
    [file] = installed.rglob(page)
    text = file.read_text().replace("\\-", "-")

    def check(*verbs):
        help_text = output(program, *verbs, "--help")
        for verb in listed("Verbs", help_text):
            check(*verbs, verb)
        if verbs and listed("Verbs", help_text):
            return
        part = text.partition(f"\\&{' '.join([program.name, *verbs])} [OPTIONS]")[2].partition("\n.SS")[0]
        assert part, verbs
        assert set(listed("Options", help_text)) - {"--help"} == set(re.findall(r"\\&(?:-\w,)?(--[a-z0-9-]+)", part))

    check()


def complete(line, env=None):
    words = line.split(" ")
    script = 'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _tpud "$1" "${@: -1}" "${@: -2:1}"; '
    command = ["bash", "-c", script + 'echo "${COMPREPLY[*]}"', SOURCE / "manual/completion.bash"]
    return output(*command, BUILD / words[0], *words[1:], env=env).split()


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("tpuctl ini", ["initialize", "init"]),
        ("tpuctl --json shut", ["shutdown"]),
        ("tpuctl firmware ", ["import"]),
        ("tpuctl wait --s", ["--socket", "--state"]),
        ("tpuctl set --clock ", ["low", "medium", "high", "max"]),
        ("tpuctl sim inject sim0 we", ["wedge"]),
        ("tpuctl run ", []),
        ("tpuctl run --labels ", []),
        ("tpud --sim", ["--sim-time-scale", "--simulate"]),
        ("tpud --log-level w", ["warning"]),
    ],
)
def test_completion(line, expected):
    assert complete(line, os.environ | {"TPUD_SOCKET": "/dev/null"}) == expected


def test_completion_offers_every_verb():
    assert set(complete("tpuctl ")) >= set(listed("Verbs", output(TPUCTL, "--help"))) > {"initialize"}


def test_completion_asks_the_daemon_for_its_devices(simulate):
    daemon = simulate(2)
    assert complete("tpuctl init ", daemon.env) == ["sim0", "sim1"]
    assert complete(f"tpuctl --socket {daemon.socket} run --device ") == ["sim0", "sim1"]


def test_the_package_has_the_version_and_the_needs_of_the_build():
    version = output(TPUD, "--version").split()[1]
    assert (SOURCE / "debian/changelog").read_text().startswith(f"tpud ({version})")
    needs = re.findall(r"(?m)^\S+-dev$", (SOURCE / "scripts/packages/build").read_text())
    assert set(needs) == set(re.findall(r"(?m)^ (\S+-dev)\b.*,$", (SOURCE / "debian/control").read_text()))
