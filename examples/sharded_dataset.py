#!/usr/bin/env python3
"""Classifies the images of a .npy file on every ready device: sharded_dataset.py MODEL IMAGES.npy

The daemon reads the file and deals image i to device i mod N. One process feeds each device, and passes each image on
by reference, so no pixel goes through Python.
"""

import json
import os
import socket
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any


class Tpud:
    def __init__(self) -> None:
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.connect(os.environ.get("TPUD_SOCKET", "/run/tpud/tpud.sock"))
        self.replies = self.socket.makefile()

    def call(self, method: str, *fds: int, **params: Any) -> Any:
        """The result, or None at the end of a shard."""
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params, "fds": len(fds)}
        socket.send_fds(self.socket, [json.dumps(request).encode() + b"\n"], fds)
        reply = json.loads(self.replies.readline())
        if "error" in reply and reply["error"]["data"]["status"] != "OUT_OF_RANGE":
            sys.exit(reply["error"]["message"])
        return reply.get("result")


def classify_shard(model: str, incarnation: dict[str, Any], shard: int, device: str) -> list[tuple[int, str]]:
    tpud, results = Tpud(), []
    while element := tpud.call("iterator.get_next_from_shard", **incarnation, shard_num=shard, encoding="shared"):
        run = tpud.call("model.run", model=model, inputs=element["components"], devices=[device])
        tpud.call("memory.release", leases=[tensor["lease"] for tensor in element["components"]])
        scores = run["outputs"][0]["values"]
        results.append((scores.index(max(scores)), run["device"]))
    return results


def main(model_path: str, images_path: str) -> None:
    tpud = Tpud()
    devices = [each["name"] for each in tpud.call("devices.list")["devices"] if each["state"] == "ready"]
    if not devices:
        sys.exit("no device is ready: run 'tpuctl initialize'")
    with open(model_path, "rb") as file:
        model = tpud.call("model.load", file.fileno())
    image = model["inputs"][0]

    iterator = tpud.call(
        "iterator.create", devices=devices, output_types=[image["dtype"]], output_shapes=[image["shape"]]
    )
    dataset = [{"op": "npy"}, {"op": "batch", "batch_size": 1}, {"op": "private_thread_pool", "num_threads": 2}]
    with open(images_path, "rb") as file:
        started = tpud.call("iterator.init", file.fileno(), **iterator, dataset=dataset, max_buffer_size=4)

    work = partial(classify_shard, model["model"], iterator | {"incarnation_id": started["incarnation_id"]})
    with ProcessPoolExecutor(len(devices)) as processes:
        shards = list(processes.map(work, range(len(devices)), devices))
    tpud.call("iterator.delete", **iterator)
    for i in range(started["elements"]):
        label, device = shards[i % len(devices)][i // len(devices)]
        print(f"image {i}: class {label} on {device}")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
