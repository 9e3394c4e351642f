"""The crops that the descriptor learns from. Every source is shrunk in the same random ways, so that none shows."""

import csv
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np
from non_scans import make_pattern

from sonoedge.arrays import Pixels
from sonoedge_export.simulate.desktop import make_desktop
from sonoedge_export.simulate.patterns import clutter, pick
from sonoedge_export.simulate.phantom import make_phantom
from sonoedge_export.simulate.tissue import make_tissue
from sonoedge_export.wrong_input.vary import compress

SIDE = 60  # that of the published gallbladder crops
FRAMES_PER_CLIP = 25
LEAST_SCAN_SPREAD = 10  # grey levels; under this a box shows only a shadow, or the black around the scan
# Those of scikit-image's samples that are CC0 or have no known copyright.
PHOTOS = "astronaut brick camera cell chelsea clock_motion coffee coins grass gravel ihc retina rocket text"

Box = Sequence[float]


def read_cases(folder: Path) -> list[dict[str, str]]:
    with (folder / "cases.csv").open(newline="") as table:
        return [row | {"image": str(folder / row["image"])} for row in csv.DictReader(table)]


def is_held_out(case: dict[str, str]) -> bool:
    """The table's own split, or else about one patient in five."""
    return case["split"] != "train" if "split" in case else zlib.crc32(case["patient"].encode()) % 5 == 0


def read_grey(path: str | Path) -> Pixels:
    return np.asarray(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE), np.uint8)


def read_frames(path: str) -> list[Pixels]:
    clip, frames = cv2.VideoCapture(path), []
    while (frame := clip.read()[1]) is not None:
        frames.append(np.asarray(cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY)))
    return frames[:: max(len(frames) // FRAMES_PER_CLIP, 1)]


def lesion_box(case: dict[str, str]) -> Box:
    return [int(case[f"box_{part}"]) for part in "xywh"]


def around(image: Pixels, box: Box, margin: float) -> Pixels:
    x, y, width, height = box
    left, top = max(round(x - margin * width), 0), max(round(y - margin * height), 0)
    return image[top : round(y + (1 + margin) * height), left : round(x + (1 + margin) * width)]


def anywhere(random: np.random.Generator, image: Pixels, least: float = 0.15) -> Pixels:
    """A box of at least this share of each side, and now and then the whole image."""
    shares = np.minimum(random.uniform(least, 1.1) * random.lognormal(0, 0.25, 2), 1)
    height, width = np.maximum(shares * image.shape[:2], 8).astype(int)
    top, left = random.integers(image.shape[0] - height + 1), random.integers(image.shape[1] - width + 1)
    return image[top : top + height, left : left + width]


def shrink(random: np.random.Generator, crop: Pixels) -> Pixels:
    """To grey. Half are aliased JPEGs, as the gallbladder crops are."""
    crop = crop if crop.ndim == 2 else np.asarray(cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY))
    if random.random() < 0.5:
        return compress(np.asarray(cv2.resize(crop, (SIDE, SIDE))), int(random.choice([75, 95])))
    smoothing = cv2.INTER_AREA if min(crop.shape) > SIDE else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(crop, (SIDE, SIDE), interpolation=smoothing))


def _turned(image: Pixels, degrees: float) -> Pixels:
    matrix = cv2.getRotationMatrix2D((image.shape[1] / 2, image.shape[0] / 2), degrees, 1)
    return np.asarray(cv2.warpAffine(image, matrix, image.shape[::-1], borderMode=cv2.BORDER_REFLECT))


def _with_chambers(random: np.random.Generator, image: Pixels) -> Pixels:
    """Dark pools, for the hearts, eyes, bladders and vessels that no training scan shows."""
    pools = np.zeros((120, 120), np.float32)
    for _ in range(random.integers(1, 5)):
        axes = random.uniform(12, 80) * random.lognormal(0, 0.25, 2)
        ellipse = (random.uniform(10, 110, 2).tolist(), axes.tolist(), random.uniform(0, 180))
        cv2.ellipse(pools, ellipse, (1,), -1)
    ragged = cv2.resize(random.standard_normal((9, 9), np.float32), (120, 120), interpolation=cv2.INTER_CUBIC)
    pools = cv2.GaussianBlur(pools, (0, 0), 4) + ragged * random.uniform(0, 0.15)
    inside = 1 / (1 + np.exp((0.5 - pools) * random.uniform(6, 30)))
    return np.asarray(cv2.resize(image, (120, 120)) * (1 - inside * random.uniform(0.7, 1)), np.uint8)


def _in_a_sector(random: np.random.Generator, image: Pixels) -> Pixels:
    """Fanned out from an apex, on black."""
    y, x = np.indices((160, 160), np.float32) / 160
    apex, spread = random.uniform(-0.02, 0.5), random.uniform(0.45, 0.8)
    across = np.arctan2(x - 0.5, y + apex) / spread / 2 + 0.5
    down = (np.hypot(x - 0.5, y + apex) - max(apex * 1.2, 0)) / random.uniform(0.75, 1)
    source = cv2.resize(image, (120, 120), interpolation=cv2.INTER_AREA)
    return anywhere(random, np.asarray(cv2.remap(source, across * 120, down * 120, cv2.INTER_LINEAR)), 0.45)


def _with_echoes(random: np.random.Generator, scans: Sequence[Pixels], least: float) -> Pixels:
    while (crop := anywhere(random, pick(random, scans), least)).std() < LEAST_SCAN_SPREAD:
        pass
    return crop


def _phantom(random: np.random.Generator) -> Pixels:
    image, box = make_phantom(int(random.integers(2**20, 2**31)), random.random() < 0.5, pick(random, [150, 240]))
    return around(np.asarray(image), box, random.uniform(-0.05, 0.12))


def make_crops(data: Path, photos: Path) -> dict[str, Pixels]:
    """[crop, height, width] for each source."""
    random = np.random.default_rng(0)

    def training(name: str) -> list[dict[str, str]]:
        return [case for case in read_cases(data / name) if not is_held_out(case)]

    def many(count: int, make: Callable[[], Pixels]) -> Pixels:
        return np.stack([shrink(random, make()) for _ in range(count)])

    def scan() -> Pixels:
        return _with_echoes(random, pick(random, [breasts, breasts, lungs]), 0.25)

    def chambers() -> Pixels:
        return _with_chambers(random, _turned(scan(), random.normal(0, 20)))

    def photo() -> Pixels:
        return _turned(anywhere(random, pick(random, everyday), 0.05), pick(random, [0, random.uniform(0, 360)]))

    breasts = [read_grey(case["image"]) for case in training("breast-poland")]
    lesions = [(read_grey(case["image"]), lesion_box(case)) for case in training("breast-poland") if case["box_x"]]
    lungs = [frame for case in training("lung-cine") for frame in read_frames(case["image"])]
    everyday = [read_grey(next(photos.glob(f"{name}.*"))) for name in PHOTOS.split()]
    tissues = [make_tissue(random, (160, 160)) for _ in range(3000)]
    desktops = [make_desktop(random, (400, 300)) for _ in range(1200)]
    return {
        "gallbladder": np.stack([read_grey(case["image"]) for case in training("gallbladder")]),
        "phantom": many(300, lambda: _phantom(random)),
        "lesion": many(2500, lambda: around(*pick(random, lesions), random.uniform(0, 0.45))),
        "breast": many(4000, lambda: _with_echoes(random, breasts, 0.12)),
        "lung": many(3000, lambda: _with_echoes(random, lungs, 0.2)),
        # Most gallbladders lie on a diagonal, which must not be what marks them.
        "turned": many(3500, lambda: _turned(scan(), random.uniform(20, 70) * pick(random, [-1, 1]))),
        "chambers": many(4000, chambers),
        "sector": many(2500, lambda: _in_a_sector(random, pick(random, [scan, chambers])())),
        "tissue": many(3000, lambda: _with_echoes(random, tissues, 0.35)),
        "photo": many(20000, photo),
        "clutter": many(10000, lambda: anywhere(random, clutter(random, (128, 128)), 0.3)),
        "desktop": many(8000, lambda: anywhere(random, pick(random, desktops), 0.08)),
        "pattern": many(40000, lambda: make_pattern(random)),
    }
