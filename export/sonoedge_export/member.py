"""One model of an ensemble, as its owner has it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from os import PathLike
from typing import Any

from PIL import Image

Transform = Callable[[Image.Image], Any]


@dataclass(frozen=True)
class Member:
    """A model, and how a crop becomes its input. Give your own `transform`, or else `size`, `mean` and `std`.

    `model` is a PyTorch or Keras model, an `.onnx`, `.pt2` or `.keras` file, a Hugging Face folder, or a name such as
    `"timm:resnet18"` or `"torchvision:resnet18"` with a `checkpoint`. `transform` takes an RGB PIL image and gives
    the model's input for that one image. The other settings are a recipe's: see docs/recipes.md.

        Member(module, transform=my_transform, weight=3)
        Member("other.onnx", size=(224, 224), mean=[0.5, 0.5, 0.5], std=[0.5, 0.5, 0.5])
    """

    model: Any
    transform: Transform | None = None
    _: KW_ONLY
    weight: float = 1.0
    size: int | Sequence[int] | None = None  # height, width
    mean: float | Sequence[float] | None = None
    std: float | Sequence[float] | None = None
    resize: str | None = None
    short_side: int | None = None
    interpolation: str | None = None
    bgr: bool | None = None
    grey: bool | None = None
    checkpoint: str | PathLike[str] | None = None
    entry: str | None = None
    rename: Mapping[str, str] | None = None
    features: Sequence[str] = ()
    output: int | str | None = None
