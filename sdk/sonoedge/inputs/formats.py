"""Telling files apart by their first bytes, since scanners and messengers give them any name."""

import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, TypeVar, cast

from sonoedge.errors import Error, InputError
from sonoedge.inputs.memory import in_memory

File = str | os.PathLike[str] | bytes
Given = TypeVar("Given")

FROM_SCANNER = "from_scanner"  # in an image's `info`, when its file says that it is no photo
FROM_CAMERA = "from_camera"  # likewise, when its file records an exposure time
HEAD = 400
# Each video is named by FFmpeg's demuxer for it. The first match counts.
SIGNATURES = {
    # Old scanners write no preamble.
    "dicom": rb".{128}DICM|\x08\x00[\x00\x01\x05\x08\x12\x16]\x00(?:UL|CS|DA|UI|.\x00\x00\x00)"
    rb"|\x02\x00[\x00\x01\x02]\x00(?:UL|OB|UI)|\x00\x08\x00[\x00\x05\x08](?:UL|CS)",
    "heic": rb"....ftyp(?:hei[cxms]|hev[cx]|m[is]f1)",
    "webp": rb"RIFF....WEBP",
    "mov": rb"....(?:ftyp(?!avi[fs])|moov|mdat)|\x00\x00..(?:wide|free|skip)",
    "avi": rb"RIFF....AVI ",
    "mpeg": rb"\x00\x00\x01\xba",
    "mpegvideo": rb"\x00\x00\x01\xb3",
    "gif": rb"GIF8[79]a",
    "mpegts": rb"G\x40.{186}G.{187}G",
    "matroska": rb"\x1a\x45\xdf\xa3",
    "asf": rb"\x30\x26\xb2\x75",
}
VIDEOS = SIGNATURES.keys() - {"dicom", "heic", "webp"}


def format_of(file: BinaryIO) -> str | None:
    """None for most stills that Pillow knows, and for anything else."""
    head = file.read(HEAD)
    file.seek(0)
    return next((name for name, signature in SIGNATURES.items() if re.match(signature, head, re.DOTALL)), None)


@dataclass(frozen=True)
class OpenPath(os.PathLike[str]):
    """A path whose file is open already, so that every reader sees the same file."""

    path: str
    file: BinaryIO

    def __fspath__(self) -> str:
        return self.path


@contextmanager
def kept_open(source: Given, name: str) -> Iterator[Given | OpenPath]:
    """Open a path once, for all the readers in the block. A buffer or a binary file becomes bytes."""
    if isinstance(source, str | os.PathLike):
        path = os.fspath(cast(str, source))
        with opened(path, name) as file:
            yield OpenPath(path, file)
    else:
        yield in_memory(source, name)


@contextmanager
def opened(source: File, name: str) -> Iterator[BinaryIO]:
    """The file, at its start."""
    if isinstance(source, OpenPath):
        source.file.seek(0)
        yield source.file
        return
    try:
        file: BinaryIO = io.BytesIO(source) if isinstance(source, bytes) else Path(source).open("rb")  # noqa: SIM115
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise InputError(f"Cannot open {name}: {cause}. Give the path of an image or a clip.") from error
    with file:
        yield file


def size_of(file: BinaryIO) -> int:
    position, size = file.tell(), file.seek(0, io.SEEK_END)
    file.seek(position)
    return size


@contextmanager
def explained(name: str) -> Iterator[None]:
    """Whatever a decoder raises, as one line."""
    try:
        yield
    except Error:
        raise
    except MemoryError:
        raise InputError(f"There is not enough free memory to read {name}. Shrink it first.") from None
    except Exception as error:  # a broken file can fail in any way
        raise damaged(name, getattr(error, "strerror", None) or error) from error


def cut_short(name: str) -> InputError:
    return damaged(name, "it is cut short")


def damaged(name: str, cause: object) -> InputError:
    return InputError(f"{name} is damaged ({' '.join(str(cause).split()):.160}). Save or copy it again.")
