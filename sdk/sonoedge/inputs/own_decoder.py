"""For a host that decodes some files itself, as a phone does HEIC and video."""

import os
from typing import BinaryIO

from sonoedge.inputs.containers import is_cut
from sonoedge.inputs.formats import VIDEOS, cut_short, format_of, opened, size_of
from sonoedge.inputs.limits import check_clip

FRAMES_PER_SECOND, MOST_FRAMES = 10, 150


def file_kind(path: str | os.PathLike[str]) -> str:
    """By its first bytes: "video", "heic", "webp", "dicom" or "other". One of the first three is refused if cut.

    A system's decoder would show what is left of such a file without a word.

    >>> sonoedge.file_kind(sonoedge.SAMPLE)
    'other'
    """
    with opened(path, "the file") as file:
        kind = format_of(file)
        if is_cut(file, kind) or (kind in ("mov", "heic") and _ends_inside_its_pictures(file)):
            raise cut_short("The file")
    return "other" if kind in (None, "gif") else "video" if kind in VIDEOS else str(kind)


def frame_times(seconds: float) -> list[float]:
    """When to take frames from a clip of this length, for a decoder that must seek for each. A long clip is refused.

    >>> sonoedge.frame_times(0.2)
    [0.0, 0.1]
    """
    check_clip("The clip", seconds)
    count = max(min(round(seconds * FRAMES_PER_SECOND), MOST_FRAMES), 1)
    return [seconds * number / count for number in range(count)]


def _ends_inside_its_pictures(file: BinaryIO) -> bool:
    """`is_cut` leaves this to the SDK's own decoders, which a host's cannot be trusted to match."""
    offset, size = 0, size_of(file)
    while offset < size:
        file.seek(offset)
        head = file.read(16)
        length = int.from_bytes(head[:4], "big")
        length = int.from_bytes(head[8:], "big") if length == 1 else length
        if length < 8:  # it reaches the end of the file
            return False
        offset += length
        if offset > size and head[4:8] == b"mdat":
            return True
    return False
