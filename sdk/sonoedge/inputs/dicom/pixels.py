"""The samples of each frame, as they are stored. Where the header and the data disagree, the data is believed."""

import io
import struct
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate
from pydicom.pixels.decoders.base import get_decoder

from sonoedge.errors import InputError
from sonoedge.inputs import jpeg
from sonoedge.inputs.dicom.header import number, numbers, text
from sonoedge.inputs.formats import VIDEOS, cut_short, damaged, format_of, size_of
from sonoedge.inputs.frame import Frame
from sonoedge.inputs.limits import check_clip, check_pixels
from sonoedge.inputs.opening import open_image

UNDEFINED_LENGTH = 0xFFFFFFFF
ITEM, DELIMITER = b"\xfe\xff\x00\xe0", b"\xfe\xff\xdd\xe0"
JPEG_2000_STARTS = (b"\xff\x4f\xff\x51", b"\x00\x00\x00\x0cjP")
GREY = ("MONOCHROME1", "MONOCHROME2", "PALETTE COLOR")
SLOWEST_FRAME = 2000  # ms; a longer time is a slip in the header

Span = tuple[int, int]  # offset and length


class PixelData:
    """`file` stands at the pixel data, where reading `header` left it. No pixel is decoded until it is asked for."""

    def __init__(self, header: Dataset, file: BinaryIO, name: str) -> None:
        self.header, self.name = header, name
        self.syntax = uid.UID(text(header.file_meta, "TransferSyntaxUID"))
        deflated: Any = getattr(header, "buffer", None)
        self.file: BinaryIO = deflated if self.syntax == uid.DeflatedExplicitVRLittleEndian else file
        self.is_little_endian = header.original_encoding[1] is not False
        self.vr, length = self._element()
        self.start = self.file.tell()

        self.width, self.height = int(number(header, "Columns")), int(number(header, "Rows"))
        if not self.width * self.height:
            raise damaged(name, "it does not give its rows and columns")
        check_pixels(self.width, self.height, name)
        colours = text(header, "PhotometricInterpretation").upper().replace("PALETTE_", "PALETTE ")
        self.samples = int(number(header, "SamplesPerPixel")) or (1 if colours in ("", *GREY) else 3)
        if self.samples == 1:
            self.colours = colours if colours in GREY else "MONOCHROME2"
        else:  # ICT and RCT are undone by JPEG 2000's own decoder
            self.colours = "RGB" if colours in ("", "YBR_ICT", "YBR_RCT", *GREY) else colours
        stored = int(number(header, "BitsStored"))
        self.bits_allocated = int(number(header, "BitsAllocated")) or (16 if stored > 8 else 8)
        self.bits_stored = stored if 0 < stored <= self.bits_allocated else self.bits_allocated
        self.is_signed = number(header, "PixelRepresentation") == 1 and self.samples == 1

        self.is_native = length != UNDEFINED_LENGTH and self.file.read(4) != ITEM
        self.is_video = not self.is_native and self.syntax in uid.MPEGTransferSyntaxes
        self.fragments = [] if self.is_native else self._fragments(self.start + length)
        self.count = self._count_native(length) if self.is_native else len(self.fragments)
        if self.count > 1:
            times = numbers(header, "FrameTimeVector")[: self.count] or [number(header, "FrameTime")] * self.count
            seconds = sum(time for time in times if time <= SLOWEST_FRAME) / 1000
            check_clip(name, seconds, self.count, self.width * self.height)

    def frame(self, index: int) -> tuple[NDArray[Any], str]:
        """Unsigned samples with all their bits, and their photometric interpretation."""
        samples, colours = self.decoded(index)
        return np.asarray(samples), colours

    def decoded(self, index: int) -> tuple[NDArray[Any] | Image.Image, str]:
        """The same, but an RGB JPEG stays as Pillow holds it, as copying it would take half as long as decoding it."""
        options: dict[str, Any] = {
            "rows": self.height,
            "columns": self.width,
            "samples_per_pixel": self.samples,
            "bits_allocated": self.bits_allocated,
            "bits_stored": self.bits_stored,
            "pixel_representation": int(self.is_signed),
            "photometric_interpretation": self.colours.replace("PARTIAL", "FULL"),
            "pixel_keyword": "PixelData",
            "correct_unused_bits": False,
            "raw": True,
        }
        if self.is_native:
            decoder = get_decoder(uid.ExplicitVRLittleEndian if self.is_little_endian else uid.ExplicitVRBigEndian)
            planar = int(number(self.header, "PlanarConfiguration") == 1 and not self.colours.endswith("422"))
            options |= {"planar_configuration": planar, "number_of_frames": self.count, "pixel_vr": self.vr}
            self.file.seek(self.start)
            samples, found = decoder.as_array(self.file, index=index, **options)
        else:
            data = self._joined(self.fragments[index])
            if data.startswith(jpeg.START) and jpeg.is_common(data):
                return self._from_jpeg(data)
            if data.startswith(jpeg.START) and jpeg.END not in data:  # GDCM would end the process
                raise cut_short(self.name)
            options |= {"planar_configuration": 0, "number_of_frames": 1}
            samples, found = get_decoder(self.syntax).as_array(encapsulate([data]), index=0, **options)
        unsigned = samples.astype(f"u{samples.dtype.itemsize}", copy=False)
        return unsigned, "RGB" if found["photometric_interpretation"] == "RGB" else self.colours

    def video(self) -> Iterator[Frame]:
        from sonoedge.inputs import video

        stream = io.BytesIO(self._joined(self.fragments[0]))
        demuxer, bare = format_of(stream), "hevc" if "HEVC" in self.syntax.name else "h264"
        return video.frames(stream, demuxer if demuxer in VIDEOS else bare, self.name)

    def _element(self) -> tuple[str, int]:
        """Its bytes tell whether it names its type, as the transfer syntax may be wrong about that."""
        order, head = "<" if self.is_little_endian else ">", self.file.read(8)
        named = head[4:] in (b"OB\0\0", b"OW\0\0", b"UN\0\0")
        length = self.file.read(4) if named else head[4:]
        if len(length) < 4:
            raise cut_short(self.name)
        if head[:4] != struct.pack(order + "HH", 0x7FE0, 0x0010):
            raise InputError(f"{self.name} has floating-point pixels. Pass an 8-bit or 16-bit image.")
        return head[4:6].decode() if named else "OW", struct.unpack(order + "I", length)[0]

    def _count_native(self, length: int) -> int:
        stated, area = max(int(number(self.header, "NumberOfFrames")), 1), self.width * self.height
        if self.colours.startswith("YBR"):  # converters often keep the name that the JPEG had
            stem = self.colours.removesuffix("_422").removesuffix("_420")
            per_sample = length * 8 // (stated * area * self.bits_allocated)
            self.colours = {2: f"{stem}_422", 3: stem}.get(per_sample, self.colours)
        bits = area * self.bits_allocated * (2 if self.colours.endswith("422") else self.samples)
        present = size_of(self.file) - self.start
        if present < length and present * 8 // bits != stated:
            raise cut_short(self.name)
        count, spare = divmod(min(length, present) * 8, bits)
        if count and spare < 16:
            return count
        if count < stated:
            raise cut_short(self.name)
        return stated

    def _fragments(self, end: int) -> list[list[Span]]:
        """Each frame's fragments, found by their first bytes, as offset tables and frame counts are often wrong."""
        frames: list[list[Span]] = []
        self.file.seek(self.start)
        self.file.seek(int.from_bytes(self.file.read(8)[4:], "little"), io.SEEK_CUR)  # the offset table
        while (position := self.file.tell()) < end and (head := self.file.read(8))[:4] == ITEM:
            offset, length = self.file.tell(), int.from_bytes(head[4:], "little")
            starts = self.file.read(8).startswith((jpeg.START, *JPEG_2000_STARTS)) and not self.is_video
            if length and (starts or not frames or self.syntax == uid.RLELossless):
                frames.append([])
                check_clip(self.name, frames=len(frames))
            if length:
                frames[-1].append((offset, length))
            self.file.seek(offset + length)
        if not frames or not (head[:4] == DELIMITER or position == end <= size_of(self.file)):
            raise cut_short(self.name)
        return frames

    def _joined(self, spans: list[Span]) -> bytes:
        parts = []
        for offset, length in spans:
            self.file.seek(offset)
            parts.append(self.file.read(length))
        return b"".join(parts)

    def _from_jpeg(self, data: bytes) -> tuple[NDArray[Any] | Image.Image, str]:
        """Pillow is the fastest at this, and the stream's own markers tell its colours better than the header does."""
        image: Any = open_image(io.BytesIO(data), self.name)
        check_clip(self.name, pixels=image.width * image.height if self.count > 1 else 0)
        marked = "jfif" in image.info or "adobe" in image.info or image.layer[0][1:3] != image.layer[-1][1:3]
        if self.colours == "RGB" and not marked and image.mode == "RGB" and image.layer[0][0] not in b"Rr":
            image.draft("YCbCr", image.size)  # which leaves the samples as they are
        image.load()
        if jpeg.is_cut(io.BytesIO(data), image):
            raise cut_short(self.name)
        if image.mode == "RGB" and self.bits_stored >= 8:
            return image, "RGB"
        samples = np.asarray(image)
        return samples, "RGB" if samples.ndim == 3 else self.colours if self.samples == 1 else "MONOCHROME2"
