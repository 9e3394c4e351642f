"""Crops that cannot be judged, whether they come from a photo or an export."""

import math

import numpy as np
from PIL import Image

from sonoedge.arrays import Floats, Pixels
from sonoedge.manifest.tensors import LOGITS, WRONG_INPUT, numbered
from sonoedge.preprocess import BILINEAR, Box

WRONG_INPUTS = ("wrong_input", "box_too_tight", "box_too_loose", "turned")
NO_CHECK = np.array([-1.0])
MIN_SIDE = 16
MIN_SPREAD = 2.0  # standard deviation in grey levels: JPEG noise on a flat field stays under it
COARSE_SIDE = 24
CLARITY_SIDE = 96  # coarse enough that sensor noise and compression count for little
MAX_STEP = 40  # grey levels, so that callipers and lettering do not outweigh tissue


def crop_codes(box: Box, tensor: Pixels) -> list[str]:
    """The reason codes that make a crop unusable, from its pixels."""
    if min(box[2:]) < MIN_SIDE:
        return ["too_small"]
    if all(_is_flat(tensor[..., channel]) for channel in range(tensor.shape[2])):
        return ["blank"]
    return []


def may_be_refused(box: Box, preview: Image.Image) -> bool:
    """Whether `crop_codes` could refuse this grey crop. A coarse copy is flatter than any tensor, and costs less."""
    coarse = preview.reduce(max(min(preview.size) // COARSE_SIDE, 1))
    return min(box[2:]) < MIN_SIDE or _is_flat(np.asarray(coarse), 2 * MIN_SPREAD)


def output_codes(outputs: dict[str, Floats], view: int = 0) -> list[str]:
    """The reason codes that make a crop unusable, from the graph's outputs for its view."""
    scores = _wrong_input_scores(outputs, view)
    if not all(map(math.isfinite, scores + outputs[LOGITS].ravel().tolist())):
        return ["invalid_output"]
    return [WRONG_INPUTS[scores.index(max(scores))]] if max(scores) > 0 else []


def clarity(region: Image.Image) -> float:
    """The mean step between neighbouring pixels. Blur, poor contact and low gain all lower it."""
    small = region.convert("L").resize((CLARITY_SIDE, CLARITY_SIDE), BILINEAR)
    levels = np.asarray(small, np.int16)
    steps = np.abs(np.concatenate([levels[1:] - levels[:-1], levels[:, 1:] - levels[:, :-1]], None))
    return 2 * int(np.minimum(steps, MAX_STEP).sum()) / len(steps)


def wrong_input_score(outputs: dict[str, Floats], view: int) -> float:
    """About -0.5 for the right organ, and above 0 for anything else."""
    return _wrong_input_scores(outputs, view)[0]


def _wrong_input_scores(outputs: dict[str, Floats], view: int) -> list[float]:
    """In the order of WRONG_INPUTS. A graph may have only the first, or none."""
    scores: list[float] = outputs.get(numbered(WRONG_INPUT, view), NO_CHECK).ravel().tolist()
    return scores


def _is_flat(levels: Pixels, spread: float = MIN_SPREAD) -> bool:
    """Two rows that differ enough put a floor under the variance, and save working it out."""
    least = spread**2 * levels.size
    upper, lower = (levels[len(levels) * fifths // 5].tobytes() for fifths in (1, 3))
    if math.dist(upper, lower) ** 2 / 2 >= least:
        return False
    offsets = levels.ravel().astype(np.float32) - np.float32(levels[0, 0])
    return bool(offsets @ offsets - offsets.sum() ** 2 / offsets.size < least)
