"""A recipe: one TOML file that says what to train or export, and on which data."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import tomli_w
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    PlainSerializer,
    PositiveFloat,
    PositiveInt,
    SerializationInfo,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from sonoedge import manifest
from sonoedge_export.errors import RecipeError
from sonoedge_export.user_files import located, read_text, relative


def _from_folder(path: Path, info: ValidationInfo) -> Path:
    return located(str(path), info.context or Path())


def _to_folder(path: Path, info: SerializationInfo) -> str:
    return relative(path, info.context or Path())


RecipePath = Annotated[Path, AfterValidator(_from_folder), PlainSerializer(_to_folder)]
Share = Annotated[float, Field(ge=0, le=1)]
Side = Annotated[int, Field(gt=0, le=manifest.MAX_VIEW_SIDE)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Architecture(Section):
    timm: str | None = None
    factory: RecipePath | None = None  # file.py:function
    options: dict[str, Any] = {}
    blocks: Annotated[list[PositiveInt], Field(min_length=1, max_length=4)] | None = None
    enlarge: tuple[Side, Side] | None = None
    features: str | None = None
    pretrained: bool = True

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.timm is None) == (self.factory is None):
            raise ValueError('give either timm = "resnet18" or factory = "nets.py:build"')
        if self.blocks and self.factory:
            raise ValueError("blocks shortens a timm ResNet, and cannot go with factory")
        return self


class Network(Architecture):
    checkpoints: list[RecipePath] = []


class Schedule(Section):
    epochs: PositiveInt = 20
    batch_size: Annotated[int, Field(ge=2)] = 32
    learning_rate: PositiveFloat = 1e-3
    weight_decay: Annotated[float, Field(ge=0)] = 0.05
    augmentation: Annotated[float, Field(ge=0, le=2)] = 1.0
    mirror: bool = True
    photos: Annotated[int, Field(ge=0, le=100)] = 0
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0


class Training(Schedule):
    folds: Annotated[int, Field(ge=2)] = 5
    patience: PositiveInt = 8


class Compact(Architecture, Schedule):
    epochs: PositiveInt = 12
    learning_rate: PositiveFloat = 2e-3
    blend: Share = 0.0
    photo_epochs: PositiveInt = 6

    @model_validator(mode="before")
    @classmethod
    def _default_student(cls, given: Any) -> Any:
        if isinstance(given, dict) and not {"timm", "factory"} & given.keys():
            return {"timm": "resnet18", "blocks": [1, 1, 1], **given}
        return given


class View(Section):
    size: tuple[Side, Side]  # height, width
    resize: Literal["stretch"] = "stretch"
    mean: list[float]
    std: list[PositiveFloat]
    standardise: bool = False

    @model_validator(mode="after")
    def _grey_or_rgb(self) -> Self:
        if len(self.mean) != len(self.std) or len(self.mean) not in (1, 3):
            raise ValueError("mean and std need one number each for grey, or three each for RGB")
        return self

    @property
    def on_device(self) -> manifest.View:
        return manifest.View(*self.size, len(self.mean), self.resize)


class Data(Section):
    cases: RecipePath
    held_out: bool = False
    labels_per_image: bool = False


class Targets(Section):
    sensitivity: Annotated[float, Field(gt=0, lt=1)] = 0.97
    accuracy: Share = 0.95
    max_uncertainty: Share = 0.8


class Limits(Section):
    drift: Share = 0.01
    outcomes_changed: Share = 0.02
    auc_lost: Share = 0.005
    compact_auc_lost: Share = 0.01


class Card(Section):
    limits: list[str] = []
    credits: list[str] = []


class Recipe(Section):
    name: Annotated[str, Field(min_length=1)]
    version: str = "1"
    classes: Annotated[list[str], Field(min_length=2)]
    positive: str | None = None
    network: Network
    views: Annotated[dict[str, View], Field(min_length=1, max_length=1)]
    data: Data
    training: Training = Training()
    compact: Compact = Compact()
    decision: Targets = Targets()
    gate: Limits = Limits()
    text: manifest.Text = manifest.Text()
    card: Card = Card()

    @model_validator(mode="after")
    def _names_are_classes(self) -> Self:
        if len({name.casefold() for name in self.classes}) < len(self.classes):
            raise ValueError("classes has a name twice")
        for name in [self.positive, *self.text.findings, *self.text.advice]:
            if name is not None and name not in self.classes:
                raise ValueError(f"{name!r} is not one of the classes: {', '.join(self.classes)}")
        return self

    @property
    def view(self) -> View:
        return next(iter(self.views.values()))

    @property
    def view_name(self) -> str:
        return next(iter(self.views))

    @property
    def positive_index(self) -> int | None:
        return None if self.positive is None else self.classes.index(self.positive)

    @staticmethod
    def read(path: Path) -> "Recipe":
        try:
            document = tomllib.loads(read_text(path, RecipeError))
            return Recipe.model_validate(document, context=path.parent)
        except tomllib.TOMLDecodeError as error:
            raise RecipeError(f"{path} is not valid TOML: {error}.") from error
        except ValidationError as error:
            raise RecipeError(f"{path}: {'; '.join(map(_explain, error.errors()))}.") from error

    def to_toml(self, folder: Path) -> str:
        """The recipe as a file in `folder` would spell it."""
        return tomli_w.dumps(self.model_dump(mode="json", exclude_unset=True, exclude_none=True, context=folder))


def _explain(problem: Any) -> str:
    where = ".".join(map(str, problem["loc"]))
    if problem["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        return f"{where} is not a setting (docs/recipes.md lists them)"
    if problem["type"] == "missing":
        return f"{where} is missing"
    return f"{where}: {problem['msg'].removeprefix('Value error, ')}".removeprefix(": ")
