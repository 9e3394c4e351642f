"""A desktop's webcam, with a live view."""

import threading
from typing import TYPE_CHECKING, Any

from kivy.clock import Clock
from PIL import Image

from sonoedge import InputError
from sonoedge.errors import needs_extra
from sonoedge_app.language import _
from sonoedge_app.library import Fetch
from sonoedge_app.platforms import Reply
from sonoedge_app.widgets.base import Picture, Text
from sonoedge_app.widgets.controls import Button
from sonoedge_app.widgets.page import Page

if TYPE_CHECKING:
    from sonoedge_app.app import Sonoedge

BEST_SIZE = (1920, 1080)  # a camera gives the nearest that it has


class Webcam:
    def __init__(self, app: "Sonoedge", camera: int | str, reply: Reply) -> None:
        self.app, self.camera, self.reply = app, camera, reply
        self.closed = threading.Event()

    def open(self) -> None:
        def failed(error: BaseException) -> None:
            self.reply(None)
            self.app.report(error)

        self.app.work(_("Opening the camera…"), self._connect, self._begin, failed)

    def _connect(self) -> Any:
        with needs_extra("app"):
            import cv2

        device = cv2.VideoCapture(self.camera)
        device.set(cv2.CAP_PROP_FRAME_WIDTH, BEST_SIZE[0])
        device.set(cv2.CAP_PROP_FRAME_HEIGHT, BEST_SIZE[1])
        if not self._read(device):
            device.release()
            raise InputError(_("No camera was found. Connect one, or choose a photo."))
        return device

    def _read(self, device: Any) -> bool:
        worked, pixels = device.read()
        if worked:
            self.frame = Image.fromarray(pixels[..., ::-1])
        return bool(worked)

    def _begin(self, device: Any) -> None:
        def watch() -> None:
            while not self.closed.is_set() and self._read(device):
                pass
            device.release()

        threading.Thread(target=watch, daemon=True).start()
        self.app.show(self._screen)
        Clock.schedule_interval(self._refresh, 1 / 15)

    def _screen(self) -> Page:
        def take() -> None:
            frame = self.frame
            self._close(lambda target: frame.save(target, "PNG", compress_level=1))

        self.view = Picture(self.frame)
        hint = Text(_("Freeze the scan, and fill the photo with the screen."), 16, bold=True)
        shutter = Button(_("Take the photo"), take, icon="photo_camera")
        return Page(_("Take a photo"), [hint], [shutter], back=lambda: self._close(None), stage=self.view)

    def _refresh(self, _seconds: float) -> bool:
        if self.view.image is not self.frame:
            self.view.show(self.frame)
        return not self.closed.is_set()

    def _close(self, fetch: Fetch | None) -> None:
        self.closed.set()
        self.reply(fetch)
