"""Signs that a photographed screen is upright. Each is higher if it is, and none is sure alone."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from PIL import Image

from sonoedge.arrays import Floats
from sonoedge.preprocess import NEAREST
from sonoedge.screen.geometry import WHOLE, Bounds, grid_centres, scaling, transform_points
from sonoedge.screen.locator import sample, sigmoid
from sonoedge.screen.plane import ScreenPlane
from sonoedge.screen.warp import project

MIDDLE = 0.2, 0.2, 0.8, 0.8  # stands in for a scan that was not found
TISSUE_SIDE, TEXT_SIDE = 96, 280  # of a square with as many pixels as the view has
MAX_STRETCH = 2.5
LANDSCAPE = 0.3  # ln of an aspect ratio that leaves no doubt
SUREST_SCAN = 8  # a logit
LETTER, LINE = 4, 5  # pixels of the view: about a letter's width, and the most that a line is high
MAX_STROKE, STROKE_NOISE = 60, 2  # grey levels
LITTLE_TEXT = 150  # about one faint word


@dataclass(frozen=True, eq=False)
class Cues:
    plane: ScreenPlane
    edges: int | None  # how many of the display's were seen, if it was found

    @cached_property
    def display(self) -> float:
        """How sure the locator is of the display. It learnt from upright screens, on their stands and keyboards."""
        return _mean_logit(self.plane.maps.display, np.inf)

    @cached_property
    def scan(self) -> float:
        """The same, of the scan."""
        return _mean_logit(self.plane.maps.area, SUREST_SCAN)

    @cached_property
    def shape(self) -> float:
        """Most displays are wider than tall. With edges out of the picture, the shape is partly a guess."""
        trust = {4: 1, 3: 0.7}.get(self.edges or 0, 0.3)
        return trust * float(np.clip(np.log(self.plane.pose.aspect) / LANDSCAPE, -1, 1))

    @cached_property
    def apex(self) -> float:
        """A fan leaves both top corners black, and not the space between them."""
        top = sigmoid(
            sample(self.plane.maps.black, transform_points(self.plane.onto(self._area), grid_centres(16)[:5]))
        ).mean(0)
        return float(min(top[:5].mean(), top[-5:].mean()) - top[6:10].mean())

    @cached_property
    def grain(self) -> float:
        """Speckle and layers of tissue lie across the beam, so echoes change faster with depth."""
        down, across = (side // 8 for side in self._tissue.shape)
        inner = self._tissue[down:-down, across:-across]
        deeper, sideways = (np.abs(np.diff(inner, axis=axis)).mean() + 0.1 for axis in (0, 1))
        return float(np.log(deeper / sideways))

    @cached_property
    def near_field(self) -> float:
        """The skin gives a bright line, and the tissue under it has the finest detail."""
        height, width = self._tissue.shape
        middle = self._tissue[:, width * 3 // 8 : width * 5 // 8]
        levels, steps = middle.mean(1), np.abs(middle[2:] - middle[:-2]).mean(1) + 0.5
        line = (levels[: height // 10].max() - levels[-(height // 10) :].max()) / (self._tissue.std() + 3)
        detail = np.log(steps[: height // 3].mean() / steps[-(height // 3) :].mean())
        return float(np.clip(line + detail, -2, 2))  # fluid at the top reverses both

    @cached_property
    def text(self) -> float:
        """Lines of text run across, not down."""
        across, down = (lines.sum() for lines in self._lines)
        return float((across - down) / (across + down + LITTLE_TEXT))

    @cached_property
    def banner(self) -> float:
        """Most of them are in the upper half."""
        upper, lower = (half.sum() for half in np.array_split(self._lines[0], 2))
        return float((upper - lower) / (upper + lower + 2 * LITTLE_TEXT))

    @property
    def _area(self) -> Bounds:
        return self.plane.area or MIDDLE

    @cached_property
    def _tissue(self) -> Floats:
        return np.asarray(self._view(self._area, TISSUE_SIDE), np.float32)

    @cached_property
    def _lines(self) -> tuple[Floats, Floats]:
        """The text beside the scan that runs across, and that runs down."""
        levels = np.asarray(self._view(WHOLE, 2 * TEXT_SIDE).reduce(2), np.float32)
        left, top, right, bottom = self._area
        down, across = ((np.arange(side) + 0.5) / side for side in levels.shape)
        beside = ~np.outer(
            (down > top - 0.02) & (down < bottom + 0.02), (across > left - 0.02) & (across < right + 0.02)
        )
        return _text_across(levels, beside), _text_across(levels.T, beside.T)

    def _view(self, bounds: Bounds, side: int) -> Image.Image:
        """Grey, and of its true shape, since a stretch would give it a direction."""
        left, top, right, bottom = bounds
        stretch = np.clip(self.plane.pose.aspect * (right - left) / (bottom - top), 1 / MAX_STRETCH, MAX_STRETCH) ** 0.5
        photo, size = self.plane.photo.image, (int(side * stretch), int(side / stretch))
        return project(photo, scaling(photo.size) @ self.plane.onto(bounds), size, NEAREST).convert("L")


def _mean_logit(logits: Floats, most: float) -> float:
    probabilities = sigmoid(logits)
    return max(float((np.minimum(logits, most) * probabilities).sum() / (probabilities.sum() + 1)), 0)


def _text_across(levels: Floats, wanted: Floats) -> Floats:
    """Upright strokes that go on for three letters, with a gap just above them and below."""
    strokes = np.minimum(np.abs(np.diff(levels, 2)), MAX_STROKE) * wanted[:, 1:-1]
    count = strokes.shape[1] // LETTER
    letters = np.mean([strokes[:, start::LETTER][:, :count] for start in range(LETTER)], 0)
    three = np.stack([letters[:, :-2], letters[:, 1:-1], letters[:, 2:]])
    rows, height = three.mean(0), len(letters) - 2 * LINE
    above, below = (np.min([rows[start + step :][:height] for step in range(LINE)], 0) for start in (0, LINE + 1))
    lines: Floats = np.maximum(three.min(0)[LINE:-LINE] - 2 * np.maximum(above, below) - STROKE_NOISE, 0)
    return lines
