"""iOS, through pyobjus and the classes in ios/. Pictures cross as files."""

import base64
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from PIL import Image
from pyobjus import autoclass

from sonoedge import Clip, InputError, file_kind, frame_times
from sonoedge_app.pages.context import Wanted
from sonoedge_app.pages.trouble import unreadable
from sonoedge_app.platforms import DECODED_SIDE, Platform, Reply
from sonoedge_app.text.language import _

WAITING, CHOSEN, CANCELLED, FAILED = range(4)  # as SonoDevice.m has them


class Ios(Platform):
    def __init__(self, folder: Path) -> None:
        self.device = autoclass("SonoDevice").alloc().init()
        self.cipher = autoclass("SonoCipher").alloc().init()
        folder.mkdir(parents=True, exist_ok=True)
        if not self.device.keepOutOfBackups_(str(folder)):
            raise OSError(f"{folder} cannot be kept out of iCloud backups.")

    def ask(self, wanted: Wanted, target: Path) -> None:
        self.device.ask_into_(wanted, str(target))

    def poll(self) -> Reply | None:
        def fetch(_target: Path) -> None:
            if state == FAILED:
                raise InputError(_("This device has no app that can do that."))

        state = self.device.state()
        return None if state == WAITING else Reply(None if state == CANCELLED else fetch)

    def share(self, path: Path, media_type: str) -> None:
        self.device.share_(str(path))

    def decode(self, path: Path) -> Path | Image.Image | Clip:
        kind = file_kind(path)
        if kind == "dicom":
            raise InputError(unreadable())
        if kind in ("heic", "webp"):  # kivy-ios builds Pillow without WebP
            return _written(lambda png: self.device.writePhoto_side_to_(str(path), float(DECODED_SIDE), png))
        return Clip(self._frames(path)) if kind == "video" else path

    def seal(self, key: bytes, nonce: bytes, plain: bytes) -> bytes:
        sealed = _in_place(self.cipher.seal_key_nonce_, key, nonce, plain)
        if sealed is None:
            raise OSError("iOS could not encrypt the backup.")
        return sealed

    def unseal(self, key: bytes, nonce: bytes, sealed: bytes) -> bytes | None:
        return _in_place(self.cipher.unseal_key_nonce_, key, nonce, sealed)

    def verify(self, key: bytes, signature: bytes, message: bytes) -> bool:
        texts = (base64.b64encode(each).decode() for each in (signature, key, message))
        return bool(self.cipher.verify_key_message_(*texts))

    def locale(self) -> str:
        return str(self._surroundings()["language"])

    def insets(self) -> tuple[float, float, float, float]:
        left, top, right, bottom = self._surroundings()["insets"]
        return left, top, right, bottom

    def _surroundings(self) -> Any:
        return json.loads(self.device.surroundings().UTF8String())

    def _frames(self, path: Path) -> Iterator[Image.Image]:
        for moment in frame_times(self.device.secondsOf_(str(path))):
            yield _written(lambda png, at=moment: self.device.writeFrameOf_at_to_(str(path), at, png))


def _written(write: Any) -> Image.Image:
    with tempfile.TemporaryDirectory() as folder:
        png = Path(folder, "decoded.png")
        if not write(str(png)):
            raise InputError(unreadable())
        with Image.open(png) as image:
            return image.convert("RGB")


def _in_place(change: Any, key: bytes, nonce: bytes, data: bytes) -> bytes | None:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "segment")).write_bytes(data)
        worked = change(str(path), base64.b64encode(key).decode(), base64.b64encode(nonce).decode())
        return path.read_bytes() if worked else None
