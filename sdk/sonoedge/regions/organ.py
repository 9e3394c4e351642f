"""A bundle's own small segmenter, which finds its organ on a scan."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from PIL import Image

from sonoedge import backends
from sonoedge.arrays import Flags, Floats, Pixels
from sonoedge.bundle import Bundle
from sonoedge.errors import BackendError
from sonoedge.manifest import Locator, View
from sonoedge.preprocess import Box, to_tensor
from sonoedge.screen.locator import sigmoid

OUTPUT = "organ"  # [1, 1, row, column] logits, on a grid over the scan
OUTLINE_LEVEL = 0.5  # of the highest chance, so that a faint organ keeps its size


@dataclass(frozen=True)
class Detection:
    box: Box  # tight around the organ, in pixels of the image
    area: float  # the share of the image that it covers


@dataclass(frozen=True)
class OrganLocator:
    settings: Locator
    run: backends.Runner

    @staticmethod
    def of(bundle: Bundle, view: str, backend: str, threads: int | None) -> "OrganLocator | None":
        settings = bundle.manifest.views[view].locator
        if settings is None:
            return None
        return OrganLocator(settings, backends.start(backend, bundle.locators[view][backend], threads))

    def find(self, scan: Image.Image) -> Detection | None:
        """`scan` is the scan area alone."""
        logits = self.run(to_input(scan, self.settings.height, self.settings.width)[None])[OUTPUT][0, 0]
        if not np.isfinite(logits).all():
            raise BackendError("The organ locator gives no valid numbers on this device. Use another back end.")
        return detect(logits, self.settings.threshold, scan.size)


def to_input(scan: Image.Image, height: int, width: int) -> Pixels:
    """Grey, and stretched whatever its shape."""
    return to_tensor(scan, View(height, width, channels=1))


def detect(logits: Floats, threshold: float, size: tuple[int, int]) -> Detection | None:
    """The patch with the most evidence, on a scan of this width and height. None if no chance passes `threshold`."""
    chances = sigmoid(logits)
    if chances.max() <= threshold:
        return None
    excess = chances - OUTLINE_LEVEL * chances.max()
    cells = max(_patches(excess > 0), key=lambda patch: excess[patch].sum())
    alone = -np.abs(excess)
    alone[cells] *= -1
    (left, right), (top, bottom) = (_span(alone.max(axis), side) for axis, side in enumerate(size))
    return Detection((left, top, right - left, bottom - top), len(cells[0]) / logits.size)


def _patches(marked: Flags) -> Iterator[tuple[tuple[int, ...], ...]]:
    """The rows and the columns of each set of cells that touch by their sides."""
    waiting = {(row, column) for row, column in np.argwhere(marked).tolist()}
    while waiting:
        patch = [waiting.pop()]
        for row, column in patch:  # it grows as it is walked
            beside = waiting & {(row - 1, column), (row + 1, column), (row, column - 1), (row, column + 1)}
            waiting -= beside
            patch += beside
        yield tuple(zip(*patch, strict=True))


def _span(profile: Floats, pixels: int) -> tuple[int, int]:
    """The pixels between which a profile is positive. Its ends lie between cells, as a cell is many pixels wide."""
    first, last = np.flatnonzero(profile > 0)[[0, -1]]
    start = first + 0.5 - profile[first] / (profile[first] - profile[first - 1]) if first else 0
    end = last + 0.5 + profile[last] / (profile[last] - profile[last + 1]) if last + 1 < len(profile) else last + 1
    near = min(round(float(start) * pixels / len(profile)), pixels - 1)
    return near, max(round(float(end) * pixels / len(profile)), near + 1)
