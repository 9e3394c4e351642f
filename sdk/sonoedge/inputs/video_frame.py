"""A frame as FFmpeg decodes it. It is ranked on its plane of brightness, and only a box of it ever becomes RGB."""

import math
import re
from collections.abc import Callable
from typing import Any

import av
import numpy as np
from av.video.reformatter import ColorRange, VideoReformatter
from numpy.typing import NDArray
from PIL import Image

from sonoedge.inputs.aspect import is_stretched, stretched
from sonoedge.inputs.formats import explained
from sonoedge.inputs.frame import Frame, Part, averaged
from sonoedge.preprocess import Box, crop

# By the signs of a display matrix's a, b, c and d: Pillow's numbers for its flips and turns.
TRANSPOSES: dict[tuple[int, ...], Any] = {
    (-1, 0, 0, 1): 0,
    (1, 0, 0, -1): 1,
    (0, -1, 1, 0): 2,
    (-1, 0, 0, -1): 3,
    (0, 1, -1, 0): 4,
    (0, 1, 1, 0): 5,
    (0, -1, -1, 0): 6,
}
PLANAR = re.compile(r"yuv(?P<full>j?)4(?:20|22|44)p(?:(?P<bits>10|12)le)?")
# A part is converted as it would be in the whole frame if it starts on the dither's grid, and has the neighbours that
# its colour is interpolated from.
GRID, NEIGHBOURS = 16, 8
LIMITED = np.clip(np.rint((np.arange(256) - 16) * 255 / 219), 0, 255).astype(np.uint8).tobytes()
COLOUR_TAGS = ("colorspace", "color_range", "color_trc", "color_primaries", "chroma_location")


class Display:
    """How one video's frames are shown: in RGB, with square pixels, and upright."""

    def __init__(self, first: av.VideoFrame, across: float, name: str) -> None:
        self._converter, self._across, self.name = VideoReformatter(), across, name
        self._signs = _signs(first)  # only once, since reading side data keeps a frame from being freed
        self.is_sideways = not self._signs[0]

    def frame(self, stored: av.VideoFrame) -> Frame:
        is_even = not (stored.width % 2 or stored.height % 2 or stored.interlaced_frame)
        if is_even and not is_stretched(self._across, 1) and (layout := PLANAR.fullmatch(stored.format.name)):
            return PlanarFrame(stored, layout, self)
        return Frame.of(self.upright(stretched(self.in_rgb(stored), self._across, 1, self.name)))

    def in_rgb(self, stored: av.VideoFrame) -> Image.Image:
        with explained(self.name):
            plane: Any = self._converter.reformat(stored, format="rgb24", threads=1).planes[0]
            image = Image.new("RGB", (stored.width, stored.height), None)  # left unfilled
            image.frombytes(plane, "raw", "RGB", plane.line_size)
            return image

    def upright(self, image: Image.Image) -> Image.Image:
        return image.transpose(TRANSPOSES[self._signs]) if self._signs in TRANSPOSES else image

    def stored_box(self, box: Box, size: tuple[int, int]) -> Box:
        """Where a box on the upright frame, which has this size, lies on the stored one."""
        (x, y, width, height), (a, b, c, d) = box, self._signs
        x, y = size[0] - x - width if a + c < 0 else x, size[1] - y - height if b + d < 0 else y
        return (y, x, height, width) if self.is_sideways else (x, y, width, height)


class PlanarFrame(Frame):
    def __init__(self, stored: av.VideoFrame, layout: re.Match[str], display: Display) -> None:
        size = (stored.height, stored.width) if display.is_sideways else (stored.width, stored.height)
        bits = int(layout["bits"] or 8)
        super().__init__(
            size,
            lambda box: _copied(stored, bits, display.stored_box(box, size), display)(),
            lambda: display.upright(display.in_rgb(stored)),
        )
        self._stored, self._bits, self._display = stored, bits, display
        self._is_limited = not layout["full"] and stored.color_range != ColorRange.JPEG

    def part(self, box: Box, shrink: int, grey: bool) -> Part:
        x, y, width, height = place = self._display.stored_box(box, self.size)
        brightness = self._brightness(np.s_[y : y + height, x : x + width]).reduce(shrink)
        return Part(self._shown(brightness), _copied(self._stored, self._bits, place, self._display))

    def averaged(self, shrink: int) -> Image.Image:
        return self._shown(averaged(self._brightness(np.s_[:, :]), shrink))

    def picked(self, side: int) -> Image.Image:
        rows, columns = (
            (2 * np.arange(side) + 1) * each // (2 * side) for each in (self._stored.height, self._stored.width)
        )
        return self._shown(self._brightness(np.ix_(rows, columns)))

    def _brightness(self, window: Any) -> Image.Image:
        levels = _samples(self._stored.planes[0], self._bits)[window]
        levels = levels if self._bits == 8 else levels >> (self._bits - 8)
        return Image.frombuffer("L", levels.shape[::-1], np.ascontiguousarray(levels, np.uint8), "raw", "L", 0, 1)

    def _shown(self, brightness: Image.Image) -> Image.Image:
        if self._is_limited:
            brightness = Image.frombytes("L", brightness.size, brightness.tobytes().translate(LIMITED))
        return self._display.upright(brightness)


def _copied(whole: av.VideoFrame, bits: int, box: Box, display: Display) -> Callable[[], Image.Image]:
    """Copy the samples around a box on the stored frame, so that the frame can be freed before they are converted."""
    x, y, width, height = box
    left, top = (max(start - NEIGHBOURS, 0) // GRID * GRID for start in (x, y))
    right, bottom = (math.ceil((end + NEIGHBOURS) / GRID) * GRID for end in (x + width, y + height))
    part = av.VideoFrame(min(right, whole.width) - left, min(bottom, whole.height) - top, whole.format.name)
    for tag in COLOUR_TAGS:
        setattr(part, tag, getattr(whole, tag))
    for source, target in zip(whole.planes, part.planes, strict=True):
        row, column = top * source.height // whole.height, left * source.width // whole.width
        _samples(target, bits)[:] = _samples(source, bits)[row : row + target.height, column : column + target.width]
    return lambda: display.upright(crop(display.in_rgb(part), (x - left, y - top, width, height)))


def _samples(plane: Any, bits: int) -> NDArray[Any]:
    """A view of its memory, in which rows are padded."""
    return np.frombuffer(plane, np.uint8 if bits == 8 else "<u2").reshape(plane.height, -1)[:, : plane.width]


def _signs(frame: av.VideoFrame) -> tuple[int, ...]:
    matrix: Any = frame.side_data.get("DISPLAYMATRIX")
    turn = np.zeros(4) if matrix is None else np.frombuffer(matrix, np.int32)[[0, 1, 3, 4]].astype(float)
    signs = tuple(np.rint(turn / (np.abs(turn).max() or 1)).astype(int).tolist())
    return signs if signs in TRANSPOSES else (1, 0, 0, 1)
