"""Ill-behaved clients cost the daemon only so much, and only while they stay. tests/bench times them."""

import os
import socket
from pathlib import Path

import pytest
import unruly
from support.daemon import ORDINARY_USER, wait_until
from support.iterators import Iterator, count_to
from support.sanitizers import SANITIZED
from unruly.descriptors import deaf_listener, lingering_socket
from unruly.idlers import descriptors_in_flight
from unruly.wire import last_words, line, request

MEGABYTE = 1e6


def open_files(daemon):
    return len(os.listdir(f"/proc/{daemon.process.pid}/fd"))


def memory(daemon, field):
    lines = Path(f"/proc/{daemon.process.pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 for line in lines if line.startswith(field))


@pytest.mark.parametrize("name", unruly.CLIENTS)
def test_the_daemon_withstands_a_client_that(make_daemon, name):
    daemon = unruly.start(make_daemon())
    files, resident = open_files(daemon), memory(daemon, "VmRSS")
    with unruly.CLIENTS[name](daemon):
        assert daemon.call("shutdown", devices=["sim63"])["success"]
        assert open_files(daemon) < 3000

    wait_until(lambda: daemon.call("status")["clients"] == 1, "its connections to close")
    # The user's pool of shared memory stays, for the next process.
    wait_until(lambda: open_files(daemon) <= files + 2, "its descriptors to close")
    # A sanitizer holds on to freed memory.
    if not SANITIZED:
        assert memory(daemon, "VmHWM") < resident + 256 * MEGABYTE
        wait_until(lambda: memory(daemon, "VmRSS") < resident + 32 * MEGABYTE, "its memory to be freed")
    assert daemon.call("shutdown")["success"]


def test_a_lingering_socket_does_not_hold_up_the_daemon_s_exit(daemon):
    with deaf_listener() as listener, daemon.connect(daemon.guest_socket) as guest:
        with lingering_socket(listener) as fd:
            socket.send_fds(guest.socket, [line(request("status")) + b"{"], [fd])
        assert "result" in guest.read()
        assert daemon.stop() == 0


def test_what_a_client_wrote_before_it_left_is_started_however_long_that_takes(ready):
    daemon = ready(1)
    with daemon.connect() as connection:
        connection.write(line(request("rpc.discover")) * 60 + line({"jsonrpc": "2.0", "method": "shutdown"}))
    daemon.wait_for("sim0", state="off")


@pytest.fixture
def held_back(simulate):
    """A daemon, and a connection that has not read 17 replies with descriptors."""
    daemon = simulate(1)
    with daemon.connect() as connection:
        [element] = Iterator(connection).init(count_to(1)).get(encoding="shared")
        connection.write(line(request("memory.open", memory=element["memory"])) * 17)
        wait_until(lambda: descriptors_in_flight(connection) == 16)
        yield daemon, connection


@pytest.mark.parametrize("leave", [socket.socket.close, lambda end: end.shutdown(socket.SHUT_RDWR)])
def test_a_client_may_leave_while_its_descriptors_are_held_back(held_back, leave):
    daemon, connection = held_back
    leave(connection.socket)
    wait_until(lambda: daemon.call("status")["clients"] == 1, "its connection to close")


def test_a_client_may_go_on_writing_while_its_descriptors_are_held_back(held_back):
    _, connection = held_back
    connection.write((b" " * 1000 + line(request("status"))) * 1000 + line(request("status", padding="x" * 600_000)))
    connection.socket.shutdown(socket.SHUT_WR)
    assert len(list(iter(connection.read, None))) == 17 + 1000 + 1
    assert len(connection.descriptors) == 17


def test_a_user_who_fills_the_daemon_locks_nobody_else_out(simulate, as_root):
    daemon = simulate(1, "--max-connections", 16)
    with unruly.CLIENTS["opens_every_connection"](daemon):
        assert daemon.tpuctl_json("list", **ORDINARY_USER)["devices"]


def test_an_administrator_s_leaking_process_leaves_room_for_another(simulate):
    daemon = simulate(1, "--max-connections", 16)
    first = daemon.connect()
    wait_until(lambda: first.call("status")["clients"] == 1)
    for _ in range(15):
        daemon.connect().call("status")
    assert "max-connections" in last_words(daemon.connect())
    assert daemon.tpuctl_json("shutdown")["success"]
