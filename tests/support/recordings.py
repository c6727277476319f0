"""Recordings of libedgetpu, and the models that they ran. They are not in the repository, and may be absent."""

import hashlib
import json

from support.programs import SHARED

RECORDINGS = SHARED / "coral/traces"
MODELS = SHARED / "coral/models"


def recording(name):
    return [json.loads(line) for line in (RECORDINGS / f"{name}.jsonl").read_text().splitlines()]


def digest(line):
    return line.get("sha256_unlinked") or line.get("sha256") or hashlib.sha256(bytes.fromhex(line["data"])).hexdigest()


def input_pattern(size, inference, layer):
    first = 1 + 1_000_003 * inference + 7919 * layer
    return bytes((k * 2_246_822_519 >> 24) & 0xFF for k in range(first, first + size))
