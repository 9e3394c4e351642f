"""What a model reads: its views, their organ locators, and its clinical values."""

from dataclasses import dataclass, field
from typing import Annotated

from sonoedge.manifest.limits import Limited, Limits, Probability, Share, require

MAX_VIEW_SIDE = 4096
RESIZES, REGIONS = ("stretch", "pad", "crop"), ("box", "scan", "colour")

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
    short_side: int = 0  # for "crop": the region is scaled to this, and its middle is kept
    # What is cropped when no box is given: the located organ, the whole scan area, or its colour map.
    region: Annotated[str, Limits(choices=REGIONS)] = "box"
    margin: Share = 0.0  # a box is widened by this share on each side
    frames: Annotated[float, Limits(above=0, most=1)] = 0.2  # the share of a clip's frames that is judged
    locator: Locator | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.resize == "crop":
            Limits(least=max(self.height, self.width), most=MAX_VIEW_SIDE).check("short_side", self.short_side)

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
