"""Keeping track of the scan through a clip. The locator looks now and then, as it would be too slow on every frame."""

from dataclasses import replace

import numpy as np
from PIL import Image

from sonoedge.arrays import Floats
from sonoedge.frames.aligner import FrameAligner, Match, pyramid
from sonoedge.inputs.still import DecodedImage
from sonoedge.preprocess import NEAREST
from sonoedge.screen.geometry import SQUARE, is_convex, scaling, transform_points
from sonoedge.screen.scan import Scan, on_plane, search, set_upright
from sonoedge.screen.upright import turn_of
from sonoedge.screen.warp import project

MAX_AGE = 15  # frames between looks
MAX_CHANGE = 10  # grey levels, on average: more, and the screen may show something else
MAX_SOFTENING = 1.4  # or sharpening, since the last look judged the blur
MIN_AGREEMENT, GOOD_AGREEMENT = 0.5, 0.65
GLANCE_SIDE, GLANCE_SHRINK = 64, 8
UPRIGHT: Floats = np.eye(3)


class ScreenTracker:
    """Every scan that it gives of a photographed screen has the same plane, so bounds on it hold for all frames."""

    def __init__(self, source: str | None, backend: str | None, threads: int | None) -> None:
        self._source, self._runtime = source, (backend, threads)
        self._scan: Scan | None = None
        self._age = 0
        self._glance: Floats = np.zeros(())
        self._tracker: FrameAligner | None = None
        self._homography, self._motion, self._crispness = UPRIGHT, UPRIGHT, 1.0  # of the reference frame
        self._whole_display = False
        self._on_its_side: bool | None = None  # not known until the plane has shown a scan

    @property
    def has_plane(self) -> bool:
        return self._tracker is not None

    def see(self, frame: Image.Image) -> tuple[Scan, bool]:
        """The frame's scan, and whether it could be placed on the plane."""
        picture = DecodedImage.of(frame)
        self._age += 1
        if self._tracker:
            return self._follow(picture, self._tracker)
        if self._scan and not self._scan.plane and self._is_as_before(picture, UPRIGHT):
            self._scan = self._scan.later(picture)
            return self._scan, True
        scan = self._note(search(picture, self._source, *self._runtime))
        if scan.bounds:  # until a scan shows, a dark frame could be either
            self._source = scan.source
        if scan.plane and (scan.bounds or scan.basis == "display"):
            self._source, self._whole_display = "photo", scan.basis == "display"
            self._on_its_side = scan.plane.on_its_side if scan.bounds else None
            self._refer_to(scan, pyramid(frame))
        return scan, True

    def _follow(self, picture: DecodedImage, tracker: FrameAligner) -> tuple[Scan, bool]:
        assert self._scan is not None
        levels = pyramid(picture.image)
        match = self._match(tracker, levels, self._motion)
        if match.agreement < GOOD_AGREEMENT:  # perhaps a jolt, so the locator offers another start
            found = search(picture, "photo", *self._runtime, turn_of(self._motion @ self._homography))
            if found.plane:
                other = self._match(tracker, levels, found.plane.homography @ np.linalg.inv(self._homography))
                match = max(match, other, key=lambda each: each.agreement)
            if match.agreement < MIN_AGREEMENT:
                placed = self._whole_display and found.basis == "display"
                if found.plane and self._on_its_side:  # it was looked at one way up, which was only a guess
                    found = replace(found, plane=replace(found.plane, on_its_side=True))
                if placed and found.plane:
                    self._on_its_side = found.plane.on_its_side or self._on_its_side
                    self._refer_to(self._note(found), levels)
                return found, placed
        self._motion, homography = match.motion, match.motion @ self._homography
        as_sharp = self._crispness / MAX_SOFTENING < match.crispness < self._crispness * MAX_SOFTENING
        if as_sharp and self._is_as_before(picture, homography):
            self._scan = self._scan.later(picture, homography)
            return self._scan, True
        scan = on_plane(
            picture, homography, "display" if self._whole_display else "edges", *self._runtime, bool(self._on_its_side)
        )
        if self._on_its_side is None and scan.plane and scan.bounds:
            # The plane cannot be turned now, as boxes lie on it already.
            self._on_its_side = set_upright(scan, *self._runtime).plane is not scan.plane
            scan = replace(scan, plane=replace(scan.plane, on_its_side=self._on_its_side))
        self._note(scan)
        self._crispness = match.crispness
        if scan.plane and match.agreement < GOOD_AGREEMENT and as_sharp:
            self._refer_to(scan, levels)
        return scan, True

    def _match(self, tracker: FrameAligner, levels: list[Floats], guess: Floats) -> Match:
        match = tracker.match(levels, guess)
        return match if is_convex(transform_points(match.motion @ self._homography, SQUARE)) else Match(guess, 0, 0)

    def _refer_to(self, scan: Scan, levels: list[Floats]) -> None:
        assert scan.plane is not None
        self._tracker = FrameAligner(levels, scan.plane)
        self._homography, self._motion, self._crispness = scan.plane.homography, UPRIGHT, 1.0

    def _note(self, scan: Scan) -> Scan:
        self._scan, self._age = scan, 0
        self._glance = glance(scan.picture.image, scan.plane.homography if scan.plane else UPRIGHT)
        return scan

    def _is_as_before(self, picture: DecodedImage, homography: Floats) -> bool:
        assert self._scan is not None
        if self._age >= MAX_AGE or picture.size != self._scan.picture.size:
            return False
        change = np.abs(glance(picture.image, homography) - self._glance).mean()
        return bool(change < (MAX_CHANGE if self._scan.bounds else MAX_CHANGE / 10))  # a scan must not wait to be seen


def glance(image: Image.Image, homography: Floats = UPRIGHT) -> Floats:
    """A few grey levels, which tell cheaply whether much has changed."""
    picked = project(image, scaling(image.size) @ homography, (GLANCE_SIDE, GLANCE_SIDE), NEAREST)
    return np.asarray(picked.convert("L").reduce(GLANCE_SHRINK), float)
