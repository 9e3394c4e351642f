"""The history. Pictures are in the database too, so that one transaction saves or deletes all of an exam."""

import io
import json
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import get_args

from PIL import Image

from sonoedge import Error, InputError
from sonoedge.manifest import Manifest
from sonoedge_app.exam import Draft, Ending, Exam, Shot, to_json
from sonoedge_app.language import _

SCHEMA_VERSION = 1
SCHEMA = f"""
BEGIN;
CREATE TABLE exams (place INTEGER PRIMARY KEY, code TEXT UNIQUE NOT NULL, words TEXT NOT NULL, exam TEXT NOT NULL);
CREATE TABLE pictures (exam TEXT, shot TEXT, name TEXT, png BLOB NOT NULL, PRIMARY KEY (exam, shot, name));
CREATE TABLE models (sha256 TEXT PRIMARY KEY, manifest TEXT NOT NULL);
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
PRAGMA user_version = {SCHEMA_VERSION};
COMMIT;
"""
SCAN, HEATMAP = "scan", "heatmap"  # a crop is named by its number

Pictures = Mapping[tuple[str, str], Image.Image]  # by shot and name


class StoreError(Error):
    """The history cannot be opened."""


class DamagedHistoryError(StoreError):
    """The history's file, or something in it, cannot be read."""


def is_damage(error: BaseException) -> bool:
    """As against a full disk or a lock, which a new file would not cure."""
    if not isinstance(error, sqlite3.DatabaseError) or isinstance(error, sqlite3.ProgrammingError):
        return isinstance(error, DamagedHistoryError)
    # Text that is not UTF-8 has no code. Our statements are fixed, so a plain error means that a table has changed.
    code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
    return code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)


def read_exam(text: str) -> Exam:
    with reading("An exam"):
        exam = Exam.of(json.loads(text))
        if not exam.answer or exam.answer.ending not in get_args(Ending):
            raise ValueError("it has no answer")
        return exam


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


class Store:
    def __init__(self, path: Path) -> None:
        if path.exists() and not path.stat().st_size:  # SQLite would start anew without a word
            raise DamagedHistoryError(f"Cannot open {path}, which is empty.")
        try:
            # The worker and the window take turns: the window is blocked while the worker has a job.
            self.db = sqlite3.connect(path, check_same_thread=False)
            try:
                self._prepare(path)
            except BaseException:
                self.close()  # Windows could not replace a file that is open
                raise
        except (sqlite3.Error, UnicodeDecodeError) as error:  # the latter if SQLite's message quotes a damaged table
            problem = DamagedHistoryError if isinstance(error, UnicodeDecodeError) or is_damage(error) else StoreError
            raise problem(f"Cannot open {path} ({error}).") from error

    def close(self) -> None:
        self.db.close()

    def setting(self, name: str) -> str:
        row = self.db.execute("SELECT value FROM settings WHERE name = ?", (name,)).fetchone()
        return str(row[0]) if row else ""

    def set(self, name: str, value: str) -> None:
        with self.db:
            self._set(name, value)

    def remember_model(self, sha256: str, manifest: Manifest) -> None:
        """An exam keeps its model's words, even once that model is gone."""
        with self.db:
            self.db.execute("INSERT OR IGNORE INTO models VALUES (?, ?)", (sha256, manifest.to_json()))

    def manifest(self, sha256: str) -> Manifest:
        row = self.db.execute("SELECT manifest FROM models WHERE sha256 = ?", (sha256,)).fetchone()
        return read_manifest(row[0] if row else "")

    def known_models(self) -> list[str]:
        """In the order in which they arrived."""
        return [sha256 for (sha256,) in self.db.execute("SELECT sha256 FROM models ORDER BY rowid")]

    def draft(self) -> Draft | None:
        text = self.setting("draft")
        with reading("The unfinished exam"):
            return Draft.of(json.loads(text)) if text else None

    def save_draft(self, draft: Draft, pictures: Pictures | None = None) -> None:
        with self.db:
            self._set("draft", to_json(draft))
            self._add(draft.exam, pictures or {})
            self._sweep(draft.exam.code, draft.exam.shots)

    def drop_draft(self, draft: Draft) -> None:
        with self.db:
            self._set("draft", "")
            self._sweep(draft.exam.code, [])

    def finish(self, exam: Exam, pictures: Pictures) -> None:
        """Turn the draft into a saved exam."""
        with self.db:
            self._set("draft", "")
            self.write(exam)
            self._add(exam, pictures)
            self._sweep(exam.code, [])

    def update(self, exam: Exam) -> None:
        with self.db:
            self.write(exam)

    def write(self, exam: Exam) -> None:
        """Within the caller's transaction."""
        words = " ".join((exam.patient, exam.note, exam.when, exam.code)).casefold()
        self.db.execute(
            "REPLACE INTO exams VALUES ((SELECT place FROM exams WHERE code = :code), :code, :words, :exam)",
            {"code": exam.code, "words": words, "exam": to_json(exam)},
        )

    def delete(self, exam: Exam) -> None:
        with self.db:
            self.db.execute("DELETE FROM exams WHERE code = ?", (exam.code,))
            self._sweep(exam.code, [])

    def search(self, words: str = "", limit: int = -1, skip: int = 0) -> Iterator[Exam]:
        """Newest first. Each word must be in the patient's ID, the note, the date or the exam's code."""
        wanted = words.casefold().split()
        query = f"SELECT exam FROM exams WHERE 1 {'AND instr(words, ?) ' * len(wanted)} ORDER BY place DESC LIMIT ?, ?"
        return (read_exam(text) for (text,) in self.db.execute(query, (*wanted, skip, limit)))

    def png(self, exam: Exam, shot: Shot, name: str) -> bytes | None:
        query = "SELECT png FROM pictures WHERE exam = ? AND shot = ? AND name = ?"
        row = self.db.execute(query, (exam.code, shot.code, name)).fetchone()
        if row:
            read_picture(row[0])
        return bytes(row[0]) if row else None

    def picture(self, exam: Exam, shot: Shot, name: str) -> Image.Image | None:
        png = self.png(exam, shot, name)
        return None if png is None else Image.open(io.BytesIO(png))

    def check_crops(self, exam: Exam) -> None:
        """An exam that has lost a crop must not be judged again by the rest, which might clear the patient."""
        if not all(self.png(exam, shot, str(number)) for shot in exam.shots for number in range(len(shot.frames))):
            raise InputError(_("A picture of this exam was lost. Start a new exam."))

    def _prepare(self, path: Path) -> None:
        self.db.execute("PRAGMA secure_delete = ON")  # or a deleted exam would linger in the file
        (version,) = self.db.execute("PRAGMA user_version").fetchone()
        if version > SCHEMA_VERSION:
            raise StoreError(
                f"{path} has schema version {version}, and this app reads up to {SCHEMA_VERSION}. Upgrade the app."
            )
        if version == 0:
            self.db.executescript(SCHEMA)
        self.known_models()  # SQLite reads the tables' definitions only at the first query

    def _set(self, name: str, value: str) -> None:
        self.db.execute("REPLACE INTO settings VALUES (?, ?)", (name, value))

    def _add(self, exam: Exam, pictures: Pictures) -> None:
        for (shot, name), picture in pictures.items():
            png = io.BytesIO()
            Image.frombytes(picture.mode, picture.size, picture.tobytes()).save(png, "PNG")  # the pixels alone
            self.db.execute("REPLACE INTO pictures VALUES (?, ?, ?, ?)", (exam.code, shot, name, png.getvalue()))

    def _sweep(self, code: str, drafted: list[Shot]) -> None:
        """Remove the pictures that neither the draft nor the saved exam shows."""
        row = self.db.execute("SELECT exam FROM exams WHERE code = ?", (code,)).fetchone()
        kept = [shot.code for shot in drafted + (read_exam(row[0]).shots if row else [])]
        query = f"DELETE FROM pictures WHERE exam = ? AND shot NOT IN ({', '.join('?' * len(kept))})"
        self.db.execute(query, (code, *kept))
