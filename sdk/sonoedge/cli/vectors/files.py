"""The pictures and tensors that vectors name."""

from typing import Any

import numpy as np

from sonoedge.archive import checksum
from sonoedge.arrays import Pixels

Vector = dict[str, Any]


class Files(dict[str, bytes]):
    def add(self, pixels: Pixels) -> str:
        """The file is named by its contents, so vectors share it."""
        data = pixels.tobytes()
        self[name := f"vectors/{checksum(data)[:12]}.bin"] = data
        return name


def pattern(shape: tuple[int, int, int]) -> Pixels:
    """One-pixel stripes catch a resize that does not anti-alias, and the waves catch a mirrored or shifted one.

    No filter overshoots to black or white on it, where the order of the axes would count for more than 1.
    """
    rows, columns, channels = np.indices(shape)
    waves = 85 + 25 * np.sin(11 * rows / shape[0] + channels) + 25 * np.sin(17 * columns / shape[1])
    return np.asarray(waves + 60 * (columns % 2) + np.random.default_rng(0).integers(0, 30, shape), np.uint8)
