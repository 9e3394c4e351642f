"""Whose exam some DICOM files are."""

import hashlib
import os
import re
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from sonoedge.errors import Error, InputError
from sonoedge.inputs.formats import format_of, opened
from sonoedge.inputs.memory import in_memory
from sonoedge.inputs.quiet import quietly

if TYPE_CHECKING:
    from pydicom import Dataset

MAKER = "sonoedge"
Source = TypeVar("Source")


class Identity(NamedTuple):
    """Each part is empty where the file does not tell it."""

    id: str
    name: Sequence[str]  # its words
    birth_date: str
    sex: str

    def difference(self, other: "Identity") -> str | None:
        """Which part shows that they are two patients, if any. Ids are often shared or blank, so all are compared."""
        if self.id and other.id and self.id != other.id:
            return "ids"
        if set(self.name) - set(other.name) and set(other.name) - set(self.name):  # one may lack a middle name
            return "names"
        if self.birth_date and other.birth_date and self.birth_date != other.birth_date:
            return "birth dates"
        return "sexes" if {self.sex, other.sex} == {"M", "F"} else None

    def hashed(self, salt: str) -> "Identity":
        """For storing: it still tells patients apart, and cannot be read."""

        def digest(text: str) -> str:
            return text and hashlib.sha256(f"{salt}{text}".encode(errors="replace")).hexdigest()[:8]

        return Identity(digest(self.id), tuple(map(digest, self.name)), digest(self.birth_date), self.sex)


class OnePatient:
    """Refuses a DICOM file of another patient than those before it. Any other input passes."""

    def __init__(self) -> None:
        self._files: dict[Identity, str] = {}

    def admit(self, name: str, source: Source) -> Source:
        """Use the source that it returns, since a stream can be read only once."""
        source = in_memory(source, name)
        if (identity := dicom_identity(source, name)) and identity not in self._files:
            for other, file in self._files.items():
                if differing := other.difference(identity):
                    raise InputError(
                        f"{file} (id {other.id!r:.70}) and {name} (id {identity.id!r:.70}) have different "
                        f"patient {differing}. Keep each patient's files apart."
                    )
            self._files[identity] = name
        return source


def dicom_identity(source: object, name: str) -> Identity | None:
    header = _header(source, name)
    return None if header is None else _identity(header)


def read_headers(files: Iterable[str | os.PathLike[str]]) -> "list[Dataset]":
    """The headers of those files that are DICOM, with their text undecoded. They must all be of one patient."""
    patient = OnePatient()
    headers = (_header(patient.admit(os.fspath(file), file), os.fspath(file)) for file in files)
    return [header for header in headers if header is not None]


def is_no_scan(path: Path) -> bool:
    """Whether it is a DICOM report, index or the like, or a heatmap that sonoedge wrote."""
    with suppress(Error), quietly():  # a file that cannot be read is kept, so that its patient gets the error
        if (header := _header(path, str(path))) is not None:
            from sonoedge.inputs.dicom.header import is_image, text

            makers = text(header, "Manufacturer"), text(header, "SecondaryCaptureDeviceManufacturer")
            return not is_image(header) or MAKER in makers
    return False


def _identity(header: "Dataset") -> Identity:
    from sonoedge.inputs.dicom.header import text

    person = header.group_dataset(0x0010)  # reading a value decodes it in place
    with quietly():
        patient, name, born, sex = (
            unicodedata.normalize("NFKC", text(person, keyword))
            for keyword in ("PatientID", "PatientName", "PatientBirthDate", "PatientSex")
        )
    words = tuple(re.findall(r"[^\s^=,.]+", name.casefold()))
    return Identity(patient, words, re.sub(r"\D", "", born).lstrip("0"), sex[:1].upper())


def _header(source: object, name: str) -> "Dataset | None":
    if not isinstance(source, str | os.PathLike | bytes):
        return None
    with opened(source, name) as file:
        if format_of(file) != "dicom":
            return None
        from sonoedge.inputs import dicom

        return dicom.read_header(file, name)
