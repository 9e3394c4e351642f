"""Finding the box of colour that elastography lays over a scan."""

import numpy as np
from PIL import Image, ImageFilter

from sonoedge.arrays import Flags, Floats
from sonoedge.preprocess import BILINEAR, Box
from sonoedge.screen.locator import GRID
from sonoedge.screen.patches import surest_patch

FINE = 2  # pixels across a cell
MIN_COLOUR = 22  # levels by which a pixel's channels differ, beyond the scan's own tint
MIN_LIT = 24
MAX_TINT = 0.45  # saturation of a sepia or blue B-mode. A colour map's is higher
NARROWEST = 5  # cells. Scale bars, lettering and outlines are narrower
MIN_CELLS = 40
MIN_FILL = 0.15  # of the fullest row or column, for one to be part of the box


def find_colour(scan: Image.Image) -> Box | None:
    """`scan` is the scan area alone."""
    if scan.mode == "L":
        return None
    small = scan.resize((GRID * FINE, GRID * FINE), BILINEAR, reducing_gap=2)
    coloured = _coloured(np.asarray(small, np.float32))
    cells = Image.fromarray(coloured * np.uint8(255)).reduce(FINE)
    solid = np.asarray(cells.filter(ImageFilter.MedianFilter(3)).filter(ImageFilter.MinFilter(NARROWEST))) > 127
    if not solid.any():
        return None
    # Growing a little more than was worn away joins the parts of a map that has gaps.
    grown = Image.fromarray(solid * np.uint8(255)).filter(ImageFilter.MaxFilter(NARROWEST + 2))
    patch = surest_patch(np.where(np.asarray(grown), 1.0, -1.0))
    coloured &= patch.repeat(FINE, 0).repeat(FINE, 1)
    if coloured.sum() < MIN_CELLS * FINE**2:
        return None
    (left, right), (top, bottom) = (_extent(coloured.sum(axis), side) for axis, side in enumerate(scan.size))
    return left, top, max(right - left, 1), max(bottom - top, 1)


def _coloured(pixels: Floats) -> Flags:
    red, green, blue = channels = np.moveaxis(pixels, -1, 0)
    brightest, spread = np.maximum(np.maximum(red, green), blue), _spread(channels)
    lit = brightest > MIN_LIT
    if not lit.any():
        return np.zeros(lit.shape, bool)
    saturation = spread[lit] / brightest[lit]
    tint = pixels[lit][saturation <= np.quantile(saturation, 0.25)].mean(0)
    if np.ptp(tint) > MAX_TINT * tint.max():  # it is all colour map
        return spread > MIN_COLOUR
    return _spread(channels * (tint.mean() / tint)[:, None, None]) > MIN_COLOUR


def _spread(channels: Floats) -> Floats:
    spread: Floats = np.ptp(np.ascontiguousarray(channels), axis=0)
    return spread


def _extent(counts: Floats, side: int) -> tuple[int, int]:
    first, last = np.flatnonzero(counts >= MIN_FILL * counts.max())[[0, -1]].tolist()
    return round(first * side / len(counts)), round((last + 1) * side / len(counts))
