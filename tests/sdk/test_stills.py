import io
import struct
import warnings
import zlib

import numpy as np
import pytest
from PIL import Image, ImageFile

from sonoedge import InputError
from sonoedge.inputs import limits, still
from sonoedge.inputs.still import read_still

COLOUR = np.random.default_rng(0).integers(0, 256, (30, 40, 3), np.uint8)
GREY = COLOUR[..., 0]
# What a camera stores for each EXIF orientation, given the upright picture.
STORED = {
    1: lambda a: a,
    2: np.fliplr,
    3: lambda a: np.rot90(a, 2),
    4: np.flipud,
    5: np.transpose,
    6: np.rot90,
    7: lambda a: np.rot90(a, 2).T,
    8: lambda a: np.rot90(a, -1),
}


def encoded(image, kind="PNG", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def pixels(source):
    return np.asarray(read_still(source, "scan"))


def test_every_form_of_one_picture_reads_the_same(tmp_path):
    path = tmp_path / "胆囊 é.JPG"
    path.write_bytes(encoded(Image.fromarray(COLOUR)))
    for source in (path, str(path), path.read_bytes(), Image.fromarray(COLOUR), COLOUR):
        assert np.array_equal(pixels(source), COLOUR)


@pytest.mark.parametrize("orientation", STORED)
@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_exif_orientation_is_undone(tmp_path, kind, orientation):
    exif = Image.Exif()
    exif[still.EXIF_ORIENTATION] = orientation
    stored = Image.fromarray(np.ascontiguousarray(STORED[orientation](GREY)))
    stored.save(tmp_path / "scan", kind, exif=exif.tobytes(), tiffinfo=dict(exif))
    assert np.array_equal(pixels(tmp_path / "scan"), GREY)


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
@pytest.mark.parametrize("factor", [1, 16, 257])
def test_deep_grey_matches_its_eight_bit_twin(kind, factor):
    assert np.array_equal(pixels(encoded(Image.fromarray(GREY.astype(np.uint16) * factor), kind)), GREY)


def test_transparency_shows_a_black_screen():
    alpha = np.where(GREY > 128, 255, 0).astype(np.uint8)
    assert np.array_equal(pixels(encoded(Image.fromarray(np.dstack([COLOUR, alpha])))), COLOUR * (alpha[..., None] > 0))


def test_a_palette_is_applied():
    image = Image.fromarray(COLOUR).quantize(16)
    assert np.array_equal(pixels(encoded(image)), np.asarray(image.convert("RGB")))


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (b"", "not an image"),
        (b"patient,image", "not an image"),
        (encoded(Image.fromarray(COLOUR), "JPEG")[:900], "damaged"),
        (encoded(Image.fromarray(GREY), "GIF", save_all=True, append_images=[Image.fromarray(~GREY)]), "frames"),
        ("no-such.png", "No such file"),
        (GREY / 255, "float64"),
        (GREY[:0], "shape"),
        (COLOUR.transpose(2, 0, 1), "shape"),
        (7, "Pass a path"),
    ],
    ids=range(9),
)
def test_bad_input_names_its_cause(source, cause):
    with pytest.raises(InputError, match=cause):
        read_still(source, "scan")


def test_too_many_pixels_are_refused_before_decoding(monkeypatch):
    monkeypatch.setattr(limits, "MAX_PIXELS", 1000)
    with pytest.raises(InputError, match="limit"):
        read_still(encoded(Image.fromarray(GREY))[:100], "scan")


def png_chunk(kind, content):
    return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))


def deep_png(levels, more=b""):
    header = struct.pack(">IIBBBBB", *levels.shape[1::-1], 16, 2 if levels.ndim == 3 else 0, 0, 0, 0)
    rows = zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in levels))
    return b"\x89PNG\r\n\x1a\n" + png_chunk(b"IHDR", header) + more + png_chunk(b"IDAT", rows) + png_chunk(b"IEND", b"")


@pytest.mark.parametrize("bits", range(8, 17))
@pytest.mark.parametrize("twin", [GREY, GREY // 3, COLOUR], ids=["grey", "dim", "colour"])
def test_any_depth_in_sixteen_bits(twin, bits):
    if twin.max() > 127 or bits > 9:
        assert np.array_equal(pixels(deep_png(np.rint(twin * ((2**bits - 1) / 255)))), twin)
    noisy = twin.astype(int) << bits - 8 | np.random.default_rng(0).integers(0, 2 ** (bits - 8), twin.shape)
    stated = png_chunk(b"sBIT", bytes([bits] * (3 if twin.ndim == 3 else 1)))
    assert np.array_equal(pixels(deep_png(noisy, stated)), twin)


def test_what_a_deep_file_says_of_its_levels():
    dark = GREY // 8
    assert np.array_equal(pixels(deep_png(dark.astype(int) * 257, png_chunk(b"sBIT", b"\x0a"))), dark)
    assert np.array_equal(
        pixels(encoded(Image.fromarray(dark.astype(np.uint16)), "TIFF", tiffinfo={281: 1023})), dark // 4
    )


@pytest.mark.skipif(Image.__version__.startswith("8."), reason="Pillow 8 cannot open such a file")
def test_a_deep_tiff_whose_white_is_zero():
    plain = encoded(Image.fromarray(GREY.astype(np.uint16) * 257), "TIFF")
    white_is_zero = plain.replace(struct.pack("<HHII", 262, 3, 1, 1), struct.pack("<HHII", 262, 3, 1, 0))
    assert np.array_equal(pixels(white_is_zero), ~GREY)


def exif_of(*tags):
    entries = b"".join(struct.pack("<HHI4s", *tag) for tag in tags)
    return b"Exif\0\0II*\0\x08\0\0\0" + struct.pack("<H", len(tags)) + entries + bytes(4)


TURNED = (still.EXIF_ORIENTATION, 3, 1, b"\6")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
@pytest.mark.parametrize(
    "tags",
    [
        [TURNED, (282, 2, 3, b"72")],  # a resolution as text
        [TURNED, (0x8769, 4, 1, b"\xff\xff\xff"), (0x8825, 2, 2, b"N")],  # pointers to nowhere
        [TURNED, (305, 2, 900, b"\xff\xff")],
        [(still.EXIF_ORIENTATION, 2, 2, b"6")],
        [(still.EXIF_ORIENTATION, 1, 1, b"\6")],
    ],
)
def test_odd_exif_costs_nothing(kind, tags):
    stored = Image.fromarray(np.rot90(GREY))
    upright = read_still(encoded(stored, kind, exif=exif_of(*tags)), "scan")
    assert np.array_equal(np.rot90(upright), pixels(encoded(stored, kind)))
    assert np.array_equal(pixels(upright), upright)


@pytest.mark.filterwarnings("error")
def test_broken_metadata_costs_nothing():
    jpeg, png = (encoded(Image.fromarray(COLOUR), kind, exif=exif_of(TURNED)) for kind in ("JPEG", "PNG"))
    for marker, content in [(0xE0, b"JFIF"), (0xE2, b"ICC_PROFILE\0"), (0xE2, b"MPF\0II*\0\xff\xff\0\0")]:
        segment = struct.pack(">BBH", 0xFF, marker, len(content) + 2) + content
        assert np.array_equal(pixels(jpeg[:2] + segment + jpeg[2:]), pixels(jpeg))
    long_text = png_chunk(b"zTXt", b"a\0\0" + zlib.compress(bytes(2**21)))
    for chunk in (png_chunk(b"tEXt", b"a\0b")[:-1] + b"?", png_chunk(b"pHYs", b"1"), long_text):
        assert np.array_equal(pixels(png[:33] + chunk + png[33:]), pixels(png))
    for kind in ("JPEG", "PNG"):
        stored = Image.fromarray(COLOUR)
        assert np.array_equal(pixels(encoded(stored, kind, exif=b"Exif\0\0nonsense")), pixels(encoded(stored, kind)))


@pytest.mark.parametrize("host_accepts_them", [False, True])
@pytest.mark.parametrize(
    ("kind", "options"),
    [(kind, {}) for kind in ("JPEG", "PNG", "TIFF", "BMP", "GIF")] + [("JPEG", {"progressive": True})],
)
def test_a_still_that_is_cut_short_is_refused(monkeypatch, kind, options, host_accepts_them):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", host_accepts_them)
    whole = encoded(Image.fromarray(COLOUR), kind, **options)
    assert np.array_equal(pixels(whole + b"a trailer"), pixels(whole))
    for length in range(60, len(whole) - 4, 37):
        blank_ended = [] if kind in ("TIFF", "BMP") else [whole[:length].ljust(len(whole), b"\0")]
        for part in [whole[:length], *blank_ended]:
            with pytest.raises(InputError, match=r"^scan is damaged[^\n]*$"):
                pixels(part)


def test_a_cut_jpeg_is_refused_even_with_an_end_marker():
    whole = encoded(Image.fromarray(COLOUR), "JPEG")
    with pytest.raises(InputError, match="cut short"):
        pixels(whole[:-500] + b"\xff\xd9")
    assert (pixels(encoded(Image.new("L", (40, 30), 128), "JPEG")) == 128).all()


@pytest.mark.filterwarnings("error")
def test_the_hosts_limit_neither_changes_nor_applies(monkeypatch):
    jpeg, filters = encoded(Image.fromarray(GREY), "JPEG"), list(warnings.filters)
    for limit in (100, 1000):  # Pillow refuses past twice its limit, and warns before that
        monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", limit)
        assert pixels(jpeg).shape == GREY.shape
        assert (Image.MAX_IMAGE_PIXELS, warnings.filters) == (limit, filters)


def test_a_lack_of_memory_gets_one_line(monkeypatch):
    def fail(*_):
        raise MemoryError

    png = encoded(Image.fromarray(GREY))
    monkeypatch.setattr(Image.core, "new", fail)
    with pytest.raises(InputError, match="not enough free memory to read scan"):
        pixels(png)
