#!/usr/bin/env python3
"""Broadcasts one camera frame to several processes, each of which runs its own model on it.

Usage: broadcast_frame.py FRAME MODEL..., where FRAME holds raw pixels of the size that all the models take.
"""

import fcntl
import os
import socket
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from run_model import call


def connect_and_load(model_path: str) -> tuple[socket.socket, str, dict[str, Any]]:
    """Returns a connection, the model's handle, and the type and shape of its input."""
    daemon = socket.socket(socket.AF_UNIX)
    daemon.connect(os.environ.get("TPUD_SOCKET", "/run/tpud/tpud.sock"))
    with open(model_path, "rb") as file:
        model, _ = call(daemon, "model.load", [file.fileno()])
    return daemon, model["model"], {key: model["inputs"][0][key] for key in ("dtype", "shape")}


def watch(model_path: str, member: dict[str, Any]) -> str:
    daemon, model, spec = connect_and_load(model_path)
    # The frame comes and goes as a reference, so no pixel passes through this process.
    frame = call(daemon, "collective.bcast_recv", [], **member, **spec)[0]["data"]
    run, _ = call(daemon, "model.run", [], model=model, inputs=[frame], devices=[member["device"]])
    call(daemon, "memory.release", [], leases=[frame["lease"]])
    scores = run["outputs"][0]["values"]
    return f"{model_path}: class {scores.index(max(scores))} on {run['device']}"


def main(frame_path: str, *model_paths: str) -> None:
    daemon, _, spec = connect_and_load(model_paths[0])
    devices = [each["name"] for each in call(daemon, "devices.list", [])[0]["devices"] if each["state"] == "ready"]
    if not devices:
        sys.exit("no device is ready: run 'tpuctl initialize'")
    # With a slot each, the members can share one device.
    group = {"group_size": 1 + len(model_paths), "group_key": os.getpid(), "instance_key": 0, "encoding": "shared"}
    camera, *watchers = (group | {"device": devices[i % len(devices)], "slot": i} for i in range(1 + len(model_paths)))

    pixels = os.memfd_create("frame", os.MFD_ALLOW_SEALING)
    os.write(pixels, Path(frame_path).read_bytes())
    fcntl.fcntl(pixels, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK)
    memory = call(daemon, "memory.attach", [pixels])[0]["memory"]

    with ProcessPoolExecutor(len(watchers)) as processes:
        results = processes.map(watch, model_paths, watchers)
        try:
            sent, _ = call(daemon, "collective.bcast_send", [], **camera, input=spec | {"memory": memory})
            call(daemon, "memory.release", [], leases=[sent["data"]["lease"]])
        finally:
            call(daemon, "collective.release", [], group_key=group["group_key"])
        print(*results, sep="\n")


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
