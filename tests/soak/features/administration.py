"""Lifecycle calls that race, and evictions with the events that they cause."""

import os

from soak.excuses import Setback

STATE_AFTER = {"initialize": "ready", "shutdown": "off"}


def lifecycle(client):
    """Others do the same to the same device, and it serves them in order."""
    link = client.connect()
    for method in client.random.choices([*STATE_AFTER, "devices.set"], k=3):
        params = {"clock": client.random.choice(["low", "max"])} if method == "devices.set" else {}
        result = link.call(method, devices=[client.lab.contested], timeout_seconds=0, **params)
        if not result["success"]:
            raise Setback("unsuccessful", result)
        (device,) = result["devices"]
        assert device["state"] == STATE_AFTER.get(method, device["state"]), result


def eviction_and_events(client):
    victim, watcher = client.connect(), client.connect()
    keys = {"group_size": 2, "group_key": client.fresh_key(), "instance_key": 0, "timeout_seconds": 0}
    waiting = victim.send("collective.bcast_recv", device=client.lab.steady, dtype="uint8", shape=[], **keys)
    victim.call("status")
    past = watcher.call("events.subscribe", limit=5)["events"]
    assert watcher.call("clients.evict", pid=os.getpid())["connections"] >= 1
    victim.fails("evicted", waiting)
    assert victim.read() is None

    news = [watcher.notification()]
    while news[-1]["type"] != "evict":
        news.append(watcher.notification())
    sequence = [event["sequence"] for event in past + news]
    assert sequence == list(range(sequence[0], sequence[-1] + 1)), sequence
