"""Cases as their owner keeps them, read as the rows of a cases.csv: other column names, coded labels, or folders."""

from pathlib import Path

from sonoedge.cases.ids import check_not_rounded, check_zero
from sonoedge.errors import CasesError
from sonoedge.files import normalise_name
from sonoedge.spreadsheet import Row, read_rows
from sonoedge_export.recipe import DataSection

Rows = list[tuple[str, Row]]  # each with the words that name it in messages
VALIDATION = ("val", "valid", "validation")
SPLIT_FOLDERS = {"train", "calibration", "test", *VALIDATION}
CLUTTER = (".db", ".ini", ".txt", ".csv", ".json", ".xml", ".md")
NO_PATIENTS = (
    "One patient's images must stay in one split. Name the patient of each, or if no two images are of one patient, "
    "set image_is_patient = true under [data]."
)


def rows_of(data: DataSection) -> Rows:
    rows = _in_folders(data.cases) if data.cases.is_dir() else _in_table(data)
    if not rows:
        raise CasesError(f"{data.cases} has a header but no rows. Add a row for each image.")
    if "patient" not in rows[0][1] and not data.image_is_patient:
        raise CasesError(f"{data.cases} has no column named patient. {NO_PATIENTS}")
    labels = {normalise_name(typed): name for typed, name in data.labels.items()}
    numbers = {image: number for number, image in enumerate(sorted({row["image"] for _, row in rows}), 1)}
    # Beside a calibration split, the validation patients only helped to choose the model.
    has_calibration = any(normalise_name(row.get("split", "")) == "calibration" for _, row in rows)
    for _, row in rows:
        row.setdefault("patient", f"image-{numbers[row['image']]}")
        row["label"] = labels.get(normalise_name(row["label"]), row["label"])
        if normalise_name(row.get("split", "")) in VALIDATION:
            row["split"] = "train" if has_calibration else "calibration"
    ids = [(where, row["patient"]) for where, row in rows]
    check_not_rounded(ids)
    check_zero(ids)
    return rows


def _in_table(data: DataSection) -> Rows:
    columns = {ours.lower(): theirs.lower() for ours, theirs in data.columns.items()}
    required = list(({"image": "image", "label": "label"} | columns).values())
    return [
        (f"{data.cases}, row {number}", row | {ours: row[theirs] for ours, theirs in columns.items()})
        for number, row in read_rows(data.cases, required)
    ]


def _in_folders(root: Path) -> Rows:
    """CLASS/image, or SPLIT/CLASS/image."""
    found = (path.relative_to(root) for path in sorted(root.rglob("*")) if path.is_file())
    files = [
        path
        for path in found
        if len(path.parts) > 1 and path.suffix.lower() not in CLUTTER and not any(p.startswith(".") for p in path.parts)
    ]
    if not files:
        raise CasesError(f"{root} has no images in a folder for each class. Give such a folder, or a cases.csv.")
    names = ["split", "label"] if {path.parts[0].lower() for path in files} <= SPLIT_FOLDERS else ["label"]
    return [
        (str(root / path), {"image": path.as_posix(), **dict(zip(names, path.parts, strict=False))}) for path in files
    ]
