"""What the app keeps: an exam, its answer, and how far the clinician has got with one."""

import json
import uuid
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from typing import Any, Literal

Ending = Literal["confident", "uncertain", "not_found", "keeps_failing"]
Step = Literal["review", "mark"]


def new_code() -> str:
    return uuid.uuid4().hex[:12]


def now() -> str:
    return datetime.now().astimezone().isoformat(" ", "seconds")


@dataclass
class Shot:
    """One photo or clip. Its pictures are stored under `code`: the scan area, each crop, and a heatmap."""

    view: str
    source: Literal["photo", "export"]
    frames: list[int | None]  # for each crop; None for a still's. Empty if the organ was not found
    box: list[float] | None = None  # in shares of the scan area
    code: str = field(default_factory=new_code)
    identity: Sequence[Any] | None = field(default=None, compare=False)  # the hashed patient of a DICOM file


@dataclass
class Answer:
    ending: Ending
    label: str | None = None
    probabilities: dict[str, float] | None = None
    uncertainty: float | None = None
    reasons: list[str] = field(default_factory=list)  # the SDK's codes
    missing: list[str] = field(default_factory=list)  # clinical values
    left_out: list[str] = field(default_factory=list)  # a reason's code for each image that took no part
    view: str = ""  # whose organ was not found


@dataclass
class Exam:
    model: str  # the bundle's SHA-256
    code: str = field(default_factory=new_code)
    dated: str = field(default_factory=now)
    sample: bool = False
    shots: list[Shot] = field(default_factory=list)
    values: dict[str, str] = field(default_factory=dict)  # clinical, as typed
    answer: Answer | None = None
    patient: str = ""
    opinion: str = ""  # the clinician's own, as a class
    diagnosis: str = ""  # confirmed later, as a class
    note: str = ""
    earlier: list[Answer] = field(default_factory=list)  # before images or values were added

    @property
    def when(self) -> str:
        return self.dated[: len("2000-01-01 00:00")]

    def shots_of(self, view: str) -> list[Shot]:
        return [shot for shot in self.shots if shot.view == view and shot.frames]

    @staticmethod
    def of(fields: dict[str, Any]) -> "Exam":
        shots, answer = [Shot(**shot) for shot in fields["shots"]], fields["answer"] and Answer(**fields["answer"])
        earlier = [Answer(**each) for each in fields["earlier"]]
        return replace(Exam(**fields), shots=shots, answer=answer, earlier=earlier)


@dataclass
class Pending:
    """An original photo or clip. It is kept only until its organ is marked."""

    file: str
    view: str
    sample: bool = False
    step: Step = "review"
    corners: list[list[float]] | None = None
    box: list[float] | None = None  # in pixels of the scan
    failed: bool = False  # and counted as such
    attempts: int = 0  # to open it, that the app did not survive


@dataclass
class Draft:
    exam: Exam
    awaited: Pending | None = None  # from the camera or the picker
    pending: Pending | None = None
    failures: int = 0
    reopened: bool = False  # its answer will replace a saved exam's

    @property
    def is_begun(self) -> bool:
        """If so, the home screen must not show: a photo taken there is of a new patient."""
        return bool(self.exam.shots or any(self.exam.values.values()) or self.reopened)

    @staticmethod
    def of(fields: dict[str, Any]) -> "Draft":
        awaited, pending = (fields[name] and Pending(**fields[name]) for name in ("awaited", "pending"))
        return Draft(Exam.of(fields["exam"]), awaited, pending, fields["failures"], fields["reopened"])


def to_json(kept: Exam | Draft) -> str:
    return json.dumps(asdict(kept), ensure_ascii=False)
