"""Which way up a photographed screen is. A turn is a number of quarters, clockwise from upright.

Scores are about log odds. Their weights were fitted to simulated photos and rounded, and that of text was raised, as
it holds best in real ones.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from sonoedge.arrays import Floats, Pixels
from sonoedge.screen.cues import Cues
from sonoedge.screen.geometry import SQUARE, transform_points
from sonoedge.screen.locator import Maps

QUARTER = np.array([[0, -1, 1], [1, 0, 0], [0, 0, 1]])  # of the unit square
PLAINLY_UPRIGHT = 8.5  # most upright photos reach this, and need no second look
FAINT_GRAIN = 0.05
TEXT, BANNER = 2.0, 0.7  # the weights of these cues, each of which lies between -1 and 1
PLAINLY_UNLEVEL, UNLEVEL, PLAINLY_LEVEL = -1.0, -0.3, 0.8
LIKELY_ON_SIDE, SURELY_ON_SIDE, SURE_WHICH_SIDE, SURELY_INVERTED = 1.0, 3.0, 2.5, 5.0  # leads in score


def turning(turn: int) -> Floats:
    """The homography from shares of an upright picture to shares of the turned one."""
    return np.linalg.matrix_power(QUARTER, turn % 4).astype(float)


def turn_of(homography: Floats) -> int:
    """How a display lies in the picture, to the nearest quarter."""
    corners = transform_points(homography, SQUARE)
    x, y = corners[1] + corners[2] - corners[0] - corners[3]
    return round(float(np.arctan2(y, x)) / (np.pi / 2)) % 4


def turn_back(thumbnail: Pixels, turn: int) -> Pixels:
    return np.ascontiguousarray(np.rot90(thumbnail, turn))


def turn_again(maps: Maps, turn: int) -> Maps:
    """The maps of an `undone` thumbnail, laid over the picture as it was passed."""
    return Maps(*(np.rot90(grid, -turn) for grid in vars(maps).values())) if turn % 4 else maps


def choose(given: Cues, turned: Callable[[int], Cues | None]) -> Cues:
    """The screen as `given`, unless it is surely `turned` further. Each turn costs another look by the locator."""
    if _is_plainly_upright(given):
        return given
    inverted, as_given = turned(2), _score(given)
    is_inverted = bool(inverted and inverted.plane.area and _exceeds(inverted, as_given + SURELY_INVERTED))
    if (level := _level(given) + TEXT * given.text) < PLAINLY_LEVEL:
        needed = LIKELY_ON_SIDE if level < PLAINLY_UNLEVEL else SURELY_ON_SIDE
        sides = turned(1), turned(3)
        contenders = [
            side for side in sides if side and _supports_turn(side, given) and _exceeds(side, as_given + needed)
        ]
        if not (contenders or is_inverted):
            return given
        other, best = sorted(sides, key=_score)
        if best and best in contenders and _score(best) - _score(inverted) > needed:
            if _score(best) - _score(other) > SURE_WHICH_SIDE:
                return best
            return replace(best, plane=replace(best.plane, on_its_side=True))
        if _score(best) > _score(inverted):
            return given
    return inverted if inverted and is_inverted else given


def _is_plainly_upright(cues: Cues) -> bool:
    """This uses only the cheap cues, since it runs on every photo."""
    if cues.plane.area is None or _level(cues) < UNLEVEL:
        return False
    score = 0.9 * cues.display + 1.1 * cues.shape + 5 * cues.apex + 1.7 * cues.grain + 0.45 * cues.near_field
    return score > PLAINLY_UPRIGHT


def _supports_turn(turned: Cues, given: Cues) -> bool:
    """Shape and text are not enough: a tablet is tall, and a ruler's figures look like a line that runs down."""
    return bool(turned.plane.area) and (turned.grain > FAINT_GRAIN or turned.display > given.display)


def _level(cues: Cues) -> float:
    """The evidence, apart from its text, that the screen is not on its side."""
    return 0.4 * cues.shape + 2.5 * cues.grain


def _exceeds(cues: Cues, score: float) -> bool:
    """Finding the text is slow, so it is left out where no text could make up the difference."""
    return _score_without_text(cues) + TEXT + BANNER > score and _score(cues) > score


def _score(cues: Cues | None) -> float:
    return -np.inf if cues is None else _score_without_text(cues) + TEXT * cues.text + BANNER * cues.banner


def _score_without_text(cues: Cues) -> float:
    return 1.5 * cues.display + cues.scan + _level(cues) + 3.5 * cues.apex + 0.35 * cues.near_field
