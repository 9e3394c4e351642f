"""A clip to a decision with the embedded model, beside only decoding it."""

import io
from collections.abc import Callable
from functools import partial
from pathlib import Path

import av
import media
import pydicom
from PIL import Image
from pydicom.encaps import generate_frames
from pydicom.pixels.utils import iter_pixels
from timing import Timer, check_confident, leaning

import sonoedge
from sonoedge_export.console.tables import TextTable


def compare(folder: Path, threads: int, timer: Timer) -> TextTable:
    model, rows = leaning(sonoedge.load(threads=threads), negative=False), []
    clips: dict[str, tuple[media.Sample, Callable[[Path], None]]] = {
        "1080p H.264 from the scanner, 8 Mb/s": (media.scanner_clip(folder, 8), _decode_video),
        "1080p H.264 from the scanner, 1 Mb/s": (media.scanner_clip(folder, 1), _decode_video),
        "1080p H.264 from a hand-held phone": (media.hand_held_clip(folder), _decode_video),
        "1024x768 DICOM cine, JPEG": (media.cine(folder, compressed=True), _decode_jpegs),
        "1024x768 DICOM cine, uncompressed": (media.cine(folder, compressed=False), _read_pixels),
    }
    for name, (sample, decode) in clips.items():
        jobs = {
            "decode": partial(decode, sample.path),
            "predict": partial(_judge, model, sample),
        }
        alone, whole = (taken / media.FRAMES for taken in timer.milliseconds(jobs).values())
        rows.append([name, f"{alone:.2f}", f"{whole:.2f}", f"{whole / alone:.2f}x"])
    title = f"Simulated clips of {media.FRAMES} frames, in ms a frame, threads: {threads}"
    return TextTable(title, ["", "Only decoding", "To a decision", "As long"], rows)


def _judge(model: sonoedge.Model, sample: media.Sample) -> None:
    check_confident(model.predict(*sample), str(sample.path))


def _decode_video(path: Path) -> None:
    """To the decoder's own planes, with no conversion to RGB."""
    with av.open(path) as container:
        for _ in container.decode(video=0):
            pass


def _decode_jpegs(path: Path) -> None:
    """With Pillow itself, which is faster than through pydicom."""
    file = pydicom.dcmread(path)
    for data in generate_frames(file.PixelData, number_of_frames=file.NumberOfFrames):
        Image.open(io.BytesIO(data)).load()


def _read_pixels(path: Path) -> None:
    for _ in iter_pixels(path):
        pass
