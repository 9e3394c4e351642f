"""Finding the scan in a photo of a screen, or in a file that the scanner wrote."""

from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from sonoedge import backends
from sonoedge.arrays import Floats
from sonoedge.errors import InputError
from sonoedge.inputs.still import DecodedImage, Still, name_of, read_reduced
from sonoedge.result import Reason, Source
from sonoedge.screen import checks, outline, upright
from sonoedge.screen.cues import Cues
from sonoedge.screen.geometry import (
    SQUARE,
    WHOLE,
    Bounds,
    fit_homography,
    order_corners,
    scaling,
    to_box,
    transform_points,
    window,
)
from sonoedge.screen.locator import SIDE, Maps, look, thumbnail
from sonoedge.screen.plane import ScreenPlane
from sonoedge.screen.source import is_photo, is_screen

Corners = tuple[tuple[float, float], ...]
Basis = Literal["corners", "display", "edges", "scan", "export"]

SOURCES = ("photo", "export")
VIEWING_SIDE = 1400  # a photo is decoded with at least this many pixels on its longer side, if it has them
MIN_LIT_CELLS = 4
MIN_SCREEN_SIDE, MIN_SCREEN_ASPECT = 192, 1.2


@dataclass(frozen=True, eq=False)
class Scan:
    """What `find_scan` found. Corners run clockwise from the screen's top left, in pixels of the picture.

    >>> scan = sonoedge.find_scan(sonoedge.SAMPLE)
    >>> model.predict(scan, roi=(130, 120, 500, 380)).images[0].source  # the box is on `scan.image`
    'photo'
    """

    source: Source
    basis: Basis | None  # what the geometry rests on
    picture: DecodedImage = field(repr=False)
    maps: Maps = field(repr=False)
    plane: ScreenPlane | None = field(default=None, repr=False)  # only for a photo

    @cached_property
    def bounds(self) -> Bounds | None:
        """The scan area's left, top, right and bottom, in shares of the display or the export. None if not found.

        >>> left, top, right, bottom = sonoedge.find_scan(sonoedge.SAMPLE).bounds
        >>> 0 < left < right < 1
        True
        """
        if self.plane:  # whoever gives corners has seen the scan, even if the locator does not
            return self.plane.area or (WHOLE if self.basis == "corners" else None)
        if self.source == "photo":
            return None
        return outline.find_area(self.maps, np.eye(3)) if _is_large(self.picture) else WHOLE

    @property
    def display(self) -> Corners | None:
        """The display's corners, or None if it was not seen.

        >>> len(sonoedge.find_scan(sonoedge.SAMPLE).display)
        4
        """
        seen = self.bounds if self.source == "export" else self.basis not in (None, "scan")
        return self._corners(WHOLE) if seen else None

    @property
    def area(self) -> Corners | None:
        """The scan area's corners, or None if there is no scan.

        >>> len(sonoedge.find_scan(sonoedge.SAMPLE).area)
        4
        """
        return self.bounds and self._corners(self.bounds)

    @cached_property
    def image(self) -> Image.Image | None:
        """The scan area alone: cropped from an export, rectified and cleaned from a photo.

        >>> sonoedge.find_scan(sonoedge.SAMPLE).image.mode
        'RGB'
        """
        if self.bounds is None:
            return None
        if self.plane:
            return self.plane.clean(self.plane.view(self.bounds), self.bounds)
        return self.picture.crop(to_box(self.bounds, self.picture.size))

    @cached_property
    def reasons(self) -> tuple[Reason, ...]:
        """Why to take the photo again. Blur, size, glare and moire depend on the box, so `predict` judges those.

        >>> sonoedge.find_scan(sonoedge.SAMPLE).reasons
        ()
        """
        codes = checks.of_photo(self.plane) if self.plane else []
        seen = self.plane.area if self.plane else self.bounds
        return tuple(map(Reason.of, codes if seen else [*codes, "no_scan"]))

    def to_dict(self) -> dict[str, Any]:
        """Everything but the pixels, ready for JSON.

        >>> list(sonoedge.find_scan(sonoedge.SAMPLE).to_dict())
        ['source', 'basis', 'display', 'area', 'reasons']
        """
        found = {"source": self.source, "basis": self.basis, "display": self.display, "area": self.area}
        return {**found, "reasons": [asdict(reason) for reason in self.reasons]}

    def _corners(self, bounds: Bounds) -> Corners:
        onto = self.plane.onto(bounds) if self.plane else window(bounds)
        return tuple((x, y) for x, y in transform_points(scaling(self.picture.size) @ onto, SQUARE).round(2).tolist())


def find_scan(
    image: Still,
    corners: ArrayLike | None = None,
    source: Source | None = None,
    backend: backends.Backend | None = None,
    threads: int | None = None,
) -> Scan:
    """Find the display and the scan area. `corners` gives the display by hand, in any order.

    >>> scan = sonoedge.find_scan(sonoedge.SAMPLE)
    >>> scan.source, scan.basis
    ('photo', 'display')
    """
    check_source(source)
    backends.check_choice(backend, threads)
    name = name_of(image, "the image")
    if corners is None:
        scan = search(read_reduced(image, name, VIEWING_SIDE), source, backend, threads)
        if scan.source == "export":
            _ = scan.image  # now, while the file is sure to be there
        return scan
    if source == "export":
        raise InputError('corners mark a display in a photo. Leave them out, or leave out source="export".')
    given = order_corners(corners)
    return _within(read_reduced(image, name, VIEWING_SIDE), name, given, backend, threads)


def check_source(source: str | None) -> None:
    if not (source is None or (isinstance(source, str) and source in SOURCES)):
        raise InputError(f'source is {source!r:.40}. Give "photo" or "export", or None to have them told apart.')


def search(picture: DecodedImage, source: str | None, backend: str | None, threads: int | None, turn: int = 0) -> Scan:
    """Tell a photo from an export, and find its screen. `turn` is a first guess at how that lies, in quarters."""
    small, locator = thumbnail(picture.image), partial(look, backend=backend, threads=threads)
    seen = upright.turn_back(small, turn)
    maps = locator(seen)
    if source == "export" or not (source or (could_be_photo(picture) and is_photo(seen, maps, locator))):
        return Scan("export", "export", picture, maps)

    def turned(quarters: int) -> Cues | None:
        whole = turn + quarters
        its_maps = locator(upright.turn_back(small, whole)) if quarters else maps
        homography, edges = outline.find_display(its_maps) or (outline.find_scan_alone(its_maps), None)
        if homography is None:
            return None
        plane = ScreenPlane(picture, small, upright.turn_again(its_maps, whole), upright.turning(whole) @ homography)
        return Cues(plane, edges) if plane.lit.sum() >= MIN_LIT_CELLS else None

    given = turned(0)
    if given is None:
        return Scan("photo", None, picture, upright.turn_again(maps, turn))
    found = upright.choose(given, turned)
    basis: Basis = "scan" if found.edges is None else "display" if found.edges == 4 else "edges"
    return Scan("photo", basis, picture, found.plane.maps, found.plane)


def on_plane(
    picture: DecodedImage,
    homography: Floats,
    basis: Basis,
    backend: str | None,
    threads: int | None,
    on_its_side: bool = False,
) -> Scan:
    """The scan in a photo whose display and top are known. It has no plane if the display is out of the picture."""
    small, turn = thumbnail(picture.image), upright.turn_of(homography)
    maps = upright.turn_again(look(upright.turn_back(small, turn), backend, threads), turn)
    plane = ScreenPlane(picture, small, maps, homography, on_its_side=on_its_side)
    seen = plane.lit.sum() >= MIN_LIT_CELLS
    return Scan("photo", basis, picture, maps, plane) if seen else Scan("photo", None, picture, maps)


def set_upright(scan: Scan, backend: str | None, threads: int | None) -> Scan:
    """Find which side of a known display is its top."""
    given, basis = scan.plane, scan.basis
    assert given is not None
    assert basis is not None
    edges = 4 if basis in ("corners", "display") else 0

    def turned(quarters: int) -> Cues | None:
        plane = on_plane(scan.picture, given.homography @ upright.turning(quarters), basis, backend, threads).plane
        return Cues(plane, edges) if plane else None

    found = upright.choose(Cues(given, edges), turned).plane
    return replace(scan, maps=found.maps, plane=found)


def is_whole_screen(image: Image.Image, backend: str | None, threads: int | None) -> bool:
    """Whether it is a scanner's screen or a photo of one, rather than a crop."""
    shorter, longer = sorted(image.size)
    oblong = longer >= max(MIN_SCREEN_SIDE, MIN_SCREEN_ASPECT * shorter) and shorter >= MIN_SCREEN_SIDE / 2
    if not (oblong or _is_large(DecodedImage.of(image))):  # a small square is a crop, as no screen is square
        return False
    small = thumbnail(image)
    return is_screen(small, look(small, backend, threads))


def could_be_photo(picture: DecodedImage) -> bool:
    return _is_large(picture) and not picture.from_scanner


def _is_large(picture: DecodedImage) -> bool:
    """Anything smaller than the locator's own input is a crop."""
    return max(picture.size) >= SIDE and min(picture.size) >= SIDE / 2


def _within(picture: DecodedImage, name: str, corners: Floats, backend: str | None, threads: int | None) -> Scan:
    scan = on_plane(picture, fit_homography(SQUARE, corners / picture.size), "corners", backend, threads)
    if scan.plane is None:
        raise InputError(
            f"The corners {corners.tolist()} hold almost nothing of {name}, which is "
            f"{picture.size[0]}x{picture.size[1]}. Give them in pixels of the upright image."
        )
    return set_upright(scan, backend, threads)
