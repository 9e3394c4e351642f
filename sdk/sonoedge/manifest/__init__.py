"""What a bundle says about itself: its inputs, its graphs and how to decide."""

import json
import math
from dataclasses import asdict, dataclass, field
from typing import Annotated, Any

from sonoedge.errors import BundleError
from sonoedge.manifest.calibration import Calibration, Targets, Vote
from sonoedge.manifest.inputs import MAX_VIEW_SIDE, Clinical, Locator, View
from sonoedge.manifest.limits import Limited, Limits, require
from sonoedge.manifest.protocol import Protocol
from sonoedge.manifest.text import Text
from sonoedge.manifest.typed_json import build

__all__ = [
    "MAX_VIEW_SIDE",
    "MAX_WEIGHT",
    "Calibration",
    "Clinical",
    "Graph",
    "KnownOutput",
    "Locator",
    "Manifest",
    "Targets",
    "Text",
    "View",
    "Vote",
]

FORMAT_VERSION = 3  # a field that an older manifest lacks has a default that keeps its meaning
MAX_VIEWS = 9
MAX_WEIGHT = 1e6


@dataclass(frozen=True)
class KnownOutput(Limited):
    """What one of a graph's outputs must be for the bundle's test images. Of a large one, only a sample is kept."""

    shape: list[int]
    step: Annotated[int, Limits(least=1)]
    values: Annotated[list[list[float]], Limits(least=1)]  # for each image, every `step`th number from the first
    tolerance: Annotated[float, Limits(least=0)]

    def __post_init__(self) -> None:
        super().__post_init__()
        count = -(-math.prod(self.shape) // self.step)
        require(all(len(each) == count > 0 for each in self.values), "a known output's values do not fit its shape")


@dataclass(frozen=True)
class Graph(Limited):
    """One saved form of the ensemble, and the outputs that it must give for the bundle's test images."""

    file: str
    precision: str
    known_logits: list[list[list[float]]]  # [image][member][class]
    tolerance: Annotated[float, Limits(least=0)]
    known_outputs: dict[str, KnownOutput] = field(default_factory=dict)  # all but the logits, by name

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, known in self.known_outputs.items():
            require(len(known.values) == len(self.known_logits), f"the known {name} needs values for each test image")


@dataclass(frozen=True)
class Manifest(Limited):
    """A model's classes, views, words and protocol.

    >>> model.manifest.classes, list(model.manifest.views)
    (['non_ba', 'ba'], ['gallbladder'])
    """

    name: str
    version: str
    classes: Annotated[list[str], Limits(least=2)]
    positive: str | None
    members: Annotated[int, Limits(least=1)]
    views: Annotated[dict[str, View], Limits(least=1, most=MAX_VIEWS)]
    calibration: Calibration
    graphs: dict[str, Graph]  # by back end
    text: Text
    translations: dict[str, Text] = field(default_factory=dict)  # by language, such as "zh_CN"
    clinical: dict[str, Clinical] = field(default_factory=dict)
    image_only: Calibration | None = None  # for a model that can answer without its clinical values
    vote: Vote = field(default_factory=Vote)
    targets: Targets = field(default_factory=Targets)
    protocol: Protocol | None = None
    weights: list[float] = field(default_factory=list)  # of each member in the mean. With none, they count alike

    def __post_init__(self) -> None:
        super().__post_init__()
        require(len(set(self.classes)) == len(self.classes), "classes has a name twice")
        require(self.positive in (None, *self.classes), f"the positive class {self.positive!r} is not among classes")
        require(len(self.weights) in (0, self.members), "weights needs one number for each member")
        require(all(0 < weight <= MAX_WEIGHT for weight in self.weights), f"weights must be above 0, to {MAX_WEIGHT:g}")
        require(self.targets.cutoff is None or self.positive is not None, "a cutoff needs a positive class")
        require(self.targets.cutoff is None or len(self.classes) == 2, "a cutoff needs a model of two classes")
        for calibration in (self.calibration, self.image_only):
            while calibration:
                require(len(calibration.offsets) == len(self.classes), "offsets needs one number for each class")
                calibration = calibration.inherited
        require(self.image_only is None or bool(self.clinical), "image_only needs clinical values to do without")
        for locator in (view.locator for view in self.views.values() if view.locator):
            require(locator.files.keys() == self.graphs.keys(), "a locator needs one file for each of the graphs")
        if self.protocol:
            require(self.positive is not None, "a protocol needs a positive class")
            for rule in self.protocol.rules:
                require(rule.name in self.text.actions, f"the rule {rule.name!r} has no words in text.actions")
            for note in self.protocol.notes:
                require(note in self.text.explanations, f"the note {note!r} has no words in text.explanations")

    @property
    def clinical_optional(self) -> bool:
        """Whether the model can answer from the images alone when a clinical value is missing.

        >>> model.manifest.clinical_optional
        False
        """
        return self.image_only is not None

    @property
    def positive_index(self) -> int | None:
        """The positive class's place in `classes`.

        >>> model.manifest.positive_index
        1
        """
        return None if self.positive is None else self.classes.index(self.positive)

    @property
    def clinical_width(self) -> int:
        """The length of the graph's `clinical` tensor. Where the values are optional, it ends in a flag.

        >>> model.manifest.clinical_width
        0
        """
        return len(self.clinical) + self.clinical_optional

    def to_json(self) -> str:
        """The text of a bundle's manifest.json.

        >>> '"format_version"' in model.manifest.to_json()
        True
        """
        return json.dumps(
            {"format_version": FORMAT_VERSION, **asdict(self)}, indent=2, ensure_ascii=False, allow_nan=False
        )

    @staticmethod
    def from_json(text: bytes) -> "Manifest":
        """Read a manifest.json of this format or an older one. An invalid one raises a `BundleError`.

        >>> sonoedge.Manifest.from_json(model.manifest.to_json().encode()) == model.manifest
        True
        """
        try:
            document = json.loads(text)
            version = build(int, document["format_version"], "format_version")
            Limits(least=1).check("the format version", version)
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

    If it was the higher of the two, dropping it would clear more patients. So it is kept as an inherited calibration.
    """
    if not isinstance(old, dict):
        return old
    new = {**old, "inherited": _one_temperature(old.get("inherited"))}
    if old["temperature_several"] > old["temperature_single"]:
        new["inherited"] = {**new, "temperature_single": old["temperature_several"]}
    return new
