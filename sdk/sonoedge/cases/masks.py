"""An organ's outline, as an image in which it is the only thing that is not black."""

from pathlib import Path

import numpy as np

from sonoedge.arrays import Flags
from sonoedge.errors import InputError
from sonoedge.inputs.still import read_still
from sonoedge.preprocess import Box


def read_mask(path: Path, image: Path) -> Flags:
    mask, size = read_still(path, str(path)), read_still(image, str(image)).size
    if mask.size != size:
        raise InputError(f"The mask {path} is {mask.width}x{mask.height}, but its image is {size[0]}x{size[1]}.")
    levels = np.atleast_3d(np.asarray(mask)).max(2)
    if not levels.any():
        raise InputError(f"The mask {path} is empty. Outline the organ, or leave the cell blank.")
    inside: Flags = levels > levels.max() / 2  # so that JPEG's ripples are no part of it
    return inside


def box_of(mask: Flags) -> Box:
    columns, rows = (np.flatnonzero(mask.any(axis)).tolist() for axis in (0, 1))
    return columns[0], rows[0], columns[-1] + 1 - columns[0], rows[-1] + 1 - rows[0]
