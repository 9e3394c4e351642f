"""Reflected light, which turns a photographed screen's black to grey, and how to remove it.

Only a smooth surface is subtracted and one gain applied, so no detail can be added.
"""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from sonoedge.arrays import Flags, Floats, Pixels
from sonoedge.preprocess import BILINEAR
from sonoedge.screen.geometry import grid_centres, median, transform_points
from sonoedge.screen.locator import CELLS, GRID, SIDE, Maps

GAMMA = 1.5  # light adds at 2.2, but phones flatten their tones, and then a reflection is more nearly an offset
LIGHT = np.linspace(0, 1, 256, dtype=np.float32) ** GAMMA
LUMA = np.array([[0.299], [0.587], [0.114]])
THIRDS = np.full(3, 1 / 3)
FITTED_CELLS = 600
MIN_BLACK_CELLS = 8
MAX_CAST = 0.45  # saturation
MAX_GAIN = 6.0
WHITE_MARGIN = 1.25  # text is seldom at full white, and a gain that clips tissue changes answers
SURFACE_STEPS = 9
ROUNDS = 4
STRIP = 64  # rows at a time, so that their arrays stay in the cache


@dataclass(frozen=True)
class Reflection:
    surface: Floats  # [term, channel], over shares of the picture
    gains: Floats  # [channel]
    middle: Floats
    span: Floats

    def remove(self, view: Image.Image, homography: Floats) -> Image.Image:
        """`homography` takes shares of the grey or RGB `view` to shares of the picture."""
        points = transform_points(homography, grid_centres(SURFACE_STEPS))
        surface, gains = (self.surface @ LUMA, self.gains @ LUMA) if view.mode == "L" else (self.surface, self.gains)
        coarse = np.maximum(_terms((points - self.middle) / self.span) @ surface, 0).astype(np.float32)
        # The surface is enlarged across at once, and downward for a strip at a time.
        places = np.clip((np.arange(view.height) + 0.5) * SURFACE_STEPS / view.height - 0.5, 0, SURFACE_STEPS - 1)
        above = np.minimum(places.astype(int), SURFACE_STEPS - 2)
        lower, bands = (places - above).astype(np.float32)[:, None], []
        for band, reflected, gain in zip(view.split(), coarse.transpose(2, 0, 1), gains, strict=True):
            wide = np.asarray(Image.fromarray(reflected).resize((view.width, SURFACE_STEPS), BILINEAR))
            levels, slopes = np.array(band), wide[1:] - wide[:-1]
            for top in range(0, view.height, STRIP):
                rows = np.s_[top : top + STRIP]
                veil = wide[above[rows]] + slopes[above[rows]] * lower[rows]
                light = (LIGHT.take(levels[rows]) - veil) * np.float32(gain)
                levels[rows] = np.clip(light, 0, 1) ** np.float32(1 / GAMMA) * 255 + 0.5
            bands.append(Image.fromarray(levels))
        return Image.merge(view.mode, bands)


def measure_reflection(thumbnail: Pixels, maps: Maps, lit: Flags, white: float) -> Reflection:
    """`lit` marks the display's cells, and `white` is the grey level of its brightest marks."""
    cells = np.flatnonzero(lit)[:: 1 + 2 * (lit.sum() // (2 * FITTED_CELLS))]  # an odd step falls in no one column
    light = LIGHT.take(np.asarray(Image.fromarray(thumbnail).reduce(SIDE // GRID)).reshape(-1, 3).take(cells, 0))
    points = CELLS.reshape(-1, 2).T.take(cells, 1)
    middle, span = points.mean(1), np.ptp(points, axis=1) / 2 + 1 / GRID
    terms, black = _terms((points.T - middle) / span), maps.black.take(cells) > 0.5
    surface = _fit_under(terms, light, black) if black.sum() >= MIN_BLACK_CELLS else np.zeros((terms.shape[1], 3))

    # Tissue is grey, so its colour in the photo is the camera's and the panel's.
    tissue = np.maximum(light - terms @ surface, 0)[(maps.area.take(cells) > 0) & ~black]
    channels = np.ascontiguousarray(tissue.T)
    saturation = np.ptp(channels, axis=0) / (channels.max(0) + 0.02)
    if (grey := saturation < MAX_CAST).sum() >= MIN_BLACK_CELLS:  # the rest is a colour map, which must keep its hues
        tissue = tissue[grey]
    cast = median(tissue) + 0.02 if len(tissue) else np.ones(3)
    headroom = (WHITE_MARGIN * white / 255) ** GAMMA - median((terms @ surface).ravel())
    return Reflection(surface, cast.mean() / cast / max(headroom, 1 / MAX_GAIN), middle, span)


def _terms(points: Floats) -> Floats:
    x, y = np.minimum(np.maximum(points.T, -1), 1)
    return np.array([np.ones(x.shape), x, y, x * x, x * y, y * y]).T


def _fit_under(terms: Floats, light: Floats, black: Flags) -> Floats:
    """A surface through the black cells that stays under the others, since nothing is darker than the reflection."""
    stiffness = np.diag([1e-6, 0.002, 0.002, 0.01, 0.01, 0.01])
    weights = black.astype(float)
    for _ in range(ROUNDS):
        weighted = terms.T * weights / weights.sum()
        surface: Floats = np.linalg.solve(weighted @ terms + stiffness, weighted @ light)
        excess = (light - terms @ surface) @ THIRDS
        scatter = 2 * median(np.abs(excess[black])) + 1e-3
        weights = np.where(excess < 0, np.where(black, 1, 3), black / (1 + (excess / scatter) ** 2))
    return surface
