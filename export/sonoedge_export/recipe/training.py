"""The sections that say how to learn: [training] and [compact]."""

from typing import Annotated, Any

from pydantic import (
    Field,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from sonoedge_export.recipe.networks import Architecture
from sonoedge_export.recipe.section import Names, RecipePath, Section, Share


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
