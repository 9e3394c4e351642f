"""Storing float weights in a byte each, where they lie on an INT8 grid and so lose nothing."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sonoedge.arrays import Floats
from sonoedge_export.compress.annotate import TINY_SCALE, WEIGHT

MIN_WEIGHTS, MIN_WEIGHTS_PER_SCALE = 256, 8  # with fewer, the scales and the extra step outweigh the saving
TOLERANCE = 0.01  # of a level


@dataclass(frozen=True)
class Packed:
    levels: NDArray[np.int8]
    scales: Floats  # shaped to multiply the levels
    axis: int


def pack(weights: NDArray[Any]) -> Packed | None:
    """None for anything but rounded weights. Converters put the output channels first or last."""
    if weights.dtype != np.float32 or weights.size < MIN_WEIGHTS or not np.isfinite(weights).all():
        return None
    for axis in (0, weights.ndim - 1):
        others = tuple(other for other in range(weights.ndim) if other != axis)
        scales = np.maximum(np.abs(weights).max(others, keepdims=True) / WEIGHT.quant_max, TINY_SCALE)
        levels = weights / scales
        if weights.size >= MIN_WEIGHTS_PER_SCALE * scales.size and np.abs(levels - levels.round()).max() < TOLERANCE:
            return Packed(levels.round().astype(np.int8), scales, axis)
    return None
