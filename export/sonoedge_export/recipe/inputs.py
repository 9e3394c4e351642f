"""The sections that say what a network is given: [views] and [clinical]."""

from dataclasses import replace
from typing import Annotated, Any, Self

from pydantic import (
    Field,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from sonoedge import manifest
from sonoedge_export.recipe.section import RecipePath, Section

LocatorSide = Annotated[int, Field(ge=64, multiple_of=32)]
PREPROCESSING = ("size", "resize", "short_side", "interpolation", "mean", "std", "bgr", "grey")


class LocatorSection(Section):
    """A segmenter that learns from the masks to find a view's organ."""

    enabled: bool = True
    size: tuple[LocatorSide, LocatorSide] = (160, 160)  # height, width
    steps: PositiveInt | None = None  # by default, by the number of masks
    learning_rate: PositiveFloat = 3e-3
    pretrained: bool = True
    threshold: float = manifest.Locator.threshold
    checkpoint: RecipePath | None = None

    @model_validator(mode="before")
    @classmethod
    def _switch(cls, given: Any) -> Any:
        return {"enabled": given} if isinstance(given, bool) else given

    def model_post_init(self, _: Any) -> None:
        self.on_device({})

    def on_device(self, files: dict[str, str]) -> manifest.Locator:
        return manifest.Locator(*self.size, files, self.threshold)


class ViewSection(Section):
    size: tuple[int, int]  # height, width
    resize: str = manifest.View.resize
    short_side: int | None = None
    region: str = manifest.View.region
    margin: float = manifest.View.margin
    frames: float = manifest.View.frames
    mean: list[float]
    std: list[PositiveFloat]
    standardise: bool = False
    bgr: bool = False
    # These are not in the text by which runs are told apart. The first two show in the pixels, which are.
    interpolation: str = Field(manifest.View.interpolation, repr=False)
    grey: bool = Field(False, repr=False)  # for a network with three channels that saw only grey
    locator: LocatorSection | None = Field(None, repr=False)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(self.mean) != len(self.std) or len(self.mean) not in (1, 3):
            raise ValueError("mean and std need one number each for grey, or three each for RGB")
        if max(self.mean) > 1:
            raise ValueError("mean and std are on levels from 0 to 1; divide numbers for 0 to 255 by 255")
        if self.on_device.resize.endswith("crop") != (self.short_side is not None):
            raise ValueError('resize = "crop" and short_side go together, as do "stretch_crop" and short_side')
        return self

    @property
    def on_device(self) -> manifest.View:
        rules = self.model_dump(include={"resize", "interpolation", "region", "margin", "frames"})
        return manifest.View(*self.size, 1 if self.grey else len(self.mean), short_side=self.short_side or 0, **rules)

    @property
    def summary(self) -> str:
        side = f" from {self.short_side}" if self.short_side else ""
        channels = "grey" if self.on_device.channels == 1 else "BGR" if self.bgr else "RGB"
        mean, std = (" ".join(f"{each:g}" for each in values) for values in (self.mean, self.std))
        sized = f"{self.size[1]}x{self.size[0]}, {self.resize}{side}, {self.interpolation}"
        return f"{sized}, {channels}{', standardised' * self.standardise}, mean {mean}, std {std}"


class MixedView(ViewSection):
    """The view of an ensemble whose members resize a crop in several ways. Export makes it, and no recipe does."""

    others: list[manifest.View]

    @property
    def on_device(self) -> manifest.View:
        return replace(super().on_device, others=self.others)


class ClinicalSection(Section):
    unit: str = ""
    range: tuple[float, float] | None = None
    choices: dict[str, float] = {}
    log: bool = False
    mean: float | None = None
    std: float | None = None

    @model_validator(mode="after")
    def _range_or_choices(self) -> Self:
        if bool(self.range) == bool(self.choices):
            raise ValueError("give either range = [lowest, highest] or choices = { no = 0, yes = 1 }")
        if (self.mean is None) != (self.std is None):
            raise ValueError("give both mean and std, or neither")
        _ = self.on_device
        return self

    @property
    def lacks_scale(self) -> bool:
        return self.mean is None and not self.choices

    @property
    def on_device(self) -> manifest.Clinical:
        low, high = self.range or (0.0, 0.0)
        scale = () if self.mean is None or self.std is None else (self.mean, self.std)
        return manifest.Clinical(self.unit, low, high, self.choices, self.log, *scale)
