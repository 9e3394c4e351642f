"""Following a screen through a hand-held video, by what stays still on it: its edges, lettering and rulers."""

from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageFilter

from sonoedge.arrays import Floats, Ints
from sonoedge.inputs.frame import Frame, averaged
from sonoedge.screen.geometry import within
from sonoedge.screen.locator import sample
from sonoedge.screen.plane import ScreenPlane

FINEST_SIDE, LEVELS = 320, 3
TILES, MARKS_IN_TILE = 12, 6  # marks are spread, as one long edge cannot tell a slide along itself
MIN_SLOPE = 3.0  # grey levels a pixel
KNEE = 15  # grey levels, above which contrast is compressed so that faint lettering counts beside a bezel
REACH = 0.54  # of the display from its middle, which takes in the bezel
TISSUE_WEIGHT = 0.01  # tissue moves with the probe, but a close-up has little else to go by
MIN_IN_VIEW = 30  # marks
MAX_STEPS = 8
SETTLED = (0.3, 0.3, 0.2)  # pixels of each level
STIFFNESS = np.array([1, 1, 0.1, 1, 1, 0.1, 3, 3]) * 1e-3  # a hand mostly shifts the picture
CENTRED = np.array([[1, 0, -0.5], [0, 1, -0.5], [0, 0, 1]])  # the fit is well conditioned about the middle
SOFTENED = KNEE * np.arcsinh(np.arange(-255, 256, dtype=np.float32) / KNEE)


@dataclass(frozen=True)
class Match:
    motion: Floats  # the homography from shares of the reference to shares of the frame
    agreement: float  # a correlation
    crispness: float  # the marks' contrast against the reference's, in the worse direction


def shrunk(frame: Frame) -> Image.Image:
    """The finest level of its pyramid."""
    return frame.averaged(max(round(max(frame.size) / FINEST_SIDE), 1))


def pyramid(grey: Image.Image) -> list[Floats]:
    """Coarsest first, and without the slow changes of light that a reflection brings."""
    levels: list[Floats] = []
    for _ in range(LEVELS):
        grey = averaged(grey, 2) if levels else grey
        detail = np.asarray(grey, np.int16) - np.asarray(grey.filter(ImageFilter.BoxBlur(3)))
        levels.append(SOFTENED.take(detail + 255))
    return levels[::-1]


class FrameAligner:
    """Aligns frames with one reference, so that errors do not add up (inverse compositional Lucas-Kanade)."""

    def __init__(self, levels: list[Floats], plane: ScreenPlane) -> None:
        self._marks = [_Marks(level, plane) for level in levels]

    def match(self, levels: list[Floats], guess: Floats) -> Match:
        match = Match(guess @ np.linalg.inv(CENTRED), 0, 0)
        for marks, level, settled in zip(self._marks, levels, SETTLED, strict=True):
            match = marks.align(level, match.motion, settled)
        return Match(match.motion @ CENTRED, match.agreement, match.crispness)


class _Marks:
    """The steepest points of one level."""

    def __init__(self, level: Floats, plane: ScreenPlane) -> None:
        height, width = level.shape
        down, across = np.array(np.gradient(level))
        rows, columns = _steepest(np.hypot(down, across))
        points = np.column_stack([(columns + 0.5) / width, (rows + 0.5) / height])
        on_screen = within(plane.homography, points, REACH)
        at, points = (rows[on_screen], columns[on_screen]), points[on_screen]
        is_tissue = (sample(plane.maps.area, points) > 0) & (sample(plane.maps.black, points) < 0)
        (x, y), by_x, by_y = (points - 0.5).T, across[at] * width, down[at] * height
        outward = by_x * x + by_y * y
        self.levels, self.weights = level[at], np.where(is_tissue, TISSUE_WEIGHT, 1)
        self.points = np.stack([x, y, np.ones_like(x)])
        self.changes = np.stack([by_x * x, by_x * y, by_x, by_y * x, by_y * y, by_y, -outward * x, -outward * y])
        self.directions = np.square([across[at], down[at]]) * self.weights

    def align(self, level: Floats, motion: Floats, settled: float) -> Match:
        for _ in range(MAX_STEPS):
            seen, inside = _read(level, motion @ self.points)
            weights = self.weights * inside
            energy, expected = weights @ np.square(seen), weights @ np.square(self.levels)
            if inside.sum() < MIN_IN_VIEW or not energy * expected:
                return Match(motion, 0, 0)
            errors = seen * np.sqrt(expected / energy) - self.levels
            squares = np.square(errors)
            misfit = weights @ squares
            weighted = self.changes * (weights / (1 + squares * (weights.sum() / (2 * misfit + 1e-9))))
            normal = weighted @ self.changes.T
            normal += np.diag(STIFFNESS * (normal[2, 2] + normal[5, 5]) + 1e-9)
            step = np.linalg.solve(normal, weighted @ errors)
            motion = motion @ (np.eye(3) - np.append(step, 0).reshape(3, 3))
            if np.abs(step[:6]).max() * max(level.shape) < settled:
                break
        gains = self.directions @ (seen * self.levels) / (self.directions @ (np.square(self.levels) * inside) + 1e-9)
        return Match(motion, float(1 - misfit / (2 * expected)), float(gains.min()))


def _steepest(slopes: Floats) -> tuple[Ints, Ints]:
    """The rows and columns of the steepest few points in each tile."""
    down, across = (-(-side // TILES) for side in slopes.shape)
    padded = np.zeros((down * TILES, across * TILES), np.float32)
    padded[1 : slopes.shape[0] - 1, 1 : slopes.shape[1] - 1] = slopes[1:-1, 1:-1]
    tiles = padded.reshape(TILES, down, TILES, across).swapaxes(1, 2).reshape(TILES, TILES, -1)
    best = np.argsort(tiles)[..., -MARKS_IN_TILE:]
    tile_rows, tile_columns, places = np.nonzero(np.take_along_axis(tiles, best, -1) > MIN_SLOPE)
    rows, columns = np.divmod(best[tile_rows, tile_columns, places], across)
    return tile_rows * down + rows, tile_columns * across + columns


def _read(level: Floats, lifted: Floats) -> tuple[Floats, Floats]:
    """The level between its pixels, or 0 outside it, and which points are inside."""
    height, width = level.shape
    x, y = lifted[0] / lifted[2] * width - 0.5, lifted[1] / lifted[2] * height - 0.5
    inside = (x >= 0) & (x < width - 1) & (y >= 0) & (y < height - 1)
    x, y = np.where(inside, x, 0), np.where(inside, y, 0)
    column, row = x.astype(int), y.astype(int)
    corners = level.take(row * width + column + np.array([[0], [1], [width], [width + 1]]))
    above, below = corners[::2] + (corners[1::2] - corners[::2]) * (x - column)
    return (above + (below - above) * (y - row)) * inside, inside.astype(float)
