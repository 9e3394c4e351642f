"""One frame of a clip. Most frames are only ranked, so no more of one is converted than is asked for."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import NamedTuple

from PIL import Image

from sonoedge.inputs.formats import FROM_SCANNER
from sonoedge.inputs.still import DecodedImage, Size, rotated
from sonoedge.preprocess import BOX, NEAREST, Box, crop


class Part(NamedTuple):
    """What is kept of a frame while it waits to be chosen."""

    preview: Image.Image  # grey and shrunk
    pixels: Callable[[], Image.Image]  # as `Frame.crop` gives them


class Frame(DecodedImage):
    """`cut` gives the upright 8-bit grey or RGB pixels inside a box."""

    def __init__(self, size: Size, cut: Callable[[Box], Image.Image], whole: Callable[[], Image.Image] | None = None):
        self.size, self._cut, self.from_scanner = size, cut, False
        self._whole = whole or partial(cut, (0, 0, *size))

    @staticmethod
    def of(image: Image.Image) -> "Frame":
        frame = Frame(image.size, partial(crop, image), lambda: image)
        frame.from_scanner = FROM_SCANNER in image.info
        return frame

    @cached_property
    def image(self) -> Image.Image:  # type: ignore[override]
        image = self._whole()
        if self.from_scanner:
            image.info[FROM_SCANNER] = True
        return image

    @property
    def decoded_size(self) -> Size:
        return self.size

    def full(self) -> Image.Image:
        return self.image

    def crop(self, box: Box) -> Image.Image:
        return self._cut(box)

    def reduced(self, box: Box, shrink: int) -> Image.Image:
        return self.crop(box).reduce(shrink)

    def part(self, box: Box, shrink: int, grey: bool) -> Part:
        """With `grey`, colour need not be kept."""
        pixels = self.crop(box)
        levels = pixels.convert("L")
        kept = levels if grey else pixels
        return Part(levels.reduce(shrink), lambda: kept)

    def averaged(self, shrink: int) -> Image.Image:
        """All of it in grey, with this many pixels to a side averaged."""
        return averaged(self.image.convert("L"), shrink)

    def picked(self, side: int) -> Image.Image:
        """A square of grey pixels, picked evenly from all of it."""
        return self.image.resize((side, side), NEAREST).convert("L")

    def turned(self, turns: int) -> "Frame":
        return _TurnedFrame(self, turns) if turns else self


class _TurnedFrame(Frame):
    """Only what is asked of it is turned."""

    def __init__(self, given: Frame, turns: int) -> None:
        size = (given.size[1], given.size[0]) if turns % 2 else given.size
        self._given, self._turns, self._turn = given, turns, partial(rotated, turns=turns)
        turn, place = self._turn, partial(_turned_back, size=size, turns=turns)
        super().__init__(size, lambda box: turn(given.crop(place(box))), lambda: turn(given.image))
        self.from_scanner = given.from_scanner

    def part(self, box: Box, shrink: int, grey: bool) -> Part:
        (preview, pixels), turn = self._given.part(_turned_back(box, self.size, self._turns), shrink, grey), self._turn
        return Part(turn(preview), lambda: turn(pixels()))

    def averaged(self, shrink: int) -> Image.Image:
        return self._turn(self._given.averaged(shrink))

    def picked(self, side: int) -> Image.Image:
        return self._turn(self._given.picked(side))


def _turned_back(box: Box, size: Size, turns: int) -> Box:
    """Where a box on a picture of this size was, before the picture was turned."""
    for _ in range(turns):
        box, size = (box[1], size[0] - box[0] - box[2], box[3], box[2]), (size[1], size[0])
    return box


def averaged(image: Image.Image, shrink: int) -> Image.Image:
    size = max(image.width // shrink, 4), max(image.height // shrink, 4)
    return image.reduce(shrink) if (size[0] * shrink, size[1] * shrink) == image.size else image.resize(size, BOX)
