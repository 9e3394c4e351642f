"""The steps of one visit. Each is on disk before it returns, so a kill loses none."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from PIL import Image

from sonoedge import Capture, Clip, InputError, Model, advise
from sonoedge_app.plans import plan_of
from sonoedge_app.records import Answer, Event, Exam, ExamImage, OpenExam, Pending, new_code
from sonoedge_app.storage.history import SCAN, History, Pictures
from sonoedge_app.storage.models import Fetch
from sonoedge_app.text.language import _
from sonoedge_app.workflow import repeats
from sonoedge_app.workflow.judging import judge

MOST_FAILURES = 3  # unusable photos, after which the advice is to go on without one
MOST_ATTEMPTS = 3  # to open an original. One that runs the phone out of memory must not do so at every start
KEPT_SIDE = 1024  # of a stored scan area. Crops are stored as they were judged


class Visit:
    def __init__(
        self,
        draft: OpenExam,
        model: Model,
        history: History,
        originals: Path,
        decode: Callable[[Path], Path | Image.Image | Clip],
    ) -> None:
        self.draft, self.exam, self.model, self.manifest = draft, draft.exam, model, model.manifest
        self.history, self.originals, self.decode = history, originals, decode
        self.capture: Capture | None = None  # of the draft's pending original
        self.refusal: list[str] = []  # why the last box or image could not be judged
        self.is_open = True

    @property
    def is_simple(self) -> bool:
        """Whether one image is all that the model asks for."""
        return len(self.manifest.views) == 1 and not self.manifest.clinical

    @property
    def missing_views(self) -> list[str]:
        return [view for view in self.manifest.views if not self.exam.images_of(view)]

    @property
    def pending(self) -> Pending:
        assert self.draft.pending is not None
        return self.draft.pending

    @property
    def has_changes(self) -> bool:
        """Whether to discard it would lose anything that the clinician entered."""
        exam, patient, protocol = self.exam, self.draft.patient, self.manifest.protocol
        if self.draft.pending or self.draft.reopened:
            return bool(self.draft.pending) or exam != self.history.exam(exam.code)
        carried = {protocol.birth: patient.born} if protocol and protocol.birth and patient.born else {}
        is_new = not (patient.sample or self.history.patient(patient.code))
        named = is_new and (patient.name or patient.record or patient.contact)
        return bool(named or exam.shots or exam.signs != carried or any(exam.values.values()))

    def resume(self) -> None:
        draft = self.draft
        if draft.awaited and (path := self.originals / draft.awaited.file).is_file() and path.stat().st_size:
            draft.pending = draft.awaited  # the camera delivered it to an app that had been killed
        draft.awaited = None
        try:
            if draft.pending and draft.pending.attempts < MOST_ATTEMPTS:
                self._open(draft.pending)
        finally:
            if self.capture is None:
                self.drop_original()
        if not self.has_changes:
            self.discard()

    def expect(self, view: str) -> Path:
        """Where the camera is to write. Android may kill the app while the camera is open."""
        if not self.exam.is_sitting:
            raise InputError(_("That visit is over. Start a new visit."))
        self.draft.awaited = Pending(f"{new_code()}.jpg", view, self.exam.sample)
        self.save()
        return self.originals / self.draft.awaited.file

    def receive(self, fetch: Fetch | None) -> None:
        """If it cannot be opened, the photo that it was to replace stays."""
        awaited = self.draft.awaited
        try:
            if fetch and awaited:
                fetch(self.originals / awaited.file)
                self._open(awaited)
        finally:
            self.draft.awaited = None
            self.save()

    def adjust(self, corners: list[list[float]]) -> None:
        self._show(replace(self.pending, corners=corners, turns=0, box=None))

    def rotate(self) -> None:
        """A quarter clockwise. The box turns with the picture."""
        before, box = self.capture and self.capture.image, self.pending.box
        self._show(replace(self.pending, turns=(self.pending.turns + 1) % 4, box=None))
        if box and before and self.capture and self.capture.image:
            x, y, width, height = (edge / side for edge, side in zip(box, before.size * 2, strict=True))
            shares = (1 - y - height, x, height, width)
            self.pending.box = [share * side for share, side in zip(shares, self.capture.image.size * 2, strict=True)]
            self.save()

    def keep(self) -> bool:
        """Cut the marked region out and remove the original. If it is refused, the photo and its box stay."""
        assert self.capture is not None
        crops, reasons = self.capture.cut(self.pending.box)
        if not crops:
            self._refuse(reasons)
            return False
        image = ExamImage(self.pending.view, self.capture.scan.source, [crop.frame for crop in crops])
        image.fingerprint = repeats.fingerprint(self.capture.image or crops[0].image)
        image.repeats = repeats.repeated(image, self.exam.images_of(image.view))
        self.save({(image.code, str(number)): crop.image for number, crop in enumerate(crops)} | self._add(image))
        return True

    def remove(self, code: str) -> None:
        """Only an image that has not been judged, so that no attempt can be hidden."""
        saved = self.history.exam(self.exam.code)
        if not any(image.code == code for image in (saved.shots if saved else [])):
            self.exam.shots = [image for image in self.exam.shots if image.code != code]
            self.save()

    def conclude(self) -> None:
        """Judge what there is, and save the visit. It stays open if the model refuses the images."""
        exam = self.exam
        if exam.answer and self.missing_views:
            self._finish(replace(exam.answer, signs=self._scan_signs() if exam.answer.signs else {}), {})
        elif self.missing_views:
            ending = Answer("keeps_failing", reasons=exam.refusals[-1:]) if exam.refusals else Answer("no_scan")
            self._finish(ending, {})
        else:
            answer, heatmaps = judge(self.model, self.history, exam)
            if answer.probabilities:
                self._finish(answer, heatmaps)
            else:
                self._refuse(answer.reasons)

    def not_found(self, view: str) -> None:
        """The scan on which it was sought goes with the referral."""
        self._check_signs()
        pictures = self._add(ExamImage(view, self.capture.scan.source, [])) if self.capture else {}
        self._finish(Answer("not_found", view=view, signs=self._scan_signs()), pictures)

    def drop_original(self) -> None:
        self.draft.pending, self.capture, self.refusal = None, None, []
        self.save()

    def discard(self) -> None:
        self.history.drop_draft(self.draft)
        self._close()

    def save(self, pictures: Pictures | None = None) -> None:
        self.history.save_draft(self.draft, pictures)
        self._sweep()

    def _open(self, pending: Pending) -> None:
        pending.attempts += 1
        self.save()
        self._show(replace(pending, attempts=0))

    def _show(self, pending: Pending) -> None:
        original = partial(self.decode, self.originals / pending.file)
        capture = Capture(self.model, pending.view, original, pending.corners, pending.turns)
        if any(capture.differs_from(image.identity, self.exam.code) for image in self.exam.shots):
            raise InputError(_("This DICOM file is of another patient than this visit's. Start a new visit for it."))
        if self.manifest.views[pending.view].region == "box":
            pending.box = pending.box or capture.proposal
        self.draft.pending, self.draft.awaited, self.capture, self.refusal = pending, None, capture, []
        if capture.reasons and not pending.failed:
            self._refuse(capture.reasons)
        else:
            self.save()

    def _refuse(self, codes: list[str]) -> None:
        """A photo counts as one failure, however many boxes are tried on it."""
        pending, self.refusal = self.draft.pending, codes
        self.exam.refusals += codes[:1]
        self.draft.failures += not (pending and pending.failed)
        if pending:
            pending.failed = True
        self.save()

    def _add(self, image: ExamImage) -> dict[tuple[str, str], Image.Image]:
        """Put the image in the original's place, and return its scan area for saving."""
        assert self.capture is not None
        pictures, scan, box = {}, self.capture.image, self.pending.box if image.frames else None
        image.identity = self.capture.patient_tag(self.exam.code)
        if scan and self.capture.scan_only:
            image.box = [edge / side for edge, side in zip(box, scan.size * 2, strict=True)] if box else None
            pictures[image.code, SCAN] = scan = scan.copy()
            scan.thumbnail((KEPT_SIDE, KEPT_SIDE))
        self.exam.shots.append(image)
        self.exam.sample |= self.pending.sample
        self.draft.pending, self.capture, self.refusal = None, None, []
        return pictures

    def _scan_signs(self) -> dict[str, str]:
        protocol = self.manifest.protocol
        return {name: self.exam.signs.get(name, "") for name in protocol.ask_if_not_found} if protocol else {}

    def _check_signs(self) -> None:
        if self.manifest.protocol:
            advise(self.manifest.protocol, self.exam.signs, today=self.exam.day)

    def _finish(self, answer: Answer, pictures: Pictures) -> None:
        self._check_signs()
        patient, protocol, last = self.draft.patient, self.manifest.protocol, self.exam.answer
        is_new = last and replace(last, signs=answer.signs) != answer
        earlier = [*self.exam.earlier, last] if last and is_new else self.exam.earlier
        patient.sample |= self.exam.sample
        if protocol and protocol.birth:
            patient.born = self.exam.signs.get(protocol.birth) or patient.born
        exam = replace(self.exam, answer=answer, earlier=earlier, patient_code=patient.code)
        exam.provenance = self.model.provenance.to_dict()
        sent = patient.latest("referral")
        if sent and sent.value and exam.code in sent.visits and self._is_graver(exam):
            patient.events.append(Event("referral", "", sent.visits))  # it was about the milder advice
        self.history.finish(patient, exam, pictures)
        self._close()

    def _is_graver(self, exam: Exam) -> bool:
        """Whether it now needs a referral that it did not need as saved, or a graver one."""
        saved = self.history.exam(exam.code)
        if saved is None:
            return False
        old, new = (plan_of(each, self.history.manifest(each.model)) for each in (saved, exam))
        return new.stands and not (old.stands and old.rank <= new.rank)

    def _close(self) -> None:
        self.is_open, self.capture, self.draft.pending, self.draft.awaited = False, None, None, None
        self._sweep()

    def _sweep(self) -> None:
        needed = [each.file for each in (self.draft.awaited, self.draft.pending) if each]
        for path in self.originals.iterdir():
            if path.name not in needed:
                path.unlink()
