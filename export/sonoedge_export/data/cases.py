"""cases.csv: a row for each image, with its patient, label, split and box."""

import hashlib
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from sonoedge.cases.rows import CaseRow, check_spelling, read_row, read_table
from sonoedge.errors import CasesError
from sonoedge.files import normalise_name, relative
from sonoedge.spreadsheet import Row, write_rows
from sonoedge_export.data.layouts import Rows, rows_of
from sonoedge_export.recipe import Recipe

SPLITS = ("train", "calibration", "test")


@dataclass(frozen=True, kw_only=True)
class Case(CaseRow):
    label: int  # an index into the classes
    split: str  # empty if the table has none

    @property
    def place(self) -> str:
        """Its row, without the path of its table, for a card that leaves the lab."""
        _, word, number = self.where.rpartition(", row ")
        return f"row {number}" if word else "one image"


def read_cases(
    path: Path, classes: Sequence[str], views: Collection[str], labels_per_image: bool = False
) -> list[Case]:
    return _cases(read_table(path, ["label"]), path.parent, classes, views, labels_per_image)


def _cases(
    rows: Rows, folder: Path, classes: Sequence[str], views: Collection[str], labels_per_image: bool
) -> list[Case]:
    cases = [_case(read_row(where, row, folder, views), classes) for where, row in rows]
    _check_filled("split", cases, [bool(case.split) for case in cases])
    for view in views:
        shown = [case for case in cases if case.view == view]
        _check_filled("roi or mask", shown, [bool(case.roi or case.mask) for case in shown])
    check_spelling(cases)
    _check_patients(cases, labels_per_image)
    _check_views(cases, views)
    # A row pasted twice must not count its image twice.
    return list(dict.fromkeys(cases))


def cases_of(recipe: Recipe) -> list[Case]:
    data = recipe.data
    folder = data.cases if data.cases.is_dir() else data.cases.parent
    cases = _cases(rows_of(data), folder, recipe.classes, recipe.views, data.labels_per_image)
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


def _case(entry: CaseRow, classes: Sequence[str]) -> Case:
    typed, names = entry.cells["label"], list(map(normalise_name, classes))
    if not typed:
        raise CasesError(f"{entry.where} has no label. Fill it in, or remove the row.")
    if normalise_name(typed) not in names:
        hint = ""
        if typed.isdigit():
            hint = f' To train or export, say what it means under [data], as in labels = {{ {typed} = "a class" }}.'
        elif re.fullmatch(r"-?\d*[.,]\d+", typed):
            hint = " A measurement would need regression, and sonoedge only classifies."
        raise CasesError(f"{entry.where}: the label {typed!r} is not one of: {', '.join(classes)}.{hint}")
    return Case(
        **vars(entry), label=names.index(normalise_name(typed)), split=normalise_name(entry.cells.get("split", ""))
    )


def _check_filled(column: str, cases: Sequence[Case], filled: Sequence[bool]) -> None:
    if any(filled) and not all(filled):
        raise CasesError(f"{cases[filled.index(False)].where} has no {column}, but other rows do. Fill it in.")


def _check_views(cases: Sequence[Case], views: Collection[str]) -> None:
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
