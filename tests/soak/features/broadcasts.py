"""Broadcasts within one process, where every outcome is known, and between processes that come and go."""

import collections
import select
import struct
import time

from soak.client import PAUSE
from support.models import noise
from support.rpc import RpcError

TEAM_SIZE = 4
# When a frame was made, and when the last one was whose send succeeded.
STAMPS = struct.Struct("<QQ")
FRAME_BYTES = 256


class Party:
    """Every member of a fresh group."""

    def __init__(self, client, size):
        self.client = client
        self.group_key = client.fresh_key()
        self.links = [client.connect() for _ in range(size)]
        self.devices = [client.pick_device() for _ in range(size)]
        self.links[0].call("collective.release", group_key=self.group_key)

    def join(self, slot, key, **params):
        method = "collective.bcast_send" if "input" in params else "collective.bcast_recv"
        keys = {"group_size": len(self.links), "group_key": self.group_key, "instance_key": key, "timeout_seconds": 0}
        return self.links[slot].send(method, device=self.devices[slot], slot=slot, **keys, **params)

    def broadcast(self, key, data, form, encoding):
        order = self.client.random.sample(range(len(self.links)), len(self.links))
        sender, calls = self.client.random.choice(order), {}
        tensor = self.links[sender].tensor([len(data)], data, form)
        for slot in order:
            role = {"input": tensor} if slot == sender else {"dtype": "uint8", "shape": [len(data)]}
            calls[slot] = self.join(slot, key, encoding=encoding, **role)
        for slot in self.as_answered(calls):
            assert self.links[slot].fetch(self.links[slot].result(calls[slot])["data"]) == data, "a wrong broadcast"
        self.client.count("tensors")

    def as_answered(self, slots):
        """When one member has failed alone, the others may wait for ever."""
        waiting = {self.links[slot].socket: slot for slot in slots}
        while waiting:
            answered, _, _ = select.select(waiting, [], [])
            yield from map(waiting.pop, answered)


def small_broadcasts(client):
    party = Party(client, client.random.randint(1, 4))
    for key in client.random.choices(range(3), k=8):
        party.broadcast(key, client.random.randbytes(100 + key), client.pick_encoding(), client.pick_encoding())
    for group in party.links[0].call("collective.list")["groups"]:
        assert len(group["members"]) <= group["group_size"], group
        assert group["group_key"] != party.group_key or not group["instances"], group


def large_broadcasts(client):
    """Large enough to be decoded off the event loop, and for every copying thread to take a part."""
    party = Party(client, 2)
    party.broadcast(1, client.random.randbytes(100_000), "base64", "base64")
    party.broadcast(2, client.random.randbytes(4099) * 1024, "shared", "shared")
    party.links[0].call("collective.release", group_key=party.group_key)


def deserted_broadcast(client):
    party = Party(client, 3)
    calls = []
    # One after the other: a deserter that came first, with its device away, would fail alone.
    for slot in (0, 1):
        calls.append(party.join(slot, 0, dtype="uint8", shape=[1]))
        party.links[slot].call("status")
    party.links[1].close()
    party.links[0].fails("member_left", calls[0])


def frame(team, made, last_sent):
    return STAMPS.pack(made, last_sent) + noise(f"{team} {made} {last_sent}", FRAME_BYTES - STAMPS.size)


def team_member(client, team, slot):
    """Slot 0 sends frame after frame on one key. A receiver gets them in order, and misses none that succeeded."""
    link, device = client.connect(), client.lab.tormented[team]
    client.exposed_to(PAUSE, ("teammate", team), ("outage", device))
    keys = {"group_size": TEAM_SIZE, "group_key": team, "instance_key": 0, "timeout_seconds": 0}
    keys |= {"device": device if slot == 1 else client.lab.steady, "slot": slot}
    # The news of a failure can lag its cause by a few frames, and so can reach a newcomer.
    moments = collections.deque([client.world.beginning], maxlen=4)
    latest = 0
    while not client.active(PAUSE):
        moment, params = client.world.disturbances.moment(), keys | {"encoding": client.pick_encoding()}
        try:
            if slot == 0:
                tensor = link.tensor([FRAME_BYTES], frame(team, time.monotonic_ns(), latest), "base64")
                result = link.call("collective.bcast_send", input=tensor, **params)
            else:
                result = link.call("collective.bcast_recv", dtype="uint8", shape=[FRAME_BYTES], **params)
        except RpcError as error:
            client.excuse(error, moments[0])
            if error.reason == "evicted":
                return
            time.sleep(0.02)
            continue
        data = link.fetch(result["data"])
        made, last_sent = STAMPS.unpack_from(data)
        assert data == frame(team, made, last_sent), "a wrong frame"
        assert latest == 0 or last_sent <= latest < made, "a frame was missed, repeated or out of order"
        latest = made
        moments.append(moment)
        client.count("team_member")
