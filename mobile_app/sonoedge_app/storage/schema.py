"""The history's tables, and how an older history becomes today's.

tests/app/stored has a history of each version. After changing a table or a stored field, add a step and a file.
"""

import unicodedata
from dataclasses import replace

from sonoedge import Manifest, id_fault
from sonoedge_app.records import Event, Exam, Patient

UPGRADES = (
    """
    CREATE TABLE exams (place INTEGER PRIMARY KEY, code TEXT UNIQUE NOT NULL, words TEXT NOT NULL, exam TEXT NOT NULL);
    CREATE TABLE pictures (exam TEXT, shot TEXT, name TEXT, png BLOB NOT NULL, PRIMARY KEY (exam, shot, name));
    CREATE TABLE models (sha256 TEXT PRIMARY KEY, manifest TEXT NOT NULL);
    CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
    """,
    """
    ALTER TABLE exams RENAME TO exams_1;
    CREATE TABLE exams (
        place INTEGER PRIMARY KEY, code TEXT UNIQUE NOT NULL, exam TEXT NOT NULL, patient TEXT, dated TEXT
    );
    INSERT INTO exams (place, code, exam) SELECT place, code, exam FROM exams_1;
    DROP TABLE exams_1;
    CREATE INDEX exams_by_patient ON exams (patient, dated);
    CREATE INDEX exams_by_date ON exams (dated);
    CREATE TABLE patients (
        code TEXT PRIMARY KEY, words TEXT NOT NULL, due TEXT, result TEXT, seen TEXT, patient TEXT NOT NULL
    );
    CREATE INDEX patients_by_due ON patients (due);
    CREATE INDEX patients_by_result ON patients (result, seen);
    CREATE INDEX patients_by_visit ON patients (seen);
    """,
)
SCHEMA_VERSION = len(UPGRADES)


def id_key(record: str) -> str:
    """Equal for IDs that are one patient's. Empty for one, such as "unknown", that patients could share."""
    return "" if id_fault(record) else unicodedata.normalize("NFKC", record).casefold().strip()


class Adoption:
    """Gives a patient to each exam that has none. Exams with the same ID get the same one. Take the oldest first."""

    def __init__(self) -> None:
        self.patients: dict[str, Patient] = {}
        self._codes: dict[str, str] = {}
        self._visits: dict[str, list[str]] = {}

    def adopt(self, exam: Exam, manifest: Manifest) -> Exam:
        # The first exam's code, so that two copies of one history agree on their patients.
        key = "" if exam.sample else id_key(exam.patient)
        code = exam.patient_code or (self._codes.setdefault(key, exam.code) if key else exam.code)
        born = exam.signs.get(manifest.protocol.birth or "", "") if manifest.protocol else ""
        blank = Patient(code, record=exam.patient, born=born, sample=exam.sample, changed=exam.dated)
        patient, visits = self.patients.setdefault(code, blank), self._visits.setdefault(code, [])
        visits.append(exam.code)
        if exam.diagnosis and not any(event.confirmed for event in patient.events):  # a confirmed disease stays
            confirmed = exam.diagnosis == manifest.positive
            patient.events.append(Event("outcome", exam.diagnosis, [*visits], manifest.name, confirmed, exam.dated))
        return replace(exam, patient_code=code)
