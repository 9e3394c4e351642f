"""Grey pictures that hold no scan, and that the toolchain's simulators do not draw."""

import string

import cv2
import numpy as np

from sonoedge.arrays import Floats, Pixels
from sonoedge_export.simulate.patterns import pick


def make_pattern(random: np.random.Generator) -> Pixels:
    side = int(random.choice([60, 60, 90, 120, 200]))
    makers = (_noise, _noise, _clouds, _clouds, _waves, _waves, _gradient, _text, _shapes, _shapes)
    picture = _stretched(pick(random, makers)(random, side))
    if random.random() < 0.35:
        picture += random.uniform(0.1, 1) * _stretched(pick(random, makers)(random, side))
    contrast = np.exp(random.uniform(np.log(0.02), 0)) if random.random() < 0.3 else random.uniform(0.4, 1.3)
    levels = (_stretched(picture) - 0.5) * contrast + random.uniform(0.5, 1.5) * random.choice([0.5, 0.5, contrast / 2])
    return np.asarray(levels.clip(0, 1) * 255, np.uint8)


def _stretched(picture: Floats) -> Floats:
    return np.asarray((picture - picture.min()) / (np.ptp(picture) + 1e-6), np.float32)


def _noise(random: np.random.Generator, side: int) -> Floats:
    """Of any grain and distribution. Even speckle is no scan while it shows no anatomy."""
    rows = int(np.exp(random.uniform(np.log(4), np.log(side * 1.5))))
    shape = rows, max(round(rows * random.lognormal(0, 0.5)), 2)
    grains = pick(
        random,
        [random.random(shape), random.normal(0, 1, shape), random.rayleigh(1, shape), random.exponential(1, shape)],
    )
    if random.random() < 0.15:
        grains = grains > np.quantile(grains, random.uniform(0.03, 0.97))
    return np.asarray(cv2.resize(grains.astype(np.float32), (side, side), interpolation=int(random.integers(3))))


def _clouds(random: np.random.Generator, side: int) -> Floats:
    """Noise with a power law's spectrum, or blurred."""
    frequency = np.hypot(np.fft.fftfreq(side)[:, None], np.fft.rfftfreq(side) * random.lognormal(0, 0.3)) + 0.5 / side
    blurred = np.exp(-((frequency * side / random.uniform(1.5, 20)) ** 2))
    spectrum = frequency ** -random.uniform(0.4, 2.5) if random.random() < 0.6 else blurred
    return np.asarray(np.fft.irfft2(np.fft.rfft2(random.standard_normal((side, side))) * spectrum), np.float32)


def _ramps(random: np.random.Generator, side: int) -> tuple[Floats, Floats]:
    """Two axes at right angles, from a random origin."""
    y, x = (
        np.indices((side, side)) / side - random.random((2, 1, 1)) ** random.integers(2) * 0.5 - random.normal(0, 0.1)
    )
    turn = random.uniform(0, 2 * np.pi) if random.random() < 0.6 else random.integers(8) * np.pi / 4
    return x * np.cos(turn) + y * np.sin(turn), y * np.cos(turn) - x * np.sin(turn)


def _waves(random: np.random.Generator, side: int) -> Floats:
    """Stripes, rings or a chequerboard."""
    along, across = (ramp * np.pi * 2 for ramp in _ramps(random, side))
    cycles = np.exp(random.uniform(0, np.log(30)))
    kinds = (
        np.sin(cycles * along),
        np.sin(cycles * np.hypot(along, across)),
        np.sin(cycles * along) * np.sin(cycles * across),
    )
    waves = kinds[random.choice([0, 0, 1, 2])]
    return np.asarray(waves > random.uniform(-0.7, 0.7) if random.random() < 0.5 else waves, np.float32)


def _gradient(random: np.random.Generator, side: int) -> Floats:
    """Straight or round, smooth or in the steps of a grey bar."""
    along, across = _ramps(random, side)
    ramp = _stretched(along if random.random() < 0.6 else np.hypot(along, across * random.lognormal(0, 0.5)))
    ramp = ramp ** random.lognormal(0, 0.5) * random.choice([-1, 1])
    return np.asarray(np.round(ramp * random.integers(1, 17)) if random.random() < 0.4 else ramp, np.float32)


def _text(random: np.random.Generator, side: int) -> Floats:
    page, line = np.zeros((side, side), np.uint8), int(side / random.uniform(1.5, 14))
    for y in range(line, side + line, line):
        words = "".join(random.choice(list(string.ascii_letters + string.digits + " " * 12), random.integers(30)))
        cv2.putText(
            page, words, (int(random.integers(side // 3)), y), int(random.integers(5)), line / 36, (255,), 1, 16
        )
    return np.asarray(page * random.choice([-1.0, 1.0]), np.float32)


def _shapes(random: np.random.Generator, side: int) -> Floats:
    """Flat ellipses, bars and polygons: a dark shape alone is not an organ."""
    page = np.full((side, side), random.integers(256), np.uint8)
    for _ in range(int(np.exp(random.uniform(0, 4)))):
        centre, axes = random.uniform(0, side, 2), side * np.exp(random.uniform(-3.5, 0.3, 2))
        box, grey = (
            (centre.tolist(), axes.tolist(), random.uniform(0, 180)),
            (int(random.integers(256)),),
        )
        if random.random() < 0.4:
            cv2.ellipse(page, box, grey, int(random.choice([-1, -1, 2])), cv2.LINE_AA)
        else:
            corners = cv2.boxPoints(box).astype(np.int32)[: random.integers(3, 5)]
            cv2.fillPoly(page, [corners], grey, cv2.LINE_AA)
    return page.astype(np.float32)
