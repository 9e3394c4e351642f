"""Deep levels as bytes. A 16-bit file seldom says how many of its bits it uses, but its levels do."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sonoedge.arrays import Pixels

ENOUGH_PIXELS = 100_000
WHITE = 0.98  # of the range


def to_eight_bits(levels: NDArray[Any], stated_bits: int = 16) -> Pixels:
    black, white = black_and_white(levels_in(levels), stated_bits)
    shifted = (levels.astype(np.int64) - black if black else levels) >> ((white - black).bit_length() - 8)
    shown: Pixels = shifted.astype(np.uint8)
    return shown


def levels_in(image: NDArray[Any]) -> NDArray[Any]:
    """The levels that occur, in order. A large image is sampled: its two extremes, and some of its rows."""
    rows = image[:: max(image.size // ENOUGH_PIXELS, 1)]
    return np.union1d(rows, [image.min(), image.max()]).astype(np.int64)


def black_and_white(used: NDArray[Any], stated_bits: int) -> tuple[int, int]:
    """The ends of the scale that these levels are on. Only a stated depth under 16 bits is believed."""
    darkest, brightest = int(used.min()), int(used.max())
    if darkest < 0 and brightest >= -2 * darkest:  # an offset, not a scale that is centred on zero
        return darkest, darkest + 2 ** _depth(np.unique(used) - darkest) - 1
    if darkest < 0:
        half = 2 ** max(max(~darkest, brightest).bit_length(), 7)
        return -half, half - 1
    if 8 <= stated_bits < 16:  # PNG asks for such levels to be scaled up to 16 bits, and some writers do it
        return 0, 2 ** (stated_bits if brightest < 2**stated_bits else max(brightest.bit_length(), 16)) - 1
    return 0, 2 ** _depth(np.unique(used)) - 1


def _depth(used: NDArray[Any]) -> int:
    least = int(used[-1]).bit_length()
    if not 8 < least < 16:
        return max(least, 8)
    has_white = used[-1] >= WHITE * 2**least
    # An 8-bit picture that was scaled up shows its factor in the steps between its levels, however dim it is.
    if (64 if has_white else 16) < len(used) <= 256:
        return min(max(8 + round(math.log2(np.diff(used).min())), least), 16)
    return least if has_white else least + least % 2
