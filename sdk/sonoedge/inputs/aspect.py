"""Pixels that are not square."""

from PIL import Image

from sonoedge.inputs.limits import check_pixels

LEAST, MOST = 1.005, 4  # less is a header's rounding, and more is a slip in it
BICUBIC = 3


def is_stretched(across: float, down: float) -> bool:
    return LEAST <= max(across / down, down / across) <= MOST


def stretched(image: Image.Image, across: float, down: float, name: str) -> Image.Image:
    if not is_stretched(across, down):
        return image
    size = max(round(image.width * across), 1), max(round(image.height * down), 1)
    check_pixels(*size, name)
    return image.resize(size, BICUBIC)
