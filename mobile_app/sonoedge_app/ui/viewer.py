"""A picture that two fingers or a wheel can zoom, with handles that one finger can drag."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from kivy.graphics import Color, InstructionGroup, SmoothEllipse, SmoothLine
from kivy.metrics import dp
from kivy.uix.stencilview import StencilView
from numpy.typing import NDArray
from PIL import Image

from sonoedge_app.text.palette import MARK, STAGE
from sonoedge_app.ui.base import TARGET, Picture, rgba

Floats = NDArray[np.floating[Any]]

MOST_ZOOM, WHEEL_ZOOM = 8.0, 1.2
RIM = 16  # around the picture, so that a handle on its edge can be held
FLIP = np.array([1.0, -1.0])  # a picture's rows run down, and the window's up


class Viewer(Picture, StencilView):
    """Points are in pixels of the original, whose size is `extent`. A subclass says what one finger does."""

    def __init__(self, image: Image.Image, extent: Sequence[float], points: Floats | None) -> None:
        self.extent, self.points = np.array(extent, float), points
        seen = np.vstack([[0, 0], self.extent, *([] if points is None else points)])  # a corner may be off the photo
        self.span, self.home = np.ptp(seen, axis=0), (seen.min(0) + seen.max(0)) / 2
        self.zoom, self.middle = 1.0, self.home
        self.fingers: dict[Any, Floats] = {}
        self.pinching, self.before, self.marks = False, points, InstructionGroup()
        super().__init__(image)
        self.canvas.add(self.marks)

    def grasp(self, point: Floats, handle: int | None) -> None:
        raise NotImplementedError

    def drag(self, point: Floats) -> None:
        raise NotImplementedError

    def release(self) -> None:
        """The last finger has lifted."""

    @property
    def scale(self) -> float:
        room = np.maximum(np.array(self.size) - 2 * dp(RIM), 1)
        return float(self.zoom * (room / self.span).min())

    def to_screen(self, points: Floats) -> Floats:
        return np.asarray(self._centre + (points - self.middle) * FLIP * self.scale)

    def to_picture(self, place: Floats) -> Floats:
        return np.asarray(self.middle + (place - self._centre) * FLIP / self.scale)

    def place(self, *_changed: object) -> None:
        self.frame.pos = self.to_screen(self.extent * (0, 1)).tolist()
        self.frame.size = (self.extent * self.scale).tolist()
        self.marks.clear()
        if self.points is None:
            return
        corners = self.to_screen(self.points)
        for ink, width, radius in ((f"{STAGE}b0", 2.4, 15.0), (MARK, 1.2, 13.0)):
            self.marks.add(Color(*rgba(ink)))
            for start, end in zip(corners, np.roll(corners, 1, 0), strict=True):
                self.marks.add(SmoothLine(points=[*start.tolist(), *end.tolist()], width=dp(width)))
                self.marks.add(SmoothEllipse(pos=(start - dp(radius)).tolist(), size=(dp(2 * radius),) * 2))

    def on_touch_down(self, touch: Any) -> bool:
        if not self.collide_point(*touch.pos):
            return False
        place = np.array(touch.pos)
        if touch.is_mouse_scrolling:
            self._zoom(WHEEL_ZOOM if touch.button == "scrolldown" else 1 / WHEEL_ZOOM, place, place)
            return True
        touch.grab(self)
        self.fingers[touch.uid] = place
        if len(self.fingers) == 1:
            self.before, self.pinching = self.points, False
            self.grasp(self.to_picture(place), self._handle_at(place))
        else:  # the first finger was the start of a pinch, so what it moved goes back
            self.points, self.pinching = self.before, True
            self.place()
        return True

    def on_touch_move(self, touch: Any) -> bool:
        if touch.grab_current is not self:
            return False
        earlier = np.array(list(self.fingers.values()))
        self.fingers[touch.uid] = np.array(touch.pos)
        later = np.array(list(self.fingers.values()))
        if not self.pinching:
            self.drag(self.to_picture(later[0]))
            self.place()
        elif len(later) > 1:
            apart_before, apart_now = (max(float(np.hypot(*(pair[0] - pair[1]))), 1) for pair in (earlier, later))
            self._zoom(apart_now / apart_before, earlier[:2].mean(0), later[:2].mean(0))
        return True

    def on_touch_up(self, touch: Any) -> bool:
        if touch.grab_current is not self:
            return False
        touch.ungrab(self)
        del self.fingers[touch.uid]
        if not self.fingers:
            self.release()
            self.place()
        return True

    @property
    def _centre(self) -> Floats:
        return np.array([self.x + self.width / 2, self.y + self.height / 2])

    def _handle_at(self, place: Floats) -> int | None:
        if self.points is None:
            return None
        distances = np.abs(self.to_screen(self.points) - place).max(1)
        return int(distances.argmin()) if distances.min() <= dp(TARGET / 2 + 4) else None

    def _zoom(self, factor: float, start: Floats, end: Floats) -> None:
        """What lay under `start` comes to lie under `end`."""
        held = self.to_picture(start)
        self.zoom = min(max(self.zoom * factor, 1), MOST_ZOOM)
        slack = self.span / 2 * (1 - 1 / self.zoom)
        self.middle = np.clip(self.middle + held - self.to_picture(end), self.home - slack, self.home + slack)
        self.place()
