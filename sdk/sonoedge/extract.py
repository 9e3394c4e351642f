"""From a patient's images to the crops that the model reads: one of a still, and the best frames of a clip."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from sonoedge.arrays import Floats, Ints
from sonoedge.backends import Runner
from sonoedge.errors import InputError
from sonoedge.frames import best_frames
from sonoedge.frames.cropper import FrameCropper
from sonoedge.inputs import clip
from sonoedge.inputs.clip import Clip
from sonoedge.inputs.dicom_identity import OnePatient
from sonoedge.inputs.formats import FROM_CAMERA, kept_open
from sonoedge.inputs.still import name_of
from sonoedge.manifest import Manifest, View
from sonoedge.preprocess import Roi
from sonoedge.regions import quality, still
from sonoedge.regions.cropper import Crop, Cropper
from sonoedge.regions.inputs import Input, InputImage, StoredCrop
from sonoedge.regions.organ import OrganLocator
from sonoedge.screen.scan import Scan
from sonoedge.stopwatch import CHOOSE_FRAMES, CROP, DECODE, FIND, stage

Images = Input | Sequence[Input]
Rois = Roi | Sequence[Roi | None] | Floats | Ints


@dataclass(frozen=True)
class RegionExtractor:
    """Makes the crops of one view. Training, evaluation and the device all use it, so they see the same pixels."""

    view: View
    backend: str | None = None
    threads: int | None = None
    locator: OrganLocator | None = None
    check_organ: Callable[[Crop], Crop] | None = None  # adds the codes that only the graph finds, such as wrong_input

    def crops(self, given: InputImage, source: str | None = None, patient: OnePatient | None = None) -> list[Crop]:
        """With `patient`, a DICOM file of anyone else is refused."""
        name = given.name
        try:
            with kept_open(given.image, name) as image:
                if patient:
                    patient.admit(name, image)
                if given.turns and isinstance(image, Scan | StoredCrop):
                    raise InputError(f"A {type(image).__name__} is upright already. Leave out the rotation.")
                if clip.is_clip(image, name):
                    with stage(CHOOSE_FRAMES):
                        cropper = FrameCropper(self.cropper, given.roi, name, source)
                        frames = (frame.turned(given.turns) for frame in clip.read_frames(image, name, patient))
                        crops = best_frames(frames, cropper, self.view.frames, self.checked)
                else:
                    crops = [self._crop_still(given._replace(image=image), source)]
        except MemoryError:
            raise InputError(f"{name} is too large for this device's memory. Shrink it first.") from None
        return [replace(crop, name=name) for crop in crops]

    def _crop_still(self, given: InputImage, source: str | None) -> Crop:
        if isinstance(given.image, StoredCrop):
            return still.cut_stored(given.image, self.cropper)
        if isinstance(given.image, Scan):
            return still.cut_scan(given.image, given, self.cropper)
        with stage(DECODE):
            picture = still.decode(given, self.view, source)
        with stage(FIND):
            scan = still.find_screen(picture, given, source, self.backend, self.threads)
        with stage(CROP):
            crop = still.cut(picture, scan, given, self.cropper)
        if crop.codes == ["blur"] and "box_too_tight" in self.checked(replace(crop, codes=[])).codes:
            crop = replace(crop, codes=["box_too_tight", "blur"])  # a small box magnifies a slight blur
        # A finished crop or a close-up shows no screen, but the thresholds for photos still apply to it.
        is_photo = source == "photo" or (source is None and FROM_CAMERA in picture.image.info)
        return replace(crop, source="photo") if is_photo else crop

    def checked(self, crop: Crop) -> Crop:
        """The crop with the graph's check of its organ, unless it is unusable or has had that check."""
        settled = crop.codes or crop.wrong_input_score is not None
        return crop if settled or self.check_organ is None else self.check_organ(crop)

    @cached_property
    def cropper(self) -> Cropper:
        return Cropper(self.view, self.locator, self.backend, self.threads)


def extract_crops(
    inputs: Mapping[str, Sequence[InputImage]],
    extractors: Mapping[str, RegionExtractor],
    source: str | None = None,
    patient: OnePatient | None = None,
) -> dict[str, list[Crop]]:
    """The crops of each view. Several DICOM files must be of one patient. Give `patient` if more are to come."""
    if patient is None and sum(map(len, inputs.values())) > 1:
        patient = OnePatient()
    return {
        view: [crop for given in images for crop in extractors[view].crops(given, source, patient)]
        for view, images in inputs.items()
    }


def organ_check(graph: Runner, manifest: Manifest, view: str) -> Callable[[Crop], Crop]:
    """Asks the graph whether a crop shows this view's organ. That needs no other input, so the others are zero."""
    index, width = list(manifest.views).index(view), manifest.clinical_width

    def check_organ(crop: Crop) -> Crop:
        feeds = [np.zeros((1, *each.shape), np.uint8) for each in manifest.views.values()]
        feeds[index] = crop.tensor[None]
        clinical = [np.zeros((1, width), np.float32)] if width else []
        outputs = graph(*feeds, *clinical)
        codes, score = quality.output_codes(outputs, index), quality.wrong_input_score(outputs, index)
        only_input = len(feeds) == 1 and not clinical
        return replace(crop, codes=codes, wrong_input_score=score, outputs=outputs if only_input else None)

    return check_organ


def pair_up(
    images: Images | Mapping[str, Images],
    roi: Rois | Mapping[str, Rois | None] | None,
    views: Mapping[str, View],
    rotation: int = 0,
) -> dict[str, list[InputImage]]:
    """For each view, its images with their names and boxes."""
    if isinstance(rotation, bool) or not isinstance(rotation, Real) or rotation % 90:
        raise InputError(f"rotation is {rotation!r:.40}. Give 0, 90, 180 or 270 degrees, clockwise.")
    turns = int(rotation) // 90 % 4
    if len(views) > 1 and not isinstance(images, Mapping):
        raise InputError(f"This model reads several views: {', '.join(views)}. Say which view each image shows.")
    if len(views) > 1 and not (roi is None or isinstance(roi, Mapping | str)):
        raise InputError(f"This model reads several views: {', '.join(views)}. Say which view each box is for.")
    return {
        name: _with_boxes(name, view, _for_view(images, name, views), _for_view(roi, name, views), turns)
        for name, view in views.items()
    }


def _with_boxes(view_name: str, view: View, given: Any, boxes: Any, turns: int) -> list[InputImage]:
    """`boxes` is one box for all the images, or a list with one for each."""
    images = list(given) if isinstance(given, list | tuple) else [given]
    if given is None or not images:
        raise InputError(f"No image of the {view_name} was given. Pass at least one.")
    if not _is_list_of_boxes(boxes):
        boxes = [boxes] * len(images)
    if len(boxes) != len(images):
        raise InputError(f"Got {len(boxes)} boxes for {len(images)} images. Give one for all, or one for each.")
    inputs = []
    for number, (image, box) in enumerate(zip(images, boxes, strict=True), 1):
        if view.needs_box and box is None and not isinstance(image, StoredCrop):
            raise InputError(
                f"This model needs a box around the {view_name}. "
                'Give roi as x,y,width,height, or "full" if the image is already the crop.'
            )
        name = image.name if isinstance(image, Clip | StoredCrop) else name_of(image, f"image {number}")
        inputs.append(InputImage(name, image, box, turns))
    return inputs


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
