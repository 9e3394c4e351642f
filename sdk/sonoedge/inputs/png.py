"""What Pillow does not tell about a PNG file."""

from collections.abc import Iterator
from typing import BinaryIO

START = b"\x89PNG\r\n\x1a\n"
NEEDED = (b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"IEND", b"acTL", b"fcTL", b"fdAT")


def is_cut(file: BinaryIO) -> bool:
    return all(kind != b"IEND" for kind, _, _ in _chunks(file))


def significant_bits(file: BinaryIO) -> int:
    return next(iter(_content(file, b"sBIT")), 16)


def without_metadata(file: BinaryIO) -> tuple[bytes, bytes]:
    """The file with only what its pixels need, and its EXIF."""
    kept = [START]
    for kind, start, length in _chunks(file):
        if kind in NEEDED:
            file.seek(start)
            kept.append(file.read(length + 12))
    return b"".join(kept), _content(file, b"eXIf")


def _content(file: BinaryIO, wanted: bytes) -> bytes:
    return next((file.read(length) for kind, _, length in _chunks(file) if kind == wanted), b"")


def _chunks(file: BinaryIO) -> Iterator[tuple[bytes, int, int]]:
    """Type, start and length of each. The file stands at the chunk's content."""
    start = file.seek(len(START))
    while len(head := file.read(8)) == 8 and head[4:].isalpha():
        length = int.from_bytes(head[:4], "big")
        yield head[4:], start, length
        start = file.seek(start + length + 12)
