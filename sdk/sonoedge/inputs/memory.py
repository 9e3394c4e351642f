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
    return bytes(data)
