"""A clip's frames are converted in parts, and must give what whole frames would."""

import io
import struct

import av
import numpy as np
import pydicom
import pytest
from av.video.reformatter import ColorRange, Colorspace
from PIL import Image, ImageFilter
from pydicom import uid
from pydicom.encaps import encapsulate

import sonoedge
from sonoedge.extract import RegionExtractor
from sonoedge.frames import selector
from sonoedge.inputs.clip import frames, read_frames
from sonoedge.inputs.frame import Frame
from sonoedge.inputs.video_frame import TRANSPOSES, Display, PlanarFrame
from sonoedge.manifest import View
from sonoedge.preprocess import crop
from sonoedge.regions.inputs import InputImage

RANDOM = np.random.default_rng(0)
DOPPLER = Image.fromarray(RANDOM.integers(40, 215, (45, 75, 3), np.uint8)).resize((150, 90))
BLURS = [2, 3, 0.4, 1.5, 2.5, 1.2, 0, 1.8, 0.9, 4]
SWEEP = [DOPPLER.filter(ImageFilter.GaussianBlur(blur)) for blur in BLURS]
BOXES = [(0, 0, 90, 90), (33, 17, 41, 58), (1, 47, 20, 43), (64, 0, 26, 33)]


def video(pictures, layout="yuv420p", signs=(1, 0, 0, 1), **tags):
    file = io.BytesIO()
    with av.open(file, "w", "mp4") as container:
        stream = container.add_stream("libx264", 25, {"crf": "10"})
        tags |= {"width": pictures[0].width, "height": pictures[0].height, "pix_fmt": layout}
        for tag, value in tags.items():
            setattr(stream.codec_context, tag, value)
        for picture in pictures:
            container.mux(stream.encode(av.VideoFrame.from_image(picture)))
        container.mux(stream.encode())
    data, (a, b, c, d) = bytearray(file.getvalue()), (sign << 16 for sign in signs)
    struct.pack_into(">5i", data, data.index(b"tkhd") + 44, a, b, 0, c, d)
    return bytes(data)


def cine(photometric, **elements):
    dataset = pydicom.Dataset()
    dataset.SOPClassUID, dataset.Modality = uid.UltrasoundMultiFrameImageStorage, "US"
    mode = {"RGB": "RGB", "YBR_FULL": "YCbCr"}.get(photometric, "L")
    dataset.set_pixel_data(np.stack([each.convert(mode) for each in SWEEP]), photometric, 8)
    if elements.pop("jpeg", False):
        files = [io.BytesIO() for _ in SWEEP]
        for picture, file in zip(SWEEP, files, strict=True):
            picture.save(file, "JPEG", quality=95, comment=b"a name")
        dataset.PixelData = encapsulate([file.getvalue() for file in files])
        dataset.file_meta.TransferSyntaxUID = uid.JPEGBaseline8Bit
    dataset.update(elements)
    dataset.save_as(file := io.BytesIO(), enforce_file_format=True)
    return file.getvalue()


CLIPS = {
    **{layout: lambda layout=layout: video(SWEEP, layout) for layout in ("yuv420p", "yuvj420p", "yuv422p", "yuv444p")},
    "10 bits": lambda: video(SWEEP, "yuv420p10le"),
    "10 bits, full range": lambda: video(SWEEP, "yuv422p10le", color_range=ColorRange.JPEG),
    "BT.709": lambda: video(SWEEP, colorspace=Colorspace.ITU709),
    "HLG": lambda: video(SWEEP, "yuv420p10le", colorspace=9, color_trc=18, color_primaries=9),
    **{f"turned {signs}": lambda signs=signs: video(SWEEP, signs=signs) for signs in TRANSPOSES},
    "RGB cine": lambda: cine("RGB"),
    "YBR cine": lambda: cine("YBR_FULL"),
    "JPEG cine": lambda: cine("YBR_FULL", jpeg=True),
    "windowed cine": lambda: cine("MONOCHROME1", WindowCenter=120, WindowWidth=150),
    "stretched cine": lambda: cine("MONOCHROME2", PixelAspectRatio=[4, 3]),
}


def chosen(clip, roi, channels=3):
    return RegionExtractor(View(32, 32, channels), threads=1).crops(InputImage("it", clip, roi))


@pytest.mark.parametrize(
    ("kind", "turns"), [*((kind, 0) for kind in CLIPS), ("BT.709", 1), ("HLG", 2), ("RGB cine", 3)]
)
def test_a_part_is_what_the_whole_frame_shows_there(kind, turns):
    given = next(read_frames(CLIPS[kind](), "it"))
    frame = given.turned(turns)
    assert isinstance(given, PlanarFrame) != ("cine" in kind)
    assert frame.size == frame.image.size
    assert np.array_equal(frame.image, np.rot90(given.image, -turns))
    assert set(frame.image.info) == ({"from_scanner"} if "cine" in kind else set())
    for box in [*BOXES, (0, 0, *frame.size)]:
        wanted, (preview, pixels) = crop(frame.image, box), frame.part(box, 1, False)
        assert pixels().tobytes() == frame.crop(box).tobytes() == wanted.tobytes()
        assert np.abs(np.asarray(preview, int) - wanted.convert("L")).mean() < 3
    assert np.abs(np.asarray(frame.averaged(3), int) - frame.image.convert("L").reduce(3)).mean() < 3
    assert np.abs(np.asarray(frame.picked(16), int) - Frame.of(frame.image).picked(16)).mean() < 3


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("kind", CLIPS)
def test_the_clearest_frames_give_the_tensors_of_their_stills(kind, channels):
    clip = CLIPS[kind]()
    stills, crops = list(frames(clip, "it")), chosen(clip, BOXES[1], channels)
    assert [each.frame for each in crops] == [2, 6]
    for each in crops:
        assert np.array_equal(each.tensor, chosen(stills[each.frame], BOXES[1], channels)[0].tensor)


def test_only_the_chosen_frames_are_converted(monkeypatch):
    sizes, in_rgb = [], Display.in_rgb
    monkeypatch.setattr(Display, "in_rgb", lambda self, frame: sizes.append(frame.width) or in_rgb(self, frame))
    assert len(chosen(video(SWEEP), BOXES[2])) == len(sizes) == 2
    assert max(sizes) < 50


def test_waiting_frames_keep_to_their_memory_and_give_the_same(monkeypatch):
    wanted, held, add = chosen(sonoedge.Clip(SWEEP), BOXES[1]), [], selector.FrameSelector.add

    def counted(self, *given):
        add(self, *given)
        held.append(sum(frame.state.held for frame in self._ranked))

    monkeypatch.setattr(selector, "MAX_HELD", 20_000)
    monkeypatch.setattr(selector.FrameSelector, "add", counted)
    crops = chosen(sonoedge.Clip(SWEEP), BOXES[1])
    assert 0 < max(held) <= 20_000
    assert [(each.frame, each.tensor.tobytes()) for each in crops] == [
        (each.frame, each.tensor.tobytes()) for each in wanted
    ]


def test_a_blank_frame_does_not_vouch_for_the_whole_screen_after_it():
    screen = Image.open(sonoedge.SAMPLE).reduce(4)
    blank = Image.fromarray(RANDOM.normal(30, 4, screen.size[::-1]).astype(np.uint8))
    assert [each.codes for each in chosen(sonoedge.Clip([blank, screen]), "full")] == [["blank"], ["whole_screen"]]
