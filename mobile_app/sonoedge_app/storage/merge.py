"""One history into another. Where the two differ, the newer is shown and nothing of the older is lost."""

from dataclasses import replace
from datetime import datetime
from typing import TypeVar

from sonoedge_app.records import Exam, Patient
from sonoedge_app.storage.history import History

Record = TypeVar("Record", Patient, Exam)
Part = TypeVar("Part")

CLINIC_SETTINGS = ("clinic", "clinic_contact")  # taken over where this device has none


def merge(other: History, history: History) -> int:
    """Return how many visits were new."""
    added = 0
    with history.db as db:
        for row in other.db.execute("SELECT sha256, manifest FROM models ORDER BY rowid"):
            db.execute("INSERT OR IGNORE INTO models VALUES (?, ?)", row)
        for name in CLINIC_SETTINGS:
            db.execute("REPLACE INTO settings VALUES (?, ?)", (name, history.setting(name) or other.setting(name)))
        touched: dict[str, Patient] = {}
        for case in other.search():
            ours = history.patient(case.patient.code)
            touched[case.patient.code] = _patient(*_by_age(ours, case.patient)) if ours else case.patient
            for exam in case.exams:
                known = history.exam(exam.code)
                added += known is None
                # A visit stays with the patient that it has here.
                history.write_exam(
                    replace(_exam(*_by_age(known, exam)), patient_code=known.patient_code) if known else exam
                )
                if known and known.patient_code not in touched:
                    touched[known.patient_code] = history.case(known.patient_code).patient
                for image in exam.shots:
                    query = "SELECT * FROM pictures WHERE exam = ? AND shot = ?"
                    rows = other.db.execute(query, (exam.code, image.code))
                    db.executemany("INSERT OR IGNORE INTO pictures VALUES (?, ?, ?, ?)", rows)
        for patient in touched.values():
            history.write_patient(patient)
    return added


def _by_age(ours: Record, theirs: Record) -> tuple[Record, Record]:
    """The newer first."""
    times = [datetime.fromisoformat(each.changed).timestamp() if each.changed else 0 for each in (ours, theirs)]
    return (theirs, ours) if times[1] > times[0] else (ours, theirs)


def _patient(new: Patient, old: Patient) -> Patient:
    merged = replace(new, note=_joined(new.note, old.note), former=_union(new.former, old.former))
    merged.events = sorted(_union(old.events, new.events), key=lambda event: datetime.fromisoformat(event.dated))
    for name in ("name", "record", "contact", "born"):
        ours, theirs = getattr(new, name), getattr(old, name)
        setattr(merged, name, ours or theirs)
        if ours and theirs and ours != theirs:
            merged.former = _union(merged.former, [theirs])
    return merged


def _exam(new: Exam, old: Exam) -> Exam:
    """An image or a positive answer that only the older has still counts."""
    codes = {image.code for image in new.shots}
    answers = [answer for answer in (*old.earlier, old.answer) if answer and answer != new.answer]
    return replace(
        new,
        shots=new.shots + [image for image in old.shots if image.code not in codes],
        earlier=_union(new.earlier, answers),
        signs=old.signs | new.signs,
        values=old.values | new.values,
        opinion=new.opinion or old.opinion,
        examiner=new.examiner or old.examiner,
        note=_joined(new.note, old.note),
    )


def _union(first: list[Part], second: list[Part]) -> list[Part]:
    return first + [each for each in second if each not in first]


def _joined(new: str, old: str) -> str:
    return new if old in new else old if new in old else f"{new} / {old}"
