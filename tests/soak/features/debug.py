"""The feed behind debug recordings."""

import os
from collections import Counter

from soak.samples import Runner


def debug_feed(client):
    runner = Runner(client, client.connect())
    link, device = runner.link, client.pick_device()
    link.call("debug.subscribe", devices=[device])
    inputs = runner.run(8, devices=[device])
    dropped = link.call("debug.unsubscribe")["dropped"]

    events = [event for news in link.notifications_so_far() for event in news["events"]]
    assert all(event["device"]["name"] == device for event in events)
    mine = [each for each in events if each["type"] == "run" and each["client"]["pid"] == os.getpid()]
    seen = Counter(run["outputs"][0]["health"]["zero"] for run in mine if "error" not in run)
    missing = Counter(runner.expected(each)[0].count(0) for each in inputs) - seen
    assert missing.total() <= dropped, f"the feed lacks {missing.total()} runs, and admits to {dropped}"
