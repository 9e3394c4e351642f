"""Random colours, fields and shapes, from which screens and rooms are made."""

from collections.abc import Sequence
from typing import TypeVar

import cv2
import numpy as np
from numpy.random import Generator

from sonoedge.arrays import Floats, Pixels
from sonoedge.screen.geometry import Bounds, Size

Colour = tuple[int, ...]
Option = TypeVar("Option")


def pick(random: Generator, options: Sequence[Option]) -> Option:
    return options[int(random.integers(len(options)))]


def between(random: Generator, least: float, most: float) -> float:
    """A scale, as likely to be doubled as halved."""
    return float(np.exp(random.uniform(np.log(least), np.log(most))))


def colour(random: Generator, darkest: float = 0, lightest: float = 255, vivid: float = 0.3) -> Colour:
    """Most made things are nearly grey; `vivid` is the chance that this one is not."""
    tint = random.normal(0, 0.6 if random.random() < vivid else 0.06, 3)
    return tuple(int(level) for level in np.clip(random.uniform(darkest, lightest) * np.exp(tint), 0, 255))


def field(random: Generator, size: Size, across: float, down: float | None = None) -> Floats:
    """Smooth noise of about unit spread, with this many grains across and down."""
    coarse = random.standard_normal((round(down or across) + 1, round(across) + 1), np.float32)
    return cv2.resize(coarse, size, interpolation=cv2.INTER_CUBIC)


def flat(size: Size, fill: Colour) -> Pixels:
    return cv2.rectangle(np.empty((size[1], size[0], len(fill)), np.uint8), (0, 0), size, fill, -1)


def gradient(random: Generator, size: Size, darkest: float = 0, lightest: float = 255) -> Pixels:
    first, second = (np.array(colour(random, darkest, lightest, 0.6)) for _ in range(2))
    return resized((first + random.random((2, random.integers(1, 4), 1)) * (second - first)).astype(np.uint8), size)


def resized(pixels: Pixels, size: Size) -> Pixels:
    shrinks = size[0] * 1.5 < pixels.shape[1]
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)


def any_part(random: Generator, pixels: Pixels, size: Size, least: float = 0.5) -> Pixels:
    """A random window on a picture, mirrored half the time."""
    height, width = (max(round(side * random.uniform(least, 1)), 1) for side in pixels.shape[:2])
    top, left = random.integers(pixels.shape[0] - height + 1), random.integers(pixels.shape[1] - width + 1)
    part = resized(pixels[top : top + height, left : left + width], size)
    return cv2.flip(part, 1) if random.random() < 0.5 else part


def slices(bounds: Bounds, size: Size) -> tuple[slice, slice]:
    """The rows and columns of a canvas that bounds in shares cover."""
    left, top, right, bottom = np.rint(np.multiply(bounds, size * 2)).astype(int)
    return slice(top, bottom), slice(left, right)


def block(canvas: Pixels, x: float, y: float, width: float, height: float, fill: Colour, line: int = -1) -> None:
    """A rectangle in shares of the canvas, filled unless `line` gives an outline's thickness."""
    rows, columns = canvas.shape[:2]
    corners = (round(x * columns), round(y * rows)), (round((x + width) * columns), round((y + height) * rows))
    cv2.rectangle(canvas, *corners, fill, line)


def scrawl(random: Generator, canvas: Pixels, points: Floats, ink: Colour, thickest: int = 2) -> None:
    """A line through points given in shares of the canvas."""
    path = (points * canvas.shape[1::-1]).astype(np.int32)
    cv2.polylines(canvas, [path], False, ink, int(random.integers(1, thickest + 1)), cv2.LINE_AA)


def clutter(random: Generator, size: Size) -> Pixels:
    """Overlapping things of every size, which is what a room looks like to a small network."""
    canvas = gradient(random, size, 20, 240)
    palette = [colour(random, vivid=0.35) for _ in range(random.integers(2, 9))]
    lean = random.normal(0, 8)
    for _ in range(round(between(random, 2, 70))):
        shade = random.uniform(0.6, 1.2)
        fill = tuple(min(round(level * shade), 255) for level in pick(random, palette))
        centre, kind = random.uniform(-0.1, 1.1, 2), random.random()
        sides = between(random, 0.03, 1) * size[0], between(random, 0.02, 0.7) * size[0]
        shape = tuple(centre * size), sides, lean + random.normal(0, pick(random, (2, 30)))
        if kind < 0.6:
            corners = cv2.boxPoints(shape) + random.normal(0, 0.05 * min(sides), (4, 2))
            cv2.fillConvexPoly(canvas, corners.astype(np.int32), fill, cv2.LINE_AA)
        elif kind < 0.75:
            cv2.ellipse(canvas, (shape[0], (sides[0] / 2, sides[1] / 2), shape[2]), fill, -1)
        else:  # a cable
            bends = cv2.resize(random.normal(0, 0.25, (4, 2)), (2, 24), interpolation=cv2.INTER_CUBIC)
            scrawl(random, canvas, centre + bends, fill, 1 + size[0] // 70)
    grain = field(random, size, between(random, 3, 150), between(random, 3, 150)) * between(random, 0.01, 0.15)
    return shaded(canvas, 1 + grain + 0.15 * field(random, size, 3))


def shaded(pixels: Pixels, gain: Floats) -> Pixels:
    return cv2.multiply(pixels, cv2.merge([gain] * pixels.shape[2]), dtype=cv2.CV_8U)
