"""A photo or clip that is being reviewed and marked. The SDK finds its scan and cuts its regions."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from PIL import Image

from sonoedge import Model, find_scan
from sonoedge.inputs.clip import Clip, frames, is_clip
from sonoedge.inputs.dicom_identity import dicom_identity
from sonoedge.preprocess import Box, Roi, crop, locate
from sonoedge.regions.auto_box import box_on
from sonoedge.regions.cropper import Crop
from sonoedge.regions.inputs import InputImage
from sonoedge.screen.geometry import WHOLE, part_of
from sonoedge_app.exam import Pending

# A file as the SDK can take it on this device: phones decode HEIC and video themselves.
Decode = Callable[[Path], Path | Image.Image | Clip]

NAME = "the image"
HOPELESS = ("blur", "too_small")  # of the whole scan, and so of every box on it


class Capture:
    def __init__(self, path: Path, decode: Decode, pending: Pending, model: Model) -> None:
        self.reader, self.open = model.extractors[pending.view], partial(decode, path)
        source = self.open()
        self.is_clip, self.identity = is_clip(source), dicom_identity(source, NAME)
        still = source if isinstance(source, Image.Image) or not self.is_clip else next(frames(source, NAME))
        assert not isinstance(still, Clip)
        self.scan = find_scan(still, backend=model.backend)
        self.by_hand = pending.corners
        if self.by_hand and self.scan.source == "photo":
            self.scan = find_scan(still, self.by_hand, backend=model.backend)
        self.image = self.scan.image
        self.trim: Box | None = None
        if self.by_hand and self.scan.source == "export":  # a file has no slant or veil to remove
            start, end = np.min(self.by_hand, 0), np.max(self.by_hand, 0)
            self.trim = locate([*start, *(end - start)], self.scan.picture.size, NAME)
            self.image = crop(self.scan.picture.full(), self.trim)
        self.faults = self._faults()

    @property
    def corners(self) -> Sequence[Sequence[float]]:
        """Where their handles start."""
        width, height = self.scan.picture.size
        is_export = self.scan.source == "export"
        found = self.scan.area if is_export else self.scan.display or self.scan.area
        near, far = (0.0, 1.0) if is_export else (0.15, 0.85)
        guess = [(x * width, y * height) for x, y in ((near, near), (far, near), (far, far), (near, far))]
        return self.by_hand or found or guess

    @property
    def keepable(self) -> Image.Image | None:
        """The scan area, if the SDK found it. It takes a small file, or a screen with no scan in sight, whole."""
        return None if self.trim or self.scan.bounds is WHOLE else self.image

    @cached_property
    def proposal(self) -> list[float] | None:
        sighting = self.reader.locator.find(self.image) if self.reader.locator and self.image else None
        return list(sighting.box) if sighting else None

    def regions(self, box: Sequence[float] | None) -> list[Crop]:
        """`box` is in pixels of `image`. Without one, the view's own rule applies."""
        if self.is_clip and not self.by_hand:
            # With its proposal left as it was, the locator follows the organ from frame to frame.
            roi = None if box is None or box == self.proposal else self._on_frame(box)
            return self.reader.crops(InputImage(NAME, self.open(), roi))
        regions = list(map(self.reader.checked, self._of_still(box)))  # a wrong organ, while the box can still be moved
        # Corners set by hand hold for the frame that was shown, and for no other.
        return [replace(region, frame=0) for region in regions] if self.is_clip else regions

    def _of_still(self, roi: Roi | None) -> list[Crop]:
        if self.trim and self.image:
            whole = roi == "full" or (roi is None and self.reader.view.region == "scan")
            return self.reader.crops(InputImage(NAME, self.image, (0, 0, *self.image.size) if whole else roi), "export")
        return self.reader.crops(InputImage(NAME, self.scan, roi))

    def _on_frame(self, box: Sequence[float]) -> Box:
        assert self.image is not None
        assert self.scan.bounds is not None
        return box_on(self.scan, part_of(self.scan.bounds, self.image.size, locate(box, self.image.size, NAME)))

    def _faults(self) -> list[str]:
        """What can be told before there is a box. A clip's other frames may be sharper than this one."""
        codes = [reason.code for reason in self.scan.reasons if not (self.by_hand and reason.code == "no_scan")]
        if codes or self.is_clip:
            return codes
        return [code for code in self._of_still("full")[0].codes if code in HOPELESS]
