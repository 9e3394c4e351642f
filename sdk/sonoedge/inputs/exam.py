"""Pairing one patient's images with their views, their boxes and each other."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from sonoedge.errors import InputError
from sonoedge.inputs.clip import Clip
from sonoedge.inputs.still import Still, name_of
from sonoedge.manifest import View
from sonoedge.preprocess import Roi
from sonoedge.screen.scan import Scan, Source
from sonoedge.study import OnePatient


@dataclass(frozen=True)
class StoredCrop:
    """A crop that the SDK cut earlier, with what it must remember of its original. It needs no box."""

    image: Image.Image
    source: Source = "export"
    frame: int | None = None
    name: str = "the crop"


Input = Still | Scan | Clip | StoredCrop
Stills = Input | Sequence[Input]
Rois = Roi | Sequence[Roi | None]

MAX_COMBINATIONS = 16


class Marked(NamedTuple):
    name: str
    still: Input
    roi: Roi | None  # None leaves it to the view's own rule


def pair_up(
    images: Stills | Mapping[str, Stills],
    roi: Rois | Mapping[str, Rois | None] | None,
    views: Mapping[str, View],
    patient: OnePatient | None = None,
) -> dict[str, list[Marked]]:
    """For each view, its images with their names and boxes. Give `patient` if more images are to come."""
    if len(views) > 1 and not isinstance(images, Mapping):
        raise InputError(f"This model reads several views: {', '.join(views)}. Say which view each image shows.")
    if len(views) > 1 and not (roi is None or isinstance(roi, Mapping | str)):
        raise InputError(f"This model reads several views: {', '.join(views)}. Say which view each box is for.")
    paired = {
        name: _mark(name, view, _for_view(images, name, views), _for_view(roi, name, views))
        for name, view in views.items()
    }
    patient, several = patient or OnePatient(), patient or sum(map(len, paired.values())) > 1

    def admitted(marked: Marked) -> Marked:
        if isinstance(clip := marked.still, Clip):
            frames = (
                patient.admit(name_of(frame, f"frame {n} of {clip.name}"), frame) for n, frame in enumerate(clip.frames)
            )
            return marked._replace(still=Clip(frames, clip.name))
        return marked._replace(still=patient.admit(marked.name, marked.still)) if several else marked

    return {name: list(map(admitted, marked)) for name, marked in paired.items()}


def combine(counts: Sequence[int]) -> list[tuple[int, ...]]:
    """Which image of each view goes into each run of the graph: every combination, or else each image in turn."""
    if math.prod(counts) <= MAX_COMBINATIONS:
        return list(product(*map(range, counts)))
    return [tuple(turn % count for count in counts) for turn in range(max(counts))]


def _mark(name: str, view: View, given: Any, boxes: Any) -> list[Marked]:
    """One box serves all."""
    stills = list(given) if isinstance(given, list | tuple) else [given]
    if given is None or not stills:
        raise InputError(f"No image of the {name} was given. Pass at least one.")
    if not _is_list_of_boxes(boxes):
        boxes = [boxes] * len(stills)
    if len(boxes) != len(stills):
        raise InputError(f"Got {len(boxes)} boxes for {len(stills)} images. Give one for all, or one for each.")
    pairs = list(zip(stills, boxes, strict=True))
    if view.needs_box and any(box is None and not isinstance(still, StoredCrop) for still, box in pairs):
        raise InputError(
            f"This model needs a box around the {name}. "
            'Give roi as x,y,width,height, or "full" if the image is already the crop.'
        )
    return [
        Marked(still.name if isinstance(still, Clip | StoredCrop) else name_of(still, f"image {number}"), still, box)
        for number, (still, box) in enumerate(pairs, 1)
    ]


def _for_view(argument: Any, view: str, views: Collection[str]) -> Any:
    if not isinstance(argument, Mapping):
        return argument
    if unknown := [name for name in argument if name not in views]:
        raise InputError(f"This model has no view {unknown[0]!r}. Its views: {', '.join(views)}.")
    return argument.get(view)


def _is_list_of_boxes(roi: Any) -> bool:
    if isinstance(roi, np.ndarray):
        return roi.ndim == 2
    return isinstance(roi, list | tuple) and all(box is None or isinstance(box, Sequence | np.ndarray) for box in roi)
