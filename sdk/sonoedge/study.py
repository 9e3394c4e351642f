"""Whose exam some DICOM files are."""

import os
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from sonoedge.errors import Error, InputError
from sonoedge.inputs.formats import format_of, opened
from sonoedge.inputs.quiet import quietly

if TYPE_CHECKING:
    from pydicom import Dataset

MAKER = "sonoedge"


class Identity(NamedTuple):
    """Each part is empty where the file does not tell it."""

    id: str
    name: frozenset[str]  # its words
    birth_date: str
    sex: str


def check_one_patient(named: Iterable[tuple[str, object]]) -> None:
    """Refuse DICOM files of different patients. It takes names with their inputs, and ignores any other input."""
    inputs = list(named)
    if len(inputs) > 1:
        _of_one_patient(inputs)


def read_headers(files: Iterable[str | os.PathLike[str]]) -> "list[Dataset]":
    """Of those files that are DICOM, which must all be of one patient. Their text is not yet decoded."""
    return _of_one_patient((os.fspath(file), file) for file in files)


def is_no_scan(path: Path) -> bool:
    """Whether it is a DICOM report, index or the like, or a heatmap that sonoedge wrote."""
    with suppress(Error), quietly():  # a file that cannot be read is kept, so that its patient gets the error
        if (header := _header(path, str(path))) is not None:
            from sonoedge.inputs.dicom.header import is_image, text

            return not is_image(header) or text(header, "Manufacturer") == MAKER
    return False


def _of_one_patient(named: Iterable[tuple[str, object]]) -> "list[Dataset]":
    headers = [(name, header) for name, source in named if (header := _header(source, name)) is not None]
    files: dict[Identity, str] = {}
    for name, header in headers:
        files.setdefault(_identity(header), name)
    for first, second in combinations(files, 2):
        if differing := _difference(first, second):
            raise InputError(
                f"{files[first]} (id {first.id!r:.70}) and {files[second]} (id {second.id!r:.70}) have different "
                f"patient {differing}. Keep each patient's files apart."
            )
    return [header for _, header in headers]


def _difference(first: Identity, second: Identity) -> str | None:
    """Ids alone do not tell, since anonymisers and hurried staff give many patients the same one, or none."""
    if first.id and second.id and first.id != second.id:
        return "ids"
    if not (first.name <= second.name or second.name <= first.name):  # one may lack a middle name or a second script
        return "names"
    if first.birth_date and second.birth_date and first.birth_date != second.birth_date:
        return "birth dates"
    return "sexes" if {first.sex, second.sex} == {"M", "F"} else None


def _identity(header: "Dataset") -> Identity:
    from sonoedge.inputs.dicom.header import text

    person = header.group_dataset(0x0010)  # reading a value decodes it in place
    with quietly():
        patient, name, born, sex = (
            unicodedata.normalize("NFKC", text(person, keyword))
            for keyword in ("PatientID", "PatientName", "PatientBirthDate", "PatientSex")
        )
    words = frozenset(re.findall(r"[^\s^=,.]+", name.casefold()))
    return Identity(patient, words, re.sub(r"\D", "", born).lstrip("0"), sex[:1].upper())


def _header(source: object, name: str) -> "Dataset | None":
    if not isinstance(source, str | os.PathLike | bytes):
        return None
    with opened(source, name) as file:
        if format_of(file) != "dicom":
            return None
        from sonoedge.inputs import dicom

        return dicom.read_header(file, name)
