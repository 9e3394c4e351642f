"""The patients of a cases.csv."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from sonoedge.cases.ids import id_fault
from sonoedge.cases.patient import PatientFiles, view_named
from sonoedge.cases.rows import CaseRow, check_decimals, check_spelling, clinical_values, read_row, read_table
from sonoedge.errors import CasesError
from sonoedge.files import normalise_name
from sonoedge.manifest import Manifest
from sonoedge.preprocess import Roi
from sonoedge.spreadsheet import Row

Rows = Sequence[tuple[str, Row]]


def table_patients(path: Path, manifest: Manifest, boxes: Mapping[str, Roi] | None = None) -> list[PatientFiles]:
    """The patients of a cases.csv, in its order. `boxes`, by view, serve the rows that have no roi or mask.

    As in evaluation, a view that needs a box and has none in any row is taken to be cropped already.

    >>> from sonoedge.batch import table_patients
    >>> sonoedge.write_rows(Path("cases.csv"), [{"patient": "007", "image": "a.png", "roi": "full"}])
    >>> [patient.name for patient in table_patients(Path("cases.csv"), model.manifest)]
    ['007']
    """
    rows = read_table(path, manifest.clinical)
    check_decimals(rows, manifest.clinical)
    boxed_views = {
        view_named(row.get("view", ""), manifest.views) for _, row in rows if row.get("roi") or row.get("mask")
    }
    boxes = boxes or {}
    cropped = {name for name, view in manifest.views.items() if view.needs_box} - {*boxed_views, *boxes}
    groups = defaultdict(list)
    for where, row in rows:
        groups[where if id_fault(row["patient"]) else normalise_name(row["patient"]) or where].append((where, row))
    return [_patient(group, path.parent, manifest, boxes, cropped) for group in groups.values()]


def _patient(
    rows: Rows, folder: Path, manifest: Manifest, boxes: Mapping[str, Roi], cropped: Collection[str]
) -> PatientFiles:
    name = rows[0][1]["patient"]
    try:
        parsed = [read_row(where, row, folder, manifest.views) for where, row in rows]
        check_spelling(parsed)
        values = next((values for _, values in clinical_values(parsed, manifest.clinical)), {})
    except CasesError as error:
        return PatientFiles(name, [], problem=str(error))

    def boxed(row: CaseRow) -> CaseRow:
        if row.view in cropped:
            return replace(row, roi="full", presumed_crop=True)
        return row if row.roi or row.mask else replace(row, roi=boxes.get(row.view))

    return PatientFiles(name, list(dict.fromkeys(map(boxed, parsed))), values)
