"""From stored samples to what a screen shows: the grey pipeline of DICOM PS3.4 N.2, and palettes."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset, uid

from sonoedge.arrays import Pixels
from sonoedge.inputs.dicom.header import number, numbers, of_frame, text
from sonoedge.inputs.dicom.pixels import PixelData
from sonoedge.inputs.dicom.tables import grey_table, palette
from sonoedge.inputs.levels import black_and_white, levels_in

SLACK = 2  # levels; scanners write a window of 127/254 or 128/255 for all of 0 to 255


class Levels:
    def __init__(self, pixels: PixelData) -> None:
        self.pixels, self.header = pixels, pixels.header
        self.varies = "PerFrameFunctionalGroupsSequence" in self.header
        self.table: Pixels | None = None

    def __call__(self, samples: NDArray[Any], index: int) -> Pixels:
        """One frame's levels, as bytes. Each possible sample is converted once, which is faster than each pixel."""
        if samples.itemsize > 2:
            return self._shown(samples, index)
        if self.table is None or self.varies:
            self.table = self._shown(np.arange(256**samples.itemsize), index)
        unchanged = self.table.shape == (256,) and np.array_equal(self.table, np.arange(256))
        return samples if unchanged else self.table.take(samples, 0)

    def _shown(self, samples: NDArray[Any], index: int) -> Pixels:
        stored = self._stored(samples)
        if self.pixels.samples > 1:
            return _as_bytes(_shares(stored, *self._range))
        if self.pixels.colours == "PALETTE COLOR":
            colours = palette(self.pixels)
            return _as_bytes(colours(stored) / colours.white)
        grey = _as_bytes(self._presented(self._of_interest(stored, index), index))
        grey[self._is_padding(stored)] = 0
        if text(self.header, "PixelPresentation") in ("COLOR", "MIXED") and 0x00281101 in self.header:
            colours = palette(self.pixels)  # supplemental: it colours the levels from its first one up
            coloured = (stored >= colours.first)[..., None]
            return np.where(coloured, _as_bytes(colours(stored) / colours.white), grey[..., None])
        return grey

    def _stored(self, samples: NDArray[Any]) -> NDArray[Any]:
        """The bits that count, with their sign. The others may hold anything."""
        bits = self.pixels.bits_stored
        stored: NDArray[Any] = (samples.astype(np.int64) >> self._shift) & (2**bits - 1)
        return stored - (stored >> (bits - 1) << bits) if self.pixels.is_signed else stored

    def _of_interest(self, stored: NDArray[Any], index: int) -> NDArray[Any]:
        """Through the Modality and VOI LUTs, to shares from 0 to 1."""
        holder = of_frame(self.header, "PixelValueTransformationSequence", index)
        table = grey_table(holder, "ModalityLUTSequence", self.pixels, self.pixels.is_signed)
        slope, intercept = number(holder, "RescaleSlope") or 1, number(holder, "RescaleIntercept")
        levels = table(stored).astype(float) if table else stored * slope + intercept

        holder = of_frame(self.header, "FrameVOILUTSequence", index)
        if view := grey_table(holder, "VOILUTSequence", self.pixels, bool(levels.min() < 0)):
            return _shares(view(levels), 0, view.white)
        if (windowed := _windowed(levels, holder)) is not None:
            return windowed
        # With no window, a viewer spreads the levels over its range.
        if table:
            return _shares(levels, *black_and_white(table(self._used), table.white.bit_length()))
        black, white = self._range
        if (slope, intercept) != (1, 0):
            used = self._used * slope + intercept
            if used.min() > -1 and used.max() < 256 and abs(slope) * (white - black) >= 255:
                return _shares(levels, 0, 255)  # the rescaling gives display levels itself
        return _shares(stored, black, white) if slope > 0 else _shares(stored, white, black)

    def _presented(self, shares: NDArray[Any], index: int) -> NDArray[Any]:
        if table := grey_table(self.header, "PresentationLUTSequence", self.pixels):
            return _shares(table(table.first + shares * (len(table.entries) - 1)), 0, table.white)
        shape, inverse = text(self.header, "PresentationLUTShape").upper(), self.pixels.colours == "MONOCHROME1"
        if inverse and shape == "IDENTITY":  # viewers differ on this contradiction, but ultrasound is mostly dark
            inverse = bool(np.median(self._of_interest(self._stored(self.pixels.frame(0)[0][::4, ::4]), index)) > 0.5)
        # MONOCHROME1 with INVERSE says the same thing twice.
        return 1 - shares if inverse or shape == "INVERSE" else shares

    def _is_padding(self, stored: NDArray[Any]) -> NDArray[Any]:
        ends = numbers(self.header, "PixelPaddingValue")[:1] + numbers(self.header, "PixelPaddingRangeLimit")[:1]
        return (stored >= min(ends, default=1)) & (stored <= max(ends, default=0))

    @cached_property
    def _shift(self) -> int:
        pixels = self.pixels
        shift = int(number(self.header, "HighBit")) + 1 - pixels.bits_stored
        in_cells = pixels.is_native or pixels.syntax == uid.RLELossless  # JPEG and its kin hold the bare values
        if not in_cells or not 0 < shift <= pixels.bits_allocated - pixels.bits_stored:
            return 0
        return shift if self._samples.max() >= 2**pixels.bits_stored else 0  # or else the header is wrong

    @cached_property
    def _range(self) -> tuple[int, int]:
        if self.pixels.bits_stored < 16 and not self.pixels.is_signed:
            return 0, 2**self.pixels.bits_stored - 1
        return black_and_white(self._used, 16)

    @cached_property
    def _used(self) -> NDArray[Any]:
        stored = self._stored(self._samples)
        return stored if (padding := self._is_padding(stored)).all() else stored[~padding]

    @cached_property
    def _samples(self) -> NDArray[Any]:
        """The levels that occur in any frame, so that a dark frame is shown on the same scale as a bright one."""
        found = levels_in(self.pixels.frame(0)[0])
        for index in range(1, self.pixels.count):
            found = np.union1d(found, levels_in(self.pixels.frame(index)[0]))
        return found


def _windowed(levels: NDArray[Any], holder: Dataset) -> NDArray[Any] | None:
    """By the first window. None if there is none, or if it is a placeholder that would leave the picture blank."""
    centre, width = numbers(holder, "WindowCenter"), number(holder, "WindowWidth")
    function = text(holder, "VOILUTFunction").upper()
    exact = function in ("LINEAR_EXACT", "SIGMOID")
    if not centre or width <= (0 if exact else 1):
        return None
    low = centre[0] - width / 2
    high = low + width - (0 if exact else 1)
    if function == "SIGMOID":
        curved: NDArray[Any] = (1 + np.tanh(2 * (levels - centre[0]) / width)) / 2
        return curved
    if high <= levels.min() or low >= levels.max():
        return None
    if abs(low) <= SLACK and abs(high - 255) <= SLACK:
        low, high = 0, 255
    return _shares(levels, low, high)


def _shares(levels: NDArray[Any], black: float, white: float) -> NDArray[Any]:
    shares: NDArray[Any] = np.clip((levels - float(black)) / (white - black), 0, 1)
    return shares


def _as_bytes(shares: NDArray[Any]) -> Pixels:
    shown: Pixels = np.clip(shares * 256, 0, 255).astype(np.uint8)
    return shown
