"""The app's folder: its patients, and the one visit in progress. A file stays only while that visit needs it."""

import shutil
import sqlite3
from collections.abc import Callable, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Literal

from PIL import Image

from sonoedge import Clip, Error, InputError, Manifest
from sonoedge_app.plans import Case
from sonoedge_app.records import Event, Exam, OpenExam, Patient, Step
from sonoedge_app.storage.history import HISTORY, History, HistoryError
from sonoedge_app.storage.models import ModelStore
from sonoedge_app.text.language import _
from sonoedge_app.workflow.visit import Visit


def claim(folder: Path) -> sqlite3.Connection:
    """Lock the folder until this is closed, or the process dies. Two windows would save over each other's visit."""
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        lock = sqlite3.connect(folder / "lock", timeout=0)  # the one lock that Python has on every system
        lock.execute("BEGIN EXCLUSIVE")
    except (OSError, sqlite3.Error) as error:
        raise HistoryError(
            f"Cannot use {folder} ({error}). If the app is already open, use that window. Or give another --folder."
        ) from error
    return lock


class Clinic:
    """`decode` gives a file as the SDK can take it on this device: phones decode HEIC and video themselves."""

    def __init__(
        self, folder: Path, decode: Callable[[Path], Path | Image.Image | Clip], trusted_keys: Sequence[Path] = ()
    ) -> None:
        self.folder, path = folder, folder / HISTORY
        self.originals, self.outbox, models = parts = [folder / name for name in ("originals", "outbox", "models")]
        if not path.exists() and (taken := [part for part in parts if any(part.glob("*"))]):
            raise HistoryError(f"{taken[0]} holds files that the app would take for its own. Choose an empty folder.")
        for each in (folder, *parts):
            each.mkdir(0o700, parents=True, exist_ok=True)
        self.decode, self.history = decode, History(path)
        self.models = ModelStore(models, self.history, trusted_keys)
        self._visit: Visit | None = None
        self.is_started = False
        self.empty_outbox()

    def start(self) -> None:
        """If the chosen model no longer loads, the embedded one takes over, and the error is still raised."""
        try:
            self.models.use(self.history.setting("model") or self.models.embedded)
        except Error:
            self.models.use(self.models.embedded)
            self._resume()
            raise
        self._resume()

    @property
    def manifest(self) -> Manifest:
        return self.models.model.manifest

    @property
    def visit(self) -> Visit | None:
        return self._visit if self._visit and self._visit.is_open else None

    def begin(self, patient: Patient | None = None) -> Visit:
        """A new visit. Of the earlier ones, only the date of birth is carried over."""
        exam, protocol = Exam(self.models.in_use, examiner=self.history.setting("examiner")), self.manifest.protocol
        if patient and patient.born and protocol and protocol.birth:
            exam.signs[protocol.birth] = patient.born
        exam.sample = bool(patient and patient.sample)
        step: Step = "patient" if patient is None else "questions" if protocol else "pictures"
        return self._open(OpenExam(exam, patient or Patient(), step))

    def can_reopen(self, exam: Exam) -> bool:
        return exam.is_sitting and exam.model == self.models.in_use

    def reopen(self, exam_code: str, step: Step) -> Visit:
        """To add to a visit in the same sitting. It stays as saved until there is a new answer."""
        case, exam = self.history.visit(exam_code)
        if not self.can_reopen(exam):
            raise InputError(_("That visit is over. Start a new visit."))
        self.history.check_crops(exam)
        return self._open(OpenExam(deepcopy(exam), case.patient, step, reopened=True))

    def follow_up(self, case: Case, kind: Literal["referral", "outcome"], value: str) -> None:
        manifest, visits = self.history.manifest(case.exams[-1].model), [exam.code for exam in case.exams]
        confirmed = kind == "outcome" and value == manifest.positive
        case.patient.events.append(Event(kind, value, visits, manifest.name, confirmed))
        self.history.update(case.patient)

    def delete(self, patient: Patient, *exams: Exam) -> None:
        self.history.delete(patient, *exams)
        self.empty_outbox()

    def empty_outbox(self) -> None:
        shutil.rmtree(self.outbox)
        self.outbox.mkdir()

    def _open(self, draft: OpenExam) -> Visit:
        if self.visit:
            self.visit.discard()
        visit = self._visit = Visit(draft, self.models.model, self.history, self.originals, self.decode)
        visit.save()
        return visit

    def _resume(self) -> None:
        draft = self.history.draft()
        if draft is None:
            for path in self.originals.iterdir():
                path.unlink()
            self.is_started = True
            return
        if saved := self.history.exam(draft.exam.code):
            draft.patient = self.history.case(saved.patient_code).patient
        earlier, self.is_started = self.history.manifest(draft.exam.model), True
        visit = self._open(draft)
        if earlier.name != self.manifest.name or (draft.reopened and earlier.views != self.manifest.views):
            visit.discard()  # its crops were cut for another model
            return
        views = [name for name, view in earlier.views.items() if self.manifest.views.get(name) == view]
        draft.exam.shots = [image for image in draft.exam.shots if image.view in views]
        draft.exam.values = {name: typed for name, typed in draft.exam.values.items() if name in self.manifest.clinical}
        if earlier.protocol != self.manifest.protocol:  # the app was updated since
            questions = self.manifest.protocol.questions if self.manifest.protocol else {}
            asked = earlier.protocol.questions if earlier.protocol else {}
            same = {name for name, question in questions.items() if asked.get(name) == question}
            draft.exam.signs = {name: answer for name, answer in draft.exam.signs.items() if name in same}
            draft.step = "questions" if questions and draft.step != "patient" else draft.step
        if not (draft.patient.name or draft.patient.record or draft.patient.sample or draft.reopened):
            draft.step = "patient"
        draft.exam.model = self.models.in_use
        visit.resume()
