"""The crops that the descriptor learns from. Every source is shrunk in the same random ways, so that none shows."""

import csv
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np
from non_scans import make_pattern
from organs import draw_cyst, draw_gallbladder, draw_kidney, draw_vessel

from sonoedge.arrays import Pixels
from sonoedge_export.simulate.desktop import make_desktop
from sonoedge_export.simulate.patterns import between, clutter, pick
from sonoedge_export.simulate.phantom import make_phantom
from sonoedge_export.simulate.tissue import make_tissue
from sonoedge_export.wrong_input.framing import SIZES, Framing, turn
from sonoedge_export.wrong_input.vary import compress

SIDE = 60  # that of the published gallbladder crops
FRAMES_PER_CLIP = 25
LEAST_SCAN_SPREAD = 10  # grey levels; under this a box shows only a shadow, or the black around the scan
# Those of scikit-image's samples that are CC0 or have no known copyright.
PHOTOS = "astronaut brick camera cell chelsea clock_motion coffee coins grass gravel ihc retina rocket text"
# The sources whose crops come in every framing, cut from whole scans.
FRAMED = ("phantom", "drawn gallbladder", "cyst", "lesion", "liver mass", "carotid", "fetal head")
FRAMINGS = (Framing.RIGHT, Framing.RIGHT, *Framing)

Box = Sequence[float]


def read_cases(folder: Path, name: str = "cases.csv") -> list[dict[str, str]]:
    with (folder / name).open(newline="") as table:
        return [row | {"image": str(folder / row["image"])} for row in csv.DictReader(table)]


def is_held_out(case: dict[str, str]) -> bool:
    """The table's own split, or else about one patient or group in five."""
    if "split" in case:
        return case["split"] != "train"
    return zlib.crc32((case.get("patient") or case["group"]).encode()) % 5 == 0


def read_grey(path: str | Path) -> Pixels:
    return np.asarray(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE), np.uint8)


def read_frames(path: str) -> list[Pixels]:
    clip, frames = cv2.VideoCapture(path), []
    while (frame := clip.read()[1]) is not None:
        frames.append(np.asarray(cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY)))
    return frames[:: max(len(frames) // FRAMES_PER_CLIP, 1)]


def read_box(case: dict[str, str], name: str = "box") -> Box:
    return [int(case[f"{name}_{part}"]) for part in "xywh"]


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


def _plain(random: np.random.Generator, scans: Sequence[Pixels]) -> Pixels:
    """Tissue with no black in it, and no large dark pool."""
    while True:
        scan = pick(random, scans)
        height, width = (min(scan.shape) * between(random, 0.15, 0.55) * random.uniform(0.7, 1, 2)).astype(int)
        top, left = random.integers(scan.shape[0] - height), random.integers(scan.shape[1] - width)
        crop = scan[top : top + height, left : left + width]
        coarse = cv2.resize(crop, (24, 24)).reshape(6, 4, 6, 4).mean((1, 3))
        if coarse.min() > max(0.4 * coarse.mean(), 12):
            return np.asarray(cv2.resize(crop, (96, 96), interpolation=cv2.INTER_AREA))


def _infant_tissue(random: np.random.Generator, crop: Pixels) -> Pixels:
    """The corners on either side of a gallbladder, mirrored to fill the crop: liver above, and bowel below."""
    side = int(random.integers(20, 28))
    above = np.pad(crop[:side, :side], (0, SIDE - side), "reflect")
    below = np.pad(crop[-side:, -side:], (SIDE - side, 0), "reflect")
    share = np.clip((np.linspace(0, 1, SIDE)[:, None] - random.uniform(0.3, 1)) * 4, 0, 1)
    return np.asarray(above * (1 - share) + below * share, np.uint8)


def _dark_pools(scan: Pixels) -> list[tuple[Pixels, Box]]:
    """Stomachs, ventricles, veins and ducts: whatever is dark and enclosed, and so might be boxed by mistake."""
    found: list[tuple[Pixels, Box]] = []
    soft = cv2.GaussianBlur(scan, (0, 0), 3)
    for level in np.quantile(soft[soft > 8], [0.1, 0.25, 0.4]):
        for x, y, width, height, area in cv2.connectedComponentsWithStats((soft < level).astype(np.uint8))[2][1:]:
            if min(width, height) > 24 and max(width, height) < 0.6 * min(scan.shape) and area > 0.3 * width * height:
                found.append((scan, [x, y, width, height]))
    return found


def _veins(scan: Pixels) -> list[tuple[Pixels, Box]]:
    """Long streaks that are darker than the liver around them. One as wide as a gallbladder is left out."""
    found: list[tuple[Pixels, Box]] = []
    soft = cv2.GaussianBlur(scan, (0, 0), 2.5)
    inside = cv2.erode((soft > 6).astype(np.uint8), np.ones((15, 15), np.uint8))
    dark = (soft < 0.8 * cv2.blur(scan, (61, 61))).astype(np.uint8) & inside
    _, parts, boxes, _ = cv2.connectedComponentsWithStats(dark)
    radii = cv2.distanceTransform(dark, cv2.DIST_L2, 3)
    for part, (x, y, width, height, _) in enumerate(boxes[1:], 1):
        if 45 < width < 0.5 * scan.shape[1] and height > 25 and y + height / 2 > 0.35 * scan.shape[0]:
            window = np.s_[y : y + height, x : x + width]
            if 4 < radii[window][parts[window] == part].max() < 12:
                found.append((scan, [x, y, width, height]))
    return found


def _framed(random: np.random.Generator, image: Pixels, box: Box, margin: float, size: float) -> Pixels:
    """The box with this margin is the right one. `size` is a multiple of it."""
    x, y, width, height = box
    x, y = np.array([x, y]) + random.normal(0, 0.04, 2) * (width, height)
    return around(image, (x, y, width, height), ((1 + 2 * margin) * size - 1) / 2)


def make_crops(data: Path, photos: Path) -> dict[str, Pixels]:
    """[crop, height, width] for each source. In a source of `FRAMED`, row i has `FRAMINGS[i % len(FRAMINGS)]`."""
    random = np.random.default_rng(0)
    # The adults' gallbladders and vessels are kept for measuring.
    kept = {case["group"] for case in read_cases(data / "other-organs/liver", "structures.csv")}

    def training(name: str) -> list[dict[str, str]]:
        return [case for case in read_cases(data / name) if not is_held_out(case) and case.get("group") not in kept]

    def images(name: str) -> list[Pixels]:
        return [read_grey(case["image"]) for case in training(name)]

    def boxed(name: str) -> list[tuple[Pixels, Box]]:
        return [(read_grey(case["image"]), read_box(case)) for case in training(name) if case["box_x"]]

    def many(count: int, make: Callable[[], Pixels]) -> Pixels:
        return np.stack([shrink(random, make()) for _ in range(count)])

    def framed(count: int, make: Callable[[float], Pixels]) -> Pixels:
        crops = []
        for framing in FRAMINGS * (count // len(FRAMINGS)):
            size = between(random, *SIZES[framing])
            crop = shrink(random, make(size**0.6 if framing in (Framing.RIGHT, Framing.TURNED) else size))
            crops.append(turn(random, crop) if framing is Framing.TURNED else crop)
        return np.stack(crops)

    def organs(count: int, found: Sequence[tuple[Pixels, Box]]) -> Pixels:
        return framed(count, lambda size: _framed(random, *pick(random, found), random.uniform(0.05, 0.28), size))

    def dark(found: Sequence[tuple[Pixels, Box]]) -> Pixels:
        return many(5000, lambda: _framed(random, *pick(random, found), random.uniform(0, 0.35), 1))

    def scan() -> Pixels:
        return _with_echoes(random, pick(random, [breasts, breasts, lungs, fetuses]), 0.25)

    def tissue() -> Pixels:
        if random.random() < 0.25:
            return _infant_tissue(random, pick(random, infants))
        return _plain(random, pick(random, [livers, livers, livers, breasts, fetuses]))

    def chambers() -> Pixels:
        return _with_chambers(random, _turned(scan(), random.normal(0, 20)))

    def photo() -> Pixels:
        return _turned(anywhere(random, pick(random, everyday), 0.05), pick(random, [0, random.uniform(0, 360)]))

    infants, breasts = images("gallbladder"), images("breast-poland")
    fetuses = images("other-organs/fetal-head") + 4 * images("other-organs/fetal-planes")
    livers = [around(read_grey(case["image"]), read_box(case, "scan"), 0) for case in training("other-organs/liver")]
    lungs = [frame for case in training("lung-cine") for frame in read_frames(case["image"])]
    others = breasts + fetuses + lungs[::4] + images("other-organs/carotid")[::3]
    pools = [pool for image in others for pool in _dark_pools(image)] + 10 * boxed("other-organs/eye")
    everyday = [read_grey(next(photos.glob(f"{name}.*"))) for name in PHOTOS.split()]
    drawn_tissues = [make_tissue(random, (160, 160)) for _ in range(1000)]
    desktops = [make_desktop(random, (400, 300)) for _ in range(600)]
    phantoms = [make_phantom(2**20 + seed, seed % 2 == 1, pick(random, [150, 240])) for seed in range(400)]
    phantom_boxes = [(np.asarray(image), box) for image, box in phantoms]
    labels = np.array([case["label"] for case in training("gallbladder")])
    return {
        "atresia": np.stack(infants)[labels == "ba"],
        "no atresia": np.stack(infants)[labels != "ba"],
        "phantom": framed(2400, lambda size: _framed(random, *pick(random, phantom_boxes), 0, size)),
        "drawn gallbladder": framed(18000, lambda size: draw_gallbladder(random, tissue(), size)),
        "cyst": framed(18000, lambda size: draw_cyst(random, pick(random, [tissue, tissue, scan])(), size)),
        "lesion": organs(4800, boxed("breast-poland")),
        "liver mass": organs(6000, boxed("other-organs/liver")),
        "carotid": organs(1200, boxed("other-organs/carotid")),
        "fetal head": organs(1800, boxed("other-organs/fetal-head")),
        "pool": np.concatenate([dark(pools), dark([vein for liver in livers for vein in _veins(liver)])]),
        "vessel": many(6000, lambda: draw_vessel(random, tissue())),
        "kidney": many(3000, lambda: draw_kidney(random, tissue())),
        "plain": many(6000, tissue),
        "liver": many(8000, lambda: _with_echoes(random, livers, 0.15)),
        "fetus": many(4000, lambda: _with_echoes(random, fetuses, 0.15)),
        "breast": many(3000, lambda: _with_echoes(random, breasts, 0.12)),
        "lung": many(2500, lambda: _with_echoes(random, lungs, 0.2)),
        # Most gallbladders lie on a diagonal, which must not be what marks them.
        "slanted": many(3500, lambda: _turned(scan(), random.uniform(20, 70) * pick(random, [-1, 1]))),
        "chambers": many(4000, chambers),
        "sector": many(2500, lambda: _in_a_sector(random, pick(random, [scan, chambers])())),
        "drawn tissue": many(2000, lambda: _with_echoes(random, drawn_tissues, 0.35)),
        "photo": many(10000, photo),
        "clutter": many(4000, lambda: anywhere(random, clutter(random, (128, 128)), 0.3)),
        "desktop": many(4000, lambda: anywhere(random, pick(random, desktops), 0.08)),
        "pattern": many(20000, lambda: make_pattern(random)),
    }
