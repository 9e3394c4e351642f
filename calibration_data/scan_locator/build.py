"""Train the scan locator and save it into the SDK. The README beside this file says how."""

import csv
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import click
import cv2
import numpy as np
from scan_network import ScanLocator
from scan_saving import save_locator
from scan_training import train_locator

from sonoedge.arrays import Pixels
from sonoedge.inputs.still import read_still
from sonoedge.screen.geometry import Bounds
from sonoedge.screen.locator import FOLDER
from sonoedge_export.simulate.library import Library

AREAS = Path(__file__).with_name("areas.csv")
STILLS = (".jpg", ".jpeg", ".png")
CLIPS = (".mp4", ".mov", ".mpeg", ".avi")
FRAME_STEP, FRAMES_PER_CLIP = 15, 4


@click.command()
@click.argument("data", type=Path)
@click.option("--steps", default=27_000, show_default=True)
@click.option("--progress", type=Path, default="runs/scan-locator.progress", help="Run again to resume from here.")
def main(data: Path, steps: int, progress: Path) -> None:
    """DATA holds the folders scans, screens and pictures."""
    scans, pictures = read_pictures(data / "scans", "L"), read_pictures(data / "pictures", "RGB")
    library, network = Library(scans, read_screens(AREAS, data / "screens"), pictures), ScanLocator()
    train_locator(network, library, steps, progress)
    save_locator(network, library, FOLDER)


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


if __name__ == "__main__":
    main()
