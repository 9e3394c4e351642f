"""The patients of a folder."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from sonoedge.cases.patient import ImageFile, PatientFiles
from sonoedge.errors import InputError
from sonoedge.files import normalise_name
from sonoedge.inputs.dicom_identity import is_no_scan
from sonoedge.manifest import Manifest
from sonoedge.preprocess import Roi

# A DICOM file can have any name, so this lists the names of what is not a scan.
NO_SCAN = re.compile(
    r"\..*|__macosx|dicomdir|thumbs\.db|lockfile|version|readme"
    r"|.*\.(csv|tsv|txt|md|json|xml|ini|log|toml|html?|css|js|pdf|rtf|od[ts]|docx?|xlsx?|pptx?|hl7|aae|xmp|sono"
    r"|inf|exe|dll|lnk|url|wav|mp3|m4a)",
    re.IGNORECASE,
)
DOCUMENT_STARTS = (b"%PDF-", b"{\\rtf", b"<?xml", b"MSH|")


def folder_patients(folder: Path, manifest: Manifest, boxes: Mapping[str, Roi] | None = None) -> list[PatientFiles]:
    """Each subfolder is one patient, and so is each loose file. `boxes` has the box for every image of a view.

    >>> from sonoedge.batch import folder_patients
    >>> Path("exams/007").mkdir(parents=True)
    >>> result.images[0].crop.save("exams/007/a.png")
    >>> [patient.name for patient in folder_patients(Path("exams"), model.manifest, {"gallbladder": "full"})]
    ['007']
    """
    boxes = boxes or {}
    if lacking := [name for name, view in manifest.views.items() if view.needs_box and name not in boxes]:
        raise InputError(
            f'This model needs a box around the {lacking[0]}. Give one roi for all, "full" if the images are already '
            "the crops, or a cases.csv with a box for each."
        )
    patients = [_patient(path, manifest.views, boxes) for path in _contents(folder)]
    if not patients:
        raise InputError(f"{folder} holds no scans. Give a folder with a file or a subfolder for each patient.")
    return patients


def folder_files(path: Path, views: Collection[str], boxes: Mapping[str, Roi]) -> list[ImageFile]:
    """One patient's files, at any depth."""
    found = [(file, _view_of(file, path, views)) for file in _files(path)]
    return [ImageFile(file, view, boxes.get(view)) for file, view in found]


def _patient(path: Path, views: Collection[str], boxes: Mapping[str, Roi]) -> PatientFiles:
    try:
        return PatientFiles(path.name, folder_files(path, views, boxes))
    except (InputError, OSError) as error:
        return PatientFiles(path.name, [], problem=str(error))


def _view_of(file: Path, top: Path, views: Collection[str]) -> str:
    """If the model has several views, the name of the file or of a folder above it must start with one's name."""
    parts = [normalise_name(part) for part in file.relative_to(top).parts]
    named = [view for view in views if len(views) == 1 or any(part.startswith(normalise_name(view)) for part in parts)]
    named = [view for view in named if not any(other != view and other.startswith(view) for other in named)]
    if len(named) != 1:
        raise InputError(f"Cannot tell which view {file} shows. Start its name with one of: {', '.join(views)}.")
    return named[0]


def _files(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    for inner in _contents(path):
        if inner.is_symlink() and path.resolve().is_relative_to(inner.resolve()):
            continue  # a link back up the tree would bring in other patients
        yield from _files(inner)


def _contents(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not (NO_SCAN.fullmatch(path.name) or _is_document(path)))


def _is_document(path: Path) -> bool:
    """By its content, since an archive's export gives a report the same kind of name as an image."""
    with suppress(OSError):  # a file that cannot be read is kept, so that its patient gets the error
        if path.is_file():
            with path.open("rb") as file:
                return file.read(5).startswith(DOCUMENT_STARTS) or is_no_scan(path)
    return False
