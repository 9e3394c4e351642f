"""Cases as their owner keeps them, read as the rows of a cases.csv: other column names, coded labels, or folders."""

import os
import re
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
MASK = re.compile(r"(?i)(^|[\W_])masks?([\W_]|$)")
NO_PATIENTS = (
    "One patient's images must stay in one split. Name the patient of each, or if no two images are of one patient, "
    "say so (image_is_patient = true under [data], or --image-is-patient)."
)


def rows_of(data: DataSection) -> Rows:
    rows = (
        _in_folders(data.cases) if data.cases.is_dir() else _in_table(data.cases, data, ["image", "label"], every=True)
    )
    if not rows:
        raise CasesError(f"{data.cases} has a header but no rows. Add a row for each image.")
    if "patient" not in rows[0][1] and not data.image_is_patient:
        raise CasesError(f"{data.cases} has no column named patient. {NO_PATIENTS}")
    labels = {as_code(typed): name for typed, name in data.labels.items()}
    numbers = {image: number for number, image in enumerate(sorted({row["image"] for _, row in rows}), 1)}
    for _, row in rows:
        row.setdefault("patient", f"image-{numbers[row['image']]}")
        row["label"] = labels.get(as_code(row["label"]), row["label"])
    ids = [(where, row["patient"]) for where, row in rows]
    check_not_rounded(ids)
    check_zero(ids)
    return rows


def as_code(label: str) -> str:
    """pandas saves 1 as 1.0 in a column that once had a gap."""
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", normalise_name(label))


def unlabelled_rows(path: Path, data: DataSection) -> Rows:
    """A table like the cases, or a folder at any depth. Without patients' ids, each image stands for a patient."""
    if path.is_dir():
        rows = [(str(path / file), {"image": file.as_posix()}) for file in _images_in(path)]
    else:
        rows = _in_table(path, data, ["image"], every=False)
    if not rows:
        raise CasesError(f"{path} has no images. Add some, or leave out unlabelled.")
    return [(where, {"patient": f"unlabelled-{number}"} | row) for number, (where, row) in enumerate(rows, 1)]


def splits_of(rows: Rows) -> list[str]:
    """Beside a calibration split, the validation patients only helped to choose the model."""
    typed = [normalise_name(row.get("split", "")) for _, row in rows]
    validation = "train" if "calibration" in typed else "calibration"
    return [validation if split in VALIDATION else split for split in typed]


def folder_of(cases: Path) -> Path:
    """What its paths are relative to."""
    return cases if cases.is_dir() else cases.parent


def _in_table(path: Path, data: DataSection, needed: list[str], every: bool) -> Rows:
    """`every` says that it must also have each column that the owner named."""
    columns = {ours.lower(): theirs.lower() for ours, theirs in data.columns.items()}
    required = dict.fromkeys(columns.get(name, name) for name in [*needed, *(columns if every else ())])
    return [
        (f"{path}, row {number}", row | {ours: row[theirs] for ours, theirs in columns.items() if theirs in row})
        for number, row in read_rows(path, list(required))
    ]


def _images_in(root: Path) -> list[Path]:
    walk = os.walk(root, followlinks=True)  # a split or a class is often a link
    found = sorted(Path(folder, name).relative_to(root) for folder, _, names in walk for name in names)
    images = [
        path for path in found if path.suffix.lower() not in CLUTTER and not any(p.startswith(".") for p in path.parts)
    ]
    if mask := next((path for path in images if MASK.search(path.as_posix())), None):
        raise CasesError(
            f"{root / mask} is named as a mask, and would be read as a scan. Move the masks out, or list the images "
            "in a table with a mask column."
        )
    return images


def _in_folders(root: Path) -> Rows:
    """CLASS/image, SPLIT/CLASS/image or CLASS/SPLIT/image."""
    files = [path for path in _images_in(root) if len(path.parts) > 1]
    if not files:
        raise CasesError(f"{root} has no images in a folder for each class. Give such a folder, or a cases.csv.")
    names = ["split", "label"] if {path.parts[0].lower() for path in files} <= SPLIT_FOLDERS else ["label"]
    if names == ["label"] and any(path.parts[1].lower() in SPLIT_FOLDERS for path in files):
        names = ["label", "split"]
    if loose := [path for path in files if len(path.parts) <= len(names)]:
        raise CasesError(
            f"{root / loose[0]} is in no {'split' if names[-1] == 'split' else 'class'}'s folder. Move it into one."
        )
    return [
        (str(root / path), {"image": path.as_posix(), **dict(zip(names, path.parts, strict=False))}) for path in files
    ]
