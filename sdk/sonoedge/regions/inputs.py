"""One input of an exam, with its name and its box."""

from dataclasses import dataclass
from typing import NamedTuple

from PIL import Image

from sonoedge.inputs.clip import Clip
from sonoedge.inputs.still import Still
from sonoedge.preprocess import Roi
from sonoedge.screen.scan import Scan, Source


@dataclass(frozen=True)
class StoredCrop:
    """A crop that the SDK cut earlier, with what it must remember of its original. It needs no box."""

    image: Image.Image
    source: Source = "export"
    frame: int | None = None
    name: str = "the crop"


Input = Still | Scan | Clip | StoredCrop


class InputImage(NamedTuple):
    name: str
    image: Input
    roi: Roi | None  # None leaves it to the view's own rule
