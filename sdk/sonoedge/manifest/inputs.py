"""What a model reads: its views, their organ locators, and its clinical values."""

from dataclasses import dataclass, field
from typing import Annotated

from sonoedge.manifest.limits import Limited, Limits, Probability, Share, require

MAX_VIEW_SIDE = 4096
RESIZES, REGIONS = ("stretch", "pad", "crop", "stretch_crop"), ("box", "scan", "colour")
PILLOW_FILTERS = {"bilinear": 2, "bicubic": 3, "lanczos": 1, "nearest": 0}  # with Pillow's number for each
INTERPOLATIONS = (*PILLOW_FILTERS, "opencv_linear", "opencv_area", "opencv_cubic", "opencv_nearest")
MAX_OTHERS = 15

Side = Annotated[int, Limits(least=1, most=MAX_VIEW_SIDE)]


@dataclass(frozen=True)
class Locator(Limited):
    """A segmenter that finds a view's organ on the scan."""

    height: Side
    width: Side
    files: dict[str, str]  # by back end
    threshold: Probability = 0.5


@dataclass(frozen=True)
class View(Limited):
    """One kind of image that the model reads, as the uint8 tensor that its graph takes."""

    height: Side
    width: Side
    channels: Annotated[int, Limits(choices=(1, 3))]
    resize: Annotated[str, Limits(choices=RESIZES)] = "stretch"
    short_side: int = 0  # for the two crops: the region is scaled to this, and its middle is kept
    # What is cropped when no box is given: the located organ, the whole scan area, or its colour map.
    region: Annotated[str, Limits(choices=REGIONS)] = "box"
    margin: Share = 0.0  # a box is widened by this share on each side
    frames: Annotated[float, Limits(above=0, most=1)] = 0.2  # the share of a clip's frames that is judged
    locator: Locator | None = None
    interpolation: Annotated[str, Limits(choices=INTERPOLATIONS)] = "bilinear"
    # For members that take the same crop at another size or by another resize. Each lies below the last in the tensor.
    others: "Annotated[list[View], Limits(most=MAX_OTHERS)]" = field(default_factory=list, hash=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.resize.endswith("crop"):
            Limits(least=max(self.height, self.width), most=MAX_VIEW_SIDE).check("short_side", self.short_side)
        for other in self.others:
            require(not other.others, "a view's others cannot have others")
            require(other.channels <= self.channels, "a grey view's others must be grey")
        Limits(most=MAX_VIEW_SIDE).check("the height of a view with its others", self.shape[0])

    @property
    def shape(self) -> tuple[int, int, int]:
        """Of its tensor."""
        parts = [self, *self.others]
        return sum(part.height for part in parts), max(part.width for part in parts), self.channels

    @property
    def windows(self) -> list[tuple[slice, slice]]:
        """The rows and columns of the tensor that hold its own picture, and then those of each of its others."""
        found, top = [], 0
        for part in (self, *self.others):
            found.append((slice(top, top := top + part.height), slice(0, part.width)))
        return found

    @property
    def needs_box(self) -> bool:
        return self.region == "box" and self.locator is None


@dataclass(frozen=True)
class Clinical(Limited):
    """One clinical value. The graph takes (value - mean) / std, after ln(1 + value) if `log` is set."""

    unit: str = ""
    low: float = 0.0
    high: float = 0.0
    choices: dict[str, float] = field(default_factory=dict)  # in place of a range: each word, and its number
    log: bool = False
    mean: float = 0.0
    std: Annotated[float, Limits(above=0)] = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        require(bool(self.choices) or self.low < self.high, "a clinical value needs choices, or a range that rises")
        require(not self.log or self.low >= 0, "with log, a clinical value's range must not start below 0")
