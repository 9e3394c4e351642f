"""Inputs that a host program holds in memory, in the forms that the decoders take."""

import os
from typing import Any, Protocol

import numpy as np
from PIL import Image

from sonoedge.errors import InputError


class BinaryFile(Protocol):
    def read(self) -> bytes: ...


def in_memory(source: Any, name: str) -> Any:
    """A binary file or a flat buffer becomes bytes, and a buffer with rows an array. Anything else passes through."""
    if isinstance(source, str | os.PathLike | bytes | Image.Image):
        return source
    if isinstance(source, np.ndarray):  # `np.frombuffer` and `cv2.imencode` give a file's bytes as a flat array
        return source.tobytes() if source.ndim == 1 and source.dtype == np.uint8 else source
    try:
        view = memoryview(source)
    except (TypeError, ValueError):
        return _whole(source, name) if hasattr(source, "read") else source
    with view:
        return np.array(view) if view.ndim > 1 else view.tobytes()


def _whole(file: Any, name: str) -> bytes:
    """From its start, since a file that was just written stands at its end. A pipe is read from where it stands."""
    try:
        if hasattr(file, "seekable") and file.seekable():
            file.seek(0)
        data = file.read()
    except UnicodeDecodeError:
        data = ""
    except (OSError, ValueError) as error:
        raise InputError(f'Cannot read {name} ({error}). Pass a file that is open in mode "rb".') from error
    if not isinstance(data, bytes | bytearray):
        raise InputError(f'{name} gives {type(data).__name__}, not bytes. Pass a file that is open in mode "rb".')
    if _holds_two(data):
        raise InputError(
            f"{name} holds two pictures, one after the other, and the first may be another patient's. "
            "Use a new buffer for each, or empty it with seek(0) and truncate()."
        )
    return bytes(data)


def _holds_two(data: bytes | bytearray) -> bool:
    """A buffer that is written to again keeps its earlier picture, and a decoder would read only that one."""
    if data.startswith(b"\xff\xd8"):  # a camera's gain map follows likewise, but is declared
        return b"\xff\xd9" + data[:4] in data and b"MPF\0" not in data
    if data.startswith(b"\x89PNG"):
        return b"IEND\xaeB`\x82\x89PNG" in data
    if data.startswith(b"DICM", 128):
        return data.find(data[128:140], 140) > 0
    if data.startswith(b"WEBP", 8):
        return data.startswith(b"RIFF", 8 + int.from_bytes(data[4:8], "little"))
    return data.startswith(b"BM") and data.startswith(b"BM", int.from_bytes(data[2:6], "little") or len(data))
