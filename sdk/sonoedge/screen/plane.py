"""A photographed screen as a plane: its rectified views, and how well each was photographed."""

from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from PIL import Image

from sonoedge.arrays import Flags, Floats, Pixels
from sonoedge.inputs.still import DecodedImage
from sonoedge.preprocess import NEAREST, Box
from sonoedge.screen.geometry import (
    SQUARE,
    Bounds,
    Pose,
    Size,
    grid_centres,
    pose,
    scaling,
    to_box,
    transform_points,
    window,
    within,
)
from sonoedge.screen.locator import CELLS, GRID, Maps, sample, sigmoid
from sonoedge.screen.outline import find_area
from sonoedge.screen.reflection import Reflection, measure_reflection
from sonoedge.screen.warp import Patch, cut_out, true_size

LEAST_SCAN_PROBABILITY = 0.15
RIM = 0.012  # of the scan area
MOST_CLIPPED = 0.2  # of a box, on each side
MOST_UNSEEN = 0.05
EDGE_SPAN = 8  # pixels of the thumbnail
WHITE_SAMPLES = 3  # across a cell
WHITE_QUANTILE = 0.998
MIDDLES = np.array([[0, 0.5], [0.5, 0], [1, 0.5], [0.5, 1]])  # of a square's sides


@dataclass(frozen=True, eq=False)
class ScreenPlane:
    """A rectangle in a photo: the display, or the scan if no display was found. Bounds are shares of it."""

    photo: DecodedImage
    thumbnail: Pixels
    maps: Maps
    homography: Floats  # to shares of the photo that the maps are of
    drift: Floats = field(default_factory=lambda: np.eye(3))  # from there to shares of this one
    on_its_side: bool = False  # it lies on one side or the other, so the rectangle may be upside down

    @cached_property
    def area(self) -> Bounds | None:
        """A little inside the scan's edge, since a model may read a black rim as a finding."""
        found = find_area(self.maps, self.homography)
        if found is None:
            return None
        left, top, right, bottom = found
        across, down = RIM * (right - left), RIM * (bottom - top)
        return left + across, top + down, right - across, bottom - down

    @cached_property
    def pose(self) -> Pose:
        return pose(scaling(self.photo.size) @ self.homography, self.photo.size)

    @cached_property
    def lit(self) -> Flags:
        """Which of the maps' cells lie well inside the rectangle."""
        return within(self.homography, CELLS, 0.48)

    @cached_property
    def white(self) -> float:
        """The level of the brightest text or tissue. Pixels are picked, as averaging would dim thin text."""
        side = GRID * WHITE_SAMPLES
        picked = np.asarray(self.photo.image.resize((side, side), NEAREST).convert("L"))
        cells = picked.reshape(GRID, WHITE_SAMPLES, GRID, WHITE_SAMPLES).swapaxes(1, 2)
        clear = self.lit & (self.maps.glare < -2)
        counts = np.bincount(cells[clear if clear.any() else self.lit].ravel(), minlength=256).cumsum()
        return float(np.searchsorted(counts, WHITE_QUANTILE * counts[-1]))

    @cached_property
    def reflection(self) -> Reflection:
        return measure_reflection(self.thumbnail, self.maps, self.lit, self.white)

    @cached_property
    def edge_width(self) -> float:
        """How much wider than a pixel the sharpest edge is, in the worst direction.

        The locator reads slight blur better, but takes a long shake or a heavy blur for a smooth picture.
        """
        signed, widths = self.thumbnail[..., 1].astype(np.int16), []
        inner = signed[EDGE_SPAN:-EDGE_SPAN, EDGE_SPAN:-EDGE_SPAN]
        for down, across in ((0, 1), (1, 0), (1, 1), (1, -1)):
            near, far = (
                np.abs(
                    signed[EDGE_SPAN + down * step :, EDGE_SPAN + across * step :][: len(inner), : len(inner)] - inner
                ).max()
                for step in (1, EDGE_SPAN)
            )
            widths.append((far / max(near, 1) - 1) * np.hypot(down, across))
        return float(max(widths))

    def onto(self, bounds: Bounds) -> Floats:
        """The homography from shares of these bounds to shares of the photo."""
        return self.homography @ window(bounds)

    def later(self, photo: DecodedImage, homography: Floats) -> "ScreenPlane":
        """A later frame, in which the rectangle has moved. Its measurements are kept."""
        moved = copy(self)
        vars(moved).update(photo=photo, drift=homography @ np.linalg.inv(self.homography))
        return moved

    def holds(self, bounds: Bounds) -> bool:
        """Whether these bounds are in the picture, or nearly."""
        middles = transform_points(self.drift @ self.onto(bounds), MIDDLES)
        return bool((np.abs(middles - 0.5) < 0.5 + MOST_UNSEEN * np.ptp(middles, axis=0)).all())

    def bounds_of(self, box: tuple[float, float, float, float]) -> Bounds | None:
        """Where a box on the photo lies on the plane. None if it is over half the rectangle's size off the rectangle.

        The middles of its sides are mapped, because mapping its corners would enlarge it in a tilted photo.
        """
        x, y, width, height = box
        homography, corners = self.drift @ self.homography, (SQUARE * (width, height) + (x, y)) / self.photo.size
        if not (within(homography, corners, 1).all() and within(homography, corners.mean(0), 0.5)):
            return None
        middles = MIDDLES * (width, height) + (x, y)
        places = transform_points(np.linalg.inv(homography), middles / self.photo.size)
        sides = np.stack([places.min(0), places.max(0)])
        if self.area:  # clip it to the scan, but not far: the locator may have missed a dark part
            slack = MOST_CLIPPED * np.ptp(sides, axis=0)
            sides = np.clip(
                np.clip(sides, self.area[:2], self.area[2:]), sides - slack * [[0], [1]], sides + slack * [[1], [0]]
            )
        left, top, right, bottom = sides.ravel().tolist()
        return left, top, right, bottom

    def box_of(self, bounds: Bounds) -> Box:
        """The box on the photo that has the same middles of its sides."""
        middles = transform_points(self.drift @ self.onto(bounds), MIDDLES)
        left, top, right, bottom = np.append(middles.min(0), middles.max(0)).tolist()
        return to_box((left, top, right, bottom), self.photo.size)

    def is_on_scan(self, bounds: Bounds) -> bool:
        """Stripes or glare can hide a scan's outline, so a hint of it under the box is enough."""
        middle = transform_points(self.onto(bounds), np.full(2, 0.5))
        if self.area and within(self.onto(self.area), middle):
            return True
        return bool(sigmoid(self.under(self.maps.area, bounds)).mean() > LEAST_SCAN_PROBABILITY)

    def under(self, grid: Floats, bounds: Bounds) -> Floats:
        """One of the maps, at points spread over these bounds."""
        return sample(grid, transform_points(self.onto(bounds), grid_centres(12)))

    def size_of(self, bounds: Bounds) -> Size:
        left, top, right, bottom = bounds
        aspect = self.pose.aspect * (right - left) / (bottom - top)
        return true_size(self.photo.decoded_size, self.onto(bounds), aspect)

    def patch(self, bounds: Bounds, shrink: int = 1, mode: str = "RGB") -> Patch:
        return cut_out(self.photo, self.drift @ self.onto(bounds), self.size_of(bounds), shrink, mode)

    def view(self, bounds: Bounds) -> Image.Image:
        """Rectified, with the reflection still on. To save time, colour is resampled more coarsely."""
        patch = self.patch(bounds, mode="YCbCr")
        brightness = replace(patch, pixels=patch.pixels.getchannel("Y")).rectified()
        return Image.merge("YCbCr", [brightness, *patch.rectified(NEAREST).split()[1:]]).convert("RGB")

    def clean(self, view: Image.Image, bounds: Bounds) -> Image.Image:
        return self.reflection.remove(view, self.onto(bounds))
