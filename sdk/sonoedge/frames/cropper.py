"""A draft of one view's region for each frame of a clip or a live stream, in turn."""

from dataclasses import replace

from PIL import Image

from sonoedge.errors import InputError
from sonoedge.frames.tracker import ScreenTracker
from sonoedge.inputs.still import DecodedImage
from sonoedge.preprocess import Box, Roi, is_full, locate
from sonoedge.regions.cropper import Candidate, Cropper
from sonoedge.screen.geometry import Bounds, Size
from sonoedge.screen.scan import Scan, could_be_photo

TRUSTED_FRAMES = 10  # after one that is no whole screen. Looking at each would triple the time
PATIENCE = 5  # frames, in which the phone has hardly moved since the box was drawn


class FrameCropper:
    """`roi` is on the first frame. In a hand-held video it then stays on the same part of the screen."""

    def __init__(
        self, cutter: Cropper, roi: Roi | None, name: str, source: str | None, follower: ScreenTracker
    ) -> None:
        self._cutter, self._roi, self._name, self._source, self._follower = cutter, roi, name, source, follower
        self._size: Size | None = None
        self._bounds: Bounds | None = None
        self._misses = self._trusted = 0

    @property
    def is_slow(self) -> bool:
        """Whether each frame has to be tracked or searched for the organ."""
        return self._follower.has_plane or (self._roi is None and self._cutter.locator is not None)

    def draft(self, frame: Image.Image) -> Candidate:
        cutter, roi = self._cutter, self._roi
        if roi is None:
            return cutter.by_rule(self._follower.see(frame)[0])
        if is_full(roi):
            draft = self._export(frame, roi)
            return Candidate.of(replace(draft.finish(), source="photo")) if self._source == "photo" else draft
        self._check_size(frame.size)
        if self._source == "photo" or (self._source is None and could_be_photo(DecodedImage.of(frame))):
            scan, placed = self._follower.see(frame)
            if scan.source == "photo":
                return self._on_screen(scan, placed, locate(roi, frame.size, self._name))
            if scan.bounds:
                self._source = "export"
        return self._export(frame, roi)

    def _export(self, frame: Image.Image, roi: Roi) -> Candidate:
        if not self._trusted:
            if refusal := self._cutter.refusal(frame, roi, self._name):
                return refusal
            self._trusted = TRUSTED_FRAMES
        draft = self._cutter.marked_export(frame, roi, self._name)
        self._trusted = 0 if draft.codes else self._trusted - 1  # a blank frame vouches for nothing
        return draft

    def _on_screen(self, scan: Scan, placed: bool, box: Box) -> Candidate:
        if self._bounds is None and self._misses < PATIENCE:
            self._misses += 1
            self._bounds = scan.plane.bounds_of(box) if scan.plane and self._follower.has_plane else None
        if scan.plane and self._bounds and not (placed and scan.plane.holds(self._bounds)):
            return self._cutter.nothing(scan, box, "unsteady")
        return self._cutter.marked_photo(scan, self._bounds, box)

    def _check_size(self, size: Size) -> None:
        self._size = self._size or size
        if size != self._size:
            raise InputError(
                f"The frames of {self._name} change from {self._size[0]}x{self._size[1]} to {size[0]}x{size[1]}, so "
                "the box no longer fits. Give each part its own box."
            )
