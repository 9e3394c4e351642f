"""One patient's result, kept up to date as frames of one view are added."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np

from sonoedge.arrays import Floats
from sonoedge.clinical import Values, encode
from sonoedge.decision import Evidence, decide
from sonoedge.errors import InputError
from sonoedge.extract import Images, Rois, extract_crops, pair_up
from sonoedge.frames.cropper import Candidate, FrameCropper
from sonoedge.frames.selector import FrameSelector
from sonoedge.inputs.dicom_identity import OnePatient
from sonoedge.inputs.frame import Frame
from sonoedge.inputs.still import Still, read_still
from sonoedge.manifest import Manifest
from sonoedge.model import Model, to_result
from sonoedge.preprocess import BILINEAR, Roi, is_full, shorter_side
from sonoedge.regions.cropper import Crop
from sonoedge.result import Reason, Result
from sonoedge.scoring import ScoredCrop, Scores, score
from sonoedge.screen.scan import check_source

NAME = "the stream"
STALE_AFTER = 2.0  # seconds with no usable frame
LEAST_SECONDS = 0.5  # a negative needs this long of frames that each clear the patient, so that one lucky one fails
LONGEST_FRAME = 0.25  # seconds that one frame can stand for
MOST_POSITIVE = 0.1  # a negative is withheld if more of the usable time than this was confidently positive
LIKENESS_SIDE, SAME_PICTURE = 24, 2.0  # pixels; grey levels, on average

Leaning = Literal["positive", "negative", "neither"]


@dataclass(frozen=True)
class Status:
    """What the probe shows now, apart from the patient's result. `Live.status` gives it.

    >>> sonoedge.Status()  # before the first frame
    Status(usable=False, reasons=(), stale=False)
    """

    usable: bool = False
    reasons: tuple[Reason, ...] = ()  # why not, if the frame could be read and is of this patient
    stale: bool = False  # no usable frame has come for two seconds


@dataclass(frozen=True, eq=False)
class _ScoredFrame:
    """One live frame, scored together with the images of the other views."""

    frame: ScoredCrop
    scores: Scores

    @property
    def codes(self) -> list[str]:
        return self.frame.codes

    @property
    def wrong_input_score(self) -> float | None:
        return self.frame.crop.wrong_input_score


class RunningResult:
    """The stages of `Model.predict`, taken one frame at a time, with further guards for frames that nobody chose."""

    def __init__(
        self,
        model: Model,
        roi: Roi | None,
        clinical: Values | None,
        view: str | None,
        others: Mapping[str, Images],
        other_rois: Mapping[str, Rois | None],
        source: str | None,
        left_over: Still | None = None,
    ) -> None:
        """`left_over` is the last patient's last frame, which a frozen probe goes on sending."""
        check_source(source)
        self._graph, self._manifest = model.run, (manifest := model.manifest)
        self._provenance = model.provenance
        self._view = view or next((name for name in manifest.views if name not in others), "")
        if self._view in others or not self._view:
            raise InputError("`others` has images of the live view too. Give it only the model's other views.")
        if roi is not None and not is_full(roi):
            shorter_side(roi)  # refuses a malformed box now, and not with each frame
        self._values = encode(clinical, manifest.clinical, manifest.clinical_optional)
        self._patient = OnePatient()
        # An empty file stands in for the stream, so that its view and box are checked as `predict` checks them.
        inputs = pair_up({**others, self._view: b""}, {**other_rois, self._view: roi}, manifest.views)
        del inputs[self._view]
        self._other_crops = extract_crops(inputs, model.extractors, patient=self._patient)
        self._extractor = model.extractors[self._view]
        self._cropper = FrameCropper(self._extractor.cropper, roi, NAME, source)
        self._selector = FrameSelector(manifest.views[self._view].frames, self._score)
        self._left_over: Floats | None = None
        if left_over is not None:
            with suppress(InputError):
                last = Frame.of(read_still(left_over, NAME))
                frozen = FrameCropper(self._extractor.cropper, roi, NAME, source).candidate(last)
                self._left_over = None if frozen.codes else _likeness(frozen)
        self._last: tuple[bytes, Status, Leaning] = b"", Status(), "neither"
        self._chosen: list[_ScoredFrame] = []
        self._pooled: Result | None = None  # of the chosen frames
        self._seconds: dict[Leaning, float] = dict.fromkeys(get_args(Leaning), 0.0)  # of usable frames
        self.last_usable: float | None = None  # when the last usable frame came
        self.status = Status()
        self.result: Result | None = None

    def add(self, frame: Still, number: int, time: float) -> bool:
        """False if its region repeats the last one's: a frozen probe must not outvote what it showed before."""
        before, self.status = self.status, Status()
        name = f"frame {number} of {NAME}"
        candidate = self._cropper.candidate(Frame.of(read_still(self._patient.admit(name, frame), name)))
        if self._left_over is not None and np.abs(_likeness(candidate) - self._left_over).mean() < SAME_PICTURE:
            return False
        if is_new := (content := _content(candidate)) != self._last[0]:
            self._last = content, *self._rank(candidate, number)
        _, self.status, leaning = self._last
        if self.status.usable:
            if before.usable and self.last_usable is not None and time - self.last_usable < STALE_AFTER:
                self._seconds[leaning] += min(time - self.last_usable, LONGEST_FRAME)
            self.last_usable = time
        self._update()
        return is_new

    def _rank(self, candidate: Candidate, number: int) -> tuple[Status, Leaning]:
        crop = self._extractor.checked(replace(candidate.finish(), name=NAME))
        self._selector.add(replace(candidate, finish=lambda: crop, held=0), number)
        if (chosen := self._selector.best()) != self._chosen:
            self._chosen, self._pooled = chosen, self._pool(chosen)
        return Status(not crop.codes, tuple(map(Reason.of, crop.codes))), self._leaning(crop)

    def _score(self, crop: Crop) -> _ScoredFrame:
        scores = score(self._graph, self._manifest, {**self._other_crops, self._view: [crop]}, self._values)
        return _ScoredFrame(next(scored for scored in scores.crops if scored.view == self._view), scores)

    def _pool(self, chosen: list[_ScoredFrame]) -> Result:
        """One result from the runs of all the chosen frames. The other views' images are listed once."""
        first, crops = chosen[0], list[ScoredCrop]()
        for scored in first.scores.crops:
            crops += [each.frame for each in chosen] if scored is first.frame else [scored]
        scores = Scores(
            crops,
            [run for each in chosen for run in each.scores.runs],
            self._values.missing,
            [run for each in chosen for run in each.scores.refused],
        )
        decision = decide(self._manifest, scores.evidence()) if scores.runs else None
        return to_result(self._manifest, scores, decision, self._provenance)

    def _leaning(self, crop: Crop) -> Leaning:
        """What this frame says alone. To save time its box is not moved, as that of a chosen frame is."""
        logits = np.array([run.logits for run in self._score(crop).scores.runs])
        if not logits.size:
            return "neither"
        unmoved = [logits.copy] * len(logits)
        evidence = Evidence(logits, unmoved, bool(self._values.missing), from_photo=crop.source == "photo")
        decision = decide(self._manifest, evidence)
        if decision.codes:
            return "neither"
        return "positive" if decision.top == self._manifest.positive_index else "negative"

    def _update(self) -> None:
        """The chosen frames are few and are picked for clarity, so the other frames must support a negative too."""
        pooled, manifest, seconds = self._pooled, self._manifest, self._seconds
        if pooled is None or manifest.positive is None or pooled.label in (None, manifest.positive):
            self.result = pooled
        elif seconds["positive"] > min(LEAST_SECONDS, MOST_POSITIVE * sum(seconds.values())):
            self.result = _withheld(pooled, "positive_image", manifest)
        elif seconds["negative"] < LEAST_SECONDS:
            self.result = _withheld(pooled, "too_brief", manifest)
        elif self.status.usable:  # while the probe shows nothing, no negative may arise
            self.result = pooled


def _withheld(result: Result, code: str, manifest: Manifest) -> Result:
    return replace(result, outcome="uncertain", label=None, reasons=(Reason.of(code),), advice=manifest.text.uncertain)


def _likeness(candidate: Candidate) -> Floats:
    """A coarse copy, in which a frame grabber's noise averages out."""
    return np.asarray(candidate.preview.convert("L").resize((LIKENESS_SIDE, LIKENESS_SIDE), BILINEAR), float)


def _content(candidate: Candidate) -> bytes:
    return candidate.preview.tobytes() + " ".join(candidate.codes).encode()
