"""Small moves of the box. A negative must survive them, or a user could redraw the box until one comes."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from sonoedge.arrays import Floats, Pixels
from sonoedge.backends import Runner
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
    padded = np.pad(tensor, [(down, down), (across, across), (0, 0)], "symmetric")
    left, top = across + round(first * width), down + round(first * height)
    right, bottom = across + width + round(last * width), down + height + round(last * height)
    image = Image.fromarray(padded if channels == 3 else padded[..., 0])
    return np.asarray(image.resize((width, height), BILINEAR, (left, top, right, bottom))).reshape(tensor.shape)


def move_view(tensor: Pixels, view: View, first: float, last: float) -> Pixels:
    """Each of the pictures in a view's tensor moves by itself."""
    moved = np.zeros_like(tensor)
    for window in view.windows:
        moved[window] = move(tensor[window], first, last)
    return moved


def moved_logits(run: Runner, views: Iterable[View], feeds: Iterable[NDArray[Any]]) -> Callable[[], Floats]:
    """[move, member, class] for one run's inputs, or NaN for a moved box that the wrong-input check refuses.

    They are worked out on demand, as few runs ever need them.
    """
    boxed, inputs = {index: view for index, view in enumerate(views) if view.region == "box"}, list(feeds)

    def logits(first: float, last: float) -> Floats:
        changed = (move_view(each, boxed[at], first, last) if at in boxed else each for at, each in enumerate(inputs))
        outputs = run(*(each[None] for each in changed))
        return outputs[LOGITS] * (np.nan if any(quality.output_codes(outputs, view) for view in boxed) else 1)

    return cache(lambda: np.concatenate([logits(*corners) for corners in MOVES]))
