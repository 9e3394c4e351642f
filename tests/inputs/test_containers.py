"""A video reads as a player shows it. One that is cut short is refused, and one with an odd header is not."""

import struct
from fractions import Fraction

import av
import numpy as np
import pytest

from sonoedge import InputError
from sonoedge.inputs.clip import frames

pytestmark = pytest.mark.filterwarnings("error")

RAMP = np.tile(np.linspace(0, 255, 128), (96, 1)).astype(np.uint8)
COLOUR = np.dstack([RAMP, RAMP[:, ::-1], RAMP // 2])
SPECKLE = list(np.random.default_rng(0).integers(0, 256, (8, 96, 128, 3), np.uint8))
KINDS = {
    "mp4": ("mp4", "libx264", {}),
    "mp4 with its index first": ("mp4", "libx264", {"movflags": "faststart"}),
    "mov of jpegs": ("mov", "mjpeg", {"movflags": "faststart"}),
    "mp4 in fragments": ("mp4", "libx264", {"movflags": "frag_every_frame+empty_moov"}),
    "avi": ("avi", "mjpeg", {}),
    "mkv": ("matroska", "libx264", {}),
    "live webm": ("webm", "libvpx", {"live": "1"}),
    "wmv": ("asf", "wmv2", {}),
    "mpeg": ("mpeg", "mpeg2video", {}),
    "vob": ("vob", "mpeg2video", {}),
    "bare mpeg": ("mpeg2video", "mpeg2video", {}),
    "ts": ("mpegts", "libx264", {}),
    "gif": ("gif", "gif", {}),
}


@pytest.fixture
def video(tmp_path):
    def write(pictures, kind="mp4", codec="libx264", options=None, ticks=None, title="", **settings):
        with av.open(tmp_path / "clip", "w", kind, container_options=options) as container:
            container.metadata["title"] = title
            stream = container.add_stream(codec, 25)
            encoder = stream.codec_context
            encoder.height, encoder.width = pictures[0].shape[:2]
            encoder.pix_fmt = {"gif": "rgb8", "mjpeg": "yuvj420p"}.get(codec, "yuv420p")
            for name, value in settings.items():
                setattr(encoder, name, value)
            colours = {f"dst_{name}": settings[name] for name in ("color_range", "colorspace") if name in settings}
            for index, picture in enumerate(pictures):
                frame = av.VideoFrame.from_ndarray(picture, "rgb24").reformat(format=encoder.pix_fmt, **colours)
                frame.pts, frame.time_base = ticks[index] if ticks else index, Fraction(1, 25)
                container.mux(stream.encode(frame))
            container.mux(stream.encode())
        return (tmp_path / "clip").read_bytes()

    return write


def read(data):
    return np.array([np.asarray(frame) for frame in frames(bytes(data), "it")], int)


@pytest.mark.parametrize("kind", KINDS)
def test_a_file_that_is_cut_short_is_refused(video, kind):
    whole = video(SPECKLE, *KINDS[kind])
    trailer = b"" if kind in ("live webm", "bare mpeg") else b"a camera's own trailer"  # those two state no end
    assert len(read(whole)) == len(read(whole + trailer)) == len(SPECKLE)
    # Anywhere, and where a disk's blocks and a stream's packets end.
    for unit in (1, 188, 2048):
        for share in (0.08, 0.3, 0.55, 0.8, 0.93):
            with pytest.raises(InputError, match=r"^it is damaged[^\n]*$"):
                read(whole[: max(int(len(whole) * share) // unit, 3 if unit == 188 else 1) * unit])


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind not in ("mov of jpegs", "bare mpeg")])
def test_a_copy_whose_end_is_blank_is_refused(video, kind):
    whole = video(SPECKLE, *KINDS[kind])
    with pytest.raises(InputError, match="damaged"):
        read(whole[: len(whole) // 2].ljust(len(whole), b"\0"))


def test_an_avi_cut_between_two_frames_is_refused(video):
    whole = video(SPECKLE, "avi", "mjpeg")
    with pytest.raises(InputError, match="cut short"):
        read(whole[: whole.rindex(b"00dc", 0, whole.rindex(b"idx1"))])


@pytest.mark.parametrize(
    ("kind", "after", "offset", "layout", "value"),
    [
        ("avi", b"strh", 40, "<I", 100_000),
        ("avi", b"strh", 40, "<I", 2),
        ("avi", b"RIFF", 4, "<I", 10**8),
        ("avi", b"RIFF", 4, "<I", 0),
        ("mp4", b"mvhd", 20, ">I", 10**8),
        ("mp4", b"mdhd", 20, ">I", 10**8),
        ("mp4 with its index first", b"mdat", -4, ">I", 10**8),
        ("mkv", b"\x44\x89\x88", 3, ">d", 1e8),
        ("mkv", b"\x18\x53\x80\x67", 8, ">I", 10**8),
    ],
)
def test_a_wrong_length_in_a_whole_file_does_no_harm(video, kind, after, offset, layout, value):
    data = bytearray(whole := video(SPECKLE, *KINDS[kind]))
    struct.pack_into(layout, data, data.index(after) + offset, value)
    assert np.array_equal(read(data), read(whole))


@pytest.mark.parametrize("kind", ["mp4", "avi", "mkv"])
def test_a_title_in_any_encoding_does_no_harm(video, kind):
    whole = video(SPECKLE, *KINDS[kind], title="name")
    assert len(read(whole.replace(b"name", "胆囊".encode("gbk")))) == len(SPECKLE)


def test_a_jump_of_a_streams_clock_is_no_length(video):
    assert len(read(video([COLOUR] * 4, "mpegts", ticks=[0, 1, 90_000, 90_001]))) == 4


@pytest.mark.parametrize("kind", ["mp4", "avi", "mkv", "ts"])
@pytest.mark.parametrize("ratio", [Fraction(2), Fraction(1, 2)])
def test_pixels_are_made_square(video, kind, ratio):
    stored = np.ascontiguousarray(COLOUR.repeat(2, 1)[:, :: int(2 * ratio)])
    assert np.abs(read(video([stored] * 3, *KINDS[kind], sample_aspect_ratio=ratio)) - COLOUR).mean() < 3


@pytest.mark.parametrize(
    "settings",
    [
        {"color_range": 2},
        {"color_range": 1, "colorspace": 1},
        {"pix_fmt": "yuv420p10le", "color_range": 2},
        {"pix_fmt": "yuv420p10le", "colorspace": 9, "color_primaries": 9, "color_trc": 18},
    ],
)
def test_range_and_colour_space_are_applied(video, settings):
    assert np.abs(read(video([COLOUR] * 2, **settings)) - COLOUR).mean() < 2.5
