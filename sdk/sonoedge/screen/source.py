"""What kind of picture this is: a photo or an export, and a whole screen or a crop."""

from collections.abc import Callable

import numpy as np
from PIL import Image

from sonoedge.arrays import Pixels
from sonoedge.screen.locator import GRID, SIDE, Maps

CLEARLY_EXPORT, LIKELY_PHOTO, CLEARLY_PHOTO = -3.0, 6.0, 9.0  # logits
CLEARLY_DISPLAY = 8.0  # a logit, which a twentieth of the cells must reach
FILLS_PICTURE = 0.9
PARTLY_EVEN, MOSTLY_EVEN = 0.5, 0.8  # of neighbouring pixels are equal
MOSTLY_SCAN, ALL_SCAN = 0.8, 0.93  # of a picture or a display
MAX_TINT_SCATTER = 1.3  # levels of colour, which compression alone can give
MIN_STROKE, MIN_LETTERED_CELLS = 50, 20  # grey levels; about two words
CELL = SIDE // GRID


def is_photo(thumbnail: Pixels, maps: Maps, look: Callable[[Pixels], Maps]) -> bool:
    """`maps` are what `look` gave for this thumbnail."""
    logit = maps.photo.mean()
    # With no scan in it, "export" would say nothing of a display, so it has to be the clear verdict.
    if logit <= (0 if (maps.area > 0).any() else CLEARLY_EXPORT):
        return False
    fills = (maps.display > 0).mean() > FILLS_PICTURE
    colourless = (thumbnail[..., 0] == thumbnail[..., 2]).all()
    if not _shows_scanner(maps):  # a scan pasted on a page can look like a lit screen, but no camera is so even
        even = thumbnail[:, 1::CELL, 1] == thumbnail[:, ::CELL, 1]
        on_page = not fills and even[::CELL][maps.display <= 0].mean() > PARTLY_EVEN
        if even.mean() > MOSTLY_EVEN or (colourless and on_page):
            return False
    if logit > CLEARLY_PHOTO or (not fills and _shows_display(maps)):
        return True
    # With no bezel to go by, the locator takes a scanner's tint for a camera's cast. So it looks again, in grey.
    in_grey = maps if colourless else look(np.asarray(Image.fromarray(thumbnail).convert("L").convert("RGB")))
    if _is_one_tint(thumbnail):
        return bool(in_grey.photo.mean() > LIKELY_PHOTO) and _shows_display(maps)
    return bool(in_grey.photo.mean() > 0)


def is_screen(thumbnail: Pixels, maps: Maps) -> bool:
    """Whether it shows a display with either lettering or much else beside the scan. A crop has neither."""
    scan = maps.area > 0
    if scan.mean() >= ALL_SCAN:
        return False
    if maps.photo.mean() > CLEARLY_PHOTO:
        return True
    if not _shows_display(maps):
        return False
    if scan.mean() < MOSTLY_SCAN:
        return True
    strokes = np.abs(np.diff(np.pad(thumbnail[..., 1].astype(np.int16), ((0, 0), (1, 1)), "edge"), 2))
    lettered = strokes.reshape(GRID, CELL, GRID, CELL).max((1, 3)) > MIN_STROKE
    return bool((lettered & ~scan).sum() >= MIN_LETTERED_CELLS)


def _shows_display(maps: Maps) -> bool:
    return bool((maps.display > CLEARLY_DISPLAY).mean() > 0.05)


def _shows_scanner(maps: Maps) -> bool:
    """A scan, with more of a screen around it."""
    return bool(0 < (maps.area > 0).sum() < MOSTLY_SCAN * (maps.display > 0).sum())


def _is_one_tint(thumbnail: Pixels) -> bool:
    """Whether colour follows from grey level, as a scanner's tint does. A room's reflection varies with the place."""
    grey, *colours = np.asarray(Image.fromarray(thumbnail).reduce(CELL).convert("YCbCr")).reshape(-1, 3).T
    steps = grey // 4
    counts = np.maximum(np.bincount(steps), 1)
    blue, red = (colour - (np.bincount(steps, colour) / counts)[steps] for colour in colours)
    return bool(np.median(np.hypot(blue, red)) < MAX_TINT_SCATTER)
