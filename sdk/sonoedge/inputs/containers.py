"""Whether a container ends before its last part does. A decoder shows what there is, and says nothing.

A length in a header may be wrong, or never have been filled in, so the parts themselves are followed to the end.
"""

import re
from collections.abc import Callable
from typing import BinaryIO

from sonoedge.inputs.formats import size_of

BLOCK = 4096  # of a disk; fewer zeros may be padding
UNSET = (0, 0xFFFFFFFF)
SEGMENT, CLUSTER, CUES = 0x18538067, 0x1F43B675, 0x1C53BB6B
ASF_PARTS = (b"\x30\x26\xb2\x75", b"\x36\x26\xb2\x75", b"\x90\x08\x00\x33")  # header, data, index
TS_PACKET, PACK_START, PACK_REACH = 188, b"\x00\x00\x01\xba", 2**17


def is_cut(file: BinaryIO, kind: str | None) -> bool:
    try:
        return kind is not None and kind in CHECKS and CHECKS[kind](file, size_of(file))
    finally:
        file.seek(0)


def _read(file: BinaryIO, offset: int, length: int) -> bytes:
    file.seek(offset)
    return file.read(length)


def _ends_blank(file: BinaryIO, size: int, length: int = 32) -> bool:
    """Whether the file ends in zeros, as an interrupted copy does if its space was reserved at the start."""
    return not any(_read(file, max(size - length, 0), length))


def _avi(file: BinaryIO, size: int) -> bool:
    offset, frames_end, indexed = 0, 0, False
    while offset < size:
        head = _read(file, offset, 12)
        kind, length = head[:4], int.from_bytes(head[4:8], "little")
        if len(head) < 8 or not re.fullmatch(rb"[\w ]{4}", kind):
            unfinished = offset < frames_end if frames_end else not indexed
            return unfinished and (frames_end > size or _ends_blank(file, size))
        if kind in (b"RIFF", b"LIST"):
            if head[8:] == b"movi" and length not in UNSET:
                frames_end = offset + 8 + length
            offset += 12
        elif offset + 8 + length > size:
            return bool(re.fullmatch(rb"\d\d\w\w|idx1|ix\d\d|JUNK", kind)) or offset < frames_end or not frames_end
        else:
            if kind == b"idx1":  # the index, which is written last
                frames_end, indexed = offset, True
            offset += 8 + length + length % 2
    return frames_end > size + 1


def _mov(file: BinaryIO, size: int) -> bool:
    """A wrong length after the index is ignored, since the index itself says where the frames are."""
    offset, indexed, fragmented, kind = 0, False, False, b""
    while offset < size:
        head = _read(file, offset, 16)
        if len(head) < 8:
            return kind == b"moof" or not indexed
        kind, length = head[4:8], int.from_bytes(head[:4], "big")
        length = int.from_bytes(head[8:], "big") if length == 1 else length
        if length < 8:  # it reaches the end of the file
            return fragmented and not any(head)
        if offset + length > size:
            return kind in (b"moov", b"moof", b"mfra", b"sidx") or not indexed
        offset, indexed = offset + length, indexed or kind == b"moov"
        fragmented = kind == b"moof" or (fragmented and kind != b"mfra")
    return kind == b"moof" or not indexed


def _heic(file: BinaryIO, size: int) -> bool:
    """This format's decoder notices a cut itself, but would read an end of zeros as data."""
    offset, head = 0, b""
    while offset < size and (length := int.from_bytes((head := _read(file, offset, 8))[:4], "big")) >= 8:
        offset += length
    return head[4:] == b"mdat" and _ends_blank(file, size, BLOCK)


def _webp(file: BinaryIO, size: int) -> bool:
    end = 8 + int.from_bytes(_read(file, 4, 4), "little")
    return end > size or _ends_blank(file, end, BLOCK)


def _matroska(file: BinaryIO, size: int) -> bool:
    offset, ends, has_frames = 0, {SEGMENT: 0, CLUSTER: 0}, False
    while offset < size and not 0 < ends[SEGMENT] == offset:
        head = _read(file, offset, 12).ljust(12, b"\xff")
        id_width = 9 - head[0].bit_length()
        if id_width > 4 or not head[id_width]:
            return ends[SEGMENT] > size or _ends_blank(file, size)
        width = 9 - head[id_width].bit_length()
        unknown = (1 << 7 * width) - 1
        kind = int.from_bytes(head[:id_width], "big")
        length = int.from_bytes(head[id_width : id_width + width], "big") & unknown
        offset += id_width + width
        if kind in ends:
            ends[kind], has_frames = 0 if length == unknown else offset + length, kind == CLUSTER
        else:
            offset += length
            if kind == CUES and has_frames:  # the index, which is written last
                return offset > size
    return max(offset, *ends.values()) > size


def _asf(file: BinaryIO, size: int) -> bool:
    offset = 0
    while (head := _read(file, offset, 24)).startswith(ASF_PARTS):
        offset += max(int.from_bytes(head[16:], "little"), 24)
        if offset > size:
            return True
    return 0 < offset < size - 24 and not any(head)  # blank where the index should be


def _program_stream(file: BinaryIO, size: int) -> bool:
    tail = _read(file, max(size - PACK_REACH, 0), PACK_REACH)
    offset = tail.rfind(PACK_START)
    if offset < 0:
        return _ends_blank(file, size)
    if offset + 14 > len(tail):
        return True
    offset += 14 + (tail[offset + 13] & 7) if tail[offset + 4] >> 6 == 1 else 12  # MPEG-2's header, or MPEG-1's
    while re.match(rb"\x00\x00\x01[\xbb-\xff]", tail[offset : offset + 4]):
        offset += 6 + int.from_bytes(tail[offset + 4 : offset + 6], "big")
    return offset > len(tail) or (len(tail) - offset > BLOCK and not any(tail[offset:]))


def _transport_stream(file: BinaryIO, size: int) -> bool:
    last = _read(file, (size - 1) // TS_PACKET * TS_PACKET, TS_PACKET)
    return len(last) < TS_PACKET if last.startswith(b"G") else not any(last)


def _gif(file: BinaryIO, size: int) -> bool:
    def past_colours(offset: int, flags: bytes) -> int:
        return offset + (3 * 2 ** (1 + (flags[0] & 7)) if flags >= b"\x80" else 0)

    if _read(file, size - 2, 2) == b"\0;":
        return False
    offset = past_colours(13, _read(file, 10, 1))
    while (head := _read(file, offset, 10)).startswith((b"!", b",")):
        offset = offset + 2 if head.startswith(b"!") else past_colours(offset + 11, head[9:])
        while (length := _read(file, offset, 1)) > b"\0":
            offset += 1 + length[0]
        offset += 1
    return not head.startswith(b";")


CHECKS: dict[str, Callable[[BinaryIO, int], bool]] = {
    "avi": _avi,
    "mov": _mov,
    "matroska": _matroska,
    "asf": _asf,
    "mpeg": _program_stream,
    "mpegts": _transport_stream,
    "gif": _gif,
    "heic": _heic,
    "webp": _webp,
}
