"""Small moves of the box. A negative must survive them, or a user could redraw the box until one comes."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from sonoedge.arrays import Floats, Pixels
from sonoedge.backends import Runner
from sonoedge.decision import Moved
from sonoedge.manifest import View
from sonoedge.manifest.tensors import LOGITS
from sonoedge.preprocess import BILINEAR
from sonoedge.regions import quality

# How far the top left and the bottom right corner go, in shares of the box: tighter, looser, and shifted both ways.
MOVES = ((0.075, -0.075), (-0.09, 0.09), (0.08, 0.08), (-0.08, -0.08))


def move(tensor: Pixels, first: float, last: float) -> Pixels:
    """Move the box within the tensor, so that a ready-made crop is tested too. Beyond its edge it is mirrored."""
    height, width, channels = tensor.shape
    across, down = width // 8 + 1, height // 8 + 1
    taller = np.concatenate([tensor[:down][::-1], tensor, tensor[::-1][:down]])  # np.pad takes five times as long
    padded = np.concatenate([taller[:, :across][:, ::-1], taller, taller[:, ::-1][:, :across]], 1)
    left, top = across + round(first * width), down + round(first * height)
    right, bottom = across + width + round(last * width), down + height + round(last * height)
    image = Image.fromarray(padded if channels == 3 else padded[..., 0])
    return np.asarray(image.resize((width, height), BILINEAR, (left, top, right, bottom))).reshape(tensor.shape)


def move_view(tensor: Pixels, view: View, first: float, last: float) -> Pixels:
    """Each of the pictures in a view's tensor moves by itself."""
    if not view.others:
        return move(tensor, first, last)
    moved = np.zeros_like(tensor)
    for window in view.windows:
        moved[window] = move(tensor[window], first, last)
    return moved


def moved_logits(run: Runner, views: Collection[View], feeds: Sequence[NDArray[Any]]) -> Moved:
    """One run's logits under each move in turn, or NaN for a moved box that the wrong-input check refuses.

    Each is worked out on demand: only a negative needs any, and it needs none after the first that it fails.
    """
    known: dict[tuple[float, float], Floats] = {}

    def logits(corners: tuple[float, float]) -> Floats:
        if corners not in known:
            boxed = {index: view for index, view in enumerate(views) if view.region == "box"}
            changed = (move_view(each, boxed[at], *corners) if at in boxed else each for at, each in enumerate(feeds))
            outputs = run(*(each[None] for each in changed))
            is_refused = any(quality.output_codes(outputs, view) for view in boxed)
            known[corners] = outputs[LOGITS][0] * np.nan if is_refused else outputs[LOGITS][0]
        return known[corners]

    return lambda: map(logits, MOVES)
