import numpy as np
import pytest
from PIL import Image

from sonoedge import BackendError
from sonoedge.manifest import Locator
from sonoedge.regions.organ import OUTPUT, OrganLocator, detect

SIZE = 400, 200  # so a cell is 20 pixels wide and 10 high


def grid(*patches):
    """Each patch is (left, top, right, bottom, chance), in cells."""
    chances = np.full((20, 20), 1e-4)
    for left, top, right, bottom, chance in patches:
        chances[top:bottom, left:right] = chance
    return np.log(chances / (1 - chances))


@pytest.mark.parametrize(
    ("patches", "box", "cells"),
    [
        ([(2, 4, 7, 10, 0.99)], (40, 40, 100, 60), 30),
        ([(2, 4, 7, 10, 0.55)], (40, 40, 100, 60), 30),  # faint, and no smaller for it
        ([(0, 0, 20, 20, 0.9)], (0, 0, 400, 200), 400),
        ([(19, 19, 20, 20, 0.9)], (380, 190, 20, 10), 1),
        ([(2, 2, 4, 4, 0.99), (4, 4, 9, 9, 0.95)], (80, 40, 100, 50), 25),  # corners do not join
        ([(2, 2, 6, 6, 0.99), (10, 10, 15, 15, 0.6)], (40, 20, 80, 40), 16),  # the surer, though smaller
        ([(2, 2, 3, 9, 0.9), (2, 8, 9, 9, 0.9), (8, 2, 9, 9, 0.9)], (40, 20, 140, 70), 19),  # a U is one patch
        ([(2, 4, 7, 10, 0.99), (7, 4, 8, 10, 0.33)], (40, 40, 105, 60), 30),  # an edge inside a cell
    ],
)
def test_the_surest_patch_gives_the_box_and_the_area(patches, box, cells):
    detection = detect(grid(*patches), 0.5, SIZE)
    assert (detection.box, detection.area) == (box, cells / 400)


def test_nothing_is_seen_under_the_threshold():
    assert detect(grid(), 0.5, SIZE) is None
    assert detect(grid((2, 4, 7, 10, 0.55)), 0.6, SIZE) is None


def test_a_box_on_a_tiny_scan_still_has_a_pixel_inside_it():
    assert detect(grid((19, 19, 20, 20, 0.9)), 0.5, (3, 2)).box == (2, 1, 1, 1)


@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_a_scan_is_stretched_to_the_locator_and_the_box_comes_back_in_its_pixels(mode):
    scan = Image.new(mode, (640, 240), "white")
    scan.paste("black", (400, 30, 560, 120))
    locator = OrganLocator(Locator(40, 64, {}), lambda image: {OUTPUT: (128.0 - image.transpose(0, 3, 1, 2)) / 40})
    assert locator.find(scan).box == pytest.approx((400, 30, 160, 90), abs=1)


def test_a_runtime_that_gives_nan_is_not_taken_for_a_missing_organ():
    locator = OrganLocator(Locator(8, 8, {}), lambda image: {OUTPUT: np.full((1, 1, 2, 2), np.nan)})
    with pytest.raises(BackendError, match="no valid numbers"):
        locator.find(Image.new("L", SIZE))
