"""Pairing one patient's images with their boxes."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from sonoedge.errors import InputError
from sonoedge.inputs.still import Still, name_of
from sonoedge.preprocess import Roi
from sonoedge.screen.scan import Scan

Stills = Still | Scan | Sequence[Still | Scan]
Rois = Roi | Sequence[Roi]


class Marked(NamedTuple):
    name: str
    still: Still | Scan
    roi: Roi


def pair_up(images: Stills | Mapping[str, Stills], roi: Rois | Mapping[str, Rois] | None, view: str) -> list[Marked]:
    """Give each image a name and its box; one box serves all."""
    given, boxes = _for_view(images, view), _for_view(roi, view)
    stills = list(given) if isinstance(given, list | tuple) else [given]
    if given is None or not stills:
        raise InputError(f"No image was given. Pass at least one of the {view}.")
    if boxes is None:
        raise InputError(
            f"This model needs a box around the {view}. "
            'Give roi as x,y,width,height, or "full" if the image is already the crop.'
        )
    if not _is_list_of_boxes(boxes):
        boxes = [boxes] * len(stills)
    if len(boxes) != len(stills):
        raise InputError(f"Got {len(boxes)} boxes for {len(stills)} images. Give one for all, or one for each.")
    return [
        Marked(name_of(still, f"image {number}"), still, box)
        for number, (still, box) in enumerate(zip(stills, boxes, strict=True), 1)
    ]


def _for_view(argument: Any, view: str) -> Any:
    if not isinstance(argument, Mapping):
        return argument
    if unknown := [name for name in argument if name != view]:
        raise InputError(f"This model has no view {unknown[0]!r}. Its views: {view}.")
    return argument.get(view)


def _is_list_of_boxes(roi: Any) -> bool:
    if isinstance(roi, np.ndarray):
        return roi.ndim == 2
    return isinstance(roi, list | tuple) and all(isinstance(box, Sequence | np.ndarray) for box in roi)
