"""Models, pictures and recordings: small, usual, and ten times that."""

import hashlib
import io
import itertools
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy
from bench.callers import run_quietly, tpuctl
from bench.row import across_sizes, timed
from PIL import Image
from support.daemon import Daemon
from support.inference import Loaded
from support.models import Model, Tensor

PARAMETER_BYTES = 200_000, 7_000_000, 70_000_000
PICTURES = (640, 480), (1920, 1080), (5472, 3648)
RUNS = 100, 1000, 10_000
DETECTOR = Model("detector", [Tensor((1, 320, 320, 3))], [Tensor((1, 100))])


def model_rows(daemon):
    paths = [Model(f"of_{size}", parameter_bytes=size).write(daemon.folder) for size in PARAMETER_BYTES]
    connection = daemon.connect()

    def load(path):
        with open(path, "rb") as file:
            connection.call("model.unload", model=connection.call("model.load", fds=[file.fileno()])["model"])

    def read_and_hash(path):
        with open(path, "rb") as file:
            hashlib.file_digest(file, "sha256")

    limit = "reading and hashing it", [timed(read_and_hash, path) for path in paths]
    yield across_sizes("`model.load` of 0.2, 7 and 70 MB: raw JSON", [timed(load, path) for path in paths], *limit)
    yield across_sizes("`tpuctl inspect`, the same", [timed(tpuctl, daemon, "inspect", path) for path in paths], *limit)


def picture(size, kind):
    """Smooth, with some grain, so that it compresses as a photograph does."""
    generator = numpy.random.default_rng(0)
    shades = Image.fromarray(generator.integers(256, size=(24, 32, 3), dtype="uint8")).resize(size, Image.BICUBIC)
    grain = generator.integers(8, size=(size[1], size[0], 1), dtype="uint8")
    file = io.BytesIO()
    Image.fromarray(numpy.minimum(shades, 247) + grain).save(file, kind, quality=90, compress_level=1)
    return file.getvalue()


def as_pillow_would(path):
    with Image.open(path) as image:
        image.draft("RGB", (320, 320))
        image.convert("RGB").resize((320, 320), Image.LANCZOS)


def picture_rows(daemon):
    model = DETECTOR.write(daemon.folder)
    for kind in "JPEG", "PNG":
        ours, pillow = [], []
        for size in PICTURES:
            folder = daemon.folder / "pictures"
            folder.mkdir()
            (folder / "0").write_bytes(picture(size, kind))
            count = max(2, (200_000_000 if kind == "JPEG" else 20_000_000) // (size[0] * size[1]))
            for index in range(1, count):
                (folder / str(index)).hardlink_to(folder / "0")
            ours.append(timed(tpuctl, daemon, "run", model, folder) / count)
            pillow.append(timed(as_pillow_would, folder / "0"))
            shutil.rmtree(folder)
        work = f"`tpuctl run` on a folder, for each {kind} of 0.3, 2 and 20 megapixels (simulated)"
        yield across_sizes(work, ours, "Pillow's decoding and resizing alone", pillow)


def record(daemon, runs):
    folder = daemon.folder / f"recording_{runs}"
    model = Loaded(daemon.connect(), Model())
    with ThreadPoolExecutor(1) as thread:
        recorder = thread.submit(tpuctl, daemon, "debug", "record", folder, "--count", runs)
        while not recorder.done():
            model.run()
        recorder.result()
    return folder


def recording_rows(daemon):
    folders = [record(daemon, runs) for runs in RUNS]
    fresh = (daemon.folder / f"merged_{index}" for index in itertools.count())
    ours = [timed(lambda each=each: tpuctl(daemon, "debug", "merge", next(fresh), each)) for each in folders]
    copy = [timed(lambda each=each: run_quietly("cp", "-r", each, next(fresh))) for each in folders]
    yield across_sizes("`tpuctl debug merge` of 100, 1,000 and 10,000 runs", ours, "`cp -r`", copy)


def measure():
    with Daemon("--simulate", 1, "--sim-time-scale", 0) as daemon:
        daemon.call("initialize")
        yield from model_rows(daemon)
        yield from picture_rows(daemon)
        yield from recording_rows(daemon)
