"""Vectors for the rule that tells a whole screen from a crop. Its maps are made up, to reach every line."""

from collections.abc import Iterator

import numpy as np
from PIL import Image

from sonoedge.arrays import Floats, Pixels
from sonoedge.cli.vectors.files import Files, Vector, pattern
from sonoedge.screen import source
from sonoedge.screen.locator import GRID, MAPS, SIDE, Maps, thumbnail

CELLS = GRID * GRID
# The picture, how many cells are display and how many scan area, and `photo`. Each pair lies on both sides of a limit.
CASES = [
    *(("plain", CELLS, area, 10) for area in (3809, 3810)),
    *(("plain", 0, 2000, photo) for photo in (8.5, 9.5)),
    *(("plain", display, 2000, 0) for display in (204, 205)),
    *(("plain", CELLS, area, 0) for area in (3276, 3277)),
    *((picture, CELLS, 3500, 0) for picture in ("19 letters", "20 letters", "faint letters", "letters on the scan")),
    *((picture, CELLS, 2000, 0) for picture in ("small", "large")),
]


def screens(files: Files) -> Iterator[Vector]:
    pictures = {
        "plain": _lettered(range(0)),
        "19 letters": _lettered(range(CELLS - 19, CELLS)),
        "20 letters": _lettered(range(CELLS - 20, CELLS), 26),
        "faint letters": _lettered(range(CELLS - 20, CELLS), 25),
        "letters on the scan": _lettered(range(100)),
        "small": pattern((96, 192, 3)),
        "large": pattern((512, 600, 1)),
    }
    for name, display, area, photo in CASES:
        image = pictures[name]
        small = thumbnail(Image.fromarray(image.squeeze()))
        vector = {"image": files.add(image), "shape": image.shape, "display": display, "area": area, "photo": photo}
        is_whole = source.is_screen(small, Maps(*made_up_maps(vector)))
        yield vector | {"thumbnail": files.add(small), "whole_screen": is_whole}


def made_up_maps(vector: Vector) -> Floats:
    cell, maps = np.arange(CELLS).reshape(GRID, GRID), np.zeros((len(MAPS), GRID, GRID), np.float32)
    maps[MAPS.index("display")] = np.where(cell < vector["display"], 8.5, 7.5)
    maps[MAPS.index("area")] = np.where(cell < vector["area"], 0.5, -0.5)
    maps[MAPS.index("photo")] = vector["photo"]
    return maps


def _lettered(cells: range, contrast: int = 100) -> Pixels:
    """A dot in each of these cells."""
    picture = np.full((SIDE, SIDE, 1), 60, np.uint8)
    rows, columns = np.divmod(np.array(cells, int), GRID)
    picture[rows * source.CELL + 1, columns * source.CELL + 1] += contrast
    return picture
