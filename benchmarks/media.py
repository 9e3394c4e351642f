"""The benchmark's photos, clips and cines. They are simulated, and kept for the next run."""

import io
import json
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np
from PIL import Image
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.encaps import encapsulate

from sonoedge.arrays import Pixels
from sonoedge.preprocess import Roi
from sonoedge_export.console import say
from sonoedge_export.simulate.library import Library
from sonoedge_export.simulate.phantom import make_phantom
from sonoedge_export.simulate.photo import Conditions, Photo, photograph
from sonoedge_export.simulate.vendor import Screen, make_screen

SCREEN_SEED = 1  # one in which OpenCV finds the screen too, so that both do the whole job
PHANTOM_SEED = 2
# The sensor's noise in grey levels, JPEG quality, and whether rows have restart markers, as some phones write them.
PHOTOS = {"smooth": (0, 92, False), "usual": (3, 93, False), "with restart markers": (4, 96, True)}
FRAMES, RATE = 150, 30
FULL_HD, SCANNER = (1920, 1080), (1024, 768)


class Sample(NamedTuple):
    path: Path
    roi: Roi


def crop(folder: Path) -> Sample:
    def make(path: Path) -> Roi:
        phantom, (x, y, width, height) = make_phantom(PHANTOM_SEED, True, 480)
        phantom.crop((x, y, x + width, y + height)).save(path)
        return "full"

    return _kept(folder / "crop.png", make)


def photos(folder: Path) -> dict[str, Sample]:
    """One 12 MP scene. Decoding takes time in proportion to the size of the file, so there are several."""

    def make(grain: int, quality: int, restarts: bool, path: Path) -> Roi:
        taken = _photographed((4000, 3000))
        Image.fromarray(_grainy(taken.pixels, grain)).save(path, quality=quality, restart_marker_rows=int(restarts))
        return [round(side) for side in taken.box]

    return {name: _kept(folder / f"photo-{how[1]}.jpg", partial(make, *how)) for name, how in PHOTOS.items()}


def huge_photo(folder: Path) -> Sample:
    def make(path: Path) -> Roi:
        usual = photos(folder)["usual"]
        Image.open(usual.path).resize((8160, 6120)).save(path, quality=92)
        return [float(side) * 8160 / 4000 for side in usual.roi]

    return _kept(folder / "photo-50mp.jpg", make)


def scanner_clip(folder: Path, megabits: int) -> Sample:
    def make(path: Path) -> Roi:
        frames, box = _sweep(FULL_HD)
        _write_video(path, frames, megabits)
        return box

    return _kept(folder / f"scanner-{megabits}.mp4", make)


def hand_held_clip(folder: Path) -> Sample:
    def make(path: Path) -> Roi:
        taken = _photographed(FULL_HD)
        noisy = [_grainy(taken.pixels, 3, seed) for seed in range(7)]

        def shaken(number: int) -> Pixels:
            motion = cv2.getRotationMatrix2D((960, 540), np.sin(number / 17), 1)
            motion[:, 2] += 25 * np.sin(number / 11), 15 * np.sin(number / 7)
            return np.asarray(cv2.warpAffine(noisy[number % 7], motion, FULL_HD, borderMode=cv2.BORDER_REPLICATE))

        _write_video(path, map(shaken, range(FRAMES)), 8)
        return [round(side) for side in taken.box]

    return _kept(folder / "hand-held.mp4", make)


def cine(folder: Path, compressed: bool) -> Sample:
    """In colour, as scanners write even a grey scan: JPEG, or plain RGB."""

    def make(path: Path) -> Roi:
        frames, box = _sweep(SCANNER)
        file = Dataset()
        file.file_meta = FileMetaDataset()
        file.file_meta.TransferSyntaxUID = uid.JPEGBaseline8Bit if compressed else uid.ExplicitVRLittleEndian
        file.SOPClassUID, file.SOPInstanceUID = uid.UltrasoundMultiFrameImageStorage, uid.generate_uid()
        file.Modality, file.NumberOfFrames, (file.Columns, file.Rows) = "US", FRAMES, SCANNER
        file.SamplesPerPixel, file.PlanarConfiguration, file.PixelRepresentation = 3, 0, 0
        file.BitsAllocated, file.BitsStored, file.HighBit = 8, 8, 7
        file.PhotometricInterpretation = "YBR_FULL_422" if compressed else "RGB"
        file.PixelData = encapsulate(list(map(_jpeg, frames))) if compressed else b"".join(map(bytes, frames))
        file.save_as(path, enforce_file_format=True)
        return box

    return _kept(folder / f"{'jpeg' if compressed else 'plain'}.dcm", make)


def _kept(path: Path, make: Callable[[Path], Roi]) -> Sample:
    note = path.with_suffix(".json")
    if not note.exists():
        say(f"Making {path}")
        path.parent.mkdir(parents=True, exist_ok=True)
        note.write_text(json.dumps(make(path)))
    return Sample(path, json.loads(note.read_text()))


def _screen(random: np.random.Generator, size: tuple[int, int]) -> Screen:
    phantom, box = make_phantom(PHANTOM_SEED, True, 480)
    return make_screen(random, size, Library(), (np.asarray(phantom), box))


@cache
def _photographed(size: tuple[int, int]) -> Photo:
    random = np.random.default_rng(SCREEN_SEED)
    return photograph(random, _screen(random, (1600, 1200)), size, Conditions())


def _grainy(pixels: Pixels, grain: float, seed: int = 0) -> Pixels:
    noise = grain * np.random.default_rng(seed).standard_normal((*pixels.shape[:2], 1), np.float32)
    return np.asarray((pixels + noise).clip(0, 255), np.uint8)


def _sweep(size: tuple[int, int]) -> tuple[Iterator[Pixels], Roi]:
    """The tissue sways under the probe, and its gain comes and goes."""
    screen = _screen(np.random.default_rng(SCREEN_SEED), size)
    assert screen.area is not None
    assert screen.organ is not None
    (left, top, right, bottom), organ = (np.rint(np.multiply(each, size * 2)) for each in (screen.area, screen.organ))
    scan = np.s_[int(top) : int(bottom), int(left) : int(right)]

    def frame(number: int) -> Pixels:
        pixels, tissue = screen.pixels.copy(), screen.pixels[scan]
        motion = np.array([[1, 0, 9 * np.sin(number / 5)], [0, 1, 5 * np.sin(number / 8)]])
        moved = cv2.warpAffine(tissue, motion, tissue.shape[1::-1], borderMode=cv2.BORDER_REFLECT)
        pixels[scan] = cv2.convertScaleAbs(moved, alpha=0.9 + 0.1 * np.sin(number / 13))
        return pixels

    return map(frame, range(FRAMES)), [*organ[:2].tolist(), *(organ[2:] - organ[:2]).tolist()]


def _write_video(path: Path, frames: Iterator[Pixels], megabits: int) -> None:
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", RATE, {"preset": "veryfast"})
        encoder = stream.codec_context
        (encoder.width, encoder.height), encoder.bit_rate = FULL_HD, megabits * 10**6
        for pixels in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(stream.encode())


def _jpeg(pixels: Pixels) -> bytes:
    Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=90, subsampling="4:2:2")
    return file.getvalue()
