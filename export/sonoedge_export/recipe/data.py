"""The section that says where the cases are, and how they are kept: [data]."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import (
    field_validator,
)

from sonoedge_export.recipe.section import RecipePath, Section


class DataSection(Section):
    cases: RecipePath
    unlabelled: RecipePath | None = None
    held_out: bool | None = False  # None if a Python caller did not say
    labels_per_image: bool = False
    image_is_patient: bool = False
    columns: dict[str, str] = {}  # our name for a column, and the table's
    labels: dict[str, str] = {}  # what the table says, and the class that it means

    @field_validator("labels", mode="before")
    @classmethod
    def _codes_as_text(cls, given: Any) -> Any:
        """In Python it is natural to write {0: "benign"}."""
        return {str(code): name for code, name in given.items()} if isinstance(given, Mapping) else given

    @classmethod
    def at(cls, cases: Path, layout: Mapping[str, Any]) -> Self:
        """The path stays as it was typed, for messages."""
        return cls.of({"cases": cases, **layout}).model_copy(update={"cases": cases})
