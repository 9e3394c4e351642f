"""Ultrasound of no organ in particular."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from sonoedge.arrays import Floats, Pixels
from sonoedge.screen.geometry import Size
from sonoedge_export.simulate.patterns import any_part, between, field, pick


def make_tissue(random: Generator, size: Size, scans: Sequence[Pixels] = ()) -> Pixels:
    """Grey, and mostly cut from the real `scans` if there are any."""
    if scans and random.random() < 0.7:
        levels: Floats = any_part(random, pick(random, scans), size).astype(np.float32) / 255
    else:
        levels = _layers(random, size)
    if random.random() < 0.5:
        levels *= _fluid(random, size)
    depth = np.linspace(0, 1, size[1], dtype=np.float32)[:, None]
    if random.random() < 0.4:  # the echoes fade with depth
        levels *= np.exp(-between(random, 0.3, 3) * depth ** random.uniform(1, 3))
    if random.random() < 0.3:  # the skin, or the probe's own face
        levels += random.uniform(0.2, 0.7) * np.exp(-depth / between(random, 0.004, 0.03))
    levels = cv2.pow(np.maximum(levels, 0), between(random, 0.75, 1.5)) * between(random, 0.6, 1.5)
    return cv2.convertScaleAbs(levels, alpha=255)


def make_air(random: Generator, size: Size) -> Pixels:
    """A probe that touches nothing: a few bright lines, then black, then perhaps the amplifier's noise."""
    depth = np.linspace(0, 1, size[1], dtype=np.float32)[:, None]
    lines = (1.2 + np.cos(depth * random.uniform(150, 500))) * np.exp(-((depth / between(random, 0.04, 0.15)) ** 2))
    noise = np.maximum(depth - random.uniform(0.4, 0.9), 0) * between(random, 0.05, 0.6)
    levels = (0.35 * lines + noise) * (1 + 0.15 * field(random, size, 80, 150))
    return cv2.convertScaleAbs(levels, alpha=255, beta=pick(random, (0, 0, 1, 2)))


def _layers(random: Generator, size: Size) -> Floats:
    grains = between(random, 25, 160)
    levels = random.uniform(0.2, 0.5) + between(random, 0.01, 0.12) * field(random, size, between(random, 2, 8))
    levels += between(random, 0.03, 0.12) * field(random, size, grains, grains * random.uniform(1, 3))
    for _ in range(random.integers(3)):
        layers = field(random, size, between(random, 3, 15), between(random, 15, 70))
        levels += between(random, 0.03, 0.2) * layers * np.maximum(field(random, size, 2, 3), 0)
    return levels


def _fluid(random: Generator, size: Size) -> Floats:
    """Cysts, vessels and shadows. Some are as black as the screen around them, and reach the scan's edge."""
    gain = np.ones((96, 96), np.float32)
    for _ in range(random.integers(1, 4)):
        axes = between(random, 8, 95) * random.uniform(0.4, 1, 2)
        shape = tuple(random.uniform(15, 80, 2)), tuple(axes), random.uniform(0, 180)
        cv2.ellipse(gain, shape, random.uniform(1, 2), 3)
        cv2.ellipse(gain, shape, pick(random, (0.0, 0.03, 0.3)), -1)
    return cv2.resize(cv2.GaussianBlur(gain, (0, 0), between(random, 0.5, 2)), size)
