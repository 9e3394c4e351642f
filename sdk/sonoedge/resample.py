"""OpenCV's resizing filters in NumPy, for networks that were trained with them. A phone need not have OpenCV."""

import math

import numpy as np

from sonoedge.arrays import Floats, Ints, Pixels

ONE = 2048  # OpenCV's linear weights are whole numbers that add up to this
SHARPNESS = -0.75  # of its cubic filter, and PyTorch's; Pillow's is -0.5

Taps = tuple[Ints, Floats]  # [new pixel, tap]: the old pixels that it reads, and their weights


def resize(pixels: Pixels, size: tuple[int, int], kept: tuple[int, int, int, int], interpolation: str) -> Pixels:
    """Bring [height, width, channel] to this width and height, and keep this left, top, right and bottom of it."""
    (height, width), (left, top, right, bottom) = pixels.shape[:2], kept
    kind = interpolation.removeprefix("opencv_")
    if kind == "area" and (width < size[0] or height < size[1]):
        kind = "enlarged_area"
    across, down = _taps(kind, width, size[0], left, right), _taps(kind, height, size[1], top, bottom)
    if kind in ("linear", "enlarged_area"):
        return _in_whole_numbers(pixels, across, down)
    rows = _blend(pixels, down)
    levels = _blend(rows.swapaxes(0, 1), across).swapaxes(0, 1)
    halved = (width, height) == (2 * size[0], 2 * size[1])  # only then does OpenCV round a half up
    return np.asarray(np.clip(np.floor(levels + 0.5) if halved else np.rint(levels), 0, 255), np.uint8)


def _blend(pixels: Pixels | Floats, taps: Taps) -> Floats:
    places, weights = taps
    total = np.zeros((len(places), *pixels.shape[1:]))
    for place, weight in zip(places.T, weights.T, strict=True):
        total += pixels[place] * weight[:, None, None]
    return total


def _in_whole_numbers(pixels: Pixels, across: Taps, down: Taps) -> Pixels:
    """Rounds where OpenCV does. Exact arithmetic would be an eighth of a level brighter."""
    (columns, sideways), (rows, upright) = ((at, np.rint(by * ONE).astype(np.int32)) for at, by in (across, down))
    total = np.full((len(rows), len(columns), pixels.shape[2]), 2, np.int32)
    for row, weight in zip(rows.T, upright.T, strict=True):
        line = pixels[row]
        blended = line[:, columns[:, 0]] * sideways[:, :1] + line[:, columns[:, 1]] * sideways[:, 1:]
        total += ((blended >> 4) * weight[:, None, None]) >> 16
    return (total >> 2).astype(np.uint8)


def _taps(kind: str, old: int, new: int, start: int, stop: int) -> Taps:
    scale, pixel = 1 / (new / old), np.arange(start, stop)[:, None]
    first, middle = np.floor(pixel * scale), (pixel + 0.5) * scale - 0.5
    if kind == "nearest":
        places, weights = first, np.ones_like(first)
    elif kind == "area":
        places = first + np.arange(math.ceil(scale) + 1)
        weights = np.maximum(np.minimum(places + 1, (pixel + 1) * scale) - np.maximum(places, pixel * scale), 0) / scale
    elif kind == "enlarged_area":
        share = np.maximum(pixel + 1 - (first + 1) * (new / old), 0) % 1
        places, weights = first + np.arange(2), np.hstack([1 - share, share])
    elif kind == "linear":
        places = np.floor(middle) + np.arange(2)
        weights = 1 - abs(places - middle)
    else:
        places = np.floor(middle) + np.arange(-1, 3)
        far = abs(places - middle)
        near = ((SHARPNESS + 2) * far - SHARPNESS - 3) * far**2 + 1
        weights = np.where(far <= 1, near, SHARPNESS * (far - 1) * (far - 2) ** 2)
    return places.clip(0, old - 1).astype(int), weights
