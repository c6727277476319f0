#!/usr/bin/env python3
"""Runs a model through tpud with nothing but the standard library: once inline, and once through shared memory.

Usage: run_model.py MODEL INPUT, where INPUT holds the raw bytes of the model's one input.
"""

import base64
import fcntl
import json
import mmap
import os
import socket
import sys
from pathlib import Path
from typing import Any


def call(daemon: socket.socket, method: str, fds: list[int], **params: Any) -> tuple[Any, list[int]]:
    """Returns the result, and the descriptors that came with it."""
    request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params, "fds": len(fds)}
    line = json.dumps(request).encode()
    daemon.sendall(line[socket.send_fds(daemon, [line], fds) :] + b"\n")
    answer, received = bytearray(), []
    while not answer.endswith(b"\n"):
        data, passed, _, _ = socket.recv_fds(daemon, 1 << 16, 1)
        if not data:
            sys.exit("tpud closed the connection")
        answer += data
        received += passed
    reply = json.loads(answer)
    if "error" in reply:
        sys.exit(reply["error"]["message"])
    return reply["result"], received


def main(model_path: str, input_path: str) -> None:
    daemon = socket.socket(socket.AF_UNIX)
    daemon.connect(os.environ.get("TPUD_SOCKET", "/run/tpud/tpud.sock"))
    with open(model_path, "rb") as file:
        model, _ = call(daemon, "model.load", [file.fileno()])
    spec = {key: model["inputs"][0][key] for key in ("dtype", "shape")}
    data = Path(input_path).read_bytes()

    tensor = spec | {"base64": base64.b64encode(data).decode()}
    result, _ = call(daemon, "model.run", [], model=model["model"], inputs=[tensor], encoding="base64")
    inline = base64.b64decode(result["outputs"][0]["base64"])
    print(f"inline, on {result['device']}: {inline.hex()}")

    # Attach this once, and write each new frame into it.
    frames = os.memfd_create("frames", os.MFD_ALLOW_SEALING)
    os.write(frames, data)
    fcntl.fcntl(frames, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK)
    attached, _ = call(daemon, "memory.attach", [frames])
    result, _ = call(daemon, "model.run", [], model=model["model"], inputs=[spec | attached], encoding="shared")

    # Map each memory that results name once, and release each result when it has been read.
    output = result["outputs"][0]
    _, [pool] = call(daemon, "memory.open", [], memory=output["memory"])
    results = mmap.mmap(pool, 0, prot=mmap.PROT_READ)
    print(f"shared, on {result['device']}: {results[output['offset'] : output['offset'] + len(inline)].hex()}")
    call(daemon, "memory.release", [], leases=[each["lease"] for each in result["outputs"]])


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(sys.argv[1], sys.argv[2])
