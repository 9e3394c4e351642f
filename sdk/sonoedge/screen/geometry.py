"""Plane geometry. A homography here takes shares of a rectangle, (0, 0) to (1, 1), to points of a picture."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from sonoedge.arrays import Flags, Floats
from sonoedge.errors import InputError
from sonoedge.preprocess import Box

Bounds = tuple[float, float, float, float]  # left, top, right, bottom
Size = tuple[int, int]  # width, height

SQUARE = np.array([[0.0, 0.0], [1.0, 0.0], [1.0, 1.0], [0.0, 1.0]])
NEXT, PREVIOUS = [1, 2, 3, 0], [3, 0, 1, 2]  # of its corners or sides
FROM_MIDDLE = np.array([[1, 0, -0.5], [0, 1, -0.5], [0, 0, 1]])
WHOLE = 0.0, 0.0, 1.0, 1.0
USUAL_FOCAL_LENGTH = 0.8  # of the photo's longer side: a phone's main lens
FARTHEST_CORNER = 1e6
MIN_CORNER_SINE = 0.1


class Pose(NamedTuple):
    aspect: float  # the rectangle's true width over its height
    tilt: float  # degrees between its normal and the line of sight


def transform_points(homography: Floats, points: Floats) -> Floats:
    lifted = _lifted(homography, points)
    transformed: Floats = (lifted[:2] / lifted[2]).T.reshape(points.shape)
    return transformed


def within(homography: Floats, points: Floats, reach: float = 0.5) -> Flags:
    """Which points lie within `reach` of the rectangle's middle, in its shares. Those beyond its horizon do not."""
    lifted = _lifted(FROM_MIDDLE @ np.linalg.inv(homography), points)
    across, down = np.abs(lifted[:2])
    return np.asarray(np.maximum(across, down) < reach * lifted[2]).reshape(points.shape[:-1])


def _lifted(homography: Floats, points: Floats) -> Floats:
    """[(x, y, scale), point]. NumPy is several times slower along an axis as short as a point."""
    lifted: Floats = homography[:, :2] @ points.reshape(-1, 2).T + homography[:, 2:]
    return lifted


def median(values: Floats) -> Floats:
    """Along the first axis. For a few hundred numbers, `np.median` takes five times as long."""
    ordered = np.sort(values, 0)
    middle: Floats = (ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2
    return middle


@cache
def grid_centres(count: int) -> Floats:
    """[row, column, (x, y)]: the middles of a square grid's cells, in shares."""
    steps = (np.arange(count) + 0.5) / count
    return np.stack(np.meshgrid(steps, steps), -1)


def window(bounds: Bounds) -> Floats:
    """The homography onto an upright rectangle."""
    left, top, right, bottom = bounds
    return np.array([[right - left, 0, left], [0, bottom - top, top], [0, 0, 1]], float)


def part_of(bounds: Bounds, size: Size, box: Box) -> Bounds:
    """Where a box lies, given in pixels of an image of these bounds."""
    x, y, width, height = box
    corners = transform_points(
        window(bounds) @ np.linalg.inv(scaling(size)), np.array([[x, y], [x + width, y + height]])
    )
    left, top, right, bottom = corners.ravel().tolist()
    return left, top, right, bottom


def share_of(part: Bounds, bounds: Bounds) -> Bounds:
    left, top, right, bottom = (
        transform_points(np.linalg.inv(window(bounds)), np.reshape(part, (2, 2))).ravel().tolist()
    )
    return left, top, right, bottom


def to_box(bounds: Bounds, size: Size) -> Box:
    """In whole pixels, and inside a picture of this size."""
    left, top = (min(max(round(share * side), 0), side - 1) for share, side in zip(bounds[:2], size, strict=True))
    right, bottom = (min(round(share * side), side) for share, side in zip(bounds[2:], size, strict=True))
    return left, top, max(right - left, 1), max(bottom - top, 1)


def widen(bounds: Bounds, margin: float, limits: Bounds) -> Bounds:
    """By this share on each side, but no further beyond `limits` than they are already."""
    left, top, right, bottom = bounds
    across, down = margin * (right - left), margin * (bottom - top)
    return (
        max(left - across, min(left, limits[0])),
        max(top - down, min(top, limits[1])),
        min(right + across, max(right, limits[2])),
        min(bottom + down, max(bottom, limits[3])),
    )


def scaling(size: tuple[float, float] | Floats) -> Floats:
    return window((0, 0, size[0], size[1]))


def fit_homography(sources: Floats, targets: Floats, weights: Floats | float = 1.0, stiffness: float = 0) -> Floats:
    """By least squares. `stiffness` favours less perspective where the points say little of it."""
    rows = np.zeros((9, 2, len(sources)))  # [term, axis, point], and the last term is the target
    rows[:2, 0] = rows[3:5, 1] = sources.T
    rows[2, 0] = rows[5, 1] = 1
    rows[8] = targets.T
    rows[6:8] = -rows[8] * rows[:2, :1]
    sums = (rows[:8] * weights).reshape(8, -1) @ rows.reshape(9, -1).T
    sums.flat[::10] += [1e-12] * 6 + [stiffness] * 2
    return np.concatenate([np.linalg.solve(sums[:, :8], sums[:, 8]), [1]]).reshape(3, 3)


def is_convex(corners: Floats) -> bool:
    """Clockwise on the screen, with no corner nearly straight."""
    sides = corners[NEXT] - corners
    following = sides[NEXT]
    turns = sides[:, 0] * following[:, 1] - sides[:, 1] * following[:, 0]
    return bool((turns > MIN_CORNER_SINE * np.hypot(*sides.T) * np.hypot(*following.T)).all())


def order_corners(given: Any) -> Floats:
    """Four points in any order, as top left, top right, bottom right, bottom left."""
    problem = f"corners must be the display's four (x, y) corners, in pixels; got {given!r:.100}."
    try:
        points = np.array([float(number) for number in np.ravel(given).tolist()]).reshape(4, 2)
    except (TypeError, ValueError, OverflowError):
        raise InputError(problem) from None
    if not (np.abs(points) < FARTHEST_CORNER).all():
        raise InputError(problem)
    offsets = points - points.mean(0)
    clockwise = points[np.argsort(np.arctan2(offsets[:, 1], offsets[:, 0]))]
    if not is_convex(clockwise):
        raise InputError(problem)

    def uprightness(corners: Floats) -> float:
        across = corners[1] + corners[2] - corners[0] - corners[3]
        return float(across[0] / np.hypot(*across))

    return max((np.roll(clockwise, turn, 0) for turn in range(4)), key=uprightness)


def pose(homography: Floats, size: Size) -> Pose:
    """Choose the focal length, near a phone's, at which the rectangle's sides are most nearly at right angles."""
    zooms = np.linspace(-0.4, 1.4, 37)
    focal = USUAL_FOCAL_LENGTH * max(size) * np.exp(zooms)
    centred = homography - np.outer([size[0] / 2, size[1] / 2, 0], homography[2])
    rays = centred * np.stack([1 / focal, 1 / focal, np.ones_like(focal)], 1)[:, :, None]
    lengths = np.linalg.norm(rays[:, :, :2], axis=1)
    skews = (rays[:, :, 0] * rays[:, :, 1]).sum(1) / lengths.prod(1)
    best = np.argmin((skews / 0.015) ** 2 + (zooms / 0.4) ** 2)
    normal, sight = np.cross(rays[best, :, 0], rays[best, :, 1]), rays[best] @ (0.5, 0.5, 1)
    facing = abs(normal @ sight) / (np.linalg.norm(normal) * np.linalg.norm(sight))
    return Pose(float(lengths[best, 0] / lengths[best, 1]), float(np.degrees(np.arccos(min(facing, 1)))))


def side_lengths(homography: Floats) -> Floats:
    """The width and height that a rectangle has in the picture, on its nearer sides."""
    corners = transform_points(homography, SQUARE)
    lengths: Floats = np.hypot(*(corners[NEXT] - corners).T).reshape(2, 2).max(0)
    return lengths
