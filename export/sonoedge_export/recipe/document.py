"""The whole recipe, whose sections must fit together."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

import tomli_w
from pydantic import (
    Field,
    ValidationError,
    model_validator,
)

from sonoedge import manifest
from sonoedge.files import read_text
from sonoedge.manifest.protocol import Protocol
from sonoedge_export.errors import RecipeError
from sonoedge_export.recipe.data import DataSection
from sonoedge_export.recipe.inputs import PREPROCESSING, ClinicalSection, LocatorSection, ViewSection
from sonoedge_export.recipe.networks import MemberSection, Network, NetworkIO
from sonoedge_export.recipe.section import Section, Share, explain
from sonoedge_export.recipe.training import Compact, Training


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
        if problem := self.data.unread_column([*self.clinical, *filter(None, [training.folds_by])]):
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

    def with_one_picture(self) -> "Recipe":
        """Without the other ways in which its members resize a crop."""
        views = {name: view.model_copy(update={"others": []}) for name, view in self.views.items()}
        return self.model_copy(update={"views": views})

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
            raise RecipeError(f"{path}: {'; '.join(map(explain, error.errors()))}.") from error

    @staticmethod
    def for_members(cases: Path, settings: Mapping[str, Any]) -> "Recipe":
        """For members that are given in Python. Until they are read, a placeholder stands for them and their input."""
        placeholder = {"size": (64, 64), "mean": [0] * 3, "std": [1] * 3}
        views = _views_by_name(settings.get("views", "organ"))
        if taken := {"network", "members", *PREPROCESSING} & {*settings, *(n for v in views.values() for n in v)}:
            raise RecipeError(f"{min(taken)} cannot be set for the whole ensemble. Say it in each Member.")
        if not isinstance(settings.get("data", {}), Mapping):
            raise RecipeError("data holds the settings of a recipe's [data]. Give the path of the table as cases.")
        data = {name: value for name, value in settings.items() if name in DataSection.model_fields}
        rest = {name: value for name, value in settings.items() if name not in data}
        rest["views"] = {name: {**placeholder, **view} for name, view in views.items()}
        data = {"held_out": None, **rest.get("data", {}), **data, "cases": cases}
        return Recipe.of(rest | {"members": [{"file": "."}], "data": data})

    def to_toml(self, folder: Path) -> str:
        """The recipe as a file in `folder` would spell it."""
        return tomli_w.dumps(self.model_dump(mode="json", exclude_unset=True, exclude_none=True, context=folder))


def _views_by_name(views: Any) -> Mapping[str, Mapping[str, Any]]:
    """A view with no settings may be given by its name alone."""
    names = [views] if isinstance(views, str) else views
    if isinstance(names, list | tuple) and all(isinstance(name, str) for name in names):
        return {name: {} for name in names}
    if isinstance(views, Mapping) and all(isinstance(view, Mapping) for view in views.values()):
        return views
    raise RecipeError('Give views as a name, or with its settings, as in {"gallbladder": {"margin": 0.1}}.')
