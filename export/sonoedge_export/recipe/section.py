"""What every section of a recipe shares: strict settings, paths from the recipe's folder, and plain errors."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    SerializationInfo,
    ValidationError,
    ValidationInfo,
)

from sonoedge.files import located, relative
from sonoedge_export.errors import RecipeError


def _from_folder(path: Path, info: ValidationInfo) -> Path:
    return located(str(path), info.context or Path())


def _to_folder(path: Path, info: SerializationInfo) -> str:
    return relative(path, info.context or Path())


RecipePath = Annotated[Path, AfterValidator(_from_folder), PlainSerializer(_to_folder)]
Share = Annotated[float, Field(ge=0, le=1)]
Names = Annotated[list[str], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> Self:
        """From a Python caller's settings."""
        try:
            return cls.model_validate(settings)
        except ValidationError as error:
            raise RecipeError(f"{'; '.join(map(explain, error.errors()))}.") from error


def explain(problem: Any) -> str:
    where = ".".join(map(str, problem["loc"]))
    if problem["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        return f"{where} is not a setting (docs/recipes.md lists them)"
    if problem["type"] == "missing":
        return f"{where} is missing"
    return f"{where}: {problem['msg'].removeprefix('Value error, ')}".removeprefix(": ")
