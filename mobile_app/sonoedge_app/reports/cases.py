"""The history as a cases.csv with its images, for `sonoedge evaluate` and `calibrate`."""

import zipfile
from pathlib import Path

from sonoedge import InputError, Manifest, write_rows, write_whole
from sonoedge_app.plans import Case
from sonoedge_app.records import OTHER_DIAGNOSIS, Exam, today
from sonoedge_app.storage.history import SCAN, History
from sonoedge_app.storage.schema import id_key
from sonoedge_app.text.language import _

Row = dict[str, str]

CASES, OTHERS = "cases.csv", "other_exams.csv"


def write_cases(history: History, manifest: Manifest, folder: Path) -> Path:
    """Zip every visit by any version of this model. Only those judged, and since diagnosed, are cases."""
    visits = [
        (case, exam)
        for case in history.search()
        for exam in reversed(case.exams)
        if not exam.sample and history.manifest(exam.model).name == manifest.name
    ]
    if not visits:
        raise InputError(_("This model has no visits to export. The sample is never exported."))
    tables: dict[str, list[Row]] = {CASES: [], OTHERS: []}
    owners: dict[str, str] = {}
    valued: set[str] = set()
    path = folder / f"cases-{today()}.zip"
    with write_whole(path) as file, zipfile.ZipFile(file, "w") as archive:
        for case, exam in visits:
            # An ID such as "unknown", or one that another patient has, would join two patients.
            code, key, label = case.patient.code, id_key(case.patient.record), _label(case, manifest)
            patient = case.patient.record if key and owners.setdefault(key, code) == code else code
            is_case = label and exam.answer and exam.answer.probabilities
            # The toolchain takes one set of values for a patient, so the newest case gives it.
            values = {} if is_case and patient in valued else exam.values
            if is_case:
                valued.add(patient)
            common = {name: values.get(name, "") for name in manifest.clinical}
            common |= _facts(exam, history.manifest(exam.model))
            tables[CASES if is_case else OTHERS] += [
                {"patient": patient, "label": label, **image, **common}
                for image in _add_images(archive, history, exam)
                if image["image"] or not is_case
            ]
        for name, rows in tables.items():
            if rows:
                write_rows(folder / name, rows)
                archive.write(folder / name, name)
                (folder / name).unlink()
    return path


def _label(case: Case, manifest: Manifest) -> str:
    """With two classes, another diagnosis is the one that is not the disease."""
    outcome = case.outcome
    if outcome is None or outcome.model != manifest.name:
        return ""
    others = [name for name in manifest.classes if name != manifest.positive]
    if outcome.value == OTHER_DIAGNOSIS and len(others) == 1:
        return others[0]
    return outcome.value if outcome.value in manifest.classes else ""


def _add_images(archive: zipfile.ZipFile, history: History, exam: Exam) -> list[Row]:
    """An image is the very crop that was judged, with the view's margin in it already. Hence the box "full"."""

    def add(name: str, png: bytes | None) -> str:
        if png is None:
            return ""
        archive.writestr(name, png)
        return name

    rows = []
    for shot in exam.shots:
        stem = f"{exam.code}-{shot.code}"
        scan = add(f"scans/{stem}.png", history.png(exam, shot, SCAN))
        crops = [add(f"images/{stem}-{n}.png", history.png(exam, shot, str(n))) for n in range(len(shot.frames))]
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
        **{f"app_{name}": exam.provenance.get(name, "") for name in ("sdk", "backend", "scan_locator")},
    }
