"""The section that says where the cases are, and how they are kept: [data]."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import (
    field_validator,
)

from sonoedge_export.errors import RecipeError
from sonoedge_export.recipe.section import RecipePath, Section

COLUMNS = ("patient", "image", "label", "split", "roi", "mask", "view")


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
    def at(cls, cases: Path, layout: Mapping[str, Any], others: Collection[str] = ()) -> Self:
        """The path stays as it was typed, for messages. `others` are as for `unread_column`."""
        data = cls.of({"cases": cases, **layout}).model_copy(update={"cases": cases})
        if problem := data.unread_column(others):
            raise RecipeError(f"{problem}.")
        return data

    def unread_column(self, others: Collection[str]) -> str | None:
        """A misspelt one would lose its split or boxes in silence. `others` are also read, such as clinical values."""
        known = [*COLUMNS, *map(str.lower, others)]
        for ours in self.columns:
            if ours.lower() not in known and not ours.lower().startswith("reference"):
                return f"columns maps {ours!r}, which nothing reads. Put one of these first: {', '.join(known)}"
        return None
