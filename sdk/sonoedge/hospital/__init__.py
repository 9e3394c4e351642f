"""A result as DICOM: a structured report, and a secondary capture with the heatmap."""

import io
import os
import unicodedata
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path

from sonoedge.errors import Error, InputError, needs_extra
from sonoedge.files import write_whole
from sonoedge.inputs.dicom_identity import read_headers
from sonoedge.inputs.quiet import quietly
from sonoedge.manifest import Manifest
from sonoedge.result import Result

with needs_extra("dicom"):
    from pydicom import Dataset

    from sonoedge.hospital.capture import make_capture
    from sonoedge.hospital.equipment import Equipment, describe
    from sonoedge.hospital.identity import file_under
    from sonoedge.hospital.report import make_report
    from sonoedge.inputs.dicom.header import is_image, text, values

__all__ = ["Equipment", "write_dicom"]

IDENTIFIERS = ("StudyInstanceUID", "SeriesInstanceUID", "SOPClassUID", "SOPInstanceUID")
MAX_ID_LENGTH = 64


def write_dicom(
    result: Result,
    manifest: Manifest,
    folder: str | os.PathLike[str],
    inputs: Iterable[str | os.PathLike[str]] = (),
    patient_id: str = "",
    equipment: Equipment | None = None,
) -> tuple[Path, Path]:
    """Write the report and the capture under new names, and return their paths. On an `Error`, neither is left.

    They join the patient and study of the DICOM files among `inputs`. With none, they start a study.
    `equipment` names your product as their maker.

    >>> from sonoedge.hospital import write_dicom
    >>> [path.suffix for path in write_dicom(result, model.manifest, "out", patient_id="007")]
    ['.dcm', '.dcm']
    """
    origin = result.provenance
    if (origin.model, origin.version) != (manifest.name, manifest.version):
        raise InputError(f"This result is from the model {origin.model} {origin.version}. Give that model's manifest.")
    headers = read_headers(inputs)
    if not headers and not _fits(patient_id):
        raise InputError(f"DICOM cannot hold the id {patient_id!r:.80}. Use up to 64 characters, with no backslash.")
    try:
        with quietly():
            files = _encoded(result, manifest, headers, "" if headers else patient_id, equipment or Equipment())
        report, heatmap = _write_all({Path(folder) / name: data for name, data in files.items()})
    except Exception as error:  # pydicom and highdicom have no class of their own
        cause = " ".join(str(getattr(error, "strerror", None) or error).split()) or type(error).__name__
        raise Error(f"Cannot write DICOM to {folder}: {cause:.160}. Nothing was written there.") from error
    return report, heatmap


def _fits(patient_id: str) -> bool:
    unwritable = any(letter == "\\" or unicodedata.category(letter) in ("Cc", "Cs") for letter in patient_id)
    return len(patient_id) <= MAX_ID_LENGTH and not unwritable


def _encoded(
    result: Result, manifest: Manifest, headers: list[Dataset], patient_id: str, equipment: Equipment
) -> dict[str, bytes]:
    """Both are made with no patient, as highdicom refuses many values that scanners write."""
    owner = max(headers, key=lambda header: bool(text(header.group_dataset(0x0010), "PatientID")), default=None)
    study = "" if owner is None else text(owner, "StudyInstanceUID")
    sources = [
        _identifiers(header)
        for header in headers
        if is_image(header) and all(len(values(header, key)) == 1 and text(header, key) for key in IDENTIFIERS)
    ]
    capture = make_capture(result, manifest, sources, study, patient_id)
    files = {}
    report = make_report(result, manifest, capture, sources, equipment)
    for kind, dataset in {"report": report, "heatmap": capture}.items():
        describe(dataset, equipment, result.provenance)
        if owner is not None:
            file_under(dataset, owner)
        dataset.save_as(file := io.BytesIO())
        files[f"{capture.SOPInstanceUID}-{kind}.dcm"] = file.getvalue()
    return files


def _identifiers(header: Dataset) -> Dataset:
    source = Dataset()
    for keyword in IDENTIFIERS:
        setattr(source, keyword, text(header, keyword))
    return source


def _write_all(files: dict[Path, bytes]) -> list[Path]:
    """No file gets its name before all are written."""
    try:
        with ExitStack() as open_files:
            for path, data in files.items():
                file = open_files.enter_context(write_whole(path))
                file.write(data)
                file.flush()
    except BaseException:
        for path in files:
            with suppress(OSError):
                path.unlink()
        raise
    return list(files)
