"""One patient's result, kept up to date as frames of one view are added."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np

from sonoedge.arrays import Floats
from sonoedge.clinical import Values
from sonoedge.decision import Evidence, decide
from sonoedge.errors import InputError
from sonoedge.extract import Rois, Stills, pair_up
from sonoedge.frames.selector import FrameSelector
from sonoedge.inputs.dicom_identity import OnePatient
from sonoedge.inputs.still import Still, read_still
from sonoedge.manifest import Manifest
from sonoedge.model import Model, Run, ScoredCrop
from sonoedge.preprocess import BILINEAR, Roi, is_full, shorter_side
from sonoedge.regions.cropper import Candidate, Crop
from sonoedge.result import Reason, Result
from sonoedge.screen.scan import check_source

NAME = "the stream"
STALE_AFTER = 2.0  # seconds with no usable frame
LEAST_SECONDS = 0.5  # of frames that each clear the patient. Nobody chose a live frame, so one lucky one must not do
LONGEST_FRAME = 0.25  # seconds that one frame can stand for
MOST_POSITIVE = 0.1  # of the usable time, in frames that are confidently positive, for a negative
LIKENESS_SIDE, SAME_PICTURE = 24, 2.0  # pixels; grey levels, on average

Leaning = Literal["positive", "negative", "neither"]


@dataclass(frozen=True)
class Status:
    """What the probe shows now, apart from the exam's result."""

    usable: bool = False
    reasons: tuple[Reason, ...] = ()  # why not, if the frame could be read and is of this patient
    stale: bool = False  # no usable frame has come for two seconds


@dataclass(frozen=True, eq=False)
class _Scored:
    frame: ScoredCrop
    others: list[ScoredCrop]
    runs: list[Run]

    @property
    def codes(self) -> list[str]:
        return self.frame.codes

    @property
    def wrong_input_score(self) -> float | None:
        return self.frame.region.wrong_input_score


class RunningExam:
    def __init__(
        self,
        model: Model,
        roi: Roi | None,
        clinical: Values | None,
        view: str | None,
        others: Mapping[str, Stills],
        other_rois: Mapping[str, Rois | None],
        source: str | None,
        left_over: Still | None = None,
    ) -> None:
        """`left_over` is the last patient's last frame, which a frozen probe goes on sending."""
        check_source(source)
        manifest = model.manifest
        self._model, self._view = model, view or next((name for name in manifest.views if name not in others), "")
        if self._view in others or not self._view:
            raise InputError("`others` has images of the live view too. Give it only the model's other views.")
        if roi is not None and not is_full(roi):
            shorter_side(roi)  # refuses a malformed box now, and not with each frame
        self._values = model.encode(clinical)
        self._patient = OnePatient()
        given = pair_up({**others, self._view: b""}, {**other_rois, self._view: roi}, manifest.views, self._patient)
        self._others = {
            name: [(each.name, region) for each in marked for region in model.extractors[name].crops(each)]
            for name, marked in given.items()
            if name != self._view
        }
        self._reader = model.extractors[self._view]
        self._sweep = self._reader.sweep(roi, NAME, source)
        self._shortlist = FrameSelector(manifest.views[self._view].frames, self._score)
        self._left_over: Floats | None = None
        if left_over is not None:
            with suppress(InputError):
                frozen = self._reader.sweep(roi, NAME, source).draft(read_still(left_over, NAME))
                self._left_over = None if frozen.codes else _likeness(frozen)
        self._last: tuple[bytes, Status, Leaning] = b"", Status(), "neither"
        self._chosen: list[_Scored] = []
        self._pooled: Result | None = None
        self._seconds: dict[Leaning, float] = dict.fromkeys(get_args(Leaning), 0.0)  # of usable frames
        self.last_usable: float | None = None  # a time
        self.status = Status()
        self.result: Result | None = None

    def add(self, frame: Still, number: int, time: float) -> bool:
        """False if its region repeats the last one's: a frozen probe must not outvote what it showed before."""
        before, self.status = self.status, Status()
        name = f"frame {number} of {NAME}"
        draft = self._sweep.draft(read_still(self._patient.admit(name, frame), name))
        if self._left_over is not None and np.abs(_likeness(draft) - self._left_over).mean() < SAME_PICTURE:
            return False
        if is_new := (content := _content(draft)) != self._last[0]:
            self._last = content, *self._rank(draft, number)
        _, self.status, leaning = self._last
        if self.status.usable:
            if before.usable and self.last_usable is not None and time - self.last_usable < STALE_AFTER:
                self._seconds[leaning] += min(time - self.last_usable, LONGEST_FRAME)
            self.last_usable = time
        self._update()
        return is_new

    def _rank(self, draft: Candidate, number: int) -> tuple[Status, Leaning]:
        region = self._reader.checked(draft.finish())
        self._shortlist.add(replace(draft, finish=lambda: region), number)
        if (chosen := self._shortlist.best()) != self._chosen:
            readings = [scored.frame for scored in chosen] + chosen[0].others
            readings.sort(key=lambda reading: list(self._model.extractors).index(reading.view))
            runs = [run for scored in chosen for run in scored.runs]
            self._chosen, self._pooled = chosen, self._model.conclude(readings, runs, self._values)
        return Status(not region.codes, tuple(map(Reason.of, region.codes))), self._leaning(region)

    def _leaning(self, region: Crop) -> Leaning:
        """Of this frame alone. Its box is not moved, which the chosen frames' will be."""
        manifest, logits = self._model.manifest, np.array([run.logits for run in self._score(region).runs])
        if not logits.size:
            return "neither"
        evidence = Evidence(logits, [logits.copy] * len(logits), bool(self._values.missing))
        decision = decide(manifest, replace(evidence, from_photo=region.source == "photo"))
        return "neither" if decision.codes else "positive" if decision.top == manifest.positive_index else "negative"

    def _update(self) -> None:
        """The chosen frames are few and are picked for clarity, so a negative must also stand against the rest."""
        pooled, manifest, seconds = self._pooled, self._model.manifest, self._seconds
        if pooled is None or manifest.positive is None or pooled.label in (None, manifest.positive):
            self.result = pooled
        elif seconds["positive"] > min(LEAST_SECONDS, MOST_POSITIVE * sum(seconds.values())):
            self.result = _withheld(pooled, "positive_image", manifest)
        elif seconds["negative"] < LEAST_SECONDS:
            self.result = _withheld(pooled, "too_brief", manifest)
        elif self.status.usable:  # while the probe shows nothing, no negative may arise
            self.result = pooled

    def _score(self, region: Crop) -> _Scored:
        """The other views get new readings each time, as a reading gathers a heatmap from every run."""
        regions = {**self._others, self._view: [(NAME, region)]}
        views = {
            view: [ScoredCrop(name, view, each, each.codes) for name, each in regions[view]]
            for view in self._model.extractors
        }
        runs = self._model.score(list(views.values()), self._values)
        (frame,) = views.pop(self._view)
        return _Scored(frame, [reading for view in views.values() for reading in view], runs)


def _withheld(result: Result, code: str, manifest: Manifest) -> Result:
    return replace(result, outcome="uncertain", label=None, reasons=(Reason.of(code),), advice=manifest.text.uncertain)


def _likeness(draft: Candidate) -> Floats:
    """Coarse, so that a frame grabber's noise averages out."""
    return np.asarray(draft.glimpse.convert("L").resize((LIKENESS_SIDE, LIKENESS_SIDE), BILINEAR), float)


def _content(draft: Candidate) -> bytes:
    return draft.glimpse.tobytes() + " ".join(draft.codes).encode()
