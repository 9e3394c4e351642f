"""Judging one patient of many, so that whatever goes wrong costs that patient alone."""

import threading
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from sonoedge.cases.patient import PatientFiles
from sonoedge.errors import Error
from sonoedge.manifest import Manifest
from sonoedge.model import Model, load
from sonoedge.spreadsheet import Row

WRITING = threading.Lock()  # a worker that is told to stop waits for this, so it leaves no half of a patient's files


@dataclass(frozen=True)
class Answer:
    """One patient's result in a batch, or the error that took its place.

    >>> from sonoedge.batch import Answer
    >>> Answer("007", result.to_dict()).result["label"]
    'ba'
    """

    patient: str
    result: dict[str, Any] | None = None  # as `Result.to_dict` gives it
    error: str = ""  # why there is none, or why its DICOM files were not written

    def to_dict(self) -> dict[str, Any]:
        """The patient's id and their result, ready for JSON.

        >>> from sonoedge.batch import Answer
        >>> Answer("007", error="a.png is damaged").to_dict()
        {'patient': '007', 'outcome': 'error', 'error': 'a.png is damaged'}
        """
        error = {"error": self.error} if self.error else {}
        return {"patient": self.patient, **(self.result or {"outcome": "error"}), **error}

    def to_row(self, manifest: Manifest) -> Row:
        """A row of results.csv.

        >>> from sonoedge.batch import Answer
        >>> sonoedge.write_rows(Path("results.csv"), [Answer("007", result.to_dict()).to_row(model.manifest)])
        """
        result = self.to_dict()
        probabilities = result.get("probabilities") or {}
        return {
            "patient": self.patient,
            "outcome": result["outcome"],
            "label": result.get("label") or "",
            **{f"probability_{name}": _number(probabilities.get(name)) for name in manifest.classes},
            "uncertainty": _number(result.get("uncertainty")),
            "vote": result.get("vote") or "",
            "missing": " ".join(result.get("missing", [])),
            "images_used": str(sum(not image["reasons"] for image in result["images"]) if probabilities else 0),
            "reasons": " ".join(reason["code"] for reason in result.get("reasons", [])),
            "advice": result.get("advice", ""),
            "error": self.error,
        }


@dataclass(frozen=True)
class Job:
    """What to do for each patient. It names its model, as each process must load its own.

    >>> from sonoedge.batch import Job, table_patients
    >>> sonoedge.write_rows(Path("cases.csv"), [{"patient": "007", "image": "a.png", "roi": "full"}])
    >>> (patient,) = table_patients(Path("cases.csv"), model.manifest)
    >>> Job()(patient).error
    'Cannot open ...a.png: ...'
    """

    model: Path | None = None
    backend: str | None = None
    source: str | None = None
    dicom_out: Path | None = None

    def __call__(self, patient: PatientFiles) -> Answer:
        model = _loaded(self.model, self.backend)
        try:
            result = patient.predict(model, self.source)
        except Exception as error:  # a decoder can fail in any way, and the other patients must still be judged
            return Answer(patient.name, error=cause_of(error))
        try:
            if self.dicom_out:
                from sonoedge.hospital import write_dicom

                files = [file.image for file in patient.files]
                with WRITING:
                    write_dicom(result, model.manifest, self.dicom_out, files, patient.name if patient.has_id else "")
        except Exception as error:
            return Answer(patient.name, result.to_dict(), f"The DICOM files were not written: {cause_of(error)}")
        return Answer(patient.name, result.to_dict())


def cause_of(error: Exception) -> str:
    return str(error) if isinstance(error, Error | OSError) else f"{type(error).__name__}: {error}"


@lru_cache(1)
def _loaded(path: Path | None, backend: str | None) -> Model:
    return load(path, backend, threads=1)


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:.6f}"
