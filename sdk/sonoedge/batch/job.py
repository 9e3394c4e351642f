"""Judging one patient of many, so that whatever goes wrong costs that patient alone."""

import threading
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sonoedge.backends import Backend
from sonoedge.cases.patient import PatientFiles
from sonoedge.errors import Error
from sonoedge.manifest import Manifest
from sonoedge.model import Model, load
from sonoedge.result import Provenance, Source
from sonoedge.signing import Keys, listed
from sonoedge.spreadsheet import Row
from sonoedge.version import __version__

if TYPE_CHECKING:
    from sonoedge.hospital import Equipment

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
    provenance: Provenance | None = field(default=None, compare=False)  # of an error. A result has its own

    def to_dict(self) -> dict[str, Any]:
        """The patient's id and their result, ready for JSON.

        >>> from sonoedge.batch import Answer
        >>> Answer("007", error="a.png is damaged").to_dict()
        {'patient': '007', 'outcome': 'error', 'error': 'a.png is damaged'}
        """
        error = {"error": self.error} if self.error else {}
        origin = {"provenance": self.provenance.to_dict()} if self.provenance else {}
        return {"patient": self.patient, **(self.result or {"outcome": "error"}), **error, **origin}

    def to_row(self, manifest: Manifest) -> Row:
        """A row of results.csv.

        >>> from sonoedge.batch import Answer
        >>> sonoedge.write_rows(Path("results.csv"), [Answer("007", result.to_dict()).to_row(model.manifest)])
        """
        result = self.to_dict()
        probabilities, origin = result.get("probabilities") or {}, result.get("provenance") or {}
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
            "sdk": origin.get("sdk", __version__),
            "model": origin.get("model", manifest.name),
            "version": origin.get("version", manifest.version),
            **{name: origin.get(name, "") for name in ("sha256", "backend", "scan_locator")},
        }


@dataclass(frozen=True)
class Job:
    """What to do for each patient. It names its model, as each process must load its own.

    Each process holds the model to `sha256` and `trusted_keys`, as `load` does.

    >>> from sonoedge.batch import Job, table_patients
    >>> sonoedge.write_rows(Path("cases.csv"), [{"patient": "007", "image": "a.png", "roi": "full"}])
    >>> (patient,) = table_patients(Path("cases.csv"), model.manifest)
    >>> Job()(patient).error
    'Cannot open ...a.png: ...'
    """

    model: Path | None = None
    backend: Backend | None = None
    source: Source | None = None
    dicom_out: Path | None = None
    sha256: str | None = None
    trusted_keys: Keys | None = None
    equipment: "Equipment | None" = None

    def __post_init__(self) -> None:
        if self.trusted_keys is not None:  # an iterator could not be sent to a process, nor a list be a cache's key
            object.__setattr__(self, "trusted_keys", listed(self.trusted_keys))

    def __call__(self, patient: PatientFiles) -> Answer:
        model = _loaded(self)
        try:
            result = patient.predict(model, self.source)
        except Exception as error:  # a decoder can fail in any way, and the other patients must still be judged
            return Answer(patient.name, error=cause_of(error), provenance=model.provenance)
        try:
            if self.dicom_out:
                from sonoedge.hospital import write_dicom

                files = [file.image for file in patient.files]
                patient_id = patient.name if patient.has_id else ""
                with WRITING:
                    write_dicom(result, model.manifest, self.dicom_out, files, patient_id, self.equipment)
        except Exception as error:
            return Answer(patient.name, result.to_dict(), f"The DICOM files were not written: {cause_of(error)}")
        return Answer(patient.name, result.to_dict())


def cause_of(error: Exception) -> str:
    return str(error) if isinstance(error, Error | OSError) else f"{type(error).__name__}: {error}"


@lru_cache(1)
def _loaded(job: Job) -> Model:
    return load(job.model, job.backend, threads=1, sha256=job.sha256, trusted_keys=job.trusted_keys)


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:.6f}"
