"""What a bundle says about itself: its input, its graphs and how to decide."""

import json
import math
from dataclasses import asdict, dataclass, field, fields, is_dataclass
from types import UnionType
from typing import Any, get_args, get_origin

from sonoedge.errors import BundleError

FORMAT_VERSION = 1
MAX_VIEW_SIDE = 4096


@dataclass(frozen=True)
class View:
    """One kind of image that the model reads, as the uint8 tensor that its graph takes."""

    height: int
    width: int
    channels: int
    resize: str = "stretch"

    def __post_init__(self) -> None:
        _require(0 < min(self.height, self.width) <= max(self.height, self.width) <= MAX_VIEW_SIDE, "view size")
        _require(self.channels in (1, 3), "channel count")
        _require(self.resize == "stretch", f"resize rule {self.resize!r}")


@dataclass(frozen=True)
class Calibration:
    """The numbers that turn pooled probabilities into a decision."""

    temperature_single: float
    temperature_several: float
    offsets: list[float]
    max_uncertainty: float
    clear_below: float  # a confident negative needs the positive class's probability under this

    def __post_init__(self) -> None:
        _require(min(self.temperature_single, self.temperature_several) > 0, "temperature")
        _require(0 <= self.max_uncertainty <= 1 and 0 <= self.clear_below <= 1, "threshold")


@dataclass(frozen=True)
class Graph:
    """One saved form of the ensemble, and the logits that it must give for the bundle's test images."""

    file: str
    precision: str
    known_logits: list[list[list[float]]]  # [image][member][class]
    tolerance: float


@dataclass(frozen=True)
class Text:
    """The model's own words for the clinician."""

    title: str = ""
    use: str = ""  # whom and which scans it is for
    findings: dict[str, str] = field(default_factory=dict)  # by class
    advice: dict[str, str] = field(default_factory=dict)  # by class, when confident
    uncertain: str = "This is not a negative result. Get an expert's review."
    unusable: str = "No image could be judged. Take another, or get an expert's review."


@dataclass(frozen=True)
class Manifest:
    name: str
    version: str
    classes: list[str]
    positive: str | None
    members: int
    views: dict[str, View]
    calibration: Calibration
    graphs: dict[str, Graph]  # by back end
    text: Text
    format_version: int = FORMAT_VERSION

    def __post_init__(self) -> None:
        _require(len(set(self.classes)) == len(self.classes) >= 2, "class list")
        _require(self.positive is None or self.positive in self.classes, "positive class")
        _require(len(self.calibration.offsets) == len(self.classes), "number of offsets")
        _require(len(self.views) == 1, "number of views")

    @property
    def positive_index(self) -> int | None:
        return None if self.positive is None else self.classes.index(self.positive)

    def to_json(self) -> str:
        return json.dumps(asdict(self), indent=2, ensure_ascii=False, allow_nan=False)

    @staticmethod
    def from_json(text: bytes) -> "Manifest":
        try:
            document = json.loads(text)
            version = document["format_version"]
            if version > FORMAT_VERSION:
                raise BundleError(
                    f"it has format version {version}, and this sonoedge reads up to {FORMAT_VERSION}. "
                    "Upgrade sonoedge."
                )
            manifest: Manifest = _build(Manifest, document, "manifest")
        except (ValueError, TypeError, KeyError, RecursionError, OverflowError) as error:
            raise BundleError(f"its manifest is invalid ({error}). Export it again.") from error
        return manifest


def _require(holds: bool, what: str) -> None:
    if not holds:
        raise ValueError(f"unsupported {what}")


def _build(kind: Any, value: Any, where: str) -> Any:
    """Check parsed JSON against an annotation. The phones have no pydantic to do it."""
    container, parts = get_origin(kind), get_args(kind)
    if container is UnionType:
        return None if value is None else _build(parts[0], value, where)
    if container is list and isinstance(value, list):
        return [_build(parts[0], item, where) for item in value]
    if container is dict and isinstance(value, dict):
        return {key: _build(parts[1], item, f"{where}.{key}") for key, item in value.items()}
    if isinstance(kind, type) and is_dataclass(kind) and isinstance(value, dict):
        present = (entry for entry in fields(kind) if entry.name in value)
        return kind(**{entry.name: _build(entry.type, value[entry.name], entry.name) for entry in present})
    if kind is float and type(value) in (int, float) and math.isfinite(value):
        return float(value)
    if kind in (int, str) and type(value) is kind:
        return value
    raise ValueError(f"{where} cannot be {value!r:.40}")
