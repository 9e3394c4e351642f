"""What differs between a desktop, Android and iOS: the camera, the picker, the share sheet, decoders and the cipher."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from sonoedge import Clip
from sonoedge_app.pages.blocks import Call
from sonoedge_app.pages.context import Wanted
from sonoedge_app.storage.models import Fetch

DECODED_SIDE = 2800  # pixels: the least that a phone's decoder leaves of a large photo's longer side


class Reply(NamedTuple):
    fetch: Fetch | None  # None if the clinician cancelled


class Platform(ABC):
    """`ask` and `share` either open the system's own screen, or return an action that shows one of the app's."""

    reply: Reply | None = None
    trusted_keys: Sequence[Path] = ()

    @abstractmethod
    def ask(self, wanted: Wanted, target: Path) -> Call | None:
        """A camera may write to `target` itself. The answer comes from `poll`."""

    @abstractmethod
    def share(self, path: Path, media_type: str) -> Call | None: ...

    @abstractmethod
    def decode(self, path: Path) -> Path | Image.Image | Clip: ...

    @abstractmethod
    def locale(self) -> str: ...

    @abstractmethod
    def seal(self, key: bytes, nonce: bytes, plain: bytes) -> bytes: ...

    @abstractmethod
    def unseal(self, key: bytes, nonce: bytes, sealed: bytes) -> bytes | None: ...

    def stretch(self, secret: bytes, salt: bytes, rounds: int) -> bytes:
        return hashlib.pbkdf2_hmac("sha256", secret, salt, rounds)  # OpenSSL's, which both phone builds have

    def poll(self) -> Reply | None:
        """The answer to `ask`, once."""
        reply = self.reply
        if reply:
            self.reply = None
        return reply

    def insets(self) -> tuple[float, float, float, float]:
        """The pixels under the system's bars, at the left, top, right and bottom."""
        return 0, 0, 0, 0
