"""The scan area of a picture, and the part of it that a view's rule chooses."""

from dataclasses import dataclass

from PIL import Image

from sonoedge.inputs.still import Still, name_of, read_reduced
from sonoedge.manifest import View
from sonoedge.preprocess import BILINEAR, Box
from sonoedge.regions.colour import find_colour
from sonoedge.regions.organ import OrganLocator
from sonoedge.screen.geometry import Bounds, part_of, to_box, widen
from sonoedge.screen.scan import VIEWING_SIDE, Scan, search

OVERVIEW_SIDE = 128  # pixels that are enough to find an organ or a colour map in a photo


@dataclass(frozen=True)
class ScanArea:
    image: Image.Image  # of a photo: rectified, cleaned, shrunk and grey
    box: Box  # in pixels of the upright picture


@dataclass(frozen=True)
class ChosenRegion:
    bounds: Bounds
    organ_share: float  # of the scan that a located organ covers


def scan_area(
    still: Still, source: str | None = None, backend: str | None = None, threads: int | None = None
) -> ScanArea | None:
    """What an organ locator is given of this picture, or None if it shows no scan."""
    scan = search(read_reduced(still, name_of(still, "the image"), VIEWING_SIDE), source, backend, threads)
    return scan.bounds and ScanArea(_overview(scan, scan.bounds, "L"), box_on(scan, scan.bounds))


def choose_region(scan: Scan, view: View, locator: OrganLocator | None) -> ChosenRegion | None:
    """Apply the view's rule: the located organ, the whole scan area, or its colour map. None if it is not there."""
    area = scan.bounds
    if area is None:
        return None
    # Under the other two rules, the organ is located only to rank a clip's frames.
    organ = _locate_organ(scan, area, locator) if locator else None
    if view.region == "box":
        bounds = organ.bounds if organ else None
    else:
        bounds = area if view.region == "scan" else _locate_colour(scan, area)
    return bounds and ChosenRegion(widen(bounds, view.margin, area), organ.organ_share if organ else 0)


def _locate_organ(scan: Scan, area: Bounds, locator: OrganLocator) -> ChosenRegion | None:
    image = _overview(scan, area, "L")
    found = locator.find(image)
    return ChosenRegion(part_of(area, image.size, found.box), found.area) if found else None


def _locate_colour(scan: Scan, area: Bounds) -> Bounds | None:
    image = _overview(scan, area, "RGB")
    box = find_colour(image)
    return box and part_of(area, image.size, box)


def box_on(scan: Scan, bounds: Bounds) -> Box:
    """Bounds on the scan's screen, as a box in pixels of the upright picture."""
    return scan.plane.box_of(bounds) if scan.plane else to_box(bounds, scan.picture.size)


def _overview(scan: Scan, area: Bounds, mode: str) -> Image.Image:
    if scan.plane:
        patch = scan.plane.patch(area, max(min(scan.plane.size_of(area)) // OVERVIEW_SIDE, 1), mode)
        return scan.plane.clean(patch.rectified(BILINEAR), area)
    return scan.picture.crop(box_on(scan, area))
