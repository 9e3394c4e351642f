"""The history as a cases.csv with its images, for `sonoedge evaluate` and `calibrate`."""

import zipfile
from datetime import date
from functools import cache
from pathlib import Path

from sonoedge import InputError
from sonoedge.cases.ids import id_fault
from sonoedge.files import normalise_name, write_whole
from sonoedge.manifest import Manifest
from sonoedge.spreadsheet import Row, write_rows
from sonoedge_app.exam import Exam
from sonoedge_app.language import _
from sonoedge_app.store import SCAN, Store

CASES, OTHERS = "cases.csv", "other_exams.csv"


def write_cases(store: Store, manifest: Manifest, folder: Path) -> Path:
    """Zip every exam by any version of this model. Only those judged and since confirmed are cases."""
    manifest_of = cache(store.manifest)
    exams = [exam for exam in store.search() if not exam.sample and manifest_of(exam.model).name == manifest.name]
    if not exams:
        raise InputError(_("This model has no exams to export. The sample is never exported."))
    tables: dict[str, list[Row]] = {CASES: [], OTHERS: []}
    spellings: dict[str, str] = {}
    valued: set[str] = set()
    path = folder / f"cases-{date.today()}.zip"
    with write_whole(path) as file, zipfile.ZipFile(file, "w") as archive:
        for exam in exams:
            # An ID such as "unknown" joins no exams, just as an empty one does not.
            patient = (
                exam.code
                if id_fault(exam.patient)
                else spellings.setdefault(normalise_name(exam.patient), exam.patient)
            )
            is_case = exam.diagnosis and exam.answer and exam.answer.probabilities
            # The toolchain takes one set of values for a patient, so the newest case gives it.
            values = {} if is_case and patient in valued else exam.values
            if is_case:
                valued.add(patient)
            common = {name: values.get(name, "") for name in manifest.clinical} | _facts(exam, manifest_of(exam.model))
            tables[CASES if is_case else OTHERS] += [
                {"patient": patient, "label": exam.diagnosis, **image, **common}
                for image in _add_images(archive, store, exam)
            ]
        for name, rows in tables.items():
            if rows:
                write_rows(folder / name, rows)
                archive.write(folder / name, name)
                (folder / name).unlink()
    return path


def _add_images(archive: zipfile.ZipFile, store: Store, exam: Exam) -> list[Row]:
    """An image is the very crop that was judged, with the view's margin in it already. Hence the box "full"."""

    def add(name: str, png: bytes | None) -> str:
        if png is None:
            return ""
        archive.writestr(name, png)
        return name

    rows = []
    for shot in exam.shots:
        stem = f"{exam.code}-{shot.code}"
        scan = add(f"scans/{stem}.png", store.png(exam, shot, SCAN))
        crops = [add(f"images/{stem}-{n}.png", store.png(exam, shot, str(n))) for n in range(len(shot.frames))]
        rows += [
            {"image": crop, "view": shot.view, "roi": "full", "scan": scan, "image_source": shot.source}
            for crop in crops or [""]
        ]
    return rows or [dict.fromkeys(("image", "view", "roi", "scan", "image_source"), "")]


def _facts(exam: Exam, manifest: Manifest) -> Row:
    answer = exam.answer
    assert answer is not None
    shares = answer.probabilities or {}
    return {
        "exam": exam.code,
        "exam_date": exam.dated,
        "opinion": exam.opinion,
        "app_outcome": answer.ending,
        "app_finding": answer.label or "",
        **{f"app_probability_{name}": f"{shares[name]:.6f}" if name in shares else "" for name in manifest.classes},
        "model_version": manifest.version,
        "model_sha256": exam.model,
    }
