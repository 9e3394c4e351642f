"""A browser, through Pyodide. mobile_app/web draws the pages, and calls `Session` with JSON and buffers."""

import io
import json
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from PIL import Image

from sonoedge import Capture, Clip, InputError, write_whole
from sonoedge_app.pages.blocks import Call, to_plain
from sonoedge_app.pages.context import Ask, Share, go
from sonoedge_app.pages.navigator import Navigator
from sonoedge_app.text import language

FRAMES = b"sonoedge frames\n"  # and then a zip of them


class Browser:
    """`cipher` is JavaScript's. The browser's own is asynchronous, and Pyodide has no OpenSSL."""

    trusted_keys: Sequence[Path] = ()

    def __init__(self, locale: str, cipher: Any) -> None:
        self._locale, self._cipher = locale, cipher

    def locale(self) -> str:
        return self._locale

    def decode(self, path: Path) -> Path | Clip:
        """The browser has already decoded whatever the SDK cannot."""
        with path.open("rb") as file:
            return Clip(_frames(path)) if file.read(len(FRAMES)) == FRAMES else path

    def stretch(self, secret: bytes, salt: bytes, rounds: int) -> bytes:
        return bytes(self._cipher.stretch(secret, salt, rounds).to_bytes())

    def seal(self, key: bytes, nonce: bytes, plain: bytes) -> bytes:
        return bytes(self._cipher.seal(key, nonce, plain).to_bytes())

    def unseal(self, key: bytes, nonce: bytes, sealed: bytes) -> bytes | None:
        plain = self._cipher.unseal(key, nonce, sealed)
        return None if plain is None else bytes(plain.to_bytes())


class Session:
    def __init__(self, folder: str, locale: str, cipher: Any) -> None:
        self._navigator = Navigator(Path(folder), Browser(locale, cipher))
        self._context = self._navigator.context
        self._asked: Ask | None = None

    def start(self) -> str:
        return self._act(self._navigator.starting)

    def act(self, call: str, values: str) -> str:
        return self._act(_call(call), *json.loads(values))

    def was_away(self, seconds: float) -> str:
        self._navigator.was_away(seconds)
        return self._screen(None)

    def answer(self, files: Any, is_clip: bool, problem: str) -> str:
        """What was asked for: a file, a clip's frames, why there is neither, or nothing if the clinician cancelled."""

        def fetch(target: Path) -> None:
            if problem:
                raise InputError(problem)
            with write_whole(target) as file:
                file.write(_joined(files) if is_clip else files[0].to_bytes())

        asked, self._asked = self._asked, None
        return self._act(asked.then, fetch if problem or len(files) else None) if asked else self._screen(None)

    def picture(self, source: str) -> bytes | None:
        image = self._navigator.picture(_call(source))
        if image is None:
            return None
        image.save(png := io.BytesIO(), "PNG", compress_level=0)
        return png.getvalue()

    def aim(self, rgba: Any, width: int, height: int) -> str:
        """For the viewfinder: the screen's outline in one frame, and why the frame would make a poor photo."""
        frame = Image.frombytes("RGBA", (width, height), rgba.to_bytes()).convert("RGB")
        awaited = self._context.visit.draft.awaited
        assert awaited is not None
        capture = Capture(self._context.clinic.models.model, awaited.view, lambda: frame)
        scan, codes = capture.scan, capture.reasons
        if not codes and scan.source != "photo":  # no screen was seen around it
            codes = ["no_scan"]
        if not codes and capture.image:
            codes = [code for code in capture.cut((0, 0, *capture.image.size))[1] if code == "glare"]
        outline = scan.display or scan.area if scan.source == "photo" else None
        return json.dumps({"outline": outline, "reasons": [{"code": c, "advice": language.reason(c)} for c in codes]})

    def _act(self, call: Call, *values: Any) -> str:
        return self._screen(self._navigator.act(call, *values))

    def _screen(self, request: Ask | Share | None) -> str:
        context, page = self._context, self._navigator.page()
        is_open = not (context.locked or context.failure)
        is_home = is_open and len(context.stack) == 1
        screen = {
            "page": to_plain(page),
            "language": language.current,
            "isOpen": is_open,
            "isHome": is_home,
            "hasPatients": is_home and bool(context.history.search(limit=1)),
            "backUp": to_plain(go("backups")) if is_open else None,
        }
        if isinstance(request, Ask):
            self._asked, screen["wanted"] = request, request.wanted
        elif request:
            screen["share"] = {"path": str(request.path), "type": request.media_type}
        return json.dumps(screen)


def _call(text: str) -> Call:
    plain = json.loads(text)
    return Call(plain["name"], tuple(plain["args"]))


def _joined(frames: Any) -> bytes:
    with zipfile.ZipFile(joined := io.BytesIO(), "w") as archive:
        for number, frame in enumerate(frames):
            archive.writestr(str(number), frame.to_bytes())
    return FRAMES + joined.getvalue()


def _frames(path: Path) -> Iterator[bytes]:
    with zipfile.ZipFile(path) as archive:
        yield from map(archive.read, archive.namelist())
