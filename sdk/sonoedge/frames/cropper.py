"""One view's region in each frame of a clip or a live stream, in turn."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, cast

from PIL import Image

from sonoedge.errors import InputError
from sonoedge.frames.tracker import ScreenTracker
from sonoedge.inputs.frame import Frame
from sonoedge.manifest import View
from sonoedge.preprocess import BILINEAR, Box, Roi, is_full, locate
from sonoedge.regions import quality
from sonoedge.regions.auto_box import box_on, choose_region
from sonoedge.regions.cropper import Crop, Cropper, PhotoRegion
from sonoedge.screen.geometry import Bounds, Size
from sonoedge.screen.plane import ScreenPlane
from sonoedge.screen.scan import Scan, could_be_photo

KEPT_SIDE = 256  # a frame's crop is shrunk to this, since many are kept
PREVIEW_SIDE = 128  # the least that a crop is shrunk to for ranking
TRUSTED_FRAMES = 10  # are not checked for a whole screen after one that passes. Checking each would triple the time
PATIENCE = 5  # frames in which to find the screen under the box. After that, the phone may have moved


@dataclass(frozen=True)
class Candidate:
    """A frame that can be ranked. Its slow steps wait in `finish`, since most frames are never chosen."""

    preview: Image.Image  # roughly what the crop will show
    codes: list[str]  # the reason codes so far
    finish: Callable[[], Crop]
    organ_share: float = 0.0  # of the scan, if an organ was located
    held: int = 0  # samples that it keeps at full size until it is finished

    @staticmethod
    def of(finished: Crop) -> "Candidate":
        return Candidate(finished.image, finished.codes, lambda: finished)


class FrameCropper:
    """`roi` is on the first frame. In a hand-held video it then stays on the same part of the screen."""

    def __init__(self, cropper: Cropper, roi: Roi | None, name: str, source: str | None) -> None:
        self._cropper, self._roi, self._name, self._source = cropper, roi, name, source
        self._tracker = ScreenTracker(source, cropper.backend, cropper.threads)
        self._size: Size | None = None
        self._bounds: Bounds | None = None  # of the box, on the screen's plane
        self._tries = self._trusted = 0

    @property
    def is_slow(self) -> bool:
        """Whether each frame has to be tracked or searched for the organ."""
        return self._tracker.has_plane or (self._roi is None and self._cropper.locator is not None)

    def candidate(self, frame: Frame) -> Candidate:
        roi = self._roi
        if roi is None:
            return self._by_rule(frame, self._tracker.see(frame)[0])
        if is_full(roi):
            whole = self._by_box_on_export(frame, roi)
            as_photo = replace(whole, finish=lambda: replace(whole.finish(), source="photo"))
            return as_photo if self._source == "photo" else whole
        self._check_size(frame.size)
        if self._source == "photo" or (self._source is None and could_be_photo(frame)):
            scan, tracked = self._tracker.see(frame)
            if scan.source == "photo":
                return self._by_box_on_photo(scan, tracked, locate(roi, frame.size, self._name))
            if scan.bounds:
                self._source = "export"
        return self._by_box_on_export(frame, roi)

    def _by_rule(self, frame: Frame, scan: Scan) -> Candidate:
        region = choose_region(scan, self._cropper.view, self._cropper.locator)
        if region is None:
            return Candidate.of(self._cropper.not_found(scan))
        if scan.plane:
            candidate = self._from_photo(scan.plane, region.bounds)
        else:
            candidate = self._from_export(frame, box_on(scan, region.bounds))
        return replace(candidate, organ_share=region.organ_share)

    def _by_box_on_export(self, frame: Frame, roi: Roi) -> Candidate:
        if not self._trusted:
            if refused := self._cropper.refuse_whole_screen(frame, roi, self._name):
                return Candidate.of(refused)
            self._trusted = TRUSTED_FRAMES
        cropped = self._from_export(frame, *self._cropper.box_on_export(roi, frame.size, self._name))
        self._trusted = 0 if cropped.codes else self._trusted - 1  # a blank frame says nothing about the next
        return cropped

    def _by_box_on_photo(self, scan: Scan, tracked: bool, box: Box) -> Candidate:
        if self._bounds is None and self._tries < PATIENCE:
            self._tries += 1
            self._bounds = scan.plane.bounds_of(box) if scan.plane and self._tracker.has_plane else None
        if scan.plane and self._bounds and not (tracked and scan.plane.holds(self._bounds)):
            return Candidate.of(self._cropper.unusable(scan, box, "unsteady"))
        bounds = self._cropper.bounds_on_photo(scan.plane, self._bounds)
        if not (scan.plane and bounds):
            return Candidate.of(self._cropper.unusable(scan, box, "no_scan"))
        return self._from_photo(scan.plane, bounds)

    def _from_export(self, frame: Frame, box: Box, drawn_box: Box | None = None) -> Candidate:
        cropper, is_grey = self._cropper, self._cropper.view.channels == 1
        preview, pixels = frame.part(box, max(min(box[2:]) // PREVIEW_SIDE, 1), is_grey)

        def finish() -> Crop:
            cropped = pixels().convert("L") if is_grey else pixels()
            return _shrunk(cropper.from_pixels(cropped, box, drawn_box), cropper.view)

        if quality.may_be_refused(box, preview):
            return replace(Candidate.of(finish()), preview=preview)
        return Candidate(preview, [], finish, held=box[2] * box[3] * cropper.view.channels)

    def _from_photo(self, plane: ScreenPlane, bounds: Bounds) -> Candidate:
        view, side = self._cropper.view, math.sqrt(math.prod(plane.size_of(bounds)))
        region = PhotoRegion.of(plane, bounds, view, math.ceil(side / max(self._cropper.least_side, KEPT_SIDE)))
        return Candidate(region.patch.pixels, region.codes, lambda: _shrunk(region.rectified(), view))

    def _check_size(self, size: Size) -> None:
        self._size = self._size or size
        if size != self._size:
            raise InputError(
                f"The frames of {self._name} change from {self._size[0]}x{self._size[1]} to {size[0]}x{size[1]}, so "
                "the box no longer fits. Give each part its own box."
            )


def _shrunk(finished: Crop, view: View) -> Crop:
    side = max(KEPT_SIDE, view.width, view.height)
    finished.image.thumbnail((side, side), cast(Any, BILINEAR))
    return finished
