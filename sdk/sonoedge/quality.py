"""Regions that hold too little to judge."""

from sonoedge.arrays import Pixels
from sonoedge.preprocess import Box

MIN_SIDE = 16
MIN_SPREAD = 2.0  # standard deviation in grey levels: JPEG noise on a flat field stays under it


def faults(box: Box, tensor: Pixels) -> list[str]:
    """Return the reason codes that make a region unusable."""
    if min(box[2:]) < MIN_SIDE:
        return ["too_small"]
    if tensor.std(axis=(0, 1)).max() < MIN_SPREAD:
        return ["blank"]
    return []
