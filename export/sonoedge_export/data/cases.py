"""cases.csv: a row for each image, with its patient, label, split and box."""

import hashlib
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from sonoedge.cases.rows import CaseRow, check_spelling, read_row
from sonoedge.errors import CasesError
from sonoedge.files import normalise_name, relative
from sonoedge.spreadsheet import Row, write_rows
from sonoedge_export.data.layouts import VALIDATION, as_code, folder_of, rows_of, splits_of
from sonoedge_export.recipe import DataSection, Recipe

SPLITS = ("train", "calibration", "test")


@dataclass(frozen=True, kw_only=True)
class Case(CaseRow):
    label: int  # an index into the classes
    split: str  # empty if the table has none
    labelled: bool = True  # if not, `label` is at best an ensemble's guess

    @property
    def place(self) -> str:
        """Its row, without the path of its table, for a card that leaves the lab."""
        _, word, number = self.where.rpartition(", row ")
        return f"row {number}" if word else "one image"


def read_cases(
    path: Path, classes: Sequence[str], views: Collection[str], clinical: Collection[str] = (), **layout: Any
) -> list[Case]:
    """`layout` has the other settings of a recipe's [data]."""
    return cases_in(DataSection.at(path, layout, clinical), classes, views)


def cases_in(data: DataSection, classes: Sequence[str], views: Collection[str]) -> list[Case]:
    rows, folder = rows_of(data), folder_of(data.cases)
    cases = [
        _case(read_row(where, row, folder, views), classes, split)
        for (where, row), split in zip(rows, splits_of(rows), strict=True)
    ]
    _check_filled("split", cases, [bool(case.split) for case in cases])
    check_boxes(cases, views)
    check_spelling(cases)
    _check_patients(cases, data.labels_per_image)
    check_views(cases, views)
    # A row pasted twice must not count its image twice.
    return list(dict.fromkeys(cases))


def cases_of(recipe: Recipe) -> list[Case]:
    cases = cases_in(recipe.data, recipe.classes, recipe.views)
    check_split_names(cases)
    check_no_copies_across_splits(cases)
    return cases


def check_split_names(cases: Iterable[Case]) -> None:
    for case in cases:
        if case.split and case.split not in SPLITS:
            raise CasesError(f"{case.where}: the split {case.split!r} is not one of: {', '.join(SPLITS)}.")


def write_cases(path: Path, cases: Iterable[Case]) -> None:
    def row(case: Case) -> Row:
        mask = {"mask": relative(case.mask, path.parent)} if case.mask else {}
        return {**case.cells, "image": relative(case.image, path.parent), "split": case.split, **mask}

    write_rows(path, map(row, cases))


def in_split(cases: Iterable[Case], split: str) -> list[Case]:
    return [case for case in cases if case.split == split]


def split_meant(cases: Iterable[Case], split: str | None) -> str | None:
    """Where the owner's `val` is read as calibration, asking for `val` gives that."""
    renamed = any(case.split == "calibration" and normalise_name(case.cells["split"]) in VALIDATION for case in cases)
    return "calibration" if renamed and normalise_name(split or "") in VALIDATION else split


def _case(entry: CaseRow, classes: Sequence[str], split: str) -> Case:
    typed, names = entry.cells["label"], list(map(normalise_name, classes))
    if not typed:
        raise CasesError(f"{entry.where} has no label. Fill it in, or remove the row.")
    if normalise_name(typed) not in names:
        hint = ""
        if (code := as_code(typed)).isdigit():
            hint = f' Say what it means (labels = {{ {code} = "a class" }} under [data], or --label {code}=CLASS).'
        elif re.fullmatch(r"-?\d*[.,]\d+", typed):
            hint = " A measurement would need regression, and sonoedge only classifies."
        raise CasesError(f"{entry.where}: the label {typed!r} is not one of: {', '.join(classes)}.{hint}")
    return Case(**vars(entry), label=names.index(normalise_name(typed)), split=split)


def check_boxes(cases: Sequence[Case], views: Collection[str]) -> None:
    for view in views:
        shown = [case for case in cases if case.view == view]
        _check_filled("roi or mask", shown, [bool(case.roi or case.mask) for case in shown])


def _check_filled(column: str, cases: Sequence[Case], filled: Sequence[bool]) -> None:
    if any(filled) and not all(filled):
        raise CasesError(f"{cases[filled.index(False)].where} has no {column}, but other rows do. Fill it in.")


def check_views(cases: Sequence[Case], views: Collection[str]) -> None:
    present = {(case.patient, case.label, case.view) for case in cases}
    for case, view in product(cases, views):
        if (case.patient, case.label, view) not in present:
            raise CasesError(f"{case.where}: patient {case.patient!r} has no {view} image. Add one, or leave them out.")


def _check_patients(cases: Iterable[Case], labels_per_image: bool) -> None:
    seen: dict[str, Case] = {}
    for case in cases:
        first = seen.setdefault(case.patient, case)
        opening = f"{case.where}: patient {case.patient!r}"
        if case.split != first.split:
            raise CasesError(f"{opening} is in both {first.split} and {case.split}. Keep a patient in one split.")
        if case.label != first.label and not labels_per_image:
            raise CasesError(
                f"{opening} is labelled both {first.cells['label']!r} and {case.cells['label']!r}. Correct it, or "
                "say that labels are per image (labels_per_image = true under [data], or --labels-per-image)."
            )


def check_no_copies_across_splits(cases: Iterable[Case]) -> None:
    """One scan under two patient ids would leak as surely as one patient in two splits."""
    seen: dict[bytes, Case] = {}
    for case in cases:
        if case.split and case.image.is_file():
            first = seen.setdefault(hashlib.sha256(case.image.read_bytes()).digest(), case)
            if first.split != case.split:
                raise CasesError(
                    f"{case.where}: {case.image.name}, in {case.split}, is a copy of patient {first.patient!r}'s "
                    f"{first.image.name}, in {first.split}. Remove one."
                )
