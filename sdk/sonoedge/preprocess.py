"""Region to tensor. Training, export and the device all call this, so they see the same pixels."""

import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from PIL import Image

from sonoedge import resample
from sonoedge.arrays import Pixels
from sonoedge.errors import InputError
from sonoedge.manifest import View
from sonoedge.manifest.inputs import PILLOW_FILTERS

Box = tuple[int, int, int, int]  # x, y, width, height
Roi = Sequence[float] | Literal["full"]

NEAREST, BILINEAR, BICUBIC, BOX = 0, 2, 3, 4  # Pillow 8.2, which iOS has, lacks Image.Resampling
MIN_SHARE_INSIDE = 0.25
MAX_PADDED_SIDE = 4096


def parse_roi(text: str) -> Roi:
    """Read a box as people type it: `x,y,w,h` or `full`.

    >>> from sonoedge.preprocess import parse_roi
    >>> parse_roi("686, 480, 476, 354")
    (686.0, 480.0, 476.0, 354.0)
    """
    if text.strip().lower() == "full":
        return "full"
    numbers = text.strip(" ()[]")
    # With semicolons between the numbers, a comma is a decimal point.
    numbers = numbers.replace(",", ".").replace(";", " ") if ";" in numbers else numbers.replace(",", " ")
    return _four_numbers(numbers.split(), text)


def is_full(roi: Roi) -> bool:
    return isinstance(roi, str) and roi == "full"


def shorter_side(roi: Roi) -> float:
    return min(_four_numbers(roi, roi)[2:])


def locate(roi: Roi, size: tuple[int, int], name: str) -> Box:
    """Round a box to whole pixels and clip it to an image of this width and height."""
    if is_full(roi):
        return 0, 0, *size
    x, y, width, height = _four_numbers(roi, roi)
    left, top = round(max(x, 0)), round(max(y, 0))
    right, bottom = round(min(x + width, size[0])), round(min(y + height, size[1]))
    if max(right - left, 0) * max(bottom - top, 0) < MIN_SHARE_INSIDE * width * height:
        raise InputError(
            f"Under {MIN_SHARE_INSIDE:.0%} of the box {x:g},{y:g},{width:g},{height:g} lies inside {name}, "
            f"which is {size[0]}x{size[1]}. Give x, y, width and height in pixels of the upright image."
        )
    return left, top, right - left, bottom - top


def crop(image: Image.Image, box: Box) -> Image.Image:
    x, y, width, height = box
    # Image.crop would apply Pillow's own limit on pixels, and keep EXIF and comments, which can name the patient.
    region = Image.new(image.mode, (width, height))
    region.paste(image, (-x, -y))
    return region


def resized(
    image: Image.Image, size: tuple[int, int], pillow_filter: int, span: tuple[float, float, float, float] | None = None
) -> Image.Image:
    """`Image.resize`, with the same pixels on every Pillow. `span` is the left, top, right and bottom to resample.

    Each axis is rounded in turn. Pillow 13 takes the height first where that is faster, and older ones never do.
    """
    width, height = image.size
    if height - size[1] <= max(2 * (width - size[0]), 0):
        return image.resize(size, pillow_filter, span)
    left, top, right, bottom = span or (0, 0, width, height)
    lower = image.resize((width, size[1]), pillow_filter, (0, top, width, bottom))
    return lower.resize(size, pillow_filter, (left, 0, right, size[1]))


def to_tensor(region: Image.Image, view: View) -> Pixels:
    """Return [height, width, channel] bytes: the view's picture, above those of any others that it has."""
    if not view.others:
        return _picture(region, view)
    tensor = np.zeros(view.shape, np.uint8)
    for part, window in zip((view, *view.others), view.windows, strict=True):
        tensor[window] = _picture(region, part)
    return tensor


def own_picture(tensor: Pixels, view: View) -> Pixels:
    """A tensor, or a batch of them, without the pictures of the view's others."""
    return tensor[..., : view.height, : view.width, :]


def _picture(region: Image.Image, view: View) -> Pixels:
    # Grey is resized once, and only then repeated for a network that takes colour.
    mode = "L" if view.channels == 1 else "RGB"
    picture = _resize(region if region.mode in ("L", mode) else region.convert(mode), view)
    picture = picture if picture.mode == mode else picture.convert(mode)
    return np.frombuffer(picture.tobytes(), np.uint8).reshape(view.height, view.width, view.channels)


def coverage(size: tuple[int, int], view: View) -> tuple[float, float, float, float]:
    """The left, top, right and bottom of what the tensor shows, in shares of a region of this size."""
    if view.resize == "stretch":
        return 0, 0, 1, 1
    (width, height), (left, top, right, bottom) = _framing(size, view)
    return left / width, top / height, right / width, bottom / height


def _resize(region: Image.Image, view: View) -> Image.Image:
    if view.resize == "stretch":
        return _stretch(region, view)
    (width, height), (left, top, right, bottom) = _framing(region.size, view)
    if view.resize != "pad":
        if view.interpolation not in PILLOW_FILTERS:
            return _as_opencv(region, (width, height), (left, top, right, bottom), view)
        across, down = region.width / width, region.height / height
        kept = left * across, top * down, min(right * across, region.width), min(bottom * down, region.height)
        return resized(region, (view.width, view.height), PILLOW_FILTERS[view.interpolation], kept)
    margins = [(-top, bottom - height), (-left, right - width), (0, 0)][: 2 if region.mode == "L" else 3]
    shrunk = region if region.size == (width, height) else resized(region, (width, height), BILINEAR)
    return _stretch(Image.fromarray(np.pad(np.asarray(shrunk), margins, "edge")), view)


def _stretch(region: Image.Image, view: View) -> Image.Image:
    size = view.width, view.height
    if view.interpolation in PILLOW_FILTERS:
        return resized(region, size, PILLOW_FILTERS[view.interpolation])
    return _as_opencv(region, size, (0, 0, *size), view)


def _as_opencv(region: Image.Image, size: tuple[int, int], kept: tuple[int, int, int, int], view: View) -> Image.Image:
    pixels = resample.resize(np.atleast_3d(np.asarray(region)), size, kept, view.interpolation)
    return Image.fromarray(pixels[..., 0] if region.mode == "L" else pixels)


def _framing(size: tuple[int, int], view: View) -> tuple[tuple[int, int], tuple[int, int, int, int]]:
    """The size that a region is brought to, and the sides of the frame in it. The rounding is torchvision's."""
    if view.resize != "pad":
        sides = size if view.resize == "crop" else (1, 1)
        width, height = (int(view.short_side * side / min(sides)) for side in sides)
        left, top = round((width - view.width) / 2), round((height - view.height) / 2)
        return (width, height), (left, top, left + view.width, top + view.height)
    # A long thin region would otherwise be padded to gigabytes.
    width, height = (max(round(side * min(MAX_PADDED_SIDE / max(size), 1)), 1) for side in size)
    aspect = view.width / view.height
    across, down = max(round(height * aspect) - width, 0), max(round(width / aspect) - height, 0)
    return (width, height), (-(across // 2), -(down // 2), width + across - across // 2, height + down - down // 2)


def _four_numbers(values: Any, given: object) -> tuple[float, float, float, float]:
    problem = f'A box is x,y,width,height in pixels, each side at least 1, or "full"; got {given!r:.80}.'
    try:
        x, y, width, height = map(float, values)
    except (TypeError, ValueError, OverflowError):
        raise InputError(problem) from None
    if isinstance(values, str) or not (min(width, height) >= 1 and math.isfinite(x + y + width + height)):
        raise InputError(problem)
    return x, y, width, height
