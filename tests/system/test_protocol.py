"""JSON-RPC 2.0 on the socket: the specification, framing, limits and permissions."""

import json
import os
import socket

import pytest
from support.daemon import ORDINARY_USER, wait_until
from support.rpc import RpcError, refused

STATUS = '{"jsonrpc":"2.0","id":"s\\"é","method":"status","params":{}}'
SHUTDOWN = '{"jsonrpc":"2.0","id":9,"method":"shutdown"}'


def exchange(daemon, *pieces):
    """Everything that the daemon says to a client that sends these and then half-closes."""
    with daemon.connect() as connection:
        for piece in pieces:
            connection.write(piece)
        connection.socket.shutdown(socket.SHUT_WR)
        return list(iter(connection.read, None))


def gist(reply):
    """An id with its error code, or with "result"."""
    if isinstance(reply, list):
        return sorted(map(gist, reply), key=str)
    assert reply["jsonrpc"] == "2.0" and ("result" in reply) != ("error" in reply)
    if "error" in reply:
        assert reply["error"]["message"] and reply["error"]["data"]["status"]
    return reply["id"], reply["error"]["code"] if "error" in reply else "result"


# The exchanges in section 7 of the specification, with our methods where it needs one that exists.
@pytest.mark.parametrize(
    ("request_text", "expected"),
    [
        ('{"jsonrpc": "2.0", "method": "events.list", "params": [42, 23], "id": 1}', [(1, "result")]),
        ('{"jsonrpc": "2.0", "method": "events.list", "params": {"limit": 23, "after": 42}, "id": 3}', [(3, "result")]),
        ('{"jsonrpc": "2.0", "method": "update", "params": [1,2,3,4,5]}', []),
        ('{"jsonrpc": "2.0", "method": "status"}', []),
        ('{"jsonrpc": "2.0", "method": "foobar", "id": "1"}', [("1", -32601)]),
        ('{"jsonrpc": "2.0", "method": "foobar, "params": "bar", "baz]', [(None, -32700)]),
        ('{"jsonrpc": "2.0", "method": 1, "params": "bar"}', [(None, -32600)]),
        ('[\n  {"jsonrpc": "2.0", "method": "status", "id": "1"},\n  {"jsonrpc": "2.0", "method"\n]', [(None, -32700)]),
        ("[]", [(None, -32600)]),
        ("[1]", [[(None, -32600)]]),
        ("[1,2,3]", [[(None, -32600)] * 3]),
        (
            """[{"jsonrpc": "2.0", "method": "initialize", "id": "1"},
                {"jsonrpc": "2.0", "method": "notify_hello", "params": [7]},
                {"foo": "boo"},
                {"jsonrpc": "2.0", "method": "foo.get", "params": {"name": "myself"}, "id": "5"},
                {"jsonrpc": "2.0", "method": "status", "id": "9"}]""",
            [[("1", "result"), ("5", -32601), ("9", "result"), (None, -32600)]],
        ),
        ('[{"jsonrpc": "2.0", "method": "status"}, {"jsonrpc": "2.0", "method": "notify_hello", "params": [7]}]', []),
        ('{"jsonrpc": "2.0", "method": "status", "id": null}', [(None, "result")]),
        ('{"jsonrpc": "2.0", "method": "status", "id": -1.5}', [(-1.5, "result")]),
        ('{"jsonrpc": "1.0", "method": "status", "id": 1}', [(1, -32600)]),
        ('{"jsonrpc": "2.0", "method": "status", "id": {}}', [(None, -32600)]),
        ('{"jsonrpc": "2.0", "method": "status", "params": [1], "id": 1}', [(1, -32602)]),
        ("42", [(None, -32600)]),
    ],
)
def test_specification(daemon, request_text, expected):
    replies = [gist(reply) for reply in exchange(daemon, request_text, "\n", STATUS)]
    replies.remove(('s"é', "result"))
    assert replies == expected


def test_every_split_is_answered_and_every_prefix_is_an_error(daemon):
    request = STATUS.encode()
    for cut in range(1, len(request)):
        assert [gist(reply) for reply in exchange(daemon, request[:cut])] == [(None, -32700)]
        with daemon.connect() as connection:
            connection.write(request[:cut])
            # The daemon has read the first part by the time that it answers a later connection.
            daemon.call("status")
            connection.write(request[cut:])
            assert gist(connection.read()) == ('s"é', "result")


def test_layouts(daemon):
    pretty = json.dumps(json.loads(STATUS), indent=2).replace("\n", "\r\n")
    replies = exchange(daemon, "\ufeff", STATUS, STATUS, "\r\n\r\n", pretty, "\n", STATUS * 500)
    assert [gist(reply) for reply in replies] == [('s"é', "result")] * 503


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        (b"hello", "parse error"),
        (b"{not json", "column 2"),
        (b'{"a":"\xff"}', "UTF-8"),
        (b"\x00\x01\x02", "parse error"),
        (b'{"a":1e999}', "overflow"),
        (b"[" * 100_000 + b"]" * 100_000, "max-nesting"),
        (b'{"a":"' + b"x" * 5_000_000 + b'"}', "max-message-bytes"),
        (b'["' + b"x" * 100_000 + b'", tru]', "parse error"),
        (json.dumps([1] * 257).encode(), "max-batch-length"),
        (b'{"jsonrpc":"2.0","method":"shutdown","parms":{"devices":["sim0"]}}', "'parms'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_answered_at_once_and_the_connection_carries_on(ready, bad, words):
    connection = ready(1).connect()
    connection.write(bad + b"\n")
    message = connection.read()["error"]["message"]
    assert words in message and len(message) < 300
    assert connection.call("status")["ready"] == 1


@pytest.mark.parametrize("broken", ["[\n  oops,\n  %s\n]", "[\n{}\n%s\n]", '{ oops\n"params":\n%s\n}', "[{}\n%s\n]"])
def test_no_inner_line_of_a_broken_request_is_run(ready, broken):
    *errors, status = exchange(ready(1), broken % SHUTDOWN, "\n", STATUS)
    assert {gist(error) for error in errors} == {(None, -32700)}
    assert status["result"]["ready"] == 1


def test_parameters_are_refused_by_name(daemon):
    for method, params, words in [
        ("shutdown", {"device": "sim0"}, "unknown parameter 'device'; it takes devices, force"),
        ("shutdown", {"force": "yes"}, "'force' must be true or false"),
        ("shutdown", {"timeout_seconds": -1}, "'timeout_seconds' must be from 0"),
        ("reset", {}, "'devices' is missing"),
        ("devices.set", {"clock": "turbo"}, "low, medium, high, max"),
        ("sim.inject", {"device": "sim0", "fault": "fire"}, "fail_initialize"),
    ]:
        with refused("INVALID_ARGUMENT", words) as errors:
            daemon.call(method, **params)
        assert errors[0].code == -32602 and errors[0].message.startswith(method)


def test_a_half_closed_client_gets_its_replies_and_they_may_overtake(simulate):
    slow = '{"jsonrpc":"2.0","id":1,"method":"initialize"}'
    assert [reply["id"] for reply in exchange(simulate(1, scale=0.2), slow + STATUS)] == ['s"é', 1]


def test_a_half_closed_client_is_dropped_when_it_hangs_up(daemon):
    with daemon.connect() as connection:
        connection.call("events.subscribe")
        connection.socket.shutdown(socket.SHUT_WR)
        daemon.call("initialize", devices=["sim0"])
        assert connection.notification()["device"] == "sim0"
    wait_until(lambda: daemon.call("status")["clients"] == 1)


def test_a_reply_past_the_limit_becomes_an_error(simulate):
    with refused("RESOURCE_EXHAUSTED", "max-reply-bytes"):
        simulate(8, "--max-reply-bytes", 2000).call("devices.list")


def test_a_batch_s_waiting_replies_count_towards_the_memory_limit(simulate):
    batch = json.dumps([{"jsonrpc": "2.0", "id": i, "method": "devices.list"} for i in range(100)])
    [replies] = exchange(simulate(64, "--max-user-memory-bytes", 2_000_000), batch)
    assert "result" in replies[0] and "max-user-memory-bytes" in replies[-1]["error"]["message"]


def test_nobody_is_an_administrator_on_the_guest_socket(ready):
    daemon = ready(1)
    guest = daemon.connect(daemon.guest_socket)
    privileged = [each["name"] for each in guest.call("rpc.discover")["methods"] if each["x-administrator"]]
    assert {"initialize", "shutdown", "reset", "devices.set", "devices.forget", "sim.inject"} <= set(privileged)
    for method in privileged:
        with refused("PERMISSION_DENIED", "guest"):
            guest.call(method)
    assert guest.call("devices.list")["devices"][0]["state"] == "ready"


def test_an_ordinary_user_can_list_and_cannot_shut_down(ready, as_root):
    daemon = ready(1, "--admin-group", "daemon")
    assert daemon.tpuctl_json("list", **ORDINARY_USER)["devices"][0]["state"] == "ready"
    done = daemon.tpuctl("shutdown", **ORDINARY_USER)
    assert done.returncode == 4 and "usermod -aG daemon" in done.stderr
    assert daemon.states() == {"sim0": "ready"}

    stranger = daemon.tpuctl("list", **ORDINARY_USER | {"extra_groups": []})
    assert stranger.returncode == 4 and "no permission to open the socket" in stranger.stderr
    assert daemon.tpuctl_json("shutdown", **ORDINARY_USER | {"extra_groups": [os.getegid(), "daemon"]})["success"]


def test_every_method_that_is_discovered_exists(daemon):
    for method in daemon.call("rpc.discover")["methods"]:
        with pytest.raises(RpcError, match="unknown parameter 'x'"):
            daemon.call(method["name"], x=1)
