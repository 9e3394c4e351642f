"""One photo or clip, between the camera and the model: a person checks its scan and marks the organ."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from PIL import Image

from sonoedge.errors import InputError
from sonoedge.inputs.clip import Clip, frames, is_clip
from sonoedge.inputs.dicom_identity import Identity, dicom_identity
from sonoedge.model import Model
from sonoedge.preprocess import Box, Roi, crop, locate
from sonoedge.regions.auto_box import box_on
from sonoedge.regions.cropper import Crop
from sonoedge.regions.inputs import InputImage, StoredCrop
from sonoedge.screen.geometry import WHOLE, part_of
from sonoedge.screen.scan import find_scan, on_plane
from sonoedge.screen.upright import turning

Original = str | os.PathLike[str] | Image.Image | Clip

NAME = "the image"
HOPELESS = ("blur", "too_small")  # of the whole scan, and so of every box on it


class Capture:
    """Finds the scan in an original, and cuts crops from it that can be judged after the original is deleted.

    `original` returns a path, a PIL image or a `Clip`. It is called again to read a clip to its end.
    `corners` are the display's in a photo, and trim a scanner's own file. `turns` are quarters, clockwise.
    A clip with either is judged by its first frame alone.

    >>> capture = sonoedge.Capture(model, "gallbladder", lambda: sonoedge.SAMPLE)
    >>> capture.scan.source, capture.reasons
    ('photo', [])
    """

    def __init__(
        self,
        model: Model,
        view: str,
        original: Callable[[], Original],
        corners: Sequence[Sequence[float]] | None = None,
        turns: int = 0,
    ) -> None:
        if view not in model.extractors:
            raise InputError(f"This model has no view {view!r}. Its views: {', '.join(model.extractors)}.")
        self._extractor, self._original, self._given = model.extractors[view], original, corners
        source, turns = original(), turns % 4
        self.is_clip, self._identity = is_clip(source), dicom_identity(source, NAME)
        self.first_frame_only = self.is_clip and bool(corners or turns)
        still = source if isinstance(source, Image.Image) or not self.is_clip else next(frames(source, NAME))
        assert not isinstance(still, Clip)
        scan = find_scan(still, backend=model.backend)
        if corners and scan.source == "photo":
            scan = find_scan(still, corners, backend=model.backend)
        if turns and scan.plane and scan.basis:
            scan = on_plane(scan.picture, scan.plane.homography @ turning(-turns), scan.basis, model.backend, None)
        self.scan, self.image = scan, scan.image  # the scan area, on which boxes are drawn. None if there is none
        is_export = scan.source == "export"  # which has no slant or reflection to remove
        self._trimmed, self._edited = is_export and bool(corners), is_export and bool(corners or turns)
        if corners and is_export:
            start, end = np.min(corners, 0), np.max(corners, 0)
            self.image = crop(scan.picture.full(), locate([*start, *(end - start)], scan.picture.size, NAME))
        if turns and is_export and self.image:
            self.image = self.image.rotate(-90 * turns, expand=True)
        self.reasons = self._reasons()  # the codes of what is wrong before there is a box

    @property
    def corners(self) -> Sequence[Sequence[float]]:
        """Those that were given or found, or else a guess for a person to move. In pixels of the original.

        >>> len(capture.corners)
        4
        """
        width, height = self.scan.picture.size
        is_export = self.scan.source == "export"
        found = self.scan.area if is_export else self.scan.display or self.scan.area
        near, far = (0.0, 1.0) if is_export else (0.15, 0.85)
        guess = [(x * width, y * height) for x, y in ((near, near), (far, near), (far, far), (near, far))]
        return self._given or found or guess

    @property
    def scan_only(self) -> bool:
        """Whether `image` is a scan area that the SDK found. If not, it may show a banner with the patient's name.

        >>> capture.scan_only
        True
        """
        return self.image is not None and not self._trimmed and self.scan.bounds is not WHOLE

    @cached_property
    def proposal(self) -> list[float] | None:
        """The box that the bundle's organ locator finds on `image`. The embedded model has no locator.

        >>> capture.proposal is None
        True
        """
        locator = self._extractor.locator
        found = locator.find(self.image) if locator and self.image else None
        return list(found.box) if found else None

    def cut(self, box: Sequence[float] | None = None) -> tuple[list[StoredCrop], list[str]]:
        """The sound crops, or else the reason codes. With no box on `image`, the view's own rule applies.

        >>> width, height = capture.image.size
        >>> crops, reasons = capture.cut([0.17 * width, 0.24 * height, 0.63 * width, 0.5 * height])
        >>> model.predict(crops).label, reasons
        ('ba', [])
        """
        if self.is_clip and not self.first_frame_only:
            # With its proposal left as it was, the locator follows the organ from frame to frame.
            roi = None if box is None or list(box) == self.proposal else self._on_frame(box)
            crops = self._extractor.crops(InputImage(NAME, self._original(), roi))
        else:
            crops = [self._extractor.checked(each) for each in self._of_still(box)]
            crops = [replace(each, frame=0) for each in crops] if self.is_clip else crops
        sound = [StoredCrop(each.image, self.scan.source, each.frame) for each in crops if not each.codes]
        reasons = [list(each.codes) for each in crops]
        return sound, [] if sound else max(reasons, key=reasons.count)

    def patient_tag(self, salt: str) -> Sequence[Any] | None:
        """A DICOM file's patient, hashed so that it can be stored as JSON. None for any other file.

        >>> capture.patient_tag(salt="visit 1") is None
        True
        """
        return self._identity and self._identity.hashed(salt)

    def differs_from(self, tag: Sequence[Any] | None, salt: str) -> bool:
        """Whether this is a DICOM file of another patient than the one that gave `tag`.

        >>> capture.differs_from(capture.patient_tag("visit 1"), "visit 1")
        False
        """
        return bool(self._identity and tag and self._identity.hashed(salt).difference(Identity(*tag)))

    def _of_still(self, roi: Roi | None) -> list[Crop]:
        if self._edited and self.image:
            whole = roi == "full" or (roi is None and self._extractor.view.region == "scan")
            marked = InputImage(NAME, self.image, (0, 0, *self.image.size) if whole else roi)
            return self._extractor.crops(marked, "export")
        return self._extractor.crops(InputImage(NAME, self.scan, roi))

    def _on_frame(self, box: Sequence[float]) -> Box:
        if self.image is None or self.scan.bounds is None:
            raise InputError("No scan was found in the clip's first frame, so it takes no box. Give its corners.")
        return box_on(self.scan, part_of(self.scan.bounds, self.image.size, locate(box, self.image.size, NAME)))

    def _reasons(self) -> list[str]:
        """A clip's other frames may be sharper than this one."""
        codes = [reason.code for reason in self.scan.reasons if not (self._given and reason.code == "no_scan")]
        if codes or self.is_clip:
            return codes
        return [code for code in self._of_still("full")[0].codes if code in HOPELESS]
