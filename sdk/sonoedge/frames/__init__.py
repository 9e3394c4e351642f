"""Clips only: following the screen, cropping each frame and choosing the best."""

from collections.abc import Callable, Iterable

import numpy as np

from sonoedge.frames.cropper import FrameCropper
from sonoedge.frames.selector import FrameSelector
from sonoedge.frames.tracker import fingerprint
from sonoedge.inputs.frame import Frame
from sonoedge.regions.cropper import Crop

MAX_SKIPPED = 3  # frames in a row
ALIKE = 24  # grey levels, in each part of the frame


def best_frames(
    frames: Iterable[Frame], cropper: FrameCropper, share: float, check: Callable[[Crop], Crop]
) -> list[Crop]:
    """The crops of the best `share` of the frames. If cropping is slow, those that resemble a poor one are skipped."""
    selector, poor, last_ranked = FrameSelector(share, check), None, 0
    for number, frame in enumerate(frames):
        if poor is not None and number - last_ranked <= MAX_SKIPPED and np.abs(fingerprint(frame) - poor).max() < ALIKE:
            selector.skip()
            continue
        promising = selector.add(cropper.candidate(frame), number)
        poor, last_ranked = fingerprint(frame) if cropper.is_slow and not promising else None, number
    return selector.best()
