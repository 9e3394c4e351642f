"""Resampling a slanted rectangle of a photo, once."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from sonoedge.arrays import Floats
from sonoedge.inputs.still import DecodedImage
from sonoedge.preprocess import BICUBIC
from sonoedge.screen.geometry import SQUARE, Size, scaling, side_lengths, transform_points, window

PERSPECTIVE: Any = 2  # Pillow 8.2 lacks Image.Transform
REACH = 3  # of the filter, in pixels
MAX_SIDE = 4096


@dataclass(frozen=True)
class Patch:
    """Just the pixels that a rectified view needs, so that the photo need not be kept until it is wanted."""

    pixels: Image.Image
    homography: Floats  # from shares of the view to these pixels
    size: Size

    def rectified(self, resample: int = BICUBIC) -> Image.Image:
        return project(self.pixels, self.homography, self.size, resample)


def true_size(photo: Size, homography: Floats, aspect: float) -> Size:
    """The least size with this aspect that has a pixel for each of the photo's, so that nothing aliases."""
    width, height = side_lengths(scaling(photo) @ homography)
    height = min(max(height, width / aspect), MAX_SIDE / max(aspect, 1))
    return max(round(height * aspect), 1), max(round(height), 1)


def cut_out(photo: DecodedImage, homography: Floats, size: Size, shrink: int, mode: str) -> Patch:
    """`homography` leads to shares of `photo`. Its pixels are averaged `shrink` to a side, and `size` divided."""
    limits = photo.decoded_size
    to_pixels = scaling(limits) @ homography
    corners = transform_points(to_pixels, SQUARE)
    left, top = np.clip(corners.min(0) - REACH * shrink, 0, np.subtract(limits, 1)).astype(int).tolist()
    right, bottom = np.clip(corners.max(0) + REACH * shrink, (left + 1, top + 1), limits).astype(int).tolist()
    part = photo.reduced((left, top, right - left, bottom - top), shrink).convert(mode)
    to_part = np.linalg.inv(window((left, top, left + shrink, top + shrink))) @ to_pixels
    return Patch(part, to_part, (max(size[0] // shrink, 1), max(size[1] // shrink, 1)))


def project(image: Image.Image, homography: Floats, size: Size, resample: Any) -> Image.Image:
    """`homography` leads from shares of the view to pixels of `image`."""
    matrix = homography / (*size, 1)
    view = image.transform(size, PERSPECTIVE, (matrix / matrix[2, 2]).ravel()[:8].tolist(), resample)
    view.info = {}  # EXIF and comments can name the patient
    return view
