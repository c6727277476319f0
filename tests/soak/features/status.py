"""What the daemon says of itself."""

import os

from soak.samples import Runner


def lists(client):
    link = client.connect()
    for _ in range(10):
        status = link.call("status")
        assert status["ready"] <= status["devices"] <= len(client.lab.devices) and not status["warnings"], status
    assert [device["name"] for device in link.call("devices.list")["devices"]] == client.lab.devices
    runner = Runner(client, link)
    runner.run()
    assert os.getpid() in [each["pid"] for each in link.call("clients.list")["clients"]]
    assert runner.handle in [model["model"] for model in link.call("model.list")["models"]]
    if client.random.random() < 0.1:
        assert "model.run" in [method["name"] for method in link.call("rpc.discover")["methods"]]


def metrics(client):
    link = client.connect()

    def good_runs():
        devices = link.call("metrics.read")["devices"]
        assert all(sum(each["phases"]["device"]["counts"]) == each["ok"] for each in devices), devices
        return sum(each["ok"] for each in devices)

    before = good_runs()
    Runner(client, link).run(8)
    assert good_runs() >= before + 8


def guest(client):
    link = client.connect(client.lab.daemon.guest_socket)
    Runner(client, link).run(8)
    link.fails("PERMISSION_DENIED", link.send("shutdown"))
