"""Resampling a slanted rectangle of a photo, once."""

from typing import Any

import numpy as np
from PIL import Image

from sonoedge.arrays import Floats
from sonoedge.preprocess import BICUBIC
from sonoedge.screen.geometry import SQUARE, Size, carry, scaling, side_lengths, window

PERSPECTIVE: Any = 2  # Pillow 8.2 lacks Image.Transform
REACH = 3  # of the filter, in pixels
MAX_SIDE = 4096


def true_size(image: Image.Image, homography: Floats, aspect: float) -> Size:
    """The least size with this aspect that has a pixel for each of the photo's, so that nothing aliases."""
    width, height = side_lengths(scaling(image.size) @ homography)
    height = min(max(height, width / aspect), MAX_SIDE / max(aspect, 1))
    return max(round(height * aspect), 1), max(round(height), 1)


def warp(image: Image.Image, homography: Floats, size: Size, shrink: int, mode: str) -> Image.Image:
    """`homography` leads to shares of `image`. Its pixels are first averaged `shrink` to a side, and `size` divided."""
    to_pixels = scaling(image.size) @ homography
    corners = carry(to_pixels, SQUARE)
    left, top = np.clip(corners.min(0) - REACH * shrink, 0, np.subtract(image.size, 1)).astype(int).tolist()
    right, bottom = np.clip(corners.max(0) + REACH * shrink, (left + 1, top + 1), image.size).astype(int).tolist()
    part = image.reduce(shrink, (left, top, right, bottom)).convert(mode)
    size = size[0] // shrink, size[1] // shrink
    matrix = np.linalg.inv(window((left, top, left + shrink, top + shrink))) @ to_pixels @ np.linalg.inv(scaling(size))
    view = part.transform(size, PERSPECTIVE, (matrix / matrix[2, 2]).ravel()[:8].tolist(), BICUBIC)
    view.info = {}  # EXIF and comments can name the patient
    return view
