"""cases.csv: a row for each image, with its patient, label, split and box."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from sonoedge.errors import InputError
from sonoedge.preprocess import Roi, parse_roi
from sonoedge_export.errors import CasesError
from sonoedge_export.recipe import Recipe
from sonoedge_export.spreadsheet import Row, read_rows, write_rows
from sonoedge_export.user_files import located, relative

REQUIRED = ("patient", "image", "label")
SPLITS = ("train", "calibration", "test")


@dataclass(frozen=True)
class Case:
    patient: str
    image: Path
    label: int  # an index into the classes
    split: str  # empty if the table has none
    roi: Roi
    where: str  # file and row, for messages
    cells: Row = field(repr=False)


def read_cases(path: Path, classes: Sequence[str], view: str, labels_per_image: bool = False) -> list[Case]:
    folder = path.parent
    cases = [_case(f"{path}, row {number}", row, folder, classes, view) for number, row in read_rows(path, REQUIRED)]
    if not cases:
        raise CasesError(f"{path} has a header but no rows. Add a row for each image.")
    for column in ("split", "roi"):
        blank = [case for case in cases if not case.cells.get(column)]
        if 0 < len(blank) < len(cases):
            raise CasesError(f"{blank[0].where} has no {column}, but other rows do. Fill it in.")
    _check_patients(cases, labels_per_image)
    # A row pasted twice must not count its image twice.
    return list({(case.patient, case.image, case.label, str(case.roi)): case for case in cases}.values())


def cases_of(recipe: Recipe) -> list[Case]:
    cases = read_cases(recipe.data.cases, recipe.classes, recipe.view_name, recipe.data.labels_per_image)
    check_split_names(cases)
    check_no_copies_across_splits(cases)
    return cases


def check_split_names(cases: Iterable[Case]) -> None:
    for case in cases:
        if case.split and case.split not in SPLITS:
            raise CasesError(f"{case.where}: the split {case.split!r} is not one of: {', '.join(SPLITS)}.")


def write_cases(path: Path, cases: Iterable[Case]) -> None:
    def row(case: Case) -> Row:
        return {**case.cells, "image": relative(case.image, path.parent), "split": case.split}

    write_rows(path, map(row, cases))


def in_split(cases: Iterable[Case], split: str) -> list[Case]:
    return [case for case in cases if case.split == split]


def _case(where: str, row: Row, folder: Path, classes: Sequence[str], view: str) -> Case:
    if blank := [column for column in REQUIRED if not row[column]]:
        raise CasesError(f"{where} has no {blank[0]}. Fill it in, or remove the row.")
    names = [name.casefold() for name in classes]
    if row["label"].casefold() not in names:
        raise CasesError(f"{where}: the label {row['label']!r} is not one of: {', '.join(classes)}.")
    if (row.get("view") or view).casefold() != view.casefold():
        raise CasesError(f"{where}: the view {row['view']!r} is not the model's, which is {view!r}.")
    try:
        roi = parse_roi(row.get("roi") or "full")
    except InputError as error:
        raise CasesError(f"{where}: {error}") from error
    image = located(row["image"], folder)
    label = names.index(row["label"].casefold())
    return Case(row["patient"], image, label, row.get("split", "").lower(), roi, where, row)


def _check_patients(cases: Iterable[Case], labels_per_image: bool) -> None:
    seen: dict[str, Case] = {}
    for case in cases:
        first = seen.setdefault(case.patient.casefold(), case)
        opening = f"{case.where}: patient {case.patient!r}"
        if case.patient != first.patient:
            raise CasesError(f"{opening} differs from {first.patient!r} only in case. Spell each id one way.")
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
