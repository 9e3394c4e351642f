"""A scanner's screen: a linear, convex, sector or split scan among banners, rulers and settings."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from sonoedge.arrays import Floats, Pixels
from sonoedge.preprocess import Box
from sonoedge.screen.geometry import Bounds, Size
from sonoedge_export.simulate.annotations import add_measurements, annotate
from sonoedge_export.simulate.library import Library
from sonoedge_export.simulate.patterns import between, colour, flat, pick, resized, slices
from sonoedge_export.simulate.tissue import make_air, make_tissue

BLACK_BELOW = 12
CONTEXT = 0.35  # how much of an organ's surroundings comes with it, as a share of its box on each side


@dataclass(frozen=True)
class Screen:
    """What a display shows. Bounds are shares of its width and height."""

    pixels: Pixels
    area: Bounds | None = None
    tissue: Pixels | None = None  # 255 inside the scan's own outline
    organ: Bounds | None = None

    @property
    def size(self) -> Size:
        return self.pixels.shape[1], self.pixels.shape[0]

    @property
    def background(self) -> Pixels:
        """255 where the display shows plain black."""
        dark = cv2.inRange(self.pixels, (0, 0, 0), (BLACK_BELOW,) * 3)
        return dark if self.tissue is None else cv2.subtract(dark, self.tissue)


def make_screen(random: Generator, size: Size, library: Library, organ: tuple[Pixels, Box] | None = None) -> Screen:
    """With `organ`, a picture and a box in it, that box is shown inside the scan."""
    if library.screens and organ is None and random.random() < 0.12:
        return _real_screen(random, size, library)
    black = (0, 0, 0) if random.random() < 0.75 else colour(random, 0, pick(random, (12, 12, 45)))
    canvas, tissue = flat(size, black), np.zeros(size[::-1], np.uint8)
    height = random.uniform(0.5, 0.9) if random.random() < 0.9 else random.uniform(0.9, 1)
    width = min(height * size[1] / size[0] * between(random, 0.9 if organ else 0.5, 2), random.uniform(0.75, 1))
    left, top = (1 - width) * random.beta(4, 4), (1 - height) * random.beta(3, 2.5)
    window = slices((left, top, left + width, top + height), size)
    scan, tissue[window] = _scan(random, tissue[window].shape[::-1], library, organ is not None)
    cv2.copyTo(scan, tissue[window], canvas[window])
    x, y, across, down = cv2.boundingRect(tissue)
    area = x / size[0], y / size[1], (x + across) / size[0], (y + down) / size[1]
    if random.random() < 0.93:
        annotate(random, canvas, area)
    if organ:
        return Screen(canvas, area, tissue, _insert(random, canvas, tissue, area, *organ))
    add_measurements(random, canvas, area)
    return Screen(canvas, area, tissue)


def _real_screen(random: Generator, size: Size, library: Library) -> Screen:
    pixels, area = pick(random, library.screens)
    canvas, tissue = resized(pixels, size), np.zeros(size[::-1], np.uint8)
    window = slices(area, size)
    tissue[window] = 255
    if random.random() < 0.5:
        canvas[window] = 0
        scan, tissue[window] = _scan(random, tissue[window].shape[::-1], library, False)
        cv2.copyTo(scan, tissue[window], canvas[window])
    return Screen(canvas, area, tissue)


def _scan(random: Generator, size: Size, library: Library, single: bool) -> tuple[Pixels, Pixels]:
    """RGB pixels, and the mask of those that the probe sees."""
    if not single and size[0] > size[1] and random.random() < 0.15:
        halves = [_scan(random, (width, size[1]), library, True) for width in (size[0] // 2, size[0] - size[0] // 2)]
        scan, mask = (np.hstack(parts) for parts in zip(*halves, strict=True))
        mask[:, size[0] // 2 : size[0] // 2 + random.integers(1 + size[0] // 25)] = 0
        return scan, mask
    in_air = not single and random.random() < 0.06
    grey = make_air(random, size) if in_air else make_tissue(random, size, library.scans)
    mask = np.full_like(grey, 255)
    if random.random() < 0.55:
        beam, depth = _fan(random, size)
        mask = cv2.inRange(beam, 0, size[0] - 1) & cv2.inRange(depth, 0, size[1] - 1)
        if in_air or random.random() < 0.6:
            grey = cv2.remap(grey, beam, depth, cv2.INTER_LINEAR)
    tint = (1, 1, 1) if random.random() < 0.88 else pick(random, ((1, 0.8, 0.55), (0.8, 0.9, 1), (1, 0.95, 0.85)))
    return cv2.merge([cv2.convertScaleAbs(grey, alpha=gain) for gain in tint]), mask


def _fan(random: Generator, size: Size) -> tuple[Floats, Floats]:
    """For each pixel, the column and row of the beam that it shows."""
    half_angle = random.uniform(0.1, 0.8)
    inner = pick(random, (0.02, random.uniform(0.15, 0.45))) if half_angle > 0.4 else 1 - 2.2 * half_angle
    reach = np.sin(half_angle) * pick(random, (1, 1, random.uniform(0.65, 1)))  # the screen may cut its sides off
    across = np.linspace(-reach, reach, size[0], dtype=np.float32)
    down = np.linspace(inner * np.cos(half_angle), pick(random, (1, 1, 0.9)), size[1], dtype=np.float32)
    x, y = np.meshgrid(across, down)
    beam, depth = (np.arctan2(x, y) / half_angle + 1) / 2, (cv2.magnitude(x, y) - inner) / (1 - inner)
    return (beam * (size[0] - 1)).astype(np.float32), (depth * (size[1] - 1)).astype(np.float32)


def _insert(random: Generator, canvas: Pixels, tissue: Pixels, area: Bounds, picture: Pixels, box: Box) -> Bounds:
    """Paste the organ with its surroundings, mirrored where its picture ends, and return its box."""
    left, top, right, bottom = np.multiply(area, canvas.shape[1::-1] * 2)
    stretch = between(random, 0.8, 1.5) if box[2] == box[3] else box[2] / box[3]  # square crops were stretched
    longest = min(right - left, bottom - top) * random.uniform(0.3, 0.6)
    width, height = round(longest * min(stretch, 1)), round(longest / max(stretch, 1))
    x = round(left + (right - left - width) * random.uniform(0.35, 0.65))
    y = round(top + (bottom - top - height) * random.uniform(0.35, 0.65))

    scale = np.array([width, height]) / box[2:]
    if scale.min() < 1:
        picture = cv2.GaussianBlur(picture, (0, 0), 0.4 / scale.min())
    placing = np.column_stack([np.diag(scale), (x, y) - scale * box[:2] + (scale - 1) / 2])
    size = canvas.shape[1::-1]
    shown = cv2.warpAffine(picture, placing, size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)

    def near(count: int, start: int, length: int) -> Floats:
        outside = np.abs(np.arange(count) - start - length / 2) / length - 0.5
        return np.clip(2 - 2 * outside / CONTEXT, 0, 1).astype(np.float32)

    tissue[y : y + height, x : x + width] = 255
    cover = np.outer(near(size[1], y, height), near(size[0], x, width)) * (tissue > 0)
    canvas[:] = cv2.blendLinear(canvas, shown if shown.ndim == 3 else cv2.merge([shown] * 3), 1 - cover, cover)
    return x / size[0], y / size[1], (x + width) / size[0], (y + height) / size[1]
