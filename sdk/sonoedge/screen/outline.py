"""From the locator's maps to straight edges. Points are (x, y) shares of the picture."""

import numpy as np

from sonoedge.arrays import Flags, Floats
from sonoedge.screen.geometry import (
    PREVIOUS,
    SQUARE,
    Bounds,
    fit_homography,
    grid_centres,
    is_convex,
    median,
    transform_points,
    window,
    within,
)
from sonoedge.screen.locator import CELLS, GRID, Maps, sample, sigmoid
from sonoedge.screen.patches import surest_patch

MIN_CELLS = 24
MIN_EDGE_POINTS = 5
MIN_AREA_PROBABILITY = 0.7
PROFILE_STEPS = 64
# A keyboard or a window may be partly mistaken for the display. Logits are lowered by these until a rectangle fits.
PENALTIES = (0, 1, 2, 3)
MIN_FIT, GOOD_FIT, MIN_IMPROVEMENT = 0.5, 0.98, 0.01  # IoU of the rectangle and the cells
# Each round trusts a narrower band around the last one's line, in shares of the display.
TOLERANCES = (0.06, 0.03, 0.015, 0.01)
SLANT_STIFFNESS = 0.1 * np.array([[1.001, -1, 0], [-1, 1.001, 0]])


def find_display(maps: Maps) -> tuple[Floats, int] | None:
    """The display's homography, and how many of its edges are in the picture."""
    found, best = None, MIN_FIT
    for penalty in PENALTIES:
        lit = surest_patch(maps.display - penalty)
        if lit.sum() < MIN_CELLS:
            break
        logits = np.abs(maps.display - penalty) * np.where(lit, 1, -1)
        for guess in (_fit_places, _around):
            start = guess(maps, lit)
            fitted = None if start is None else _fit_edges(start, logits)
            if fitted is None:
                continue
            inside = within(fitted[0], CELLS)
            if (fit := (inside & lit).sum() / (inside | lit).sum()) > best:
                found, best = fitted, fit + MIN_IMPROVEMENT
            if best > GOOD_FIT:
                return found
    return found


def find_scan_alone(maps: Maps) -> Floats | None:
    """With no display to go by, the scan's own outline has to show the slant."""
    bounds = find_area(maps, np.eye(3))
    fitted = None if bounds is None else _fit_edges(window(bounds), maps.area)
    return None if fitted is None else fitted[0]


def find_area(maps: Maps, display: Floats) -> Bounds | None:
    """The part of the scan that is in the picture, in shares of the display."""
    steps, points = grid_centres(PROFILE_STEPS)[0, :, 0], transform_points(display, grid_centres(PROFILE_STEPS))
    in_span = (points >= 0) & (points <= 1)
    in_picture = in_span[..., 0] & in_span[..., 1]
    probabilities = sigmoid(sample(maps.area, points)) * in_picture
    if (maps.area > 0).sum() < MIN_CELLS or probabilities.max() < MIN_AREA_PROBABILITY:
        return None
    (left, right), (top, bottom) = (_span(probabilities.sum(axis)) for axis in (0, 1))
    inside = np.outer((steps > top) & (steps < bottom), (steps > left) & (steps < right)) & in_picture
    return (left, top, right, bottom) if probabilities[inside].sum() > MIN_AREA_PROBABILITY * inside.sum() > 0 else None


def _span(profile: Floats) -> tuple[float, float]:
    """Where a profile first and last passes a part of its peak, between its steps."""
    excess = np.concatenate([[-0.6], profile / profile.max() - 0.4, [-0.6]])
    first, last = np.flatnonzero(excess > 0)[[0, -1]]
    start = first - excess[first] / (excess[first] - excess[first - 1])
    end = last + excess[last] / (excess[last] - excess[last + 1])
    return max(float(start - 0.5) / len(profile), 0.0), min(float(end - 0.5) / len(profile), 1.0)


def _around(_: Maps, lit: Flags) -> Floats:
    cells = CELLS[lit]
    left, top, right, bottom = np.append(cells.min(0) - 0.5 / GRID, cells.max(0) + 0.5 / GRID)
    return window((left, top, right, bottom))


def _fit_places(maps: Maps, lit: Flags) -> Floats | None:
    """The homography on which most cells agree. It needs no edge, so it serves close-ups too."""
    numbers = np.flatnonzero(lit)
    middle = (np.array([(numbers % GRID).sum(), (numbers // GRID).sum()]) / len(numbers) + 0.5) / GRID
    numbers = numbers[:: 1 + len(numbers) // 700]
    cells, weights = CELLS.reshape(-1, 2).take(numbers, 0) - middle, np.ones(len(numbers))
    places = np.array([maps.across.take(numbers), maps.down.take(numbers)]).T
    for tolerance in TOLERANCES[:3]:
        to_places = fit_homography(cells, places, weights, stiffness=1e-5 * len(cells))
        across, down = (transform_points(to_places, cells) - places).T / tolerance
        weights = 1 / (1 + across * across + down * down)
    if np.linalg.det(to_places) < 1e-3:  # mirrored or flat: the maps do not show one display
        return None
    corners = transform_points(np.linalg.inv(to_places), SQUARE) + middle
    return fit_homography(SQUARE, corners) if is_convex(corners) else None


def _fit_edges(rough: Floats, logits: Floats) -> tuple[Floats, int] | None:
    """Fit a line to each side of a mask. The lines meet at the corners, inside the picture or not."""
    to_places = np.linalg.inv(rough)
    border = transform_points(to_places, _border(logits))
    nearest = np.abs([border[:, 1], 1 - border[:, 0], 1 - border[:, 1], border[:, 0]]).argmin(0)
    lines, seen = [], 0
    for side, (axis, level) in enumerate([(1, 0), (0, 1), (1, 1), (0, 0)]):
        points = border[nearest == side]
        ends = _fit_line(points[:, 1 - axis], points[:, axis] - level)
        seen += ends is not None
        if ends is None:  # it is out of the picture, so it cannot cut through the mask
            inside = transform_points(to_places, CELLS[logits > 0])
            reach = np.quantile(inside[:, axis], 0.998 if level else 0.002) - level
            ends = np.full(2, max(reach + 1 / GRID, 0) if level else min(reach - 1 / GRID, 0))
        line = np.array([ends[1] - ends[0], ends[1] - ends[0], ends[0] + level])
        line[axis] = -1
        lines.append(line)
    (a, b, c), (d, e, f) = np.array(lines)[PREVIOUS].T, np.array(lines).T
    corners = transform_points(rough, (np.array([b * f - c * e, c * d - a * f]) / (a * e - b * d)).T)
    return (fit_homography(SQUARE, corners), seen) if is_convex(corners) else None


def _fit_line(along: Floats, offsets: Floats) -> Floats | None:
    """How far a side lies from where it was expected, at its two ends. A short stretch keeps the expected slant."""
    if len(along) < MIN_EDGE_POINTS:
        return None
    design, ends = np.array([1 - along, along, offsets]), np.array([median(offsets)] * 2)
    for tolerance in TOLERANCES:
        weights = 1 / (1 + ((ends @ design[:2] - offsets) / tolerance) ** 2) ** 2
        (a, b, first), (_, d, second) = (design[:2] * weights @ design.T + SLANT_STIFFNESS).tolist()
        ends = np.array([d * first - b * second, a * second - b * first]) / (a * d - b * b)
    return ends if weights.sum() >= MIN_EDGE_POINTS - 1 else None


def _border(logits: Floats) -> Floats:
    """The points between cells at which a mask's probability passes one half."""
    excess, points = sigmoid(logits) - 0.5, []
    is_inside, cells = excess > 0, CELLS.reshape(-1, 2)
    for step, crossed in ((GRID, is_inside[:-1] != is_inside[1:]), (1, is_inside[:, :-1] != is_inside[:, 1:])):
        rows, columns = crossed.nonzero()
        before = rows * GRID + columns
        first, second = excess.take(before)[:, None], excess.take(before + step)[:, None]
        points.append((cells.take(before, 0) * second - cells.take(before + step, 0) * first) / (second - first))
    return np.concatenate(points)
