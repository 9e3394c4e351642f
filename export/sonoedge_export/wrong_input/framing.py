"""A well-boxed crop as it would look in another box, or on its side."""

from enum import IntEnum

import cv2
import numpy as np

from sonoedge.arrays import Pixels
from sonoedge_export.simulate.patterns import between, pick


class Framing(IntEnum):
    """After the first, in the order of the check's scores."""

    RIGHT = 0
    TIGHT = 1
    LOOSE = 2
    TURNED = 3


# A box's side, as a multiple of the right one. Boxes between these ranges may pass or not.
SIZES = {Framing.RIGHT: (0.8, 1.3), Framing.TIGHT: (0.3, 0.56), Framing.LOOSE: (1.9, 3.1), Framing.TURNED: (0.8, 1.3)}


def reframe(random: np.random.Generator, crop: Pixels, framing: Framing, tissues: Pixels) -> Pixels:
    """Takes and returns [height, width]. A box that leaves the crop may show one of `tissues` there.

    Half are mirrored, as hospitals hold the probe either way.
    """
    crop = np.ascontiguousarray(crop[:, :: pick(random, (-1, 1))])
    # Resampling softens, and some copies must stay sharp.
    if framing in (Framing.TIGHT, Framing.LOOSE) or random.random() < 0.8:
        crop = _rebox(random, crop, between(random, *SIZES[framing]), tissues)
    return turn(random, crop) if framing is Framing.TURNED else crop


def turn(random: np.random.Generator, crop: Pixels) -> Pixels:
    return np.asarray(cv2.resize(np.rot90(crop, int(random.integers(1, 4))), crop.shape[::-1]), np.uint8)


def _rebox(random: np.random.Generator, crop: Pixels, scale: float, tissues: Pixels) -> Pixels:
    size = crop.shape[::-1]
    tilt, zoom = random.normal(0, 0.1), scale * np.exp(random.normal(0, 0.05, 2))
    linear = np.array([[np.cos(tilt), -np.sin(tilt)], [np.sin(tilt), np.cos(tilt)]]) * zoom
    centre = (np.array(size) - 1) / 2
    offset = centre - linear @ centre + size * random.normal(0, 0.04 * max(scale, 1), 2)
    matrix, flags = np.column_stack([linear, offset]), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP

    def placed(picture: Pixels, border: int) -> Pixels:
        return np.asarray(cv2.warpAffine(picture, matrix, size, flags=flags, borderMode=border), np.uint8)

    if scale > 1.5:
        crop = np.asarray(cv2.GaussianBlur(crop, (0, 0), scale * random.uniform(0.15, 0.4)))
    shown = placed(crop, cv2.BORDER_REFLECT if random.random() < 0.9 else cv2.BORDER_REPLICATE)
    if scale < 1 or random.random() < 0.3:
        return shown
    if random.random() < 0.15:
        around = np.zeros_like(crop)
    else:
        around = np.asarray(cv2.resize(tissues[random.integers(len(tissues))], size))
        around = np.asarray(
            cv2.convertScaleAbs(around, alpha=between(random, 0.7, 1.2) * crop.mean() / (around.mean() + 1))
        )
    inside = cv2.blur(placed(np.full_like(crop, 255), cv2.BORDER_CONSTANT), (1 + 2 * int(random.integers(7)),) * 2)
    cover = np.minimum(inside * np.float32(random.uniform(1, 2) / 255), 1)
    return np.asarray(cv2.blendLinear(shown, around, cover, 1 - cover), np.uint8)
