"""A way on from a damaged history: the file is kept as it is, and a new one gets all that can still be read."""

import json
import shutil
import sqlite3
import zipfile
from collections.abc import Iterator
from contextlib import closing, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from sonoedge import EMBEDDED, Bundle, Error, Manifest, write_whole
from sonoedge_app.plans import plan_of
from sonoedge_app.records import Exam
from sonoedge_app.storage.history import (
    HISTORY,
    DamagedHistoryError,
    History,
    read_exam,
    read_manifest,
    read_patient,
    read_picture,
    reading,
)
from sonoedge_app.storage.models import copy_whole, sha256_of
from sonoedge_app.storage.schema import Adoption

KEPT = "damaged"  # the folder of what recovery has set aside
LONGEST_GAP = 20_000  # unreadable rows in a run, after which a table is taken to have ended


def recover(folder: Path) -> int:
    """Return how many visits the new history has. The old one must be closed. A kill at any point loses nothing."""
    history, fresh = folder / HISTORY, folder / f"{HISTORY}.new"
    kept = folder / KEPT / f"{datetime.now():%Y-%m-%d-%H%M%S-%f}"
    journal = folder / f"{HISTORY}-journal"
    for path in filter(Path.exists, (history, journal)):
        copy_whole(path.open("rb"), kept / path.name)
    fresh.unlink(missing_ok=True)
    with closing(History(fresh)) as new, closing(sqlite3.connect(history)) as old:
        with suppress(sqlite3.Error):
            old.execute("PRAGMA writable_schema = ON")  # SQLite then reads a file that was cut short
        _copy_models(old, new, folder)
        count = _copy_exams(old, new)
        has_draft = _copy_settings(old, new)
    if not has_draft:  # the next start would clear a photo that no draft names
        for path in folder.glob("originals/*"):
            path.replace(kept / path.name)
    journal.unlink(missing_ok=True)  # SQLite would play it into the new file
    fresh.replace(history)
    return count


def has_kept(folder: Path) -> bool:
    return any(folder.glob(f"{KEPT}/*/{HISTORY}"))


def pack_kept(folder: Path, outbox: Path) -> Path:
    """A phone's folder is out of its owner's reach, so the damaged histories can be shared."""
    path = outbox / "damaged-history.zip"
    with write_whole(path) as file, zipfile.ZipFile(file, "w") as archive:
        for each in folder.glob(f"{KEPT}/*/{HISTORY}*"):
            archive.write(each, each.relative_to(folder / KEPT))
    return path


def delete_kept(folder: Path) -> None:
    shutil.rmtree(folder / KEPT)


def _copy_models(old: sqlite3.Connection, new: History, folder: Path) -> None:
    """A bundle that is still here is the better source. One that was imported is named by its sum."""
    bundles = {sha256_of(EMBEDDED): EMBEDDED}
    bundles |= {path.stem: path for path in folder.glob("models/*.sono") if sha256_of(path) == path.stem}
    for sha256, path in bundles.items():
        with suppress(Error):
            new.remember_model(sha256, Bundle.read(path).manifest)
    for sha256, text in _rows(old, "models", "sha256, manifest"):
        with suppress(DamagedHistoryError):
            new.remember_model(sha256, read_manifest(text))


def _copy_exams(old: sqlite3.Connection, new: History) -> int:
    """A visit whose patient was lost gets one with no name."""
    adoption, count = Adoption(), 0
    with new.db:
        for (text,) in _rows(old, "exams", "exam"):
            with suppress(DamagedHistoryError), reading("A visit"):
                exam = read_exam(text)
                if exam.model not in new.known_models():
                    new.remember_model(exam.model, _stand_in(exam))
                manifest = new.manifest(exam.model)
                plan_of(exam, manifest)  # one that cannot be shown would block the list again
                new.write_exam(adoption.adopt(exam, manifest))
                count += 1
        for (text,) in _rows(old, "patients", "patient"):
            with suppress(DamagedHistoryError):
                patient = read_patient(text)
                adoption.patients[patient.code] = patient
        for patient in adoption.patients.values():
            new.write_patient(patient)
        for *key, png in _rows(old, "pictures", "exam, shot, name, png"):
            with suppress(DamagedHistoryError):
                read_picture(png)
                new.db.execute("REPLACE INTO pictures VALUES (?, ?, ?, ?)", (*key, png))
    return count


def _stand_in(exam: Exam) -> Manifest:
    """For a model whose own words were lost with the damage. The visit is then shown in plain class names."""
    classes = list((exam.answer and exam.answer.probabilities) or ("?", "??"))
    views = {view: {"height": 1, "width": 1, "channels": 1} for view in [image.view for image in exam.shots] or "?"}
    calibration = {"temperature_single": 1, "offsets": [0] * len(classes), "max_uncertainty": 0, "clear_below": 0}
    parts = {"classes": classes, "positive": None, "views": views, "calibration": calibration, "graphs": {}, "text": {}}
    return read_manifest(json.dumps({"format_version": 3, "name": "?", "version": "?", "members": 1, **parts}))


def _copy_settings(old: sqlite3.Connection, new: History) -> bool:
    """Return whether the visit in progress came through. It does so whole or not at all."""
    for name, value in _rows(old, "settings", "name, value"):
        if isinstance(name, str) and isinstance(value, str):
            new.set(name, value)
    with suppress(Error):
        if draft := new.draft():
            new.manifest(draft.exam.model)
            new.check_crops(draft.exam)
            return True
    new.set("draft", "")
    return False


def _rows(old: sqlite3.Connection, table: str, columns: str) -> Iterator[list[Any]]:
    """One row at a time, since a damaged page would end a scan of the whole table."""
    query, last, gap = f"SELECT rowid, {columns} FROM {table} WHERE rowid >= ? ORDER BY rowid LIMIT 1", 0, 0
    while gap < LONGEST_GAP:
        try:
            row = old.execute(query, (last + 1,)).fetchone()
        except (sqlite3.Error, UnicodeDecodeError):
            last, gap = last + 1, gap + 1
            continue
        if row is None:
            return
        last, gap = max(row[0], last + 1), 0
        yield list(row[1:])
