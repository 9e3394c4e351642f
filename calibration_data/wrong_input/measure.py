"""Print how often the check rejects each set of pictures, none of which the descriptor was trained on."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import click
import cv2
import numpy as np
import torch
from crops import SIDE, anywhere, around, is_held_out, read_box, read_cases, read_frames, read_grey
from non_scans import make_pattern
from organs import draw_cyst, draw_kidney
from PIL import Image

from sonoedge.arrays import Pixels
from sonoedge_export.networks.normalise import to_levels
from sonoedge_export.simulate.phantom import make_phantom
from sonoedge_export.wrong_input import fit_check
from sonoedge_export.wrong_input.vary import compress

BREAST_SIDE, LESION_MARGIN = 224, 0.15
BOXES = 1000
# Drawn by eye around the fluid, in pixels.
BLADDERS = ("aloka-ssd4000-pelvis.png", ([32, 105, 215, 125], [336, 100, 230, 110]))
HEARTS = ("sonosite-turbo-echo.png", ([150, 70, 60, 65], [115, 55, 105, 130], [155, 128, 50, 45]))
BLANK_BELOW = 2  # the SDK refuses these before any model runs


def photographed(random: np.random.Generator, crop: Pixels) -> Pixels:
    """A rectified photo with a careless box. Written apart from the variations that the check learns from."""
    side, uniform = 4 * SIDE, random.uniform
    box = cv2.getRotationMatrix2D((side / 2, side / 2), uniform(-10, 10), 1 / uniform(0.85, 1.25))
    box[:, 2] += uniform(-0.08, 0.08, 2) * side
    large = np.asarray(Image.fromarray(crop).resize((side, side), Image.Resampling.BICUBIC))
    levels = (cv2.warpAffine(large, box, (side, side), borderMode=cv2.BORDER_REFLECT) / 255) ** uniform(0.7, 1.4)
    y, x = np.indices((side, side)) / side - 0.5
    veil = uniform(0, 0.2) * (1 + uniform(-0.6, 0.6) * x + uniform(-0.6, 0.6) * y)
    levels = cv2.GaussianBlur(veil + (1 - veil) * levels * uniform(0.75, 1.2), (0, 0), uniform(0.1, 1) * side / SIDE)
    moire = uniform(0, 0.05) * np.sin(random.normal(0, 60) * x + random.normal(0, 60) * y + 3 * x * y)
    levels = levels * (1 + moire) + random.normal(0, uniform(0, 0.03), levels.shape)
    return compress((levels.clip(0, 1) * 255).astype(np.uint8), int(random.integers(50, 90)))


def tensors(crops: Iterable[Pixels], side: int) -> Pixels:
    resized = [Image.fromarray(crop).resize((side, side), Image.Resampling.BILINEAR) for crop in crops]
    return np.array(resized, np.uint8).reshape(-1, side, side, 1)


def gallbladders(data: Path, split: str, label: str | None = None) -> list[Pixels]:
    cases = read_cases(data / "gallbladder")
    return [read_grey(case["image"]) for case in cases if case["split"] == split and label in (None, case["label"])]


def lesions(folder: Path, held_out: bool | None = None) -> list[Pixels]:
    cases = [case for case in read_cases(folder) if case["box_x"] and held_out in (None, is_held_out(case))]
    return [around(read_grey(case["image"]), read_box(case), LESION_MARGIN) for case in cases]


def cut(crop: Pixels, size: float) -> Pixels:
    return around(crop, (0, 0, SIDE, SIDE), (size - 1) / 2)


def widened(crop: Pixels, size: float, tissue: Pixels) -> Pixels:
    """The crops come with no surroundings, so each is mirrored outwards and fades into a liver."""
    pad = round(SIDE * (size - 1) / 2)
    mirrored = np.pad(crop, pad, "symmetric")
    near = np.clip(2 - (np.abs(np.arange(len(mirrored)) + 0.5 - len(mirrored) / 2) / SIDE - 0.5) / 0.1, 0, 1)
    cover = np.outer(near, near)
    return np.asarray(mirrored * cover + cv2.resize(tissue, mirrored.shape) * (1 - cover), np.uint8)


def unseen(data: Path, split: str) -> dict[str, list[Pixels]]:
    random = np.random.default_rng(1)

    def boxes(pictures: list[Pixels], count: int = BOXES) -> list[Pixels]:
        return [anywhere(random, pictures[index % len(pictures)]) for index in range(count)]

    def photos(crops: list[Pixels]) -> list[Pixels]:
        return [photographed(random, crop) for crop in crops * 4]

    def held_out(name: str) -> list[dict[str, str]]:
        return [case for case in read_cases(data / name) if is_held_out(case)]

    def margins(found: Iterable[tuple[str | Path, Sequence[float]]]) -> list[Pixels]:
        return [around(read_grey(path), box, margin) for path, box in found for margin in (0.1, 0.2, 0.3)]

    def organs(cases: list[dict[str, str]]) -> list[Pixels]:
        return margins((case["image"], read_box(case)) for case in cases if case["box_x"])

    def on_screen(name: str, found: Sequence[Sequence[float]]) -> list[Pixels]:
        return margins((data / "scanner-screens/images" / name, box) for box in found)

    def liver() -> Pixels:
        scan = livers[random.integers(len(livers))]
        return anywhere(random, around(scan, (0, 0, *scan.shape[::-1]), -0.25), 0.4)

    def turned(crops: list[Pixels], *quarters: int) -> list[Pixels]:
        return [np.rot90(crop, quarter) for crop in crops for quarter in quarters]

    atretic, other = gallbladders(data, split, "ba"), gallbladders(data, split, "non_ba")
    infants, spanish = atretic + other, lesions(data / "breast-spain")
    structures = read_cases(data / "other-organs/liver", "structures.csv")
    livers = [around(read_grey(case["image"]), read_box(case, "scan"), 0) for case in held_out("other-organs/liver")]
    phantoms = [make_phantom(seed, seed % 2 == 1) for seed in range(200)]
    screens = boxes([read_grey(path) for path in sorted(data.glob("scanner-screens/images/*"))], 4 * BOXES)
    displays = sorted(data.glob("display-photos/images/[bc]*"))  # the rest show a scan
    return {
        "Gallbladder, atresia": atretic,
        "Gallbladder, no atresia": other,
        "Gallbladder, atresia, as photos": photos(atretic),
        "Gallbladder, no atresia, as photos": photos(other),
        "Gallbladder, mirrored": [np.fliplr(crop) for crop in infants],
        "Gallbladder, box 0.8 times the size": [cut(crop, 0.8) for crop in infants],
        "Gallbladder, box 1.3 times the size": [widened(crop, 1.3, liver()) for crop in infants],
        "Adult's gallbladder": organs([case for case in structures if case["label"] == "gallbladder"]),
        "Phantom gallbladder": [around(np.asarray(image), box, 0) for image, box in phantoms],
        "Gallbladder, box of half the size": [cut(crop, 1 / 2) for crop in infants],
        "Gallbladder, box of a third the size": [cut(crop, 1 / 3) for crop in infants],
        "Gallbladder, box twice the size": [widened(crop, 2, liver()) for crop in infants],
        "Gallbladder, box 3 times the size": [widened(crop, 3, liver()) for crop in infants],
        "Gallbladder, on its side": turned(infants, 1, 3),
        "Gallbladder, upside down": turned(infants, 2),
        "Gallbladder, box of half the size, as photos": photos([cut(crop, 1 / 2) for crop in infants]),
        "Gallbladder, on its side, as photos": turned(photos(infants), 1),
        "Bladder": on_screen(*BLADDERS),
        "Heart": on_screen(*HEARTS),
        "Vessel in the liver": organs([case for case in structures if case["label"] == "vessel"]),
        "Liver mass": organs(held_out("other-organs/liver")),
        "Carotid": organs(held_out("other-organs/carotid")),
        "Fetal head": organs(held_out("other-organs/fetal-head")),
        "Drawn cyst or bladder": [draw_cyst(random, liver(), 1) for _ in range(BOXES)],
        "Drawn kidney": [draw_kidney(random, liver()) for _ in range(BOXES)],
        "Liver, any box": [liver() for _ in range(BOXES)],
        "Breast lesion, Spain": spanish,
        "Breast lesion, Spain, as photos": photos(spanish),
        "Breast, Spain, any box": boxes([read_grey(case["image"]) for case in read_cases(data / "breast-spain")]),
        "Lung, any box": boxes([frame for case in held_out("lung-cine") for frame in read_frames(case["image"])]),
        "Scanner screens, any box": screens,
        "Real photos of displays, any box": boxes([read_grey(path) for path in displays], 2 * BOXES),
        "Generated noise, stripes, text and shapes": [make_pattern(random) for _ in range(2 * BOXES)],
    }


@click.command()
@click.argument("data", type=Path)
@click.option("--split", default="test", help="The gallbladders to measure on. Make choices on calibration.")
def main(data: Path, split: str) -> None:
    """DATA holds the data sets that the README lists."""
    train, calibration = gallbladders(data, "train"), gallbladders(data, "calibration")
    few = np.random.default_rng(0).choice
    fits = {
        "Gallbladder": (train, calibration, SIDE),
        "Gallbladder, 100 images": (list(few(train, 70, False)), list(few(calibration, 30, False)), SIDE),
        "Gallbladder, calibration only": ([], calibration, SIDE),
        "Breast, Poland": (lesions(data / "breast-poland", False), lesions(data / "breast-poland", True), BREAST_SIDE),
    }
    checks = [(fit_check(tensors(first, side), tensors(second, side)), side) for first, second, side in fits.values()]
    print("| Pictures | n |", " | ".join(fits), "|\n" + "|---" * (2 + len(fits)) + "|")
    for name, crops in unseen(data, split).items():
        judged = [crop for crop in crops if tensors([crop], SIDE).std() >= BLANK_BELOW]
        scores = (check(to_levels(torch.from_numpy(tensors(judged, side)))) for check, side in checks)
        print(
            f"| {name} | {len(judged)} |",
            " | ".join(f"{(score > 0).any(1).float().mean():.1%}" for score in scores),
            "|",
        )


if __name__ == "__main__":
    main()
