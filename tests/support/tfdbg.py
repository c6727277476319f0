"""Reads and writes tfdbg2 file sets, sharing nothing with the product's code."""

import json
import signal
import struct
import subprocess
from collections import defaultdict

from support.daemon import wait_until
from support.programs import TPUCTL
from support.rpc import PATIENCE

PARTS = ["metadata", "source_files", "stack_frames", "graphs", "execution", "graph_execution_traces"]


def crc_of_byte(crc):
    for _ in range(8):
        crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    return crc


CRC_TABLE = [crc_of_byte(byte) for byte in range(256)]


def checksum(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc = CRC_TABLE[(crc ^ byte) & 0xFF] ^ crc >> 8
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def framed(payload):
    length = struct.pack("<Q", len(payload))
    return length + checksum(length) + payload + checksum(payload)


def payloads(path):
    """Fails unless the whole file is sound."""
    data, start = path.read_bytes(), 0
    while start < len(data):
        [length] = struct.unpack_from("<Q", data, start)
        payload = data[start + 12 : start + 12 + length]
        assert data[start : start + 16 + length] == framed(payload), f"{path} is damaged at byte {start}"
        start += 16 + length
        yield payload


def varint(stream):
    number = 0
    for shift, byte in enumerate(stream):
        number |= (byte & 0x7F) << 7 * shift
        if byte < 0x80:
            return number
    return None


def packed(chunks):
    stream = iter(b"".join(chunks))
    return list(iter(lambda: varint(stream), None))


def fields(message):
    """The values of each field of a protocol buffer, by its number."""
    found, stream = defaultdict(list), iter(message)
    while (key := varint(stream)) is not None:
        if key & 7 == 0:
            found[key >> 3].append(varint(stream))
        else:
            length = varint(stream) if key & 7 == 2 else {1: 8, 5: 4}[key & 7]
            found[key >> 3].append(bytes(next(stream) for _ in range(length)))
    return found


def summary(tensor_proto):
    return [value for [value] in struct.iter_unpack("<d", b"".join(fields(tensor_proto)[4]))]


class Recording:
    def __init__(self, folder):
        [metadata] = folder.glob("*.metadata")
        self.paths = {part: metadata.with_suffix(f".{part}") for part in PARTS}
        events = {part: [fields(payload) for payload in payloads(path)] for part, path in self.paths.items()}
        assert len(events["metadata"]) == 1

        def messages(part, number):
            return [fields(message) for event in events[part] for message in event[number]]

        self.devices = [(device[2][0], device[1][0].decode()) for device in messages("graphs", 12)]
        self.times = [struct.unpack("<d", event[1][0])[0] for event in events["execution"]]
        self.executions = [
            {
                "op_type": each[1][0].decode(),
                "tensor_ids": packed(each[5]),
                "device_ids": packed(each[9]),
                "summaries": list(map(summary, each[7])),
            }
            for each in messages("execution", 9)
        ]
        self.shapes = [(each[6][0].decode(), summary(each[5][0])) for each in messages("graph_execution_traces", 10)]
        self.timeline = json.loads((folder / "timeline.json").read_text())["traceEvents"]
        self.processes = {event["pid"]: event["args"] for event in self.named("process_name")}

    def named(self, name):
        return [event for event in self.timeline if event["name"] == name]


class Recorder:
    """`tpuctl debug record`, from the moment that it is recording. `options` go to Popen."""

    def __init__(self, daemon, folder, *words, program=TPUCTL, **options):
        self.folder = folder
        command = [program, "--json", "debug", "record", folder, *map(str, words)]
        self.process = subprocess.Popen(command, env=daemon.env, stdout=subprocess.PIPE, text=True, **options)
        wait_until(lambda: (folder / "timeline.json").exists() or self.process.poll() is not None)

    def wait(self, code=0):
        """What it printed."""
        output, _ = self.process.communicate(timeout=PATIENCE)
        assert self.process.returncode == code, output
        return json.loads(output)

    def stop(self, how=signal.SIGINT):
        self.process.send_signal(how)
        return self.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()
