"""The steps of an exam, apart from any screen. Each is on disk before it returns, so a kill loses none."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from PIL import Image

from sonoedge import Error, InputError
from sonoedge.inputs.dicom_identity import Identity
from sonoedge_app.capture import Capture
from sonoedge_app.exam import Answer, Draft, Exam, Pending, Shot, new_code, now
from sonoedge_app.judging import faults_of, heatmap_of, judge
from sonoedge_app.language import _
from sonoedge_app.library import Fetch
from sonoedge_app.store import HEATMAP, SCAN, Pictures
from sonoedge_app.workspace import Workspace

MOST_FAILURES = 3  # unusable photos, after which the advice is to refer
MOST_ATTEMPTS = 3  # to open an original. One that runs the phone out of memory must not do so at every start
KEPT_SIDE = 1024  # of a stored scan area. Crops are stored as they were judged


class Session(Workspace):
    def start(self) -> None:
        """If the chosen model no longer loads, the embedded one takes over, and the error is still raised."""
        try:
            self.library.use(self.store.setting("model") or self.library.embedded)
        except Error:
            self.library.use(self.library.embedded)
            self._resume()
            raise
        self._resume()

    def expect(self, view: str, sample: bool = False) -> Path:
        """Where the camera is to write. Android may kill the app while the camera is open."""
        self.finished, self.draft.awaited = None, Pending(f"{new_code()}.jpg", view, sample)
        self.save()
        return self.originals / self.draft.awaited.file

    def receive(self, fetch: Fetch) -> None:
        assert self.draft.awaited is not None
        path = self.originals / self.draft.awaited.file
        try:
            fetch(path)
        except Exception:
            self.cancel()
            raise
        self.draft.pending, self.draft.awaited = self.draft.awaited, None
        self._open()

    def cancel(self) -> None:
        self.draft.awaited = None
        self.save()

    def adjust(self, corners: list[list[float]]) -> None:
        pending = replace(self._pending, corners=corners, box=None, step="review")
        self.capture, self.refusal = self._capture(pending), []
        self.draft.pending = pending
        self.save()

    def accept(self) -> None:
        """The scan is right. Go on to its box, unless the view's rule is yet to find the region."""
        assert self.capture is not None
        if self.manifest.views[self._pending.view].region != "box" and not self.refusal:
            self.keep()
            return
        self.refusal = []
        self.draft.pending = replace(self._pending, step="mark", box=self._pending.box or self.capture.proposal)
        self.save()

    def keep(self, decide: bool = True) -> None:
        """Cut the marked regions out and remove the original, or else say why they cannot be judged."""
        assert self.capture is not None
        pending, regions = self._pending, self.capture.regions(self._pending.box)
        sound = [region for region in regions if not region.codes]
        if not sound:
            self._refuse(list(Counter(tuple(region.codes) for region in regions).most_common(1)[0][0]))
            return
        shot = Shot(pending.view, self.capture.scan.source, [region.frame for region in sound])
        crops = {(shot.code, str(number)): region.image for number, region in enumerate(sound)}
        self.save(crops | self._add(shot, pending.box))
        if decide and self.is_simple:
            self.decide()

    def decide(self) -> None:
        exam = self.draft.exam
        result = judge(self.library.model, [(shot, self._crops(shot)) for shot in exam.shots], exam.values)
        refused = {shot.code: faults for shot in exam.shots if (faults := faults_of(result, shot))}
        exam.shots = [shot for shot in exam.shots if shot.code not in refused]  # such a crop could show anything
        reasons = [reason.code for reason in result.reasons]
        if result.outcome == "unusable":
            self._refuse(reasons)
            return
        left_out = [faults[0] for faults in refused.values()]
        answer = Answer(
            result.outcome, result.label, result.probabilities, result.uncertainty, reasons, [*result.missing], left_out
        )
        heatmaps = {(shot.code, HEATMAP): heat for shot in exam.shots if (heat := heatmap_of(result, shot))}
        self._finish(answer, heatmaps)

    def not_found(self, view: str) -> None:
        """The scan on which it was sought goes with the referral."""
        pictures = self._add(Shot(view, self.capture.scan.source, []), None) if self.capture else {}
        self._finish(Answer("not_found", view=view), pictures)

    @property
    def _pending(self) -> Pending:
        assert self.draft.pending is not None
        return self.draft.pending

    def _resume(self) -> None:
        draft = self.draft = self.store.draft() or Draft(Exam(self.library.in_use))
        earlier = self.store.manifest(draft.exam.model)
        if any(getattr(earlier, part) != getattr(self.manifest, part) for part in ("name", "views", "clinical")):
            self.discard()
            return
        draft.exam.model = self.library.in_use  # the app may have been updated since
        if draft.awaited and (path := self.originals / draft.awaited.file).is_file() and path.stat().st_size:
            draft.pending = draft.awaited  # the camera delivered it to an app that had been killed
        draft.awaited = None
        if draft.pending and draft.pending.attempts >= MOST_ATTEMPTS:
            draft.pending = None
        self._open()

    def _capture(self, pending: Pending) -> Capture:
        capture, exam = (
            Capture(self.originals / pending.file, self.decode, pending, self.library.model),
            self.draft.exam,
        )
        earlier = [Identity(*shot.identity) for shot in exam.shots if shot.identity]
        if capture.identity and any(map(capture.identity.hashed(exam.code).difference, earlier)):
            raise InputError(_("This DICOM file is of another patient than this exam's. Start a new exam for it."))
        return capture

    def _open(self) -> None:
        self.capture, self.refusal = None, []
        if self.draft.pending is None:
            self.save()
            return
        self._pending.attempts += 1
        self.save()
        try:
            self.capture = self._capture(self._pending)
        except Exception:
            self.drop_original()
            raise
        self._pending.attempts = 0
        if self.capture.faults:
            self._refuse(self.capture.faults)
        else:
            self.save()

    def _refuse(self, codes: list[str]) -> None:
        """A photo counts once, however many boxes are tried on it."""
        pending, self.refusal = self.draft.pending, codes
        self.draft.failures += not (pending and pending.failed)
        if pending:
            pending.failed, pending.step = True, "review"
        if self.draft.failures >= MOST_FAILURES and self.missing_views:
            self._finish(Answer("keeps_failing", reasons=codes), {})
        else:
            self.save()

    def _add(self, shot: Shot, box: Sequence[float] | None) -> dict[tuple[str, str], Image.Image]:
        """Put the shot in the original's place, and return its scan area for saving."""
        assert self.capture is not None
        pictures, identity = {}, self.capture.identity
        shot.identity = identity and identity.hashed(self.draft.exam.code)
        if scan := self.capture.keepable:
            shot.box = [edge / side for edge, side in zip(box, scan.size * 2, strict=True)] if box else None
            pictures[shot.code, SCAN] = scan = scan.copy()
            scan.thumbnail((KEPT_SIDE, KEPT_SIDE))
        self.draft.exam.shots.append(shot)
        self.draft.exam.sample |= self._pending.sample
        self.draft.pending, self.capture, self.refusal = None, None, []
        return pictures

    def _crops(self, shot: Shot) -> list[Image.Image]:
        stored = (self.store.picture(self.draft.exam, shot, str(number)) for number in range(len(shot.frames)))
        return [crop for crop in stored if crop]

    def _finish(self, answer: Answer, pictures: Pictures) -> None:
        exam = replace(self.draft.exam, answer=answer)
        if not self.draft.reopened:  # an empty draft may have waited for days
            exam.dated = now()
        self.store.finish(exam, pictures)
        self._begin()
        self.finished = exam
