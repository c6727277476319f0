"""What tests have to do differently in a build with sanitizers. scripts/test-sanitized collects the reports."""

import json
import os
import sys

from support.programs import BUILD


def introspect(topic):
    """What Meson says about the build."""
    return json.loads((BUILD / f"meson-info/intro-{topic}.json").read_text())


# As -fsanitize takes them, or "none".
SANITIZERS = next(option["value"] for option in introspect("buildoptions") if option["name"] == "b_sanitize")
SANITIZED = SANITIZERS != "none"

# The folder that every process writes its reports to, under scripts/test-sanitized.
REPORTS = os.environ.get("TPUD_SANITIZER_REPORTS")

# A Python that can load this build's libedgetpu.
LIBEDGETPU_PYTHON = BUILD / "tests/delegate/python" if SANITIZED else sys.executable


def sanitizer_settings():
    """The variables to pass on to a program that starts with an empty environment."""
    return {name: value for name, value in os.environ.items() if name.endswith("SAN_OPTIONS")}
