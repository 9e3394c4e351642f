"""The small network that sees where the display and the scan are."""

from dataclasses import dataclass, fields
from functools import cache

import numpy as np
from PIL import Image

from sonoedge import backends
from sonoedge.arrays import Floats, Pixels
from sonoedge.bundle import ASSETS
from sonoedge.errors import BackendError
from sonoedge.preprocess import BILINEAR, NEAREST
from sonoedge.screen.geometry import grid_centres

FOLDER = ASSETS / "scan-locator"
SIDE, GRID = 256, 64  # of its input and its maps, whatever the picture's shape
OUTPUT = "maps"


@dataclass(frozen=True)
class Maps:
    """[row, column] grids over the picture. The first five are logits."""

    display: Floats
    area: Floats  # the rectangle around the scan
    black: Floats  # the screen's plain background
    glare: Floats
    photo: Floats  # rather than a file that the scanner wrote
    across: Floats  # where on the display this point is, from 0 to 1
    down: Floats
    blur: Floats  # ln of its standard deviation, in pixels of the thumbnail


MAPS = tuple(entry.name for entry in fields(Maps))
CELLS = grid_centres(GRID)
NEIGHBOURS = np.array([[0], [GRID], [1], [GRID + 1]])  # a cell, the one below, and those to their right


def thumbnail(image: Image.Image) -> Pixels:
    if min(image.size) < 2 * SIDE:
        small = image.resize((SIDE, SIDE), BILINEAR)
    else:  # the mean of nine picked pixels is as good here, in a third of the time
        small = image.resize((3 * SIDE, 3 * SIDE), NEAREST).reduce(3)
    return np.asarray(small.convert("RGB"))


def look(pixels: Pixels, backend: str | None = None, threads: int | None = None) -> Maps:
    """`pixels` is a thumbnail."""
    maps = _start(backend, threads)(pixels[None])[OUTPUT][0]
    if not np.isfinite(maps).all():
        raise BackendError("The scan locator gives no valid numbers on this device. Use another back end.")
    return Maps(*maps)


def sample(grid: Floats, points: Floats) -> Floats:
    """Read a map at [..., (x, y)] shares of the picture, between its cells."""
    place = np.minimum(np.maximum(points.reshape(-1, 2).T * GRID - 0.5, 0), GRID - 1.001)
    cell = place.astype(int)
    right, lower = place - cell
    corners = grid.take(cell[1] * GRID + cell[0] + NEIGHBOURS)
    above, below = corners[:2] * (1 - right) + corners[2:] * right
    blended: Floats = (above * (1 - lower) + below * lower).reshape(points.shape[:-1])
    return blended


def sigmoid(logits: Floats) -> Floats:
    probabilities: Floats = (1 + np.tanh(logits / 2)) / 2
    return probabilities


@cache
def _start(backend: str | None, threads: int | None) -> backends.Runner:
    def start(name: str) -> backends.Runner:
        return backends.start(name, (FOLDER / backends.FILES[backends.format_of(name)]).read_bytes(), threads)

    return backends.first_working(backends.BACKENDS, backend, start)[1]
