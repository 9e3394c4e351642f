"""The app's folder, and the one draft in it. A file stays only while the draft needs it."""

import shutil
import sqlite3
from dataclasses import replace
from pathlib import Path

from sonoedge.manifest import Manifest
from sonoedge_app.capture import Capture, Decode
from sonoedge_app.exam import Draft, Exam, Shot
from sonoedge_app.library import Library
from sonoedge_app.store import Pictures, Store, StoreError

HISTORY = "history.sqlite"


def claim(folder: Path) -> sqlite3.Connection:
    """Lock the folder until this is closed, or the process dies. Two windows would save over each other's exam."""
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        lock = sqlite3.connect(folder / "lock", timeout=0)  # the one lock that Python has on every system
        lock.execute("BEGIN EXCLUSIVE")
    except (OSError, sqlite3.Error) as error:
        raise StoreError(
            f"Cannot use {folder} ({error}). If the app is already open, use that window. Or give another --folder."
        ) from error
    return lock


class Workspace:
    draft: Draft

    def __init__(self, folder: Path, decode: Decode) -> None:
        self.folder, history = folder, folder / HISTORY
        self.originals, self.outbox, models = parts = [folder / name for name in ("originals", "outbox", "models")]
        if not history.exists() and (taken := [part for part in parts if any(part.glob("*"))]):
            raise StoreError(f"{taken[0]} holds files that the app would take for its own. Choose an empty folder.")
        for each in (folder, *parts):
            each.mkdir(0o700, parents=True, exist_ok=True)
        self.decode, self.store = decode, Store(history)
        self.library = Library(models, self.store)
        self.capture: Capture | None = None  # of the draft's pending original
        self.refusal: list[str] = []  # why the last box or image could not be judged
        self.finished: Exam | None = None  # just now, and not yet left
        self.empty_outbox()

    @property
    def manifest(self) -> Manifest:
        return self.library.model.manifest

    @property
    def is_simple(self) -> bool:
        """Whether one image is all that the model asks for."""
        return len(self.manifest.views) == 1 and not self.manifest.clinical

    @property
    def missing_views(self) -> list[str]:
        return [view for view in self.manifest.views if not self.draft.exam.shots_of(view)]

    def use_model(self, sha256: str) -> None:
        self.library.use(sha256)
        self.discard()

    def reopen(self, exam: Exam) -> None:
        """To add to a saved exam. It stays as saved until there is a new answer."""
        self.store.check_crops(exam)
        self.discard()
        shots, earlier = [shot for shot in exam.shots if shot.frames], [*exam.earlier, *filter(None, [exam.answer])]
        self.draft = Draft(replace(exam, answer=None, shots=shots, earlier=earlier), reopened=True)
        self.save()

    def remove(self, shot: Shot) -> None:
        self.draft.exam.shots.remove(shot)
        self.save()

    def drop_original(self) -> None:
        self.draft.pending, self.capture, self.refusal = None, None, []
        self.save()

    def discard(self) -> None:
        self.store.drop_draft(self.draft)
        self._begin()

    def delete(self, exam: Exam) -> None:
        self.store.delete(exam)
        self.finished = None
        self.empty_outbox()

    def empty_outbox(self) -> None:
        shutil.rmtree(self.outbox)
        self.outbox.mkdir()

    def save(self, pictures: Pictures | None = None) -> None:
        self.store.save_draft(self.draft, pictures)
        self._sweep()

    def _begin(self) -> None:
        self.draft, self.capture, self.refusal, self.finished = Draft(Exam(self.library.in_use)), None, [], None
        self._sweep()

    def _sweep(self) -> None:
        needed = [each.file for each in (self.draft.awaited, self.draft.pending) if each]
        for path in self.originals.iterdir():
            if path.name not in needed:
                path.unlink()
