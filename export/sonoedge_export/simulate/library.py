"""Real pictures for the simulator to draw on. It works without any, but a locator learns more with them."""

from collections.abc import Sequence
from dataclasses import dataclass

from sonoedge.arrays import Pixels
from sonoedge.screen.geometry import Bounds


@dataclass(frozen=True)
class Library:
    scans: Sequence[Pixels] = ()  # grey, cropped to the scan area
    screens: Sequence[tuple[Pixels, Bounds]] = ()  # vendors' RGB screens, with the scan area in shares
    pictures: Sequence[Pixels] = ()  # everyday RGB photos
