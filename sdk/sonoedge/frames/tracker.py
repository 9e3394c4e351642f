"""Keeping track of the scan through a clip. The locator looks now and then, as it would be too slow on every frame."""

from dataclasses import replace

import numpy as np
from PIL import Image

from sonoedge.arrays import Floats
from sonoedge.frames.aligner import FrameAligner, Match, pyramid, shrunk
from sonoedge.inputs.frame import Frame
from sonoedge.preprocess import NEAREST
from sonoedge.screen.geometry import SQUARE, is_convex, scaling, transform_points
from sonoedge.screen.scan import Scan, on_plane, search, set_upright
from sonoedge.screen.upright import turn_of
from sonoedge.screen.warp import project

MAX_AGE = 15  # frames between looks
MAX_CHANGE = 10  # grey levels, on average: more, and the screen may show something else
MAX_SOFTENING = 1.4  # or sharpening, since the last look judged the blur
MIN_AGREEMENT, GOOD_AGREEMENT = 0.5, 0.65
FINGERPRINT_SIDE, FINGERPRINT_SHRINK = 64, 8
UPRIGHT: Floats = np.eye(3)


class ScreenTracker:
    """In a video of a screen, all frames share one plane, so the same bounds mean the same place in each."""

    def __init__(self, source: str | None, backend: str | None, threads: int | None) -> None:
        self._source, self._runtime = source, (backend, threads)
        self._scan: Scan | None = None
        self._age = 0
        self._fingerprint: Floats = np.zeros(())
        self._aligner: FrameAligner | None = None
        self._homography, self._motion, self._crispness = UPRIGHT, UPRIGHT, 1.0  # of the reference frame
        self._whole_display = False
        self._on_its_side: bool | None = None  # not known until the plane has shown a scan

    @property
    def has_plane(self) -> bool:
        return self._aligner is not None

    def see(self, picture: Frame) -> tuple[Scan, bool]:
        """The frame's scan, and whether it could be tracked onto the plane."""
        self._age += 1
        if self._aligner:
            return self._follow(picture, self._aligner)
        if self._scan and not self._scan.plane and self._is_as_before(picture, fingerprint(picture)):
            self._scan = replace(self._scan, picture=picture)
            return self._scan, True
        scan = self._remember(search(picture, self._source, *self._runtime), fingerprint(picture))
        if scan.bounds:  # until a scan shows, a dark frame could be either
            self._source = scan.source
        if scan.plane and (scan.bounds or scan.basis == "display"):
            self._source, self._whole_display = "photo", scan.basis == "display"
            self._on_its_side = scan.plane.on_its_side if scan.bounds else None
            self._use_as_reference(scan, pyramid(grey := shrunk(picture)))
            self._fingerprint = _on_plane(grey, scan.plane.homography)
        return scan, True

    def _follow(self, picture: Frame, aligner: FrameAligner) -> tuple[Scan, bool]:
        assert self._scan is not None
        levels = pyramid(grey := shrunk(picture))
        match = self._match(aligner, levels, self._motion)
        if match.agreement < GOOD_AGREEMENT:  # perhaps a jolt, so the locator offers another start
            found = search(picture, "photo", *self._runtime, turn_of(self._motion @ self._homography))
            if found.plane:
                other = self._match(aligner, levels, found.plane.homography @ np.linalg.inv(self._homography))
                match = max(match, other, key=lambda each: each.agreement)
            if match.agreement < MIN_AGREEMENT:
                tracked = self._whole_display and found.basis == "display"
                if found.plane and self._on_its_side:  # it was looked at one way up, which was only a guess
                    found = replace(found, plane=replace(found.plane, on_its_side=True))
                if tracked and found.plane:
                    self._on_its_side = found.plane.on_its_side or self._on_its_side
                    self._use_as_reference(self._remember(found, _on_plane(grey, found.plane.homography)), levels)
                return found, tracked
        self._motion, homography = match.motion, match.motion @ self._homography
        as_sharp = self._crispness / MAX_SOFTENING < match.crispness < self._crispness * MAX_SOFTENING
        seen = _on_plane(grey, homography)
        if as_sharp and self._is_as_before(picture, seen):
            plane = self._scan.plane.later(picture, homography) if self._scan.plane else None
            self._scan = replace(self._scan, picture=picture, plane=plane)
            return self._scan, True
        scan = on_plane(
            picture, homography, "display" if self._whole_display else "edges", *self._runtime, bool(self._on_its_side)
        )
        if self._on_its_side is None and scan.plane and scan.bounds:
            # The plane cannot be turned now, as boxes lie on it already.
            self._on_its_side = set_upright(scan, *self._runtime).plane is not scan.plane
            scan = replace(scan, plane=replace(scan.plane, on_its_side=self._on_its_side))
        self._remember(scan, seen)
        self._crispness = match.crispness
        if scan.plane and match.agreement < GOOD_AGREEMENT and as_sharp:
            self._use_as_reference(scan, levels)
        return scan, True

    def _match(self, aligner: FrameAligner, levels: list[Floats], guess: Floats) -> Match:
        match = aligner.match(levels, guess)
        return match if is_convex(transform_points(match.motion @ self._homography, SQUARE)) else Match(guess, 0, 0)

    def _use_as_reference(self, scan: Scan, levels: list[Floats]) -> None:
        assert scan.plane is not None
        self._aligner = FrameAligner(levels, scan.plane)
        self._homography, self._motion, self._crispness = scan.plane.homography, UPRIGHT, 1.0

    def _remember(self, scan: Scan, seen: Floats) -> Scan:
        self._scan, self._age, self._fingerprint = scan, 0, seen
        return scan

    def _is_as_before(self, picture: Frame, seen: Floats) -> bool:
        assert self._scan is not None
        if self._age >= MAX_AGE or picture.size != self._scan.picture.size:
            return False
        change = np.abs(seen - self._fingerprint).mean()
        # While there is no scan, a slight change is enough, so that one is seen as soon as it appears.
        return bool(change < (MAX_CHANGE if self._scan.bounds else MAX_CHANGE / 10))


def fingerprint(frame: Frame) -> Floats:
    """A few grey levels, which tell cheaply whether much has changed."""
    return np.asarray(frame.picked(FINGERPRINT_SIDE).reduce(FINGERPRINT_SHRINK), float)


def _on_plane(grey: Image.Image, homography: Floats) -> Floats:
    """The same, of the screen alone."""
    picked = project(grey, scaling(grey.size) @ homography, (FINGERPRINT_SIDE, FINGERPRINT_SIDE), NEAREST)
    return np.asarray(picked.reduce(FINGERPRINT_SHRINK), float)
