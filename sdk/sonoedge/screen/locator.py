"""The small network that sees where the display and the scan are."""

import json
from dataclasses import dataclass, fields
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from sonoedge import backends
from sonoedge.archive import checksum
from sonoedge.arrays import Floats, Pixels
from sonoedge.bundle import ASSETS
from sonoedge.errors import BackendError, Error
from sonoedge.preprocess import BILINEAR, NEAREST
from sonoedge.screen.geometry import grid_centres

FOLDER = ASSETS / "scan-locator"
SIDE, GRID = 256, 64  # of its input and its maps, whatever the picture's shape
OUTPUT = "maps"
KNOWN_IMAGE, KNOWN_MEANS = "known_image.bin", "known_means.json"  # a photo at GRID by GRID, and its maps' block means
BLOCKS = 4  # along each side
TOLERANCES = (1, 1, 1, 1, 1, 0.1, 0.1, 0.1)  # by map: about five times what sound runtimes differ by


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
    maps = start(backend, threads).run(pixels[None])[OUTPUT][0]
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


class Started(NamedTuple):
    run: backends.Runner
    sha256: str  # of its graph


@cache
def start(backend: str | None, threads: int | None) -> Started:
    """On the named back end, or else the first that gets its known answers right."""
    sums = {}

    def begin(name: str) -> backends.Runner:
        try:
            graph = (FOLDER / backends.FILES[backends.format_of(name)]).read_bytes()
            run, sums[name] = backends.start(name, graph, threads), checksum(graph)
            known = np.array(json.loads((FOLDER / KNOWN_MEANS).read_bytes()))
            worst = (np.abs(known_means(run, FOLDER) - known).max((1, 2)) / TOLERANCES).max()
        except Error:
            raise
        except Exception as error:  # the runtimes' exceptions share no other base
            raise BackendError(f"The {name} runtime cannot run the scan locator ({error}). Reinstall both.") from error
        if not worst <= 1:
            raise BackendError(
                f"The {name} runtime gets the scan locator's known answers wrong on this device (off by {worst:.3g} "
                "times the limit). Use another back end."
            )
        return run

    name, run = backends.first_working(backends.BACKENDS, backend, begin)
    return Started(run, sums[name])


def known_means(run: backends.Runner, folder: Path) -> Floats:
    """[map, row, column]. Single cells differ too much between processors, which round INT8 sums differently."""
    small = np.frombuffer((folder / KNOWN_IMAGE).read_bytes(), np.uint8).reshape(1, GRID, GRID, 3)
    maps = run(small.repeat(SIDE // GRID, 1).repeat(SIDE // GRID, 2))[OUTPUT]
    means: Floats = maps.reshape(len(MAPS), BLOCKS, GRID // BLOCKS, BLOCKS, GRID // BLOCKS).mean((2, 4))
    return means
