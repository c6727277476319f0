"""tpuctl top, in a real terminal."""

import os
import shlex
import signal
import subprocess

import pytest
from support.daemon import wait_until
from support.inference import Loaded
from support.models import Model
from support.programs import TPUCTL


class Top:
    """Runs top in a tmux of its own, under a script that says how it ended and what it left of the terminal."""

    def __init__(self, daemon):
        self.daemon = daemon
        top = shlex.join(["sh", "-c", 'echo $$ >pid; exec "$0" top --interval 0.05', str(TPUCTL)])
        script = (
            f'trap : INT; before=$(stty -g); {top}; code=$?; [ "$(stty -g)" = "$before" ] && echo "left $code"; cat'
        )
        self.tmux("new-session", "-d", "-x", 80, "-y", 24, "-c", daemon.folder, "sh", "-c", script)

    def tmux(self, *words):
        command = ["tmux", "-u", "-f", os.devnull, "-S", self.daemon.folder / "tmux", *map(str, words)]
        env = self.daemon.env | {"LC_ALL": "C.UTF-8"}
        return subprocess.run(command, env=env, capture_output=True, encoding="utf-8", check=True).stdout

    def shows(self, *texts, such_that=lambda lines: True):
        def look():
            screen = self.tmux("capture-pane", "-p")
            return all(text in screen for text in texts) and such_that(screen.splitlines())

        wait_until(look, f"the screen to show {texts}")


@pytest.fixture
def watch(make_daemon):
    """Depends on make_daemon so as to be cleaned up first."""
    started = []
    yield lambda daemon: started.append(Top(daemon)) or started[-1]
    for top in started:
        top.tmux("kill-server")


def test_it_shows_devices_graphs_clients_and_events_at_any_size(ready, watch):
    daemon = ready(2)
    top = watch(daemon)
    model = Loaded(daemon.connect(), Model("猫" * 40))
    model.run()
    daemon.inject("sim1", "unplug")
    top.shows("1 ready", "°C", "▁▁▁", "猫…", "QUEUE", "sim1: the device is no longer plugged in", "EVENT")
    for columns, rows in (132, 50), (3, 2), (72, 14), (80, 24):
        top.tmux("resize-window", "-x", columns, "-y", rows)
        if columns > 3:
            top.shows("sim0", "sim1", "PID", "EVENT", such_that=lambda lines, width=columns: len(lines[0]) == width)


def test_many_devices_scroll_and_leave_room_for_the_rest(ready, watch):
    top = watch(ready(64))
    top.shows("1 to ", "of 64", "sim0 ", "No clients", "EVENT")
    top.tmux("send-keys", "Down")
    top.shows("2 to ", such_that=lambda lines: lines[3].startswith("sim1 "))


def test_it_waits_for_a_daemon_that_restarts(ready, watch):
    daemon = ready(1)
    top = watch(daemon)
    top.shows("1 ready")
    daemon.stop()
    top.shows("Waiting for tpud", "not running")
    daemon.start()
    top.shows("1 ready")


@pytest.mark.parametrize(("how", "code"), [("q", 0), ("C-c", 130), (signal.SIGTERM, 143)])
def test_it_gives_the_terminal_back(daemon, watch, how, code):
    top = watch(daemon)
    top.shows("4 devices")
    modes = ("display-message", "-p", "#{alternate_on} #{cursor_flag} #{wrap_flag}")
    assert top.tmux(*modes) == "1 0 0\n"
    if isinstance(how, str):
        top.tmux("send-keys", how)
    else:
        os.kill(int((daemon.folder / "pid").read_text()), how)
    top.shows(f"left {code}")
    assert top.tmux(*modes) == "0 1 1\n"


def test_without_a_terminal_it_prints_one_summary(daemon):
    done = daemon.tpuctl("top")
    assert done.returncode == 0 and "sim3" in done.stdout and "\x1b" not in done.stdout
