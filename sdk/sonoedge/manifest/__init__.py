"""What a bundle says about itself: its inputs, its graphs and how to decide."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any

from sonoedge.errors import BundleError
from sonoedge.manifest.protocol import Protocol, require
from sonoedge.manifest.typed_json import build

FORMAT_VERSION = 3  # what an older manifest lacks has a default that keeps its meaning
MAX_VIEW_SIDE, MAX_VIEWS = 4096, 9
MIN_TEMPERATURE = 0.001  # far smaller ones overflow
RESIZES, REGIONS = ("stretch", "pad", "crop"), ("box", "scan", "colour")


@dataclass(frozen=True)
class Locator:
    """A segmenter that finds a view's organ on the scan."""

    height: int
    width: int
    files: dict[str, str]  # by back end
    threshold: float = 0.5

    def __post_init__(self) -> None:
        require(0 < min(self.height, self.width) <= max(self.height, self.width) <= MAX_VIEW_SIDE, "locator size")
        require(0 < self.threshold < 1, "locator threshold")


@dataclass(frozen=True)
class View:
    """One kind of image that the model reads, as the uint8 tensor that its graph takes."""

    height: int
    width: int
    channels: int
    resize: str = "stretch"
    short_side: int = 0  # for "crop": the region is scaled to this, and its middle is kept
    region: str = "box"  # with no box given: the organ locator, the whole scan area, or its colour map
    margin: float = 0.0  # a box is widened by this share on each side
    frames: float = 0.2  # the share of a clip's frames that is judged
    locator: Locator | None = None

    def __post_init__(self) -> None:
        require(0 < min(self.height, self.width) <= max(self.height, self.width) <= MAX_VIEW_SIDE, "view size")
        require(self.channels in (1, 3), "channel count")
        require(self.resize in RESIZES, f"resize rule {self.resize!r}")
        require(self.resize != "crop" or max(self.height, self.width) <= self.short_side <= MAX_VIEW_SIDE, "short side")
        require(self.region in REGIONS, f"region rule {self.region!r}")
        require(0 <= self.margin <= 1 and 0 < self.frames <= 1, "margin or share of frames")

    @property
    def needs_box(self) -> bool:
        return self.region == "box" and self.locator is None


@dataclass(frozen=True)
class Clinical:
    """One clinical value. The graph takes (value - mean) / std, after ln(1 + value) if `log` is set."""

    unit: str = ""
    low: float = 0.0
    high: float = 0.0
    choices: dict[str, float] = field(default_factory=dict)  # in place of a range: each word, and its number
    log: bool = False
    mean: float = 0.0
    std: float = 1.0

    def __post_init__(self) -> None:
        require(self.std > 0 and (bool(self.choices) or self.low < self.high), "clinical range")
        require(not self.log or self.low >= 0, "range for a logarithm")


@dataclass(frozen=True)
class Vote:
    """The share of a patient's images, or of the chosen frames, from which their vote is positive."""

    stills: float | None = None
    clips: float | None = None

    def __post_init__(self) -> None:
        require(all(share is None or 0 < share <= 1 for share in (self.stills, self.clips)), "vote: give 0.5 for 50%")


@dataclass(frozen=True)
class Targets:
    """What the thresholds were fitted for. A new site's are fitted for the same."""

    sensitivity: float = 0.97
    accuracy: float = 0.95
    max_uncertainty: float = 0.8
    threshold: str = "accuracy"  # or "youden"
    fit_on_test: bool = False  # the test split helped to set the numbers, so it cannot test them

    def __post_init__(self) -> None:
        require(0 < self.sensitivity < 1 and 0 <= self.accuracy <= 1 and 0 <= self.max_uncertainty <= 1, "target")
        require(self.threshold in ("accuracy", "youden"), f"threshold rule {self.threshold!r}")


@dataclass(frozen=True)
class Calibration:
    """The numbers that turn pooled probabilities into a decision."""

    temperature_single: float  # the one temperature, for any number of images
    offsets: list[float]
    max_uncertainty: float
    clear_below: float  # a confident negative needs the positive class's probability under this
    inherited: "Calibration | None" = None  # a confident negative must be one by these numbers too
    clear_photos_below: float = 1.0  # and under this, if any image is a photo of a screen
    box_moves: bool = False  # and it must survive small moves of the box

    def __post_init__(self) -> None:
        require(self.temperature_single >= MIN_TEMPERATURE, "temperature")
        thresholds = self.max_uncertainty, self.clear_below, self.clear_photos_below
        require(all(0 <= threshold <= 1 for threshold in thresholds), "threshold")

    def limit(self, from_photo: bool) -> float:
        return min(self.clear_below, self.clear_photos_below) if from_photo else self.clear_below


@dataclass(frozen=True)
class Graph:
    """One saved form of the ensemble, and the logits that it must give for the bundle's test images."""

    file: str
    precision: str
    known_logits: list[list[list[float]]]  # [image][member][class]
    tolerance: float

    def __post_init__(self) -> None:
        require(self.tolerance >= 0, "tolerance")


@dataclass(frozen=True)
class Text:
    """The model's own words for the clinician.

    print(model.manifest.text.advice[result.label])
    """

    title: str = ""
    use: str = ""  # whom and which scans it is for
    findings: dict[str, str] = field(default_factory=dict)  # by class
    advice: dict[str, str] = field(default_factory=dict)  # by class, when confident
    uncertain: str = "This is not a negative result. Get an expert's review."
    unusable: str = "No image could be judged. Take another, or get an expert's review."
    not_found: str = "An organ that cannot be found is not a negative result. Get an expert's review."
    keeps_failing: str = "Several images could not be judged. Do not keep trying: get an expert's review."
    names: dict[str, str] = field(default_factory=dict)  # of views, clinical values, questions and their choices
    guide: dict[str, str] = field(default_factory=dict)  # how to scan, by the name of the drawing that goes with it
    # The protocol's words.
    hints: dict[str, str] = field(default_factory=dict)  # by question
    actions: dict[str, str] = field(default_factory=dict)  # by rule. "{when}" stands for "today" or "within 3 days"
    explanations: dict[str, str] = field(default_factory=dict)  # by rule or note
    parents: dict[str, str] = field(default_factory=dict)  # by rule, for the patient's family
    deadline: str = ""  # what `best_before_day` means
    source: str = ""  # where the protocol comes from, and who has reviewed it


@dataclass(frozen=True)
class Manifest:
    """A model's classes, views, words and protocol.

    print(model.manifest.classes, list(model.manifest.views))
    """

    name: str
    version: str
    classes: list[str]
    positive: str | None
    members: int
    views: dict[str, View]
    calibration: Calibration
    graphs: dict[str, Graph]  # by back end
    text: Text
    translations: dict[str, Text] = field(default_factory=dict)  # by language, such as "zh_CN"
    clinical: dict[str, Clinical] = field(default_factory=dict)
    image_only: Calibration | None = None  # for a model that can answer without its clinical values
    vote: Vote = field(default_factory=Vote)
    targets: Targets = field(default_factory=Targets)
    protocol: Protocol | None = None

    def __post_init__(self) -> None:
        require(len(set(self.classes)) == len(self.classes) >= 2, "class list")
        require(self.positive is None or self.positive in self.classes, "positive class")
        require(self.members >= 1, "number of members")
        for calibration in (self.calibration, self.image_only):
            while calibration:
                require(len(calibration.offsets) == len(self.classes), "number of offsets")
                calibration = calibration.inherited
        require(1 <= len(self.views) <= MAX_VIEWS, "number of views")
        require(self.image_only is None or bool(self.clinical), "image_only without clinical values")
        locators = (view.locator for view in self.views.values() if view.locator)
        require(all(locator.files.keys() == self.graphs.keys() for locator in locators), "set of locator files")
        if self.protocol:
            require(self.positive is not None, "protocol without a positive class")
            for rule in self.protocol.rules:
                require(rule.name in self.text.actions, f"rule {rule.name!r}, which has no words in text.actions")
            for note in self.protocol.notes:
                require(note in self.text.explanations, f"note {note!r}, which has no words in text.explanations")

    @property
    def clinical_optional(self) -> bool:
        return self.image_only is not None

    @property
    def positive_index(self) -> int | None:
        return None if self.positive is None else self.classes.index(self.positive)

    @property
    def clinical_width(self) -> int:
        """Of the `clinical` tensor, which may end in whether its values are known."""
        return len(self.clinical) + self.clinical_optional

    def to_json(self) -> str:
        return json.dumps(
            {"format_version": FORMAT_VERSION, **asdict(self)}, indent=2, ensure_ascii=False, allow_nan=False
        )

    @staticmethod
    def from_json(text: bytes) -> "Manifest":
        try:
            document = json.loads(text)
            version = build(int, document["format_version"], "format_version")
            require(version >= 1, "format version")
            if version > FORMAT_VERSION:
                raise BundleError(
                    f"it has format version {version}, and this sonoedge reads up to {FORMAT_VERSION}. "
                    "Upgrade sonoedge."
                )
            if version < 3:
                document |= {name: _one_temperature(document.get(name)) for name in ("calibration", "image_only")}
            manifest: Manifest = build(Manifest, document, "manifest")
        except (ValueError, TypeError, KeyError, RecursionError, OverflowError) as error:
            raise BundleError(f"its manifest is invalid ({error}). Export it again.") from error
        return manifest


def _one_temperature(old: Any) -> Any:
    """Formats 1 and 2 had a second temperature, for several images, and fitted `clear_below` with it.

    Where it was the softer, dropping it would clear more patients, so a negative must still hold by it.
    """
    if not isinstance(old, dict):
        return old
    new = {**old, "inherited": _one_temperature(old.get("inherited"))}
    if old["temperature_several"] > old["temperature_single"]:
        new["inherited"] = {**new, "temperature_single": old["temperature_several"]}
    return new
