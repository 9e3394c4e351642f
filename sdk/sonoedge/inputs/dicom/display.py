"""Frames as a viewer shows them: in RGB or grey, behind their shutter, and with square pixels."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageChops, ImageDraw
from pydicom import Dataset

from sonoedge.errors import InputError
from sonoedge.inputs.aspect import is_stretched, stretched
from sonoedge.inputs.dicom.header import number, numbers, of_frame, text
from sonoedge.inputs.dicom.levels import Levels
from sonoedge.inputs.dicom.pixels import PixelData
from sonoedge.inputs.frame import Frame
from sonoedge.preprocess import Box, crop

# The inverses of the equations in DICOM PS3.3 C.7.6.3.1.2.
TO_RGB = {
    "YBR_FULL": (1, 0, 1.402, -179.456, 1, -0.344136, -0.714136, 135.459, 1, 1.772, 0, -226.816),
    "YBR_PARTIAL": (1.1644, 0, 1.596, -222.92, 1.1644, -0.3918, -0.813, 135.58, 1.1644, 2.0172, 0, -276.83),
}
SPACINGS = ("PixelAspectRatio", "PixelSpacing", "ImagerPixelSpacing", "NominalScannedPixelSpacing")
SHUTTER_EDGES = ("LeftVertical", "UpperHorizontal", "RightVertical", "LowerHorizontal")


def displayed(pixels: PixelData, explained: Callable[[], AbstractContextManager[None]]) -> Iterator[Frame]:
    """`explained` goes around each conversion, which waits until a part of the frame is asked for."""
    header, levels = pixels.header, Levels(pixels)

    def cut(samples: NDArray[Any] | Image.Image, colours: str, index: int, box: Box) -> Image.Image:
        if isinstance(samples, Image.Image):
            return crop(samples, box)
        x, y, width, height = box
        part = np.ascontiguousarray(samples[y : y + height, x : x + width])
        is_plain_colour = part.ndim == 3 and part.itemsize == 1 and pixels.bits_stored >= 8
        with explained():
            image = Image.fromarray(part if is_plain_colour else levels(part, index))
            return image if part.ndim == 2 or colours == "RGB" else image.convert("RGB", _to_rgb(colours, pixels.name))

    for index in range(pixels.count):
        if not index or levels.varies:
            shutter = of_frame(header, "FrameDisplayShutterSequence", index)
            tall = _pixel_height(of_frame(header, "PixelMeasuresSequence", index)) or _pixel_height(header) or 1
            is_plain = not (text(shutter, "ShutterShape") or is_stretched(1, tall))
        samples, colours = pixels.decoded(index)
        size = samples.size if isinstance(samples, Image.Image) else (samples.shape[1], samples.shape[0])
        frame = Frame(size, partial(cut, samples, colours, index))
        # Samples of over two bytes may be shown on a scale that depends on the whole frame.
        if is_plain and getattr(samples, "itemsize", 1) <= 2:
            yield frame
        else:
            yield Frame.of(stretched(_shuttered(frame.image, shutter), max(1 / tall, 1), max(tall, 1), pixels.name))


def _to_rgb(colours: str, name: str) -> tuple[float, ...]:
    if (matrix := TO_RGB.get(colours.removesuffix("_422"))) is None:
        raise InputError(f"{name} has {colours:.16} colours, which cannot be read. Export it as RGB.")
    return matrix


def _pixel_height(holder: Dataset) -> float | None:
    """A pixel's height divided by its width. None if it is square."""
    pairs = (numbers(holder, keyword) for keyword in SPACINGS)
    return next((pair[0] / pair[1] for pair in pairs if len(pair) == 2 and 0 < min(pair) < max(pair)), None)


def _shuttered(image: Image.Image, holder: Dataset) -> Image.Image:
    """What lies outside any of the shutter's shapes is hidden. Rows and columns count from 1."""
    for shape in text(holder, "ShutterShape").upper().split("\\"):
        if (opening := _opening(shape.strip(), holder, image.size)) and opening.getbbox():
            grey = Image.new("L", image.size, int(number(holder, "ShutterPresentationValue")) >> 8)
            image = ImageChops.composite(image, grey.convert(image.mode), opening)
    return image


def _opening(shape: str, holder: Dataset, size: tuple[int, int]) -> Image.Image | None:
    if not shape:
        return None
    pen = ImageDraw.Draw(opening := Image.new("1", size))
    left, top, right, bottom = (number(holder, f"Shutter{edge}Edge") - 1 for edge in SHUTTER_EDGES)
    centre, radius = numbers(holder, "CenterOfCircularShutter"), number(holder, "RadiusOfCircularShutter")
    corners = numbers(holder, "VerticesOfThePolygonalShutter")
    if shape == "RECTANGULAR" and left < right and top < bottom:
        pen.rectangle((left, top, right, bottom), 1)
    elif shape == "CIRCULAR" and len(centre) == 2 and 0 < radius < sum(size):
        y, x, upright = centre[0] - 1, centre[1] - 1, radius / (_pixel_height(holder) or 1)
        pen.ellipse((x - radius, y - upright, x + radius, y + upright), 1)
    elif shape == "POLYGONAL" and len(corners) >= 6:
        pen.polygon([(x - 1, y - 1) for y, x in zip(corners[::2], corners[1::2], strict=False)], 1)
    return opening
