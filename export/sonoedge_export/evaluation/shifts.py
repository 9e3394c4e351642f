"""Fixed changes to a region that stand in for another scanner or another hand."""

from collections.abc import Callable

import numpy as np
from PIL import Image, ImageFilter

from sonoedge.preprocess import Box, crop
from sonoedge_export.data.loader import Recut

BLUR_RADIUS = 1 / 75  # of the box's mean side


def _toned(curve: Callable[[float], float]) -> Recut:
    table = [round(255 * min(max(curve(level / 255), 0), 1)) for level in range(256)]
    return lambda image, box: crop(image, box).point(table * len(image.getbands()))


def _blurred(image: Image.Image, box: Box) -> Image.Image:
    return crop(image, box).filter(ImageFilter.GaussianBlur(BLUR_RADIUS * (box[2] + box[3]) / 2))


def _resized_box(scale: float) -> Recut:
    def cut(image: Image.Image, box: Box) -> Image.Image:
        x, y, width, height = box
        across, down = round(width * (scale - 1) / 2), round(height * (scale - 1) / 2)
        # Where a looser box leaves the image, as it must for a ready-made crop, the edge is mirrored.
        rows = np.pad(np.arange(image.height), abs(down), "symmetric")[y - down + abs(down) :]
        columns = np.pad(np.arange(image.width), abs(across), "symmetric")[x - across + abs(across) :]
        return Image.fromarray(np.asarray(image)[np.ix_(rows[: height + 2 * down], columns[: width + 2 * across])])

    return cut


SHIFTS: dict[str, Recut] = {
    "gain x0.7": _toned(lambda level: level * 0.7),
    "gain x1.4": _toned(lambda level: level * 1.4),
    "flatter (gamma 0.65)": _toned(lambda level: level**0.65),
    "harder (gamma 1.5)": _toned(lambda level: level**1.5),
    "blur": _blurred,
    "box 20% looser": _resized_box(1.2),
    "box 15% tighter": _resized_box(0.85),
}
