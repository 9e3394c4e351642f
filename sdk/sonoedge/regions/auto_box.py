"""The scan area of a picture, and the part of it that a view's rule chooses."""

from dataclasses import dataclass

from PIL import Image

from sonoedge.inputs.still import Still, name_of, read_reduced
from sonoedge.manifest import View
from sonoedge.preprocess import BILINEAR, Box, crop
from sonoedge.regions.colour import find_colour
from sonoedge.regions.organ import OrganLocator
from sonoedge.screen.geometry import Bounds, part_of, to_box
from sonoedge.screen.scan import VIEWING_SIDE, Scan, search

ENOUGH = 128  # pixels on a side, for finding an organ or a colour map in a photo


@dataclass(frozen=True)
class ScanArea:
    image: Image.Image  # of a photo: rectified, cleaned, shrunk and grey
    box: Box  # in pixels of the upright picture


def scan_area(
    still: Still, source: str | None = None, backend: str | None = None, threads: int | None = None
) -> ScanArea | None:
    """What an organ locator is given of this picture, or None if it shows no scan."""
    scan = search(read_reduced(still, name_of(still, "the image"), VIEWING_SIDE), source, backend, threads)
    return scan.bounds and ScanArea(_overview(scan, scan.bounds, "L"), box_on(scan, scan.bounds))


def choose(scan: Scan, area: Bounds, view: View, locator: OrganLocator | None) -> tuple[Bounds, float] | None:
    """Where the view's rule points within `area`, and the share of it that a located organ covers."""
    if view.region == "box":
        return _organ(scan, area, locator)
    size = (_organ(scan, area, locator) or (area, 0))[1] if locator else 0  # it only ranks frames here
    if view.region == "scan":
        return area, size
    image = _overview(scan, area, "RGB")
    box = find_colour(image)
    return box and (part_of(area, image.size, box), size)


def _organ(scan: Scan, area: Bounds, locator: OrganLocator | None) -> tuple[Bounds, float] | None:
    image = _overview(scan, area, "L")
    sighting = locator.find(image) if locator else None
    return (part_of(area, image.size, sighting.box), sighting.area) if sighting else None


def box_on(scan: Scan, bounds: Bounds) -> Box:
    """In pixels of the upright picture."""
    return scan.plane.box_of(bounds) if scan.plane else to_box(bounds, scan.picture.size)


def _overview(scan: Scan, area: Bounds, mode: str) -> Image.Image:
    if scan.plane:
        patch = scan.plane.patch(area, max(min(scan.plane.size_of(area)) // ENOUGH, 1), mode)
        return scan.plane.clean(patch.rectified(BILINEAR), area)
    return crop(scan.picture.full(), box_on(scan, area))
