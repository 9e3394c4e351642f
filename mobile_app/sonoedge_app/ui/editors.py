"""Marking a picture: a box around the organ, or the screen's four corners."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from kivy.metrics import dp
from PIL import Image

from sonoedge_app.ui.viewer import Floats, Viewer

SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
LEAST_SINE = 0.3  # of a corner's angle
SMALLEST_BOX = 16  # on the screen: anything less was a tap


class BoxEditor(Viewer):
    """Drag a handle to resize the box, its inside to move it, or anywhere else to draw it anew."""

    def __init__(self, image: Image.Image, box: Sequence[float] | None, changed: Callable[[Any], object]) -> None:
        super().__init__(image, image.size, None if box is None else SQUARE * box[2:] + box[:2])
        self.changed = changed

    def grasp(self, point: Floats, handle: int | None) -> None:
        box, self.start = self.points, point
        self.anchor: Floats | None = np.clip(point, 0, self.extent)
        self.offset: Floats = np.zeros(2)
        if box is not None and handle is not None:
            self.anchor, self.offset = box[(handle + 2) % 4], box[handle] - point  # the finger need not hide the corner
        elif box is not None and (box[0] < point).all() and (point < box[2]).all():
            self.anchor = None

    def drag(self, point: Floats) -> None:
        if self.anchor is not None:
            ends = np.array([self.anchor, np.clip(point + self.offset, 0, self.extent)])
            self.points = SQUARE * np.ptp(ends, axis=0) + ends.min(0)
        elif self.before is not None:
            self.points = self.before + np.clip(point - self.start, -self.before[0], self.extent - self.before[2])

    def release(self) -> None:
        box = self.points
        if box is None or box is self.before:
            return
        if (box[2] - box[0]).min() < max(dp(SMALLEST_BOX) / self.scale, 1):
            self.points = self.before
        else:
            self.changed([*box[0].tolist(), *(box[2] - box[0]).tolist()])


class CornerEditor(Viewer):
    def __init__(
        self, image: Image.Image, extent: Sequence[float], corners: Any, changed: Callable[[Any], object]
    ) -> None:
        super().__init__(image, extent, np.array(corners, float))
        self.changed = changed

    def release(self) -> None:
        assert self.points is not None
        self.changed(self.points.tolist())

    def grasp(self, point: Floats, handle: int | None) -> None:
        self.handle, self.start = handle, point

    def drag(self, point: Floats) -> None:
        if self.handle is None or self.before is None:
            return
        moved = self.before.copy()
        moved[self.handle] = np.clip(
            moved[self.handle] + point - self.start, self.home - self.span / 2, self.home + self.span / 2
        )
        sides = np.roll(moved, -1, 0) - moved
        (x, y), (next_x, next_y) = sides.T, np.roll(sides, -1, 0).T
        if (x * next_y - y * next_x > LEAST_SINE * np.hypot(x, y) * np.hypot(next_x, next_y)).all():  # still convex
            self.points = moved
