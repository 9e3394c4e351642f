"""The shipped locator and wrong-input check on real pictures."""

import csv
import io
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

import sonoedge
from sonoedge.backends import FILES
from sonoedge.screen.locator import FOLDER
from sonoedge.screen.scan import is_whole_screen
from sonoedge.screen.upright import turn_of

AREAS = Path(__file__).parents[1] / "calibration_data/scan_locator/areas.csv"
GRID = 500


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def overlap(found, wanted, path):
    """IoU inside the frame. `found` is in pixels, and `wanted` in shares."""
    if found is None:
        return 0
    masks = [Image.new("1", (GRID, GRID)) for _ in range(2)]
    with Image.open(path) as image:
        for mask, corners in zip(masks, (np.divide(found, image.size), wanted), strict=True):
            ImageDraw.Draw(mask).polygon(np.multiply(corners, GRID).ravel().tolist(), 1)
    first, second = map(np.asarray, masks)
    return (first & second).sum() / (first | second).sum()


def test_each_format_of_the_locator_is_small():
    assert max((FOLDER / file).stat().st_size for file in FILES.values()) <= 1_500_000


@pytest.mark.parametrize("backend", ["onnx", "tflite"])
def test_displays_are_found_in_real_photos(real_data, backend):
    folder, overlaps = real_data / "display-photos", []
    for row in rows(folder / "corners.csv"):
        scan = sonoedge.find_scan(folder / row["image"], backend=backend)
        wanted = [[float(row[f"{axis}{corner}"]) for axis in "xy"] for corner in range(4)]
        overlaps.append(overlap(scan.display, wanted, folder / row["image"]))
        assert (scan.source, turn_of(scan.plane.homography), scan.plane.on_its_side) == ("photo", 0, False)
        assert scan.area or row["kind"] != "a"
    assert np.mean(np.array(overlaps) >= 0.9) >= 0.8
    assert min(overlaps) > 0.6


@pytest.mark.parametrize("row", rows(AREAS), ids=lambda row: row["image"])
def test_the_scan_area_is_found_for_every_vendor(real_data, row):
    path = real_data / "scanner-screens/images" / row["image"]
    scan = sonoedge.find_scan(path)
    left, top, right, bottom = (float(row[side]) for side in ("left", "top", "right", "bottom"))
    assert scan.source == "export"
    assert overlap(scan.area, [[left, top], [right, top], [right, bottom], [left, bottom]], path) > 0.8


@pytest.mark.parametrize("folder", ["breast-spain", "other-organs/fetal-planes", "other-organs/liver"])
def test_tinted_exports_that_fill_the_frame_are_not_taken_for_photos(real_data, folder):
    paths, sources = sorted((real_data / folder / "images").iterdir()), []
    for number, path in enumerate(paths[:: len(paths) // 30]):
        with Image.open(path) as export:
            grey, file = ImageOps.crop(export.convert("L"), export.height // 8), io.BytesIO()
        ImageOps.colorize(grey, "black", ("#ffc890", "#b0d0ff")[number % 2]).save(file, "JPEG", quality=70)
        sources.append(sonoedge.find_scan(file.getvalue()).source)
    assert set(sources) == {"export"}


@pytest.mark.parametrize("side", [200, 800])
def test_every_vendors_screen_is_a_whole_screen(real_data, side):
    for path in (real_data / "scanner-screens/images").iterdir():
        with Image.open(path) as screen:
            screen.thumbnail((side, side))
            assert is_whole_screen(screen.convert("RGB"), None, None), path.name


def test_no_large_box_around_a_lesion_is_a_whole_screen(real_data):
    folder = real_data / "breast-spain"
    for row in [row for row in rows(folder / "cases.csv") if row["box_x"] and float(row["box_w"]) >= 256]:
        x, y, width, height = (float(row[f"box_{side}"]) for side in "xywh")
        with Image.open(folder / row["image"]) as export:
            assert not is_whole_screen(export.crop((x, y, x + width, y + height)), None, None), row["image"]


def test_another_organ_is_seldom_answered(real_data):
    folder, model = real_data / "breast-spain", sonoedge.load()
    lesions = [row for row in rows(folder / "cases.csv") if row["box_x"]]
    results = [model.predict(folder / row["image"], [float(row[f"box_{side}"]) for side in "xywh"]) for row in lesions]
    assert {result.images[0].source for result in results} == {"export"}
    assert np.mean([result.outcome == "confident" for result in results]) <= 0.1


def test_no_part_of_a_photo_without_a_scan_is_answered(real_data):
    model, random = sonoedge.load(), np.random.default_rng(0)
    for path in sorted((real_data / "display-photos/images").glob("[bc]*")):
        with Image.open(path) as photo:
            for box in random.uniform((0, 0, 0.1, 0.1), (0.6, 0.6, 0.4, 0.4), (8, 4)) * (photo.size * 2):
                assert "confident" not in {model.predict(photo, box, source=way).outcome for way in (None, "export")}


def test_a_clip_of_an_eye_is_no_gallbladder(real_data):
    result = sonoedge.load().predict(real_data / "scanner-screens/clips/clarius-ocular-short.mp4", (320, 240, 640, 480))
    assert (result.outcome, result.reasons[0].code) == ("unusable", "wrong_input")
