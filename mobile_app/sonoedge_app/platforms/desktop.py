"""A desktop: the app's own file browser, and a webcam."""

import locale
from collections.abc import Sequence
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from sonoedge_app.pages.blocks import Call
from sonoedge_app.pages.context import Wanted, do
from sonoedge_app.platforms import Platform, files, webcam
from sonoedge_app.text.language import _

WINDOWS_NAMES = {"Chinese": "zh", "French": "fr", "Spanish": "es"}


class Desktop(Platform):
    def __init__(self, camera: int | str = 0, trusted_keys: Sequence[Path] = ()) -> None:
        self.camera, self.trusted_keys = camera, trusted_keys

    def ask(self, wanted: Wanted, target: Path) -> Call:
        if wanted == "photo":
            return do(webcam.open_webcam, str(self.camera), busy=_("Opening the camera…"))
        return do(files.open_browser, wanted)

    def share(self, path: Path, media_type: str) -> Call:
        return do(files.open_browser, "folder", str(path))

    def decode(self, path: Path) -> Path:
        return path

    def locale(self) -> str:
        name = locale.getlocale()[0] or "en"
        return next((code for start, code in WINDOWS_NAMES.items() if name.startswith(start)), name)

    def seal(self, key: bytes, nonce: bytes, plain: bytes) -> bytes:
        return AESGCM(key).encrypt(nonce, plain, None)

    def unseal(self, key: bytes, nonce: bytes, sealed: bytes) -> bytes | None:
        try:
            return AESGCM(key).decrypt(nonce, sealed, None)
        except InvalidTag:
            return None
