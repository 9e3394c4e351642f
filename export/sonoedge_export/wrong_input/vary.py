"""A small grey crop as another hand, another scanner or a photo of the screen would show it."""

import cv2
import numpy as np

from sonoedge.arrays import Floats, Pixels


def vary(random: np.random.Generator, crop: Pixels) -> Pixels:
    """Takes and returns [height, width]. Lengths are in pixels, and suit a crop of about 60."""
    levels = crop.astype(np.float32) * np.float32(1 / 255)
    changes = (
        (_coarsen, 0.12),
        (_speckle, 0.25),
        (_rim, 0.12),
        (_tone, 0.8),
        (_shade, 0.4),
        (_calipers, 0.08),
        (_focus, 0.55),
        (_moire, 0.15),
        (_grain, 0.4),
    )
    for change, chance in changes:
        if random.random() < chance:
            levels = change(random, levels)
    pixels = (levels.clip(0, 1) * 255 + 0.5).astype(np.uint8)
    return compress(pixels, int(random.integers(55, 96))) if random.random() < 0.3 else pixels


def compress(pixels: Pixels, quality: int) -> Pixels:
    _, jpeg = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, quality])
    return np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_GRAYSCALE), np.uint8)


def _coarsen(random: np.random.Generator, levels: Floats) -> Floats:
    """A small organ, with few pixels across it. Blur alone must not mean that a box is too tight."""
    share = random.uniform(0.4, 0.8)
    small = cv2.resize(levels, None, fx=share, fy=share)
    return np.asarray(cv2.resize(small, levels.shape[::-1]), np.float32)


def _speckle(random: np.random.Generator, levels: Floats) -> Floats:
    """Another probe's speckle. Its grains lie across the beam, which slants at the sides of a fan."""
    height, width = levels.shape
    grains = random.standard_normal((height, width), np.float32)
    tall = random.uniform(1, 1.8)
    wide, slant = tall * random.uniform(1, 3), random.normal(0, 0.25)
    matrix = np.array([[1 / wide, 0, 0], [slant / tall, 1 / tall, 0]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    speckle = cv2.warpAffine(grains, matrix, (width, height), flags=flags, borderMode=cv2.BORDER_WRAP)
    return np.asarray((levels + speckle * (levels + 0.1) * random.uniform(0.03, 0.16)).clip(0, 1))


def _rim(random: np.random.Generator, levels: Floats) -> Floats:
    """The black beyond the scan: along some sides, or across an upper corner."""
    height, width = levels.shape
    lit = np.zeros_like(levels)
    top, bottom, left, right = random.integers(1, 2 + min(height, width) // 14, 4) * (random.random(4) < 0.6)
    lit[top : height - bottom, left : width - right] = 1
    if random.random() < 0.3:
        corner = np.array([[0, 0], [random.uniform(0.1, 0.35) * width, 0], [0, random.uniform(0.1, 0.5) * height]])
        lit = cv2.fillPoly(np.ones_like(levels), [corner.astype(np.int32)], (0,))[:, :: random.choice([-1, 1])]
    return np.asarray(levels * cv2.GaussianBlur(lit, (3, 3), 0.6))


def _tone(random: np.random.Generator, levels: Floats) -> Floats:
    """Gamma and gain, then a veil over the black or a black that is crushed."""
    curved = levels ** random.lognormal(0, 0.28)
    gain = random.lognormal(0, 0.22) * (float(levels.mean() + 0.02) / float(curved.mean() + 0.02)) ** 0.5
    veil = random.uniform(-0.25 * float(levels.mean()), 0.25)
    return np.asarray((veil + (1 - veil) * gain * curved).clip(0, 1))


def _shade(random: np.random.Generator, levels: Floats) -> Floats:
    """Depth gain, or a reflection that is brighter on one side."""
    coarse = random.standard_normal((3, 3), np.float32)
    field = cv2.resize(coarse, levels.shape[::-1], interpolation=cv2.INTER_CUBIC)
    return np.asarray(levels + field * (0.12 * levels if random.random() < 0.5 else 0.3 * levels.std()))


def _calipers(random: np.random.Generator, levels: Floats) -> Floats:
    marks = np.zeros_like(levels)
    for x, y in random.uniform(0.1, 0.9, (random.choice([2, 4]), 2)) * levels.shape[::-1]:
        cv2.drawMarker(marks, (int(x), int(y)), (1,), int(random.integers(2)), int(random.integers(2, 6)))
    return levels + marks * (1 - levels) * random.uniform(0.2, 0.8)


def _focus(random: np.random.Generator, levels: Floats) -> Floats:
    """Mostly a blur, and sometimes a phone's sharpening."""
    soft = np.asarray(cv2.GaussianBlur(levels, (7, 7), random.uniform(0.3, 1.2)), np.float32)
    return soft if random.random() < 0.8 else levels + (levels - soft) * random.uniform(0.3, 1.2)


def _moire(random: np.random.Generator, levels: Floats) -> Floats:
    down, across = (np.arange(side, dtype=np.float32) * random.normal(0, 0.8) for side in levels.shape)
    waves = np.sin(down[:, None] + across + random.uniform(0, 2 * np.pi))
    return np.asarray(levels * (1 + waves * random.uniform(0, 0.06)))


def _grain(random: np.random.Generator, levels: Floats) -> Floats:
    """A camera's noise, or the speckle that a resize without anti-aliasing leaves."""
    noise = random.standard_normal(levels.shape, np.float32) * random.random()
    return levels + noise * (0.025 if random.random() < 0.5 else 0.1 * levels)
