"""A desktop's webcam, with a live view."""

import threading

from PIL import Image

from sonoedge import InputError
from sonoedge_app.pages.blocks import Button, Page, Stage, Text
from sonoedge_app.pages.context import Context, back_button, do, register
from sonoedge_app.platforms.files import answer_with
from sonoedge_app.text.language import _

BEST_SIZE = (1920, 1080)  # a camera gives the nearest that it has


class Webcam:
    def __init__(self, camera: int | str) -> None:
        import cv2  # which is slow to load

        self.device, self.closed = cv2.VideoCapture(camera), threading.Event()
        self.device.set(cv2.CAP_PROP_FRAME_WIDTH, BEST_SIZE[0])
        self.device.set(cv2.CAP_PROP_FRAME_HEIGHT, BEST_SIZE[1])
        if not self._read():
            self.device.release()
            raise InputError(_("No camera was found. Connect one, or choose a photo."))
        threading.Thread(target=self._watch, daemon=True).start()

    def _read(self) -> bool:
        worked, pixels = self.device.read()
        if worked:
            self.frame = Image.fromarray(pixels[..., ::-1])
        return bool(worked)

    def _watch(self) -> None:
        while not self.closed.is_set() and self._read():
            pass
        self.device.release()


@register
def open_webcam(context: Context, camera: str) -> None:
    context.form["webcam"] = Webcam(int(camera) if camera.isdecimal() else camera)
    context.go("webcam")


@register
def webcam(context: Context) -> Page:
    hint = Text(_("Freeze the scan, and fill the photo with the screen."), "strong")
    shutter = Button(_("Take the photo"), do(close_webcam, "keep"), icon="photo_camera")
    stage = Stage(do(webcam_frame), "live")
    return Page(_("Take a photo"), [hint], [shutter], back=back_button(do(close_webcam)), stage=stage)


@register
def webcam_frame(context: Context) -> Image.Image | None:
    camera: Webcam | None = context.form.get("webcam")
    return camera.frame if camera else None


@register
def close_webcam(context: Context, keep: str = "") -> None:
    camera: Webcam = context.form.pop("webcam")
    camera.closed.set()
    frame = camera.frame
    answer_with(context, (lambda target: frame.save(target, "PNG", compress_level=1)) if keep else None)
