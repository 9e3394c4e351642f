"""What an organ locator learns from: outlined scans at other depths, with shadows and a sonographer's marks."""

import math

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from sonoedge.arrays import Pixels
from sonoedge_export.simulate.annotations import add_measurements
from sonoedge_export.training.augment import jitter, mirroring, reframe, retune, uniform

WINDOW = 0.6, 1.3  # of the scan's sides
STRETCH, SLANT, BEND = 0.22, 0.17, 0.03


def with_marks(random: Generator, outlined: Pixels) -> Pixels:
    """Takes and gives [row, column, (scan, mask)]."""
    scan, mask = cv2.split(outlined)
    canvas = cv2.cvtColor(scan, cv2.COLOR_GRAY2RGB)
    add_measurements(random, canvas, (0, 0, 1, 1))
    if mask.any() and random.random() < 0.2:
        _add_calipers(random, canvas, mask)
    return np.dstack([cv2.cvtColor(canvas, cv2.COLOR_RGB2GRAY), mask])


def vary(outlined: Tensor, mirror: bool) -> Tensor:
    """Takes and gives [batch, (scan, mask), row, column]. The window may pass the scan's edges or miss the organ."""
    zoom, stretch = _between(outlined, *WINDOW).log(), jitter(outlined, STRETCH)
    across, down = (zoom + stretch).exp(), (zoom - stretch).exp()
    x = jitter(outlined, 1, 2).mean(1, keepdim=True) * ((1 - across).abs() + 0.4)
    # Less depth cuts a scan from below: its skin stays at the top.
    top = torch.where(_some(outlined, 0.7), jitter(outlined, 0.035), uniform(outlined, 0, 1) * (1.05 - down) - 0.05)
    across = across * mirroring(outlined, mirror)
    window = [across, across * jitter(outlined, SLANT), x, down * jitter(outlined, SLANT), down, 2 * top + down - 1]
    padding = "reflection" if torch.rand(()) < 0.6 else "zeros"
    scans, masks = reframe(outlined, window, "bilinear", padding, BEND).chunk(2, 1)
    return torch.cat([retune(_shade(scans)), masks], 1)


def _shade(scans: Tensor) -> Tensor:
    """A far field that fades, and shadows. They are dark as many organs are, but are none."""

    def ramp(distance: Tensor, least: float, most: float) -> Tensor:
        return (distance / _between(scans, least, most) + 0.5).clamp(0, 1)

    y, x = (torch.linspace(0, 1, side, device=scans.device) for side in scans.shape[2:])
    fade = uniform(scans, 0.3, 1) * ramp(y[:, None] - uniform(scans, 0.45, 0.9), 0.1, 0.6)
    band = ramp(uniform(scans, 0.02, 0.15) - (x - uniform(scans, 0, 1)).abs(), 0.03, 0.15)
    shadow = uniform(scans, 0.3, 0.85) * band * ramp(y[:, None] - uniform(scans, -0.3, 0.7), 0.1, 0.4)
    shaded: Tensor = scans * (1 - fade * _some(scans, 0.4)) * (1 - shadow * _some(scans, 0.3))
    return shaded


def _between(images: Tensor, low: float, high: float) -> Tensor:
    """Even on a logarithmic scale."""
    return uniform(images, math.log(low), math.log(high)).exp()


def _some(images: Tensor, share: float) -> Tensor:
    return uniform(images, 0, 1) < share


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
