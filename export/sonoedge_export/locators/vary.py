"""An outlined scan as another scanner, another depth and another hand would show it."""

import cv2
import numpy as np
from numpy.random import Generator

from sonoedge.arrays import Floats, Pixels
from sonoedge_export.simulate.annotations import add_measurements
from sonoedge_export.simulate.patterns import between, field

WINDOW = 0.6, 1.3  # of the scan's sides
STRETCH, TURN, WARP = 1.25, 0.1, 0.015


def vary(random: Generator, outlined: Pixels, mirror: bool) -> Pixels:
    """Takes and gives [row, column, (scan, mask)]."""
    scan, mask = cv2.split(_reframe(random, outlined, mirror))
    levels = _retune(random, _shade(random, scan.astype(np.float32) / 255))
    canvas = cv2.cvtColor(cv2.convertScaleAbs(levels, alpha=255), cv2.COLOR_GRAY2RGB)
    add_measurements(random, canvas, (0, 0, 1, 1))
    if mask.any() and random.random() < 0.2:
        _add_calipers(random, canvas, mask)
    return np.dstack([cv2.cvtColor(canvas, cv2.COLOR_RGB2GRAY), mask])


def _reframe(random: Generator, outlined: Pixels, mirror: bool) -> Pixels:
    """A slightly bent window, which may pass the scan's edges or miss the organ."""
    height, width = outlined.shape[:2]
    zoom, stretch = between(random, *WINDOW), between(random, 1 / STRETCH, STRETCH)
    across, down = zoom * stretch * (-1 if mirror and random.random() < 0.5 else 1), zoom / stretch
    middle = 0.5 + random.triangular(-1, 0, 1) * (abs(1 - abs(across)) / 2 + 0.2)
    # Less depth cuts a scan from below: its skin stays at the top.
    top = random.normal(0, 0.02) if random.random() < 0.7 else random.random() * (1.05 - down) - 0.05
    x, y = np.meshgrid(*[np.linspace(-0.5, 0.5, 5)] * 2)
    lean, slope = random.normal(0, TURN, 2)
    places = np.stack([middle + across * (x + lean * y), top + down * (y + 0.5 + slope * x)], -1)
    places = (places + random.normal(0, WARP * zoom, places.shape)) * (width, height)
    fine = cv2.resize(places.astype(np.float32), (width * 5 // 4, height * 5 // 4), interpolation=cv2.INTER_CUBIC)
    inside = fine[height // 8 : height // 8 + height, width // 8 : width // 8 + width]
    border = cv2.BORDER_REFLECT if random.random() < 0.6 else cv2.BORDER_CONSTANT
    return np.asarray(cv2.remap(outlined, inside, None, cv2.INTER_LINEAR, borderMode=border))


def _shade(random: Generator, levels: Floats) -> Floats:
    """Uneven gain, a far field that fades, and shadows. They are dark as many organs are, but are none."""
    height, width = levels.shape
    x, y = np.linspace(0, 1, width, dtype=np.float32), np.linspace(0, 1, height, dtype=np.float32)[:, None]
    gain = 1 + field(random, (width, height), 2, 3) * random.uniform(0, 0.18)
    if random.random() < 0.4:
        gain *= 1 - random.uniform(0.3, 1) * _ramp(y - random.uniform(0.45, 0.9), between(random, 0.1, 0.6))
    if random.random() < 0.3:
        band = _ramp(between(random, 0.02, 0.2) - np.abs(x - random.random()), between(random, 0.03, 0.15))
        below = _ramp(y - random.uniform(-0.3, 0.7), between(random, 0.1, 0.4))
        gain *= 1 - random.uniform(0.3, 0.85) * band * below
    return levels * gain


def _retune(random: Generator, levels: Floats) -> Floats:
    """Speckle filter, dynamic range and gain."""
    soft = cv2.GaussianBlur(levels, (0, 0), between(random, 0.8, 2.5))
    levels = cv2.addWeighted(levels, sharpness := random.uniform(0, 1.9), soft, 1 - sharpness, 0)
    if random.random() < 0.4:
        grains = between(random, 50, 130)
        levels *= 1 + field(random, levels.shape[::-1], grains, grains * 1.5) * random.uniform(0, 0.15)
    mean = float(levels.mean())
    black = mean * random.uniform(-0.2, 0.35)
    levels = cv2.pow(np.clip((levels - black) / (1 - black), 0, 1), between(random, 0.65, 1.6))
    gain = between(random, 0.65, 1.4) * mean / max(float(levels.mean()), 0.01)
    return np.asarray(np.clip(levels * gain, 0, 1))


def _add_calipers(random: Generator, canvas: Pixels, mask: Pixels) -> None:
    """Crosses at the ends of one or two diameters, with or without a dotted line."""
    cells, turn = np.argwhere(mask > mask.max() / 2)[:, ::-1], random.normal(0, 0.4)
    ink, size, dotted = (int(random.integers(170, 256)),) * 3, int(random.integers(4, 9)), random.random() < 0.6
    for angle in (turn, turn + np.pi / 2)[: random.integers(1, 3)]:
        reach = (cells - cells.mean(0)) @ (np.cos(angle), np.sin(angle))
        ends = cells.mean(0) + np.outer((reach.min(), reach.max()), (np.cos(angle), np.sin(angle)))
        for end in ends + random.normal(0, 2, ends.shape):
            cv2.drawMarker(canvas, end.astype(int).tolist(), ink, int(random.integers(2)), size)
        for dot in np.linspace(ends[0], ends[1], int(np.ptp(reach) / 5) * dotted):
            cv2.circle(canvas, dot.astype(int).tolist(), 0, ink)


def _ramp(distance: Floats, width: float) -> Floats:
    return np.clip(distance / width + 0.5, 0, 1)
