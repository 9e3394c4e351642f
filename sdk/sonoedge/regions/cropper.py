"""Cutting one view's crop out of an export or a photo, and checking it."""

from dataclasses import dataclass

from PIL import Image

from sonoedge.arrays import Floats, Pixels
from sonoedge.inputs.still import DecodedImage
from sonoedge.manifest import View
from sonoedge.preprocess import Box, Roi, crop, is_full, locate, own_picture, to_tensor
from sonoedge.regions import quality
from sonoedge.regions.auto_box import box_on
from sonoedge.regions.organ import OrganLocator
from sonoedge.result import Source
from sonoedge.screen import checks
from sonoedge.screen.geometry import WHOLE, Bounds, Size, part_of, to_box, widen
from sonoedge.screen.plane import ScreenPlane
from sonoedge.screen.reflection import Reflection
from sonoedge.screen.scan import Scan, is_whole_screen
from sonoedge.screen.warp import Patch

OVERSAMPLING = 2  # the last resize needs this many pixels for each of the model's, to do its own anti-aliasing
MOST_OF_PICTURE = 0.4  # a larger box may be around a whole screen, as in a frame grabber's wide picture
NOT_FOUND = {"box": "no_organ", "colour": "no_colour"}  # by the view's rule


@dataclass(frozen=True)
class Crop:
    """What the model reads of one still or frame."""

    source: Source
    box: Box  # what was cropped, in pixels of the upright input
    image: Image.Image
    tensor: Pixels
    codes: list[str]  # the reasons why it is unusable
    name: str = ""  # of its input
    frame: int | None = None  # of a clip
    drawn_box: Box | None = None  # the caller's box on an export, if a margin widened it
    wrong_input_score: float | None = None  # set by the organ check
    outputs: dict[str, Floats] | None = None  # the graph's, kept from that check if it takes no other input


@dataclass(frozen=True)
class PhotoRegion:
    """A region's pixels in a photo, with all that is needed to rectify them once the photo is gone."""

    view: View
    patch: Patch
    reflection: Reflection
    homography: Floats  # from shares of the region to shares of the photo
    box: Box
    codes: list[str]  # from the checks that need no rectified pixels

    @staticmethod
    def of(plane: ScreenPlane, bounds: Bounds, view: View, shrink: int) -> "PhotoRegion":
        patch = plane.patch(bounds, shrink, "L" if view.channels == 1 else "RGB")
        codes = checks.of_photo(plane) + checks.of_place(plane, bounds, (view.width, view.height))
        return PhotoRegion(view, patch, plane.reflection, plane.onto(bounds), plane.box_of(bounds), codes)

    def rectified(self) -> Crop:
        as_photographed = self.patch.rectified()
        image = self.reflection.remove(as_photographed, self.homography)
        tensor, codes = to_tensor(image, self.view), self.codes
        picture = own_picture(tensor, self.view)
        if "too_small" not in codes:
            codes = list(dict.fromkeys(codes + checks.of_pixels(as_photographed, picture)))
        return Crop("photo", self.box, image, tensor, codes or quality.crop_codes(self.box, picture))


@dataclass(frozen=True)
class Cropper:
    view: View
    locator: OrganLocator | None = None
    backend: str | None = None
    threads: int | None = None

    @property
    def least_side(self) -> int:
        """A region may be shrunk to this many pixels on its shorter side before it is rectified."""
        return OVERSAMPLING * max(max(part.width, part.height) for part in (self.view, *self.view.others))

    def from_export(self, image: Image.Image, box: Box, drawn_box: Box | None = None) -> Crop:
        return self.from_pixels(crop(image, box), box, drawn_box)

    def from_pixels(self, cropped: Image.Image, box: Box, drawn_box: Box | None = None) -> Crop:
        tensor = to_tensor(cropped, self.view)
        codes = quality.crop_codes(box, own_picture(tensor, self.view))
        return Crop("export", box, cropped, tensor, codes, drawn_box=drawn_box)

    def from_photo(self, plane: ScreenPlane, bounds: Bounds) -> Crop:
        shrink = max(min(plane.size_of(bounds)) // self.least_side, 1)
        return PhotoRegion.of(plane, bounds, self.view, shrink).rectified()

    def box_on_export(self, roi: Roi, size: Size, name: str) -> tuple[Box, Box | None]:
        """The caller's box with the view's margin, inside an image of this size. Then, if there is one, without it."""
        box, margin = locate(roi, size, name), self.view.margin
        return (to_box(widen(part_of(WHOLE, size, box), margin, WHOLE), size), box) if margin else (box, None)

    def bounds_on_photo(self, plane: ScreenPlane | None, bounds: Bounds | None) -> Bounds | None:
        """The bounds of the caller's box, with the view's margin. None unless they lie on the scan."""
        if not (plane and bounds and plane.is_on_scan(bounds)):
            return None
        return widen(bounds, self.view.margin, plane.area or bounds)

    def refuse_whole_screen(self, picture: DecodedImage, roi: Roi, name: str) -> Crop | None:
        """An unusable crop if the box holds a whole screen. The model might answer, and a banner would be kept."""
        box = locate(roi, picture.size, name)
        if box[2] * box[3] < MOST_OF_PICTURE * picture.size[0] * picture.size[1]:
            return None
        whole = is_whole_screen(picture.full() if is_full(roi) else picture.crop(box), self.backend, self.threads)
        return self._blank("export", box, ["whole_screen"]) if whole else None

    def not_found(self, scan: Scan) -> Crop:
        """An unusable crop, for a picture in which the view's rule finds nothing."""
        if scan.bounds is None:
            return self.unusable(scan, (0, 0, *scan.picture.size), "no_scan")
        return self.unusable(scan, box_on(scan, scan.bounds), NOT_FOUND[self.view.region])

    def unusable(self, scan: Scan, box: Box, code: str) -> Crop:
        return self._blank(scan.source, box, [*(checks.of_photo(scan.plane) if scan.plane else []), code])

    def _blank(self, source: Source, box: Box, codes: list[str]) -> Crop:
        """Nothing of the picture is kept, as it could show anything: a banner, or a face."""
        blank = Image.new("L", (self.view.width, self.view.height))
        return Crop(source, box, blank, to_tensor(blank, self.view), codes)
