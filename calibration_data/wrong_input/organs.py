"""Organs drawn into real tissue. One method draws gallbladders and their look-alikes, so only the anatomy differs."""

import cv2
import numpy as np
from numpy.random import Generator

from sonoedge.arrays import Floats, Pixels
from sonoedge_export.simulate.patterns import between, pick

SIDE = 96
ROUND = np.linspace(0, 2 * np.pi, 64, endpoint=False)


def draw_gallbladder(random: Generator, tissue: Pixels, size: float) -> Pixels:
    """A bent pear or sausage. `size` is the box's side, as a multiple of the right one."""
    along = -np.cos(ROUND)
    girth = between(random, 0.14, 0.46) * (1 + random.uniform(0.1, 0.55) * np.tanh(2 * along))
    across = np.sign(np.sin(ROUND)) * np.abs(np.sin(ROUND)) ** random.uniform(0.6, 1) * girth * _ripple(random, 0.07)
    bend = random.normal(0.15, 0.2) * along**2 + random.normal(0, 0.12) * along**3
    outline = _rotated(np.column_stack([along, across + bend]), -random.uniform(0.45, 1.15))
    return _with_fluid(random, tissue, _mask(_boxed(random, outline, size)))


def draw_cyst(random: Generator, tissue: Pixels, size: float) -> Pixels:
    """A round or oval cyst, or a bladder: squarish, wider above or below, and dented by its neighbours."""
    bladder = random.random() < 0.5
    power = random.uniform(2, 5) if bladder else random.uniform(1.8, 2.5)
    radius = (np.abs(np.cos(ROUND)) ** power + np.abs(np.sin(ROUND)) ** power) ** (-1 / power)
    radius *= _ripple(random, 0.11 if bladder else 0.06)
    x, y = radius * np.cos(ROUND), radius * np.sin(ROUND) / random.uniform(1, 1.45)
    if bladder:
        x, y = x * (1 + random.normal(-0.15, 0.3) * y), y * (1 + random.normal(0, 0.25) * x)
        y -= random.uniform(0, 0.5) * np.maximum(y, 0) * np.exp(-(((x - random.normal(0, 0.5)) / 0.5) ** 2))
    outline = _rotated(np.column_stack([x, y]), random.normal(0, 0.25) if bladder else random.uniform(0, np.pi))
    fluid = _mask(_boxed(random, outline, size * pick(random, (1, 1, 0.85, 1.2))))
    if random.random() < 0.25:  # follicles, or a second cyst
        for _ in range(random.integers(1, 4)):
            axes = between(random, 8, 35) / size * random.uniform(0.7, 1, 2)
            shape = random.uniform(0, SIDE, 2).tolist(), axes.tolist(), random.uniform(0, 180)
            cv2.ellipse(fluid, shape, (1,), -1)
            cv2.ellipse(fluid, shape, (0,), 2)
    if random.random() < 0.2:  # septa
        for _ in range(random.integers(1, 4)):
            ends = _rotated(np.array([[-2, 0], [0, 0], [2, 0]]) + random.normal(0, 0.3, (3, 2)), random.uniform(0, 3))
            cv2.polylines(fluid, [_pixels(ends / size)], False, (random.uniform(0, 0.6),), pick(random, (1, 2)), 8, 4)
    return _with_fluid(random, tissue, fluid, debris=random.random() < 0.25)


def draw_vessel(random: Generator, tissue: Pixels) -> Pixels:
    """Lengthwise, so it leaves the box at both ends. Some branch, or have a companion."""
    fluid, angle = np.zeros((SIDE, SIDE), np.float32), random.normal(0, 0.6)
    along = np.linspace(-2.5, 2.5, 24)
    for branch in range(pick(random, (1, 1, 2, 3))):
        middle = random.normal(0, 0.5 if branch else 0.1) + random.normal(0, 0.1) * along**2
        girth = between(random, 0.1, 0.55) / (1 + branch) * np.exp(random.normal(0, 0.12) * along)
        outline = np.column_stack([np.r_[along, along[::-1]], np.r_[middle - girth, (middle + girth)[::-1]]])
        fluid = np.maximum(fluid, _mask(_rotated(outline, angle + branch * random.normal(0, 0.5))))
    return _with_fluid(random, tissue, fluid)


def draw_kidney(random: Generator, tissue: Pixels) -> Pixels:
    """A dim oval with a bright capsule and sinus, dark pyramids, and sometimes a swollen pelvis."""
    oval = np.column_stack([np.cos(ROUND), np.sin(ROUND) * random.uniform(0.4, 0.7)]) * _ripple(random, 0.04)[:, None]
    outline = _boxed(random, _rotated(oval, random.normal(0, 0.5)), 0.9)
    body = _soft(_mask(outline), 1.5)
    sinus = _soft(_mask(outline * random.uniform(0.35, 0.6) * _ripple(random, 0.2)[:, None]), 2)
    pyramids = np.zeros_like(body)
    for point in outline[random.integers(8) :: random.integers(6, 11)]:
        cv2.circle(pyramids, _pixels(0.68 * point).tolist(), int(random.integers(30, 90)), (1,), -1, 8, 4)
    if random.random() < 0.3:
        pyramids = np.maximum(pyramids, _mask(outline * random.uniform(0.2, 0.5) * _ripple(random, 0.35)[:, None]))
    gain = 1 - body * random.uniform(0.2, 0.7) + 4 * body * (1 - body) * random.uniform(0, 0.7)
    gain += sinus * random.uniform(0.5, 1.4) * (1 + 0.4 * _noise(random, 14, 10))
    gain *= 1 - _soft(pyramids, 1.5) * random.uniform(0.1, 0.9)
    return _bytes(_levels(tissue) * gain)


def _with_fluid(random: Generator, tissue: Pixels, fluid: Floats, debris: bool = False) -> Pixels:
    """A wall that echoes most where it faces the beam, a haze inside, and brighter tissue behind."""
    levels = _levels(tissue)
    mean = float(levels.mean())
    if random.random() < 0.5:  # a wall is never quite smooth
        fluid = np.clip((_soft(fluid, 1.5) - 0.5 + _noise(random, 16, 12) * random.uniform(0, 0.12)) * 4 + 0.5, 0, 1)
    inside, near = _soft(fluid, between(random, 0.5, 2)), _soft(fluid, random.uniform(1.2, 3))
    facing = np.abs(np.gradient(near, axis=0))
    wall = 4 * near * (1 - near) * random.uniform(0, 0.5) + facing / (facing.max() + 1e-6) * random.uniform(0, 1)
    behind = _soft(np.cumsum(fluid, 0, np.float32), 3)
    levels = levels * (1 + behind / (behind.max() + 1e-6) * random.uniform(0, 0.9))
    if random.random() < 0.5:  # bowel
        patches = _noise(random, 12, 7) + _noise(random, 5, 5)
        levels *= 1 + _soft(np.minimum(behind / 8, 1), 5) * patches * random.uniform(0.05, 0.25)
    levels += wall * mean * (1 + 0.35 * _noise(random, 14, 10)) * random.uniform(0.2, 1.3)
    depth = np.linspace(0, 1, SIDE, dtype=np.float32)[:, None]
    haze = between(random, 0.02, 0.55) + random.uniform(0, 0.8) ** 2 * np.exp(-behind / between(random, 3, 20))
    if debris:
        haze += random.uniform(0.1, 0.5) / (1 + np.exp((random.uniform(0.2, 0.8) - depth) * 25))
    lumen = mean * haze * (1 + _noise(random, 64, 36) * random.uniform(0.03, 0.25))
    return _bytes(levels * (1 - inside) + lumen * inside)


def _boxed(random: Generator, outline: Floats, size: float) -> Floats:
    """As a box with a margin shows it, stretched to a square from -1 to 1."""
    low, high = outline.min(0), outline.max(0)
    filled = (2 * outline - low - high) / (high - low)
    return np.asarray(filled * random.uniform(0.66, 0.9, 2) / size + random.normal(0, 0.05, 2))


def _ripple(random: Generator, strength: float) -> Floats:
    waves = [random.normal(0, 2 / k) * np.cos(k * ROUND + random.uniform(0, 7)) for k in range(3, 7)]
    return np.asarray(np.exp(np.sum(waves, 0) * random.uniform(0, strength)))


def _rotated(points: Floats, angle: float) -> Floats:
    return np.asarray(points @ np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]))


def _pixels(points: Floats) -> np.typing.NDArray[np.int32]:
    """In sixteenths of a pixel."""
    return ((points + 1) * SIDE * 8).astype(np.int32)


def _mask(outline: Floats) -> Floats:
    return np.asarray(cv2.fillPoly(np.zeros((SIDE, SIDE), np.float32), [_pixels(outline)], (1,), 8, 4), np.float32)


def _noise(random: Generator, rows: int, columns: int) -> Floats:
    coarse = random.standard_normal((rows, columns), np.float32)
    return np.asarray(cv2.resize(coarse, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC), np.float32)


def _soft(picture: Floats, sigma: float) -> Floats:
    return np.asarray(cv2.GaussianBlur(picture, (0, 0), sigma), np.float32)


def _levels(tissue: Pixels) -> Floats:
    levels = cv2.resize(tissue, (SIDE, SIDE)).astype(np.float32)
    return np.asarray(levels * np.clip(levels.mean(), 50, 120) / (levels.mean() + 1))


def _bytes(levels: Floats) -> Pixels:
    return np.asarray(levels.clip(0, 255), np.uint8)
