"""From a patient's inputs to the crops that each view reads: one of a still, and the best frames of a clip."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
from PIL import Image

from sonoedge.backends import Runner
from sonoedge.errors import InputError
from sonoedge.frames.cropper import FrameCropper
from sonoedge.frames.selector import FrameSelector
from sonoedge.frames.tracker import ScreenTracker, glance
from sonoedge.inputs import clip
from sonoedge.inputs.clip import Clip
from sonoedge.inputs.dicom_identity import OnePatient
from sonoedge.inputs.still import name_of
from sonoedge.manifest import Manifest, View
from sonoedge.preprocess import Roi
from sonoedge.regions import quality
from sonoedge.regions.cropper import Crop, Cropper
from sonoedge.regions.inputs import Input, InputImage, StoredCrop
from sonoedge.regions.organ import OrganLocator
from sonoedge.regions.still import extract

Stills = Input | Sequence[Input]
Rois = Roi | Sequence[Roi | None]

MAX_COMBINATIONS = 16


MAX_PASSED = 3  # frames in a row
ALIKE = 24  # grey levels, in each part of the frame


@dataclass(frozen=True)
class RegionExtractor:
    view: View
    backend: str | None = None
    threads: int | None = None
    locator: OrganLocator | None = None
    check_organ: Callable[[Crop], Crop] | None = None  # adds the faults that only the model sees, such as a wrong organ

    def crops(self, marked: InputImage, source: str | None = None) -> list[Crop]:
        name, given, roi = marked
        try:
            if not clip.is_clip(given, name):
                return [extract(marked, self.view, source, self.backend, self.threads, self.locator)]
            return self._best(clip.frames(given, name), self.sweep(roi, name, source))
        except MemoryError:
            raise InputError(f"{name} is too large for this device's memory. Shrink it first.") from None

    def sweep(self, roi: Roi | None, name: str, source: str | None) -> FrameCropper:
        cutter = Cropper(self.view, self.locator, True, self.backend, self.threads)
        return FrameCropper(cutter, roi, name, source, ScreenTracker(source, self.backend, self.threads))

    def _best(self, frames: Iterable[Image.Image], sweep: FrameCropper) -> list[Crop]:
        """Neighbouring frames are much alike, so those that look like a poor one need not all be ranked."""
        shortlist, poor, ranked = FrameSelector(self.view.frames, self.checked), None, 0
        for index, frame in enumerate(frames):
            if poor is not None and index - ranked <= MAX_PASSED and np.abs(glance(frame) - poor).max() < ALIKE:
                shortlist.pass_over()
                continue
            promising = shortlist.add(sweep.draft(frame), index)
            poor, ranked = glance(frame) if sweep.is_slow and not promising else None, index
        return shortlist.best()

    def checked(self, region: Crop) -> Crop:
        seen = region.codes or region.wrong_input_score is not None
        return region if seen or self.check_organ is None else self.check_organ(region)


def organ_check(run: Runner, manifest: Manifest, view: str) -> Callable[[Crop], Crop]:
    """Asks the graph about one view's region. The check of each view needs no other input, so those are zero."""
    index, count = list(manifest.views).index(view), manifest.clinical_width

    def check_organ(region: Crop) -> Crop:
        images = [np.zeros((1, each.height, each.width, each.channels), np.uint8) for each in manifest.views.values()]
        images[index] = region.tensor[None]
        values = [np.zeros((1, count), np.float32)] if count else []
        outputs = run(*images, *values)
        codes, score = quality.output_codes(outputs, index), quality.wrong_input_score(outputs, index)
        return replace(region, codes=codes, wrong_input_score=score, outputs=None if values or images[1:] else outputs)

    return check_organ


def pair_up(
    images: Stills | Mapping[str, Stills],
    roi: Rois | Mapping[str, Rois | None] | None,
    views: Mapping[str, View],
    patient: OnePatient | None = None,
) -> dict[str, list[InputImage]]:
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

    def admitted(marked: InputImage) -> InputImage:
        if isinstance(clip := marked.image, Clip):
            frames = (
                patient.admit(name_of(frame, f"frame {n} of {clip.name}"), frame) for n, frame in enumerate(clip.frames)
            )
            return marked._replace(image=Clip(frames, clip.name))
        return marked._replace(image=patient.admit(marked.name, marked.image)) if several else marked

    return {name: list(map(admitted, marked)) for name, marked in paired.items()}


def combine(counts: Sequence[int]) -> list[tuple[int, ...]]:
    """Which image of each view goes into each run of the graph: every combination, or else each image in turn."""
    if math.prod(counts) <= MAX_COMBINATIONS:
        return list(product(*map(range, counts)))
    return [tuple(turn % count for count in counts) for turn in range(max(counts))]


def _mark(name: str, view: View, given: Any, boxes: Any) -> list[InputImage]:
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
        InputImage(
            still.name if isinstance(still, Clip | StoredCrop) else name_of(still, f"image {number}"), still, box
        )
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
