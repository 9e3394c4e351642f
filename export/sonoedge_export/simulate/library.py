"""Real pictures for the simulator to draw on. It works without any, but a locator learns more with them."""

import csv
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from sonoedge.arrays import Pixels
from sonoedge.inputs.still import read_still
from sonoedge.screen.geometry import Bounds

STILLS = (".jpg", ".jpeg", ".png")
CLIPS = (".mp4", ".mov", ".mpeg", ".avi")
FRAME_STEP, FRAMES_PER_CLIP = 15, 4


@dataclass(frozen=True)
class Library:
    scans: Sequence[Pixels] = ()  # grey, cropped to the scan area
    screens: Sequence[tuple[Pixels, Bounds]] = ()  # vendors' RGB screens, with the scan area in shares
    pictures: Sequence[Pixels] = ()  # everyday RGB photos


def read_pictures(folder: Path, mode: str) -> list[Pixels]:
    """Every still in a folder, and a few frames of every clip, in the Pillow mode "L" or "RGB"."""
    pictures = []
    for path in sorted(folder.rglob("*")):
        suffix = path.suffix.lower()
        stills = [path] if suffix in STILLS else list(_frames(path)) if suffix in CLIPS else []
        pictures += [np.asarray(read_still(still, str(path)).convert(mode)) for still in stills]
    return pictures


def read_screens(table: Path, folder: Path) -> list[tuple[Pixels, Bounds]]:
    """`table` has the columns image, left, top, right and bottom."""
    rows = csv.DictReader(table.read_text().splitlines())
    return [
        (
            np.asarray(read_still(folder / row["image"], row["image"]).convert("RGB")),
            (float(row["left"]), float(row["top"]), float(row["right"]), float(row["bottom"])),
        )
        for row in rows
    ]


def _frames(path: Path) -> Iterator[Pixels]:
    clip = cv2.VideoCapture(str(path))
    for _ in islice(iter(clip.grab, False), 0, FRAME_STEP * FRAMES_PER_CLIP, FRAME_STEP):
        yield cv2.cvtColor(clip.retrieve()[1], cv2.COLOR_BGR2RGB)
