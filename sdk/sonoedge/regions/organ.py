"""A bundle's own small segmenter, which finds its organ on a scan."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from sonoedge import backends
from sonoedge.arrays import Floats, Pixels
from sonoedge.bundle import Bundle
from sonoedge.errors import BackendError
from sonoedge.manifest import Locator, View
from sonoedge.preprocess import Box, to_tensor
from sonoedge.screen.locator import sigmoid
from sonoedge.screen.patches import all_patches

OUTPUT = "organ"  # [1, 1, row, column] logits, on a grid over the scan
OUTLINE_LEVEL = 0.5  # of the highest probability, so that a faint organ keeps its size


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
        graph = bundle.locators[view][backends.format_of(backend)]
        return OrganLocator(settings, backends.start(backend, graph, threads))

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
    """The patch with the most evidence, on a scan of this width and height. None if no cell passes `threshold`."""
    probabilities = sigmoid(logits)
    if probabilities.max() <= threshold:
        return None
    excess = probabilities - OUTLINE_LEVEL * probabilities.max()
    cells = max(all_patches(excess > 0), key=lambda patch: excess[patch].sum())
    alone = -np.abs(excess)
    alone[cells] *= -1
    (left, right), (top, bottom) = (_span(alone.max(axis), side) for axis, side in enumerate(size))
    return Detection((left, top, right - left, bottom - top), float(cells.mean()))


def _span(profile: Floats, pixels: int) -> tuple[int, int]:
    """The pixels between which a profile is positive. Its ends lie between cells, as a cell is many pixels wide."""
    first, last = np.flatnonzero(profile > 0)[[0, -1]]
    start = first + 0.5 - profile[first] / (profile[first] - profile[first - 1]) if first else 0
    end = last + 0.5 + profile[last] / (profile[last] - profile[last + 1]) if last + 1 < len(profile) else last + 1
    near = min(round(float(start) * pixels / len(profile)), pixels - 1)
    return near, max(round(float(end) * pixels / len(profile)), near + 1)
