"""Telling whether a picture shows the same frozen scan as an earlier one."""

import base64
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageFilter

from sonoedge_app.records import ExamImage

SIDE, RIM = 40, 4  # cells. The rim is left out, as the scan's edges are alike in every view
ALIKE = 0.8  # a correlation


def fingerprint(scan: Image.Image) -> str:
    """Its coarse detail, too small to read."""
    small = scan.convert("L").resize((SIDE, SIDE))
    detail = np.asarray(small, int) - np.asarray(small.filter(ImageFilter.GaussianBlur(2)), int)
    return base64.b64encode(detail.clip(-127, 127).astype(np.int8).tobytes()).decode()


def repeated(image: ExamImage, earlier: Sequence[ExamImage]) -> str:
    """The code of the first image that this one repeats, if any."""
    alike = (each for each in earlier if each.fingerprint and likeness(image.fingerprint, each.fingerprint) > ALIKE)
    return next((each.repeats or each.code for each in alike), "")


def likeness(first: str, second: str) -> float:
    """At the best turn and shift, since a second photo of a screen is cut out a little differently."""
    one, other = (np.frombuffer(base64.b64decode(each), np.int8).reshape(SIDE, SIDE) for each in (first, second))
    middle, inner = _unit(one[RIM:-RIM, RIM:-RIM]), SIDE - 2 * RIM
    starts = range(RIM - 2, RIM + 3)
    parts = (np.rot90(other, turn)[y : y + inner, x : x + inner] for turn in range(4) for y in starts for x in starts)
    return max(float(middle @ _unit(part)) for part in parts)


def _unit(cells: np.ndarray) -> np.ndarray:
    centred: np.ndarray = cells.ravel() - cells.mean()
    centred /= np.linalg.norm(centred) or 1
    return centred
