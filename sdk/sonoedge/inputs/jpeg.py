"""What Pillow does not tell about a JPEG stream."""

import io
from collections.abc import Iterator
from typing import BinaryIO

from PIL import Image, ImageFile

from sonoedge.inputs.opening import open_image

START, END = b"\xff\xd8\xff", b"\xff\xd9"
FRAMES, SCAN, COMMENT = (0xC0, 0xC1, 0xC2), 0xDA, 0xFE
METADATA = {*range(0xE0, 0xF0), COMMENT} - {0xEE}  # Adobe's segment says how to read the colours
EXIF, BLANK = b"Exif\0\0", bytes(4)


def is_common(data: bytes) -> bool:
    """Whether it is lossy with 8-bit samples, which is all that Pillow reads."""
    return any(marker in FRAMES and data[start + 4] == 8 for marker, start, _ in _segments(data))


def without_metadata(data: bytes) -> tuple[bytes, bytes]:
    """The stream with only what its pixels need, and its EXIF."""
    kept, exif = [START[:2]], b""
    for marker, start, end in _segments(data):
        if marker not in METADATA:
            kept.append(data[start : None if marker == SCAN else end])
        elif data.startswith(EXIF, start + 4):
            exif = exif or data[start + 4 : end]
    return b"".join(kept), exif


def is_cut(file: BinaryIO, loaded: Image.Image) -> bool:
    """For the cuts that Pillow lets pass.

    It decodes a blank end as if it were data, and shows mid-grey for what is missing before an end marker. A host
    program can also have it add that marker.
    """
    file.seek(-len(BLANK), io.SEEK_END)
    corner = loaded.getpixel((loaded.width - 1, loaded.height - 1))
    is_grey = corner in (128, (128, 128, 128))
    if not (is_grey or file.read() == BLANK or ImageFile.LOAD_TRUNCATED_IMAGES):
        return False
    file.seek(0)
    data, _ = without_metadata(file.read())
    end = data.find(END, max(start for _, start, _ in _segments(data)))
    if end < 0 or not is_grey:
        return end < 0
    # Bytes put before the marker change the picture only if the decoder was still short of some.
    return _preview(data[:end] + END) != _preview(data[:end] + bytes(range(128)) * 8 + END)


def _preview(data: bytes) -> bytes:
    image = open_image(io.BytesIO(data), "the image")
    image.draft(image.mode, (1, 1))
    return image.tobytes()


def _segments(data: bytes) -> Iterator[tuple[int, int, int]]:
    """Marker, start and end of each, up to the first scan's."""
    start = 2
    while 0 <= (start := data.find(b"\xff", start)) < len(data) - 4:
        marker = data[start + 1]
        if marker in (0x00, 0xFF):  # stray bytes
            start += 1
            continue
        end = start + 2 + int.from_bytes(data[start + 2 : start + 4], "big")
        yield marker, start, end
        if marker == SCAN:
            return
        start = end
