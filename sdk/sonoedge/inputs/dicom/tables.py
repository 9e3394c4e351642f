"""The lookup tables that a header may hold: for grey levels, and for palettes."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset
from pydicom.pixels.processing import apply_color_lut

from sonoedge.inputs.dicom.header import item, numbers, values
from sonoedge.inputs.dicom.pixels import PixelData


class Table(NamedTuple):
    first: int  # the level that its first entry is for
    entries: NDArray[Any]
    white: int

    def __call__(self, levels: NDArray[Any]) -> NDArray[Any]:
        found: NDArray[Any] = self.entries.take(np.rint(levels).astype(int) - self.first, 0, mode="clip")
        return found


def grey_table(holder: Dataset, sequence: str, pixels: PixelData, signed: bool = False) -> Table | None:
    """The first of a Modality, VOI or Presentation LUT Sequence. `signed` is whether its input can be negative."""
    table = item(holder, sequence)
    descriptor, data = numbers(table, "LUTDescriptor"), values(table, "LUTData")
    if len(descriptor) != 3 or not data:
        return None
    return _table(descriptor, _entries(descriptor, data, pixels), signed)


def palette(pixels: PixelData) -> Table:
    header = pixels.header
    descriptor = numbers(header, "RedPaletteColorLookupTableDescriptor")
    colours = [values(header, f"{colour}PaletteColorLookupTableData") for colour in ("Red", "Green", "Blue")]
    if all(colours):
        entries = np.stack([_entries(descriptor, data, pixels) for data in colours], 1)
    else:  # pydicom expands the segments, but refuses to if they only add colour to grey
        segmented = header.group_dataset(0x0028)
        segmented.set_original_encoding(False, pixels.is_little_endian)
        entries = apply_color_lut(int(descriptor[1]) + np.arange(_length(descriptor)), segmented)[:, :3]
    return _table(descriptor, entries, pixels.is_signed)


def _length(descriptor: list[float]) -> int:
    return int(descriptor[0]) % 2**16 or 2**16


def _entries(descriptor: list[float], data: list[Any], pixels: PixelData) -> NDArray[Any]:
    """8-bit entries come either two to a word or one."""
    if isinstance(data[0], bytes):
        words = np.frombuffer(data[0], "<u2" if pixels.is_little_endian else ">u2", len(data[0]) // 2).astype("<u2")
    else:
        words = np.array(data).astype("<u2")
    length = _length(descriptor)
    return (words.view(np.uint8) if len(words) == (length + 1) // 2 < length else words)[:length]


def _table(descriptor: list[float], entries: NDArray[Any], signed: bool) -> Table:
    first, stated, used = int(descriptor[1]), min(int(descriptor[2]), 16), int(entries.max()).bit_length()
    # Scanners state 16 bits for 8-bit entries, and 8 bits for entries that fill the high byte.
    bits = 8 if used <= 8 and stated in (0, 16) else stated if used <= stated else 16
    return Table(first - 2**16 if signed and first >= 2**15 else first, entries, 2**bits - 1)
