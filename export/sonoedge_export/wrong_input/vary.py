"""A small grey crop as another hand, another scanner or a photo of the screen would show it."""

import cv2
import numpy as np

from sonoedge.arrays import Floats, Pixels


def vary(random: np.random.Generator, crop: Pixels) -> Pixels:
    """Takes and returns [height, width]. Lengths are in pixels, and suit a crop of about 60."""
    levels = _rebox(random, crop).astype(np.float32) * np.float32(1 / 255)
    for change, chance in ((_tone, 0.8), (_shade, 0.4), (_calipers, 0.08), (_focus, 0.7), (_moire, 0.2), (_grain, 0.5)):
        if random.random() < chance:
            levels = change(random, levels)
    pixels = (levels.clip(0, 1) * 255 + 0.5).astype(np.uint8)
    return compress(pixels, int(random.integers(55, 96))) if random.random() < 0.3 else pixels


def compress(pixels: Pixels, quality: int) -> Pixels:
    _, jpeg = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, quality])
    return np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_GRAYSCALE), np.uint8)


def _rebox(random: np.random.Generator, crop: Pixels) -> Pixels:
    """Where a looser box leaves the crop, the edge is mirrored."""
    if random.random() < 0.15:  # resampling softens, and some copies must stay sharp
        return crop
    size = np.array(crop.shape[::-1])
    turn, zoom = random.normal(0, 0.12), random.uniform(0.8, 1.3) * np.exp(random.normal(0, 0.06, 2))
    linear = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]]) * zoom
    offset = (size - 1) / 2 - linear @ (size - 1) / 2 + size * random.normal(0, 0.05, 2)
    matrix, flags = np.column_stack([linear, offset]), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return np.asarray(cv2.warpAffine(crop, matrix, crop.shape[::-1], flags=flags, borderMode=cv2.BORDER_REFLECT))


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
