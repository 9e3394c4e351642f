"""One input of an exam, with its name and its box."""

from dataclasses import dataclass
from typing import NamedTuple

from PIL import Image

from sonoedge.inputs.clip import Clip
from sonoedge.inputs.still import Still
from sonoedge.preprocess import Roi
from sonoedge.result import Source
from sonoedge.screen.scan import Scan


@dataclass(frozen=True)
class StoredCrop:
    """A crop that the SDK cut earlier, to be judged again. It needs no box.

    Keep its `source` and `frame`, because photos and clips have their own limits.

    >>> image = result.images[0]
    >>> model.predict(sonoedge.StoredCrop(image.crop, image.source, image.frame)).label == result.label
    True
    """

    image: Image.Image
    source: Source = "export"
    frame: int | None = None
    name: str = "the crop"


Input = Still | Scan | Clip | StoredCrop


class InputImage(NamedTuple):
    name: str
    image: Input
    roi: Roi | None  # None leaves it to the view's own rule
    turns: int = 0  # quarters, clockwise, that make it upright
