"""The history. Pictures are in the database too, so that one transaction saves or deletes all of a visit."""

import io
import json
import sqlite3
import unicodedata
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import get_args

from PIL import Image

from sonoedge import Error, InputError, Manifest
from sonoedge_app.plans import Case
from sonoedge_app.records import Ending, Exam, ExamImage, OpenExam, Patient, now, to_json
from sonoedge_app.storage.schema import SCHEMA_VERSION, UPGRADES, Adoption
from sonoedge_app.text.language import _

HISTORY = "history.sqlite"
SCAN, HEATMAP = "scan", "heatmap"  # a crop is named by its number

Pictures = Mapping[tuple[str, str], Image.Image]  # by image and name


class HistoryError(Error):
    """The history cannot be opened."""


class DamagedHistoryError(HistoryError):
    """The history's file, or something in it, cannot be read."""


def is_damage(error: BaseException) -> bool:
    """As against a full disk or a lock, which a new file would not cure."""
    if not isinstance(error, sqlite3.DatabaseError) or isinstance(error, sqlite3.ProgrammingError):
        return isinstance(error, DamagedHistoryError)
    # Text that is not UTF-8 has no code. Our statements are fixed, so a plain error means that a table has changed.
    code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
    return code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)


def read_exam(text: str) -> Exam:
    with reading("A visit"):
        exam = Exam.of(json.loads(text))
        if not (exam.day and exam.answer and exam.answer.ending in get_args(Ending)):
            raise ValueError("it has no answer")
        return exam


def read_patient(text: str) -> Patient:
    with reading("A patient"):
        return Patient.of(json.loads(text))


def read_manifest(text: str) -> Manifest:
    with reading("A model's description"):
        return Manifest.from_json(text.encode())


def read_picture(png: bytes) -> Image.Image:
    with reading("A picture"):
        Image.open(io.BytesIO(png)).verify()  # decoding alone checks no sums
        return Image.open(io.BytesIO(png))


@contextmanager
def reading(what: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, LookupError, AttributeError, SyntaxError, OSError, Error) as error:
        raise DamagedHistoryError(f"{what} in the history cannot be read.") from error


def searchable(words: str) -> str:
    """Without case, accents, spaces or punctuation."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", words).casefold()))


class History:
    def __init__(self, path: Path) -> None:
        if path.exists() and not path.stat().st_size:  # SQLite would start anew without a word
            raise DamagedHistoryError(f"Cannot open {path}, which is empty.")
        self._manifests: dict[str, Manifest] = {}
        try:
            # A worker and the window may take turns: the window is blocked while the worker has a job.
            self.db = sqlite3.connect(path, check_same_thread=False)
            try:
                self._prepare(path)
            except BaseException:
                self.close()  # Windows could not replace a file that is open
                raise
        except (sqlite3.Error, UnicodeDecodeError) as error:  # the latter if SQLite's message quotes a damaged table
            damaged = isinstance(error, UnicodeDecodeError) or is_damage(error)
            raise (DamagedHistoryError if damaged else HistoryError)(f"Cannot open {path} ({error}).") from error

    def close(self) -> None:
        self.db.close()

    def setting(self, name: str) -> str:
        row = self.db.execute("SELECT value FROM settings WHERE name = ?", (name,)).fetchone()
        return str(row[0]) if row else ""

    def set(self, name: str, value: str) -> None:
        with self.db:
            self._set(name, value)

    def remember_model(self, sha256: str, manifest: Manifest) -> None:
        """A visit keeps its model's words and protocol, even once that model is gone."""
        with self.db:
            self.db.execute("INSERT OR IGNORE INTO models VALUES (?, ?)", (sha256, manifest.to_json()))

    def manifest(self, sha256: str) -> Manifest:
        if sha256 not in self._manifests:
            row = self.db.execute("SELECT manifest FROM models WHERE sha256 = ?", (sha256,)).fetchone()
            self._manifests[sha256] = read_manifest(row[0] if row else "")
        return self._manifests[sha256]

    def known_models(self) -> list[str]:
        """In the order in which they arrived."""
        return [sha256 for (sha256,) in self.db.execute("SELECT sha256 FROM models ORDER BY rowid")]

    def draft(self) -> OpenExam | None:
        text = self.setting("draft")
        with reading("The unfinished visit"):
            return OpenExam.of(json.loads(text)) if text else None

    def save_draft(self, draft: OpenExam, pictures: Pictures | None = None) -> None:
        with self.db:
            self._set("draft", to_json(draft))
            self._add(draft.exam, pictures or {})
            self._sweep(draft.exam.code, draft.exam.shots)

    def drop_draft(self, draft: OpenExam) -> None:
        with self.db:
            self._set("draft", "")
            self._sweep(draft.exam.code, [])

    def finish(self, patient: Patient, exam: Exam, pictures: Pictures) -> None:
        """Turn the draft into a saved visit."""
        with self.db:
            self._set("draft", "")
            self._change(patient, exam)
            self._add(exam, pictures)
            self._sweep(exam.code, [])

    def update(self, patient: Patient, exam: Exam | None = None) -> None:
        with self.db:
            self._change(patient, exam)

    def delete(self, patient: Patient, *exams: Exam) -> None:
        """The patient goes with their last visit."""
        with self.db:
            for exam in exams:
                self.db.execute("DELETE FROM exams WHERE code = ?", (exam.code,))
                self._sweep(exam.code, [])
            self.write_patient(patient)

    def write_exam(self, exam: Exam) -> None:
        """Within the caller's transaction, which must then write the patient."""
        self.db.execute(
            "REPLACE INTO exams (place, code, exam, patient, dated) "
            "VALUES ((SELECT place FROM exams WHERE code = :code), :code, :exam, :patient, :dated)",
            {"code": exam.code, "exam": to_json(exam), "patient": exam.patient_code, "dated": exam.dated},
        )

    def write_patient(self, patient: Patient) -> None:
        """Within the caller's transaction. What the lists need is worked out here, so that they only read an index."""
        case = self._case(patient)
        if not case.exams:
            self.db.execute("DELETE FROM patients WHERE code = ?", (patient.code,))
            return
        notes = [patient.note, *(exam.note for exam in case.exams)]
        words = [*map(searchable, (patient.name, patient.record, patient.contact, *patient.former, *notes))]
        words += [str(exam.day) for exam in case.exams]
        row = patient.code, " ".join(words), case.due and str(case.due), case.result, case.exams[-1].dated
        self.db.execute("REPLACE INTO patients VALUES (?, ?, ?, ?, ?, ?)", (*row, to_json(patient)))

    def patient(self, code: str) -> Patient | None:
        row = self.db.execute("SELECT patient FROM patients WHERE code = ?", (code,)).fetchone()
        return read_patient(row[0]) if row else None

    def exam(self, code: str) -> Exam | None:
        row = self.db.execute("SELECT exam FROM exams WHERE code = ?", (code,)).fetchone()
        return read_exam(row[0]) if row else None

    def case(self, patient_code: str) -> Case:
        patient = self.patient(patient_code)
        if patient is None:
            raise DamagedHistoryError("A patient is missing from the history.")
        return self._case(patient)

    def visit(self, exam_code: str) -> tuple[Case, Exam]:
        row = self.db.execute("SELECT patient FROM exams WHERE code = ?", (exam_code,)).fetchone()
        case = self.case(row[0] if row else "")
        with reading("A visit"):
            return case, {exam.code: exam for exam in case.exams}[exam_code]

    def search(self, words: str = "", result: str = "", limit: int = -1, skip: int = 0) -> list[Case]:
        """The last seen first. Each word must be in the patient's details or notes, or be a visit's date or code."""
        tests, values = ["result = ?"] * bool(result), [result] * bool(result)
        for word in filter(searchable, words.split()):
            tests.append("(instr(words, ?) OR instr(words, ?) OR code IN (SELECT patient FROM exams WHERE code = ?))")
            values += [searchable(word), word, searchable(word)]
        return self._cases(f"WHERE {' AND '.join(tests) or 1} ORDER BY seen DESC LIMIT ?, ?", *values, skip, limit)

    def due(self, first: date, last: date, limit: int, skip: int = 0) -> list[Case]:
        """Those who are due between two days, the earliest first."""
        return self._cases("WHERE due BETWEEN ? AND ? ORDER BY due LIMIT ?, ?", str(first), str(last), skip, limit)

    def exams(self, month: str = "") -> Iterator[Exam]:
        """The oldest first. `month` is as in 2027-01."""
        query = "SELECT exam FROM exams WHERE dated >= ? AND dated < ? ORDER BY dated, place"
        return (read_exam(text) for (text,) in self.db.execute(query, (month, f"{month}~")))

    def png(self, exam: Exam, image: ExamImage, name: str) -> bytes | None:
        query = "SELECT png FROM pictures WHERE exam = ? AND shot = ? AND name = ?"
        row = self.db.execute(query, (exam.code, image.code, name)).fetchone()
        if row:
            read_picture(row[0])
        return bytes(row[0]) if row else None

    def picture(self, exam: Exam, image: ExamImage, name: str) -> Image.Image | None:
        png = self.png(exam, image, name)
        return None if png is None else Image.open(io.BytesIO(png))

    def check_crops(self, exam: Exam) -> None:
        """A visit that has lost a crop must not be judged again by the rest, which might clear the patient."""
        if not all(self.png(exam, image, str(number)) for image in exam.shots for number in range(len(image.frames))):
            raise InputError(_("A picture of this visit was lost. Start a new visit."))

    def _prepare(self, path: Path) -> None:
        self.db.execute("PRAGMA secure_delete = ON")  # or a deleted visit would linger in the file
        (version,) = self.db.execute("PRAGMA user_version").fetchone()
        if version > SCHEMA_VERSION:
            raise HistoryError(
                f"{path} has schema version {version}, and this app reads up to {SCHEMA_VERSION}. Upgrade the app."
            )
        if version < SCHEMA_VERSION:
            with self.db:  # one transaction, so that a kill leaves the old history as it was
                self.db.executescript(f"BEGIN; {''.join(UPGRADES[version:])} PRAGMA user_version = {SCHEMA_VERSION};")
                adoption = Adoption()
                for (text,) in self.db.execute("SELECT exam FROM exams ORDER BY place").fetchall():
                    exam = read_exam(text)
                    self.write_exam(adoption.adopt(exam, self.manifest(exam.model)))
                for patient in adoption.patients.values():
                    self.write_patient(patient)
        self.known_models()  # SQLite reads the tables' definitions only at the first query

    def _cases(self, clauses: str, *values: object) -> list[Case]:
        rows = self.db.execute(f"SELECT patient FROM patients {clauses}", values).fetchall()
        cases = [self._case(read_patient(text)) for (text,) in rows]
        if not all(case.exams for case in cases):
            raise DamagedHistoryError("A patient's visits are missing from the history.")
        return cases

    def _case(self, patient: Patient) -> Case:
        rows = self.db.execute("SELECT exam FROM exams WHERE patient = ? ORDER BY dated, place", (patient.code,))
        exams = [read_exam(text) for (text,) in rows]
        with reading("A visit"):
            return Case.of(patient, exams, self.manifest)

    def _change(self, patient: Patient, exam: Exam | None) -> None:
        """Each is stamped only if it differs, so that a restore can tell which copy is the newer."""
        if exam and exam != self.exam(exam.code):
            exam.changed = now()
            self.write_exam(exam)
        if patient != self.patient(patient.code):
            patient.changed = now()
        self.write_patient(patient)

    def _set(self, name: str, value: str) -> None:
        self.db.execute("REPLACE INTO settings VALUES (?, ?)", (name, value))

    def _add(self, exam: Exam, pictures: Pictures) -> None:
        for (image, name), picture in pictures.items():
            png = io.BytesIO()
            pixels_alone = Image.frombytes(picture.mode, picture.size, picture.tobytes())
            pixels_alone.save(png, "PNG", compress_type=zlib.Z_RLE)  # speckle packs nearly as well, in half the time
            self.db.execute("REPLACE INTO pictures VALUES (?, ?, ?, ?)", (exam.code, image, name, png.getvalue()))

    def _sweep(self, code: str, drafted: list[ExamImage]) -> None:
        """Remove the pictures that neither the draft nor the saved visit shows."""
        saved = self.exam(code)
        kept = [image.code for image in drafted + (saved.shots if saved else [])]
        query = f"DELETE FROM pictures WHERE exam = ? AND shot NOT IN ({', '.join('?' * len(kept))})"
        self.db.execute(query, (code, *kept))
