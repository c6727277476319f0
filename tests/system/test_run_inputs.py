"""What tpuctl run gives a model for each kind of file, against Pillow and NumPy."""

import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps
from support.daemon import Daemon
from support.models import Model, Tensor

SIZE = (24, 16)
RGB = Tensor((1, 16, 24, 3))


@pytest.fixture(scope="module")
def ready():
    with Daemon("--simulate", 1, "--sim-time-scale", 0) as daemon:
        assert daemon.call("initialize")["success"]
        yield daemon


@pytest.fixture
def run(ready, tmp_path):
    def run(content, *flags, tensor=RGB, name="input"):
        (tmp_path / name).write_bytes(content)
        model = Model(inputs=[tensor]).write(tmp_path)
        return ready.tpuctl("run", model, tmp_path / name, "--output", tmp_path, "--save-inputs", *flags)

    return run


@pytest.fixture
def given(run, tmp_path):
    """The tensor that the model gets for a file, without its batch dimension."""

    def given(*arguments, **options):
        done = run(*arguments, **options)
        assert (done.returncode, done.stderr) == (0, "")
        return np.load(tmp_path / "in0.npy")[0]

    return given


def photo(size=SIZE):
    """Smooth, and unlike any of its mirror images."""
    return Image.fromarray(np.random.default_rng(1).integers(32, 224, (3, 4, 3), np.uint8)).resize(size, Image.BICUBIC)


def save(image, format, **options):
    image.save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def pillow(content):
    return ImageOps.exif_transpose(Image.open(io.BytesIO(content))).convert("RGB").resize(SIZE, Image.LANCZOS)


def distance(ours, theirs):
    return np.abs(ours.astype(int) - np.asarray(theirs)).max()


def png(width, height, depth, rows, interlace=0):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, depth, 2, 0, 0, interlace))
    pixels = zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", pixels) + chunk(b"IEND", b"")


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "L", "LA", "P", "1"])
def test_png_colour_types(given, mode):
    content = save(photo().convert(mode), "PNG", **({"transparency": 0} if mode == "P" else {}))
    assert distance(given(content), pillow(content)) == 0


def test_png_with_16_bits_or_interlacing(given):
    pixels = np.asarray(photo())
    assert distance(given(png(*SIZE, 16, (pixels.astype(int) * 257).astype(">u2"))), pixels) == 0
    adam7 = [(0, 8, 0, 8), (0, 8, 4, 8), (4, 8, 0, 4), (0, 4, 2, 4), (2, 4, 0, 2), (0, 2, 1, 2), (1, 2, 0, 1)]
    rows = [row for y, down, x, across in adam7 for row in pixels[y::down, x::across]]
    assert distance(given(png(*SIZE, 8, rows, interlace=1)), pixels) == 0


@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
@pytest.mark.parametrize("progressive", [False, True])
def test_jpeg_kinds(given, mode, progressive):
    content = save(photo().convert(mode), "JPEG", progressive=progressive)
    assert distance(given(content), pillow(content)) <= 1


def test_webcam_frames_are_read_despite_their_quirks(given):
    clean = bare = save(photo(), "JPEG")
    while (start := bare.find(b"\xff\xc4")) >= 0:
        bare = bare[:start] + bare[start + 2 + int.from_bytes(bare[start + 2 : start + 4]) :]
    assert len(bare) < len(clean) - 400
    stray_bytes = clean.replace(b"\xff\xda", b"\0\0\xff\xda")
    for content in [bare, stray_bytes, clean[:-2], clean + bytes(999)]:
        assert distance(given(content), pillow(clean)) == 0


@pytest.mark.parametrize("format", ["JPEG", "PNG"])
def test_every_exif_orientation_is_turned_upright(given, format):
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[0x112] = orientation
        exif.endian = "<>"[orientation % 2]
        content = save(photo((40, 30)), format, exif=exif)
        assert distance(given(content), pillow(content)) <= 2, orientation


@pytest.mark.parametrize("size", [(1, 1), (7, 5), (24, 99), (640, 480), (3000, 3)])
def test_resizing_agrees_with_pillow(given, size):
    content = save(photo(size), "PNG")
    assert distance(given(content), pillow(content)) <= 2


def test_a_large_jpeg_loses_nothing_that_shows_and_fine_stripes_do_not_alias(given):
    content = save(photo((1600, 1200)), "JPEG", quality=95)
    assert distance(given(content), pillow(content)) <= 3
    stripes = Image.fromarray(np.tile(np.uint8([0, 255]), (160, 125)))
    assert distance(given(save(stripes, "PNG")), 128) <= 6


def test_pixels_are_quantised_for_the_model(given, run):
    pixels, content = np.asarray(photo()).astype(int), save(photo(), "PNG")
    assert distance(given(content, tensor=Tensor(RGB.shape, "int8", scale=1 / 255, zero_point=-128)), pixels - 128) == 0
    assert distance(given(content, tensor=Tensor((1, 16, 24))), photo().convert("L")) == 0

    imagenet = Tensor(RGB.shape, scale=0.02, zero_point=114)
    expected = np.clip((pixels - [124, 116, 104]) / 58 / 0.02 + 114, 0, 255)
    assert distance(given(content, "--mean", "124,116,104", "--std", 58, tensor=imagenet), expected) < 0.501
    assert "--mean and --std" in run(content, tensor=imagenet).stderr
    assert run(content, "--std", 0).returncode == run(content, "--mean", "1,2").returncode == 2


def test_arrays_as_numpy_saves_them(given):
    pixels = np.asarray(photo())
    for array in [pixels, pixels[None], np.asfortranarray(pixels), pixels.astype(">i8"), pixels / np.float32(256)]:
        assert distance(given(npy(array)), pixels) == 0


def test_raw_pixels_that_start_like_a_jpeg_are_still_raw(given):
    content = b"\xff\xd8\xff" + photo().tobytes()[3:]
    assert given(content, name="frame.rgb").tobytes() == content


def half(content):
    return content[: len(content) // 2]


REFUSALS = [
    (b"", "is empty"),
    (bytes(100), "has 100 bytes where raw uint8[1, 16, 24, 3] for input 'in0' takes 1152"),
    (b"\0\0\0\x18ftypheic" + bytes(20), "a HEIC image"),
    (save(photo(), "GIF"), "a GIF image"),
    (half(save(photo((320, 240)), "JPEG")), "JPEG file: it is truncated"),
    (save(photo((320, 240)), "JPEG", progressive=True).rpartition(b"\xff\xda")[0], "truncated or damaged"),
    (half(save(photo(), "PNG")), "PNG file: it is truncated"),
    (png(100_000, 100_000, 8, []), "over the limit of 128 megapixels"),
    (npy(np.zeros((3, 16, 24), np.uint8)), "holds uint8[3, 16, 24]"),
    (npy(np.zeros((16, 24, 3), np.int8)), "holds int8"),
    (npy(np.full((16, 24, 3), 256)), "do not fit"),
]


@pytest.mark.parametrize(("content", "cause"), REFUSALS, ids=[cause for _, cause in REFUSALS])
def test_a_bad_file_is_refused_with_the_cause(run, content, cause):
    done = run(content)
    assert (done.returncode, done.stdout) == (1, "")
    assert cause in done.stderr


def test_an_image_is_refused_by_a_model_that_takes_none(run):
    assert (
        "it is an image, but input 'in0' is uint8[1, 100]" in run(save(photo(), "PNG"), tensor=Tensor((1, 100))).stderr
    )
