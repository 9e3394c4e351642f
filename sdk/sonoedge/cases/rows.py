"""What a row of cases.csv says of its image. Prediction, training and evaluation all read it this way."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from sonoedge.cases.ids import check_not_rounded, check_zero, id_fault
from sonoedge.cases.patient import ImageFile, view_named
from sonoedge.clinical import read_value
from sonoedge.errors import CasesError, InputError
from sonoedge.files import located, normalise_name
from sonoedge.manifest import Clinical
from sonoedge.preprocess import parse_roi
from sonoedge.spreadsheet import Row, read_rows

REQUIRED = ("patient", "image")
DECIMAL_COMMA, THOUSANDS_POINT = re.compile(r"-?[\d.]+,\d+"), re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


@dataclass(frozen=True, kw_only=True)
class CaseRow(ImageFile):
    """Two rows that say the same are equal, so a row that was pasted twice counts once."""

    patient: str
    where: str = field(compare=False)  # file and row, for messages
    cells: Row = field(compare=False, repr=False)


AnyRow = TypeVar("AnyRow", bound=CaseRow)


def read_table(path: Path, columns: Iterable[str]) -> list[tuple[str, Row]]:
    """Each row, with the words that name it in messages. The table needs these `columns` too."""
    required = [*REQUIRED, *(name.lower() for name in columns)]
    rows = [(f"{path}, row {number}", row) for number, row in read_rows(path, required)]
    if not rows:
        raise CasesError(f"{path} has a header but no rows. Add a row for each image.")
    ids = [(where, row["patient"]) for where, row in rows]
    check_not_rounded(ids)
    check_zero(ids)
    return rows


def read_row(where: str, row: Row, folder: Path, views: Collection[str]) -> CaseRow:
    if blank := [column for column in REQUIRED if not row[column]]:
        raise CasesError(f"{where} has no {blank[0]}. Fill it in, or remove the row.")
    if fault := id_fault(row["patient"]):
        raise CasesError(f"{where}: {fault}")
    view = view_named(typed := row.get("view", ""), views)
    if view is None:
        raise CasesError(f"{where}: the view {typed!r} is not the model's. Put in a view column: {', '.join(views)}.")
    try:
        roi = parse_roi(row["roi"]) if row.get("roi") else None
        image, mask = located(row["image"], folder), located(row["mask"], folder) if row.get("mask") else None
    except (InputError, UnicodeError) as error:  # the latter if this system cannot spell the path
        raise CasesError(f"{where}: {error}") from error
    return CaseRow(image, view, roi, mask, patient=row["patient"], where=where, cells=row)


def check_spelling(rows: Sequence[CaseRow]) -> None:
    spelt: dict[str, str] = {}
    for row in rows:
        if (first := spelt.setdefault(normalise_name(row.patient), row.patient)) != row.patient:
            raise CasesError(
                f"{row.where}: patient {row.patient!r} differs from {first!r} only in case. Spell each id one way."
            )


def check_decimals(rows: Iterable[tuple[str, Row]], inputs: Collection[str]) -> None:
    """Where decimals follow a comma, 1.200 is likely to be twelve hundred."""
    cells = [(where, name, row.get(name.lower(), "")) for where, row in rows for name in inputs]
    if any(DECIMAL_COMMA.fullmatch(cell) for _, _, cell in cells):
        for where, name, cell in cells:
            if THOUSANDS_POINT.fullmatch(cell):
                raise CasesError(f"{where}: {name} is {cell} among decimal commas. Write no point for thousands.")


def clinical_values(rows: Sequence[AnyRow], inputs: Mapping[str, Clinical]) -> list[tuple[AnyRow, dict[str, str]]]:
    """Each patient's first row, and their values as typed. A value may stand in any of a patient's rows."""
    check_decimals([(row.where, row.cells) for row in rows], inputs)
    firsts: dict[str, AnyRow] = {}
    values: dict[str, dict[str, str]] = defaultdict(dict)
    for row in rows if inputs else ():
        known = values[firsts.setdefault(row.patient, row).patient]
        for name, wanted in inputs.items():
            if name.lower() not in row.cells:
                raise CasesError(f"{row.where}: there is no column {name!r}, which the model reads. Add it.")
            with row_context(row):
                number = read_value(name, cell := row.cells[name.lower()], wanted)
            if number is not None and number != read_value(name, known.setdefault(name, cell), wanted):
                raise CasesError(
                    f"{row.where}: patient {row.patient!r} has both {known[name]} and {cell} as {name}. Keep one."
                )
    return [(row, values[patient]) for patient, row in firsts.items()]


@contextmanager
def row_context(row: CaseRow) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise CasesError(f"{row.where}: {error}") from error
