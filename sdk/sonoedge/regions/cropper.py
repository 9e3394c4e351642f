"""Cutting one view's region out of an export or a photo, whether it is a still or a frame."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, cast

from PIL import Image

from sonoedge.arrays import Floats, Pixels
from sonoedge.manifest import View
from sonoedge.preprocess import BILINEAR, Box, Roi, crop, is_full, locate, to_tensor
from sonoedge.regions import quality
from sonoedge.regions.auto_box import box_on, choose
from sonoedge.regions.organ import OrganLocator
from sonoedge.screen import checks
from sonoedge.screen.geometry import WHOLE, Bounds, Size, part_of, to_box, widen
from sonoedge.screen.plane import ScreenPlane
from sonoedge.screen.scan import Scan, Source, is_whole_screen

OVERSAMPLING = 2  # the last resize needs this many pixels for each of the model's, to do its own anti-aliasing
KEPT_SIDE = 256  # of a frame's crop
MOST_OF_PICTURE = 0.4  # a larger box may be around a whole screen, as in a frame grabber's wide picture
NOT_FOUND = {"box": "no_organ", "colour": "no_colour"}


@dataclass(frozen=True)
class Crop:
    source: Source
    box: Box  # what was cropped, in pixels of the upright input
    image: Image.Image
    tensor: Pixels
    codes: list[str]  # reason codes
    frame: int | None = None  # of a clip
    wrong_input_score: float | None = None  # once the graph has seen it
    outputs: dict[str, Floats] | None = None  # of that run, if the graph takes nothing else
    drawn_box: Box | None = None  # the caller's box on an export, if a margin widened it


@dataclass(frozen=True)
class Candidate:
    """A region whose dear steps are still to come, since most of a clip's frames never need them."""

    glimpse: Image.Image  # about what it will show
    codes: list[str]  # so far
    finish: Callable[[], Crop]
    bounds: Bounds | None = None  # where a view's rule chose it
    organ: float = 0.0  # the share of the scan that a located organ covers

    @staticmethod
    def of(region: Crop) -> "Candidate":
        return Candidate(region.image, region.codes, lambda: region)


@dataclass(frozen=True)
class Cropper:
    view: View
    locator: OrganLocator | None = None
    for_frames: bool = False  # then little of each picture is kept
    backend: str | None = None
    threads: int | None = None

    @property
    def enough(self) -> int:
        return OVERSAMPLING * max(self.view.width, self.view.height)

    def box(self, roi: Roi, size: Size, name: str) -> Box:
        """With its margin, and inside an export of this size."""
        box, margin = locate(roi, size, name), self.view.margin
        return to_box(widen(part_of(WHOLE, size, box), margin, WHOLE), size) if margin else box

    def by_rule(self, scan: Scan) -> Candidate:
        if scan.bounds is None:
            return self.nothing(scan, (0, 0, *scan.picture.size), "no_scan")
        chosen = choose(scan, scan.bounds, self.view, self.locator)
        if chosen is None:
            return self.nothing(scan, box_on(scan, scan.bounds), NOT_FOUND[self.view.region])
        bounds = widen(chosen[0], self.view.margin, scan.bounds)
        draft = self.photo(scan.plane, bounds) if scan.plane else self.export(scan.picture.full(), box_on(scan, bounds))
        return replace(draft, bounds=bounds, organ=chosen[1])

    def marked_export(self, image: Image.Image, roi: Roi, name: str) -> Candidate:
        box = self.box(roi, image.size, name)
        return self.export(image, box, locate(roi, image.size, name) if self.view.margin else None)

    def refusal(self, image: Image.Image, roi: Roi, name: str) -> Candidate | None:
        """For a whole screen that is passed off as the region. The model could answer, and its banner be kept."""
        box = locate(roi, image.size, name)
        if box[2] * box[3] < MOST_OF_PICTURE * image.width * image.height:
            return None
        whole = is_whole_screen(image if is_full(roi) else crop(image, box), self.backend, self.threads)
        return self._blank("export", box, ["whole_screen"]) if whole else None

    def export(self, image: Image.Image, box: Box, drawn_box: Box | None = None) -> Candidate:
        region = crop(image, box)
        if self.for_frames and self.view.channels == 1:
            region = region.convert("L")
        tensor = to_tensor(region, self.view)
        return Candidate.of(
            Crop("export", box, self._kept(region), tensor, quality.crop_codes(box, tensor), drawn_box=drawn_box)
        )

    def marked_photo(self, scan: Scan, bounds: Bounds | None, box: Box) -> Candidate:
        """`bounds` are where the caller's `box` lies on the plane, if it does."""
        if not (scan.plane and bounds and scan.plane.is_on_scan(bounds)):
            return self.nothing(scan, box, "no_scan")
        return self.photo(scan.plane, widen(bounds, self.view.margin, scan.plane.area or bounds))

    def photo(self, plane: ScreenPlane, bounds: Bounds) -> Candidate:
        view, size = self.view, plane.size_of(bounds)
        shrink = max(min(size) // self.enough, 1)
        if self.for_frames:
            shrink = math.ceil(math.sqrt(size[0] * size[1]) / max(self.enough, KEPT_SIDE))
        patch = plane.patch(bounds, shrink, "L" if view.channels == 1 else "RGB")
        veil, place, box = plane.reflection, plane.onto(bounds), plane.box_of(bounds)
        known = checks.of_photo(plane) + checks.of_place(plane, bounds, (view.width, view.height))

        def finish() -> Crop:
            veiled = patch.rectified()
            region = veil.remove(veiled, place)
            tensor = to_tensor(region, view)
            codes = known if "too_small" in known else list(dict.fromkeys(known + checks.of_pixels(veiled, tensor)))
            return Crop("photo", box, self._kept(region), tensor, codes or quality.crop_codes(box, tensor))

        return Candidate(patch.pixels, known, finish)

    def nothing(self, scan: Scan, box: Box, code: str) -> Candidate:
        return self._blank(scan.source, box, [*(checks.of_photo(scan.plane) if scan.plane else []), code])

    def _blank(self, source: Source, box: Box, codes: list[str]) -> Candidate:
        """Nothing of the picture is kept, as it could show anything: a banner, or a face."""
        blank = Image.new("L", (self.view.width, self.view.height))
        return Candidate.of(Crop(source, box, blank, to_tensor(blank, self.view), codes))

    def _kept(self, region: Image.Image) -> Image.Image:
        if self.for_frames:
            side = max(KEPT_SIDE, self.view.width, self.view.height)
            region.thumbnail((side, side), cast(Any, BILINEAR))
        return region
