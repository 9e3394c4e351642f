"""Finding the scan in a photo of a screen, or in a file that the scanner wrote."""

from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from sonoedge.arrays import Floats
from sonoedge.errors import InputError
from sonoedge.inputs.still import Shrunk, Still, name_of, read_shrunk
from sonoedge.preprocess import crop
from sonoedge.result import Reason
from sonoedge.screen import faults, outline
from sonoedge.screen.geometry import SQUARE, WHOLE, Bounds, carry, fit_homography, order_corners, scaling, window
from sonoedge.screen.glass import Glass
from sonoedge.screen.locator import SIDE, Maps, look, thumbnail

Corners = tuple[tuple[float, float], ...]
Source = Literal["photo", "export"]
Basis = Literal["corners", "display", "edges", "scan", "export"]

SOURCES = ("photo", "export")
VIEWING_SIDE = 1400  # a photo is decoded with at least this many pixels on its longer side, if it has them
MIN_LIT_CELLS = 4


@dataclass(frozen=True, eq=False)
class Scan:
    """What `find_scan` found. Corners run clockwise from the top left, in pixels of the upright picture."""

    source: Source
    basis: Basis | None  # what the geometry rests on
    picture: Shrunk = field(repr=False)
    maps: Maps = field(repr=False)
    glass: Glass | None = field(default=None, repr=False)  # only for a photo

    @cached_property
    def bounds(self) -> Bounds | None:
        """Of the scan area, on the glass or the export."""
        if self.glass:
            return self.glass.area
        return outline.find_area(self.maps, np.eye(3)) if self.source == "export" else None

    @property
    def display(self) -> Corners | None:
        seen = self.bounds if self.source == "export" else self.basis not in (None, "scan")
        return self._corners(WHOLE) if seen else None

    @property
    def area(self) -> Corners | None:
        return self.bounds and self._corners(self.bounds)

    @cached_property
    def image(self) -> Image.Image | None:
        """The scan area alone: cropped from an export, rectified and cleaned from a photo."""
        if self.bounds is None:
            return None
        if self.glass:
            return self.glass.clean(self.glass.view(self.bounds), self.bounds)
        left, top, right, bottom = np.rint(np.multiply(self.bounds, self.picture.size * 2)).astype(int).tolist()
        return crop(self.picture.full(), (left, top, max(right - left, 1), max(bottom - top, 1)))

    @cached_property
    def reasons(self) -> tuple[Reason, ...]:
        """Why to take the photo again. Blur, size, glare and moire depend on the box, so `predict` judges those."""
        codes = faults.of_photo(self.glass) if self.glass else []
        return tuple(map(Reason.of, codes + ["no_scan"] * (self.bounds is None)))

    def to_dict(self) -> dict[str, Any]:
        found = {"source": self.source, "basis": self.basis, "display": self.display, "area": self.area}
        return {**found, "reasons": [asdict(reason) for reason in self.reasons]}

    def _corners(self, bounds: Bounds) -> Corners:
        onto = self.glass.onto(bounds) if self.glass else window(bounds)
        return tuple((x, y) for x, y in carry(scaling(self.picture.size) @ onto, SQUARE).round(2).tolist())


def find_scan(
    image: Still,
    corners: ArrayLike | None = None,
    source: str | None = None,
    backend: str | None = None,
) -> Scan:
    """Find the display and the scan area. `corners` gives the display by hand, in any order."""
    check_source(source)
    name = name_of(image, "the image")
    if corners is None:
        scan = search(read_shrunk(image, name, VIEWING_SIDE), source, backend)
        if scan.source == "export":
            _ = scan.image  # now, while the file is sure to be there
        return scan
    if source == "export":
        raise InputError('corners mark a display in a photo. Leave them out, or leave out source="export".')
    given = order_corners(corners)
    return _within(read_shrunk(image, name, VIEWING_SIDE), name, given, backend)


def check_source(source: str | None) -> None:
    if source is not None and source not in SOURCES:
        raise InputError(f'source is {source!r:.40}. Give "photo" or "export", or None to have them told apart.')


def search(picture: Shrunk, source: str | None, backend: str | None, threads: int | None = None) -> Scan:
    small = thumbnail(picture.image)
    maps = look(small, backend, threads)
    if (source or _guess_source(picture, maps)) == "export":
        return Scan("export", "export", picture, maps)
    homography, edges = outline.find_display(maps) or (outline.find_scan_alone(maps), None)
    glass = None if homography is None else Glass(picture, small, maps, homography)
    if glass is None or glass.lit.sum() < MIN_LIT_CELLS:
        return Scan("photo", None, picture, maps)
    return Scan("photo", "scan" if edges is None else "display" if edges == 4 else "edges", picture, maps, glass)


def could_be_photo(picture: Shrunk) -> bool:
    """Anything smaller than the locator's own input is a crop."""
    return max(picture.size) >= SIDE


def _guess_source(picture: Shrunk, maps: Maps) -> Source:
    return "photo" if could_be_photo(picture) and maps.photo.mean() > 0 else "export"


def _within(picture: Shrunk, name: str, corners: Floats, backend: str | None) -> Scan:
    small = thumbnail(picture.image)
    glass = Glass(picture, small, look(small, backend), fit_homography(SQUARE, corners / picture.size), by_hand=True)
    if glass.lit.sum() < MIN_LIT_CELLS:
        raise InputError(
            f"The corners {corners.tolist()} hold almost nothing of {name}, which is "
            f"{picture.size[0]}x{picture.size[1]}. Give them in pixels of the upright image."
        )
    return Scan("photo", "corners", picture, glass.maps, glass)
