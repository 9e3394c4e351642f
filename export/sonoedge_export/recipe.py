"""A recipe: one TOML file that says what to train or export, and on which data.

A setting that goes into the bundle is checked by the manifest's own dataclass, which each section builds as it is read.
"""

import tomllib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

import tomli_w
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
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
from sonoedge.files import located, read_text, relative
from sonoedge.manifest.protocol import Protocol
from sonoedge_export.errors import RecipeError


def _from_folder(path: Path, info: ValidationInfo) -> Path:
    return located(str(path), info.context or Path())


def _to_folder(path: Path, info: SerializationInfo) -> str:
    return relative(path, info.context or Path())


RecipePath = Annotated[Path, AfterValidator(_from_folder), PlainSerializer(_to_folder)]
Share = Annotated[float, Field(ge=0, le=1)]
Side = Annotated[int, Field(gt=0, le=manifest.MAX_VIEW_SIDE)]
LocatorSide = Annotated[int, Field(ge=64, multiple_of=32)]
Names = Annotated[list[str], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)]
PREPROCESSING = ("size", "resize", "short_side", "interpolation", "mean", "std", "bgr", "grey")


class NetworkIO(NamedTuple):
    """What a network must take and give."""

    channels: list[int]  # of each view
    outputs: int
    clinical: int = 0  # how many values
    optional: bool = False  # they are followed by 1 if they are known, or else are all 0


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> Self:
        """From a Python caller's settings."""
        try:
            return cls.model_validate(settings)
        except ValidationError as error:
            raise RecipeError(f"{'; '.join(map(_explain, error.errors()))}.") from error


class Architecture(Section):
    timm: str | None = None
    torchvision: str | None = Field(default=None, repr=False)
    design: Literal["capsule", "htnet", "multimodal"] | None = None
    factory: RecipePath | None = None  # file.py:function
    options: dict[str, Any] = {}
    blocks: Annotated[list[PositiveInt], Field(min_length=1, max_length=4)] | None = None
    enlarge: tuple[Side, Side] | None = None
    features: Names = []
    pretrained: bool = True

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if len(self._sources()) != 1:
            raise ValueError(
                'give either timm = "resnet18", torchvision = "resnet18" or factory = "nets.py:build" '
                "(a capsule design has none, and one of the [[members]] may give a file)"
            )
        if self.design not in (None, "capsule") and not self.timm:
            raise ValueError("a design is built in, and cannot go with factory or torchvision")
        if self.blocks and not self.timm:
            raise ValueError("blocks shortens a timm ResNet, and cannot go with factory or capsules")
        return self

    def _sources(self) -> list[str]:
        names = self.timm, self.torchvision, self.factory and self.factory.name, self.design == "capsule" and "capsule"
        return [str(name) for name in names if name]

    @property
    def title(self) -> str:
        return f"{self.design} on {self.timm}" if self.design and self.timm else self._sources()[0]


class Network(Architecture):
    checkpoints: list[RecipePath] = []
    rename: dict[str, str] = {}
    entry: str | None = None
    image_only: bool = False


class MemberSection(Architecture):
    """One of several unlike networks. Its preprocessing is checked once it is joined with the view's."""

    file: RecipePath | None = None
    checkpoint: RecipePath | None = None
    rename: dict[str, str] = {}
    entry: str | None = None
    weight: PositiveFloat = 1.0
    transform: RecipePath | None = None  # file.py:name
    size: tuple[int, int] | None = None
    resize: str | None = None
    short_side: int | None = None
    interpolation: str | None = None
    mean: list[float] | None = None
    std: list[float] | None = None
    bgr: bool | None = None
    grey: bool | None = None

    @model_validator(mode="after")
    def _no_enlarging(self) -> Self:
        if self.enlarge:
            raise ValueError("a member has its own size, and takes no enlarge")
        return self

    def _sources(self) -> list[str]:
        return [*super()._sources(), *([self.file.name] if self.file else [])]


class Schedule(Section):
    epochs: PositiveInt = 20
    batch_size: Annotated[int, Field(ge=2)] = 32
    learning_rate: PositiveFloat = 1e-3
    weight_decay: Annotated[float, Field(ge=0)] = 0.05
    augmentation: Annotated[float, Field(ge=0, le=2)] = 1.0
    mirror: bool = True
    photos: Annotated[int, Field(ge=0, le=100)] = 0
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0


class Focal(Section):
    gamma: Annotated[float, Field(ge=0)] = 2.0
    alpha: Annotated[float, Field(gt=0, lt=1)] = 0.5  # the positive class's weight


class Training(Schedule):
    folds: Annotated[int, Field(ge=2)] = 5
    folds_by: str | None = None
    patience: PositiveInt = 8
    focal: Focal | None = None
    freeze: Names = []
    image_epochs: Annotated[int, Field(ge=0)] = 0
    start_from: list[RecipePath] = []


class Compact(Architecture, Schedule):
    epochs: PositiveInt = 12
    learning_rate: PositiveFloat = 2e-3
    blend: Share = 0.0
    photo_epochs: PositiveInt = 6

    @model_validator(mode="before")
    @classmethod
    def _default_student(cls, given: Any) -> Any:
        if isinstance(given, dict) and not {"timm", "torchvision", "factory", "design"} & given.keys():
            return {"timm": "resnet18", "blocks": [1, 1, 1], **given}
        return given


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
    # These are not in the text by which runs are told apart. The first two show in the pixels, which are.
    interpolation: str = Field(manifest.View.interpolation, repr=False)
    grey: bool = Field(False, repr=False)  # for a network with three channels that saw only grey
    bgr: bool = Field(False, repr=False)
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


class DataSection(Section):
    cases: RecipePath
    held_out: bool = False
    labels_per_image: bool = False
    image_is_patient: bool = False
    columns: dict[str, str] = {}  # our name for a column, and the table's
    labels: dict[str, str] = {}  # what the table says, and the class that it means


class GateSection(Section):
    drift: Share = 0.01
    outcomes_changed: Share = 0.02
    auc_lost: Share = 0.005
    compact_auc_lost: Share = 0.01
    locator_agreement: Share = 0.9  # the least mean IoU of a saved locator's boxes with PyTorch's
    locator_iou: Share = 0.3  # and with the masks'


class CardSection(Section):
    limits: list[str] = []
    credits: list[str] = []


class Recipe(Section):
    name: Annotated[str, Field(min_length=1)]
    version: str = "1"
    classes: list[str]
    positive: str | None = None
    network: Network = Network.model_construct()  # an empty one, where there are members
    members: list[MemberSection] = []
    views: dict[str, ViewSection]
    clinical: dict[str, ClinicalSection] = {}
    data: DataSection
    training: Training = Training()
    compact: Compact = Compact()
    decision: manifest.Targets = manifest.Targets()
    vote: manifest.Vote = manifest.Vote()
    gate: GateSection = GateSection()
    text: manifest.Text = manifest.Text()
    translations: dict[str, manifest.Text] = {}
    protocol: Protocol | None = None
    card: CardSection = CardSection()

    @model_validator(mode="after")
    def _names_are_classes(self) -> Self:
        if len(self.classes) < 2:
            raise ValueError(
                f"the number of classes is {len(self.classes)}; it must be at least 2, as sonoedge does no regression"
            )
        self.manifest_for(1)
        if len({name.casefold() for name in self.classes}) < len(self.classes):
            raise ValueError("two classes differ only in case")
        for name in [*self.text.findings, *self.text.advice]:
            if name not in self.classes:
                raise ValueError(f"{name!r} is not one of the classes: {', '.join(self.classes)}")
        return self

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        network, training = self.network, self.training
        plain = len(self.views) == 1 and not self.clinical
        faults = {
            "give either [network] or [[members]]": ("network" in self.model_fields_set) == bool(self.members),
            "[[members]] take one view and no clinical values": self.members and not plain,
            'several views or clinical values need network.factory or a design, such as "multimodal"': (
                not plain and not network.factory and network.design in (None, "capsule")
            ),
            "the htnet design takes one view and clinical values": (
                network.design == "htnet" and not (len(self.views) == 1 and self.clinical)
            ),
            "training.image_epochs needs network.image_only": training.image_epochs and not network.image_only,
            "photos works with one view only": len(self.views) > 1 and (training.photos or self.compact.photos),
            "[vote] and training.focal need a positive class": (
                self.positive is None and (self.vote != manifest.Vote() or training.focal)
            ),
        }
        if problem := next((problem for problem, holds in faults.items() if holds), None):
            raise ValueError(problem)
        return self

    @property
    def clinical_on_device(self) -> dict[str, manifest.Clinical]:
        return {name: value.on_device for name, value in self.clinical.items()}

    @property
    def locators(self) -> dict[str, LocatorSection]:
        """Those that it asks for, by view."""
        return {name: view.locator for name, view in self.views.items() if view.locator and view.locator.enabled}

    def with_locators(self, locators: dict[str, LocatorSection]) -> "Recipe":
        changed = {name: self.views[name].model_copy(update={"locator": each}) for name, each in locators.items()}
        return self.model_copy(update={"views": self.views | changed})

    def network_io(self, outputs: int) -> NetworkIO:
        channels = [len(view.mean) for view in self.views.values()]
        return NetworkIO(channels, outputs, len(self.clinical), self.network.image_only)

    def manifest_for(self, members: int) -> manifest.Manifest:
        """With no graphs yet, and a calibration that changes nothing."""
        neutral = manifest.Calibration(1.0, [0.0] * len(self.classes), 1.0, 1.0)
        return manifest.Manifest(
            name=self.name,
            version=self.version,
            classes=self.classes,
            positive=self.positive,
            members=members,
            views={name: view.on_device for name, view in self.views.items()},
            calibration=neutral,
            graphs={},
            text=self.text,
            translations=self.translations,
            clinical=self.clinical_on_device,
            image_only=neutral if self.network.image_only else None,
            vote=self.vote,
            protocol=self.protocol,
            targets=self.decision,
        )

    @property
    def preprocessing(self) -> str:
        """Differs whenever what a network is given would."""
        views = [f"{view.summary}, {view.region}, {view.margin}" for view in self.views.values()]
        return "; ".join([*views, str(self.network.enlarge), *map(str, self.clinical_on_device.values())])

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

    @staticmethod
    def for_members(cases: Path, settings: Mapping[str, Any]) -> "Recipe":
        """For members that are given in Python. Until they are read, a placeholder stands for them and their input."""
        placeholder = {"size": (64, 64), "mean": [0] * 3, "std": [1] * 3}
        views = settings.get("views", {"organ": {}})
        if taken := {"network", "members", *PREPROCESSING} & {*settings, *(n for v in views.values() for n in v)}:
            raise RecipeError(f"{min(taken)} cannot be set for the whole ensemble. Say it in each Member.")
        data = {name: value for name, value in settings.items() if name in DataSection.model_fields}
        rest = {name: value for name, value in settings.items() if name not in data}
        rest["views"] = {name: placeholder | view for name, view in views.items()}
        return Recipe.of(rest | {"members": [{"file": "."}], "data": {**rest.get("data", {}), **data, "cases": cases}})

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
