"""What the app keeps: patients, the exam that each visit makes, and how far the clinician has got with one."""

import json
import uuid
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from datetime import date, datetime, timedelta
from typing import Any, Literal

Ending = Literal["confident", "uncertain", "not_found", "keeps_failing", "no_scan"]
Step = Literal["patient", "questions", "pictures"]

SITTING = timedelta(hours=12)  # after which a picture belongs to a new visit
REFERRED, DECLINED, STOPPED = "referred", "declined", "stopped"  # how a referral stands
OTHER_DIAGNOSIS, NEVER_ARRIVED = "(other diagnosis)", "(never arrived)"  # outcomes besides the model's classes


def new_code() -> str:
    return uuid.uuid4().hex[:12]


def clock() -> datetime:
    return datetime.now().astimezone()


def now() -> str:
    return clock().isoformat(" ", "seconds")


def today() -> date:
    return clock().date()


@dataclass
class Event:
    """A step in following a patient up. A later one corrects an earlier one, and both are kept."""

    kind: Literal["referral", "outcome"]
    value: str
    visits: list[str]  # that the patient had had by then
    model: str = ""  # the name of the one whose class an outcome is
    confirmed: bool = False  # the outcome is the disease
    dated: str = field(default_factory=now)


@dataclass
class Patient:
    code: str = field(default_factory=new_code)
    name: str = ""
    record: str = ""  # the clinic's own number
    contact: str = ""
    born: str = ""
    note: str = ""
    sample: bool = False
    events: list[Event] = field(default_factory=list)
    former: list[str] = field(default_factory=list)  # details that a restored backup had otherwise
    changed: str = field(default_factory=now)

    def latest(self, kind: str) -> Event | None:
        return next((event for event in reversed(self.events) if event.kind == kind), None)

    @staticmethod
    def of(fields: dict[str, Any]) -> "Patient":
        return replace(Patient(**fields), events=[Event(**event) for event in fields["events"]])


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
    signs: dict[str, str] = field(default_factory=dict)  # when it was not found: the answers that bear on that


@dataclass
class ExamImage:
    """One photo or clip. Its pictures are stored under `code`: the scan area, each crop, and a heatmap."""

    view: str
    source: Literal["photo", "export"]
    frames: list[int | None]  # for each crop; None for a still's. Empty if the organ was not found
    box: list[float] | None = None  # in shares of the scan area
    code: str = field(default_factory=new_code)
    identity: Sequence[Any] | None = field(default=None, compare=False)  # the hashed patient of a DICOM file
    fingerprint: str = ""
    repeats: str = ""  # the code of the first image that showed the same
    answer: Answer | None = None  # without the other images of its view

    @staticmethod
    def of(fields: dict[str, Any]) -> "ExamImage":
        return replace(ExamImage(**fields), answer=_answer(fields.get("answer")))


@dataclass
class Exam:
    """One visit, which is one sitting."""

    model: str  # the bundle's SHA-256
    code: str = field(default_factory=new_code)
    dated: str = field(default_factory=now)
    sample: bool = False
    shots: list[ExamImage] = field(default_factory=list)
    values: dict[str, str] = field(default_factory=dict)  # the model's clinical values, as typed
    answer: Answer | None = None
    patient: str = ""  # the ID that was typed, in an exam from before there were patients
    opinion: str = ""  # the clinician's own, as a class
    diagnosis: str = ""  # as a class, in an exam from before there were patients
    note: str = ""
    earlier: list[Answer] = field(default_factory=list)  # before images or values were added
    patient_code: str = ""
    signs: dict[str, str] = field(default_factory=dict)  # the answers to the protocol's questions
    examiner: str = ""
    refusals: list[str] = field(default_factory=list)  # a reason's code for each photo or box that was refused
    changed: str = ""
    provenance: dict[str, str] = field(default_factory=dict)  # of `answer`, as the SDK gives it. Older visits have none

    @property
    def day(self) -> date:
        return datetime.fromisoformat(self.dated).date()

    @property
    def is_sitting(self) -> bool:
        return abs(clock() - datetime.fromisoformat(self.dated)) < SITTING

    def images_of(self, view: str) -> list[ExamImage]:
        return [image for image in self.shots if image.view == view and image.frames]

    @staticmethod
    def of(fields: dict[str, Any]) -> "Exam":
        shots, earlier = list(map(ExamImage.of, fields["shots"])), [Answer(**each) for each in fields["earlier"]]
        return replace(Exam(**fields), shots=shots, answer=_answer(fields["answer"]), earlier=earlier)


@dataclass
class Pending:
    """An original photo or clip. It is kept only until its organ is marked."""

    file: str
    view: str
    sample: bool = False
    corners: list[list[float]] | None = None
    turns: int = 0  # quarters, clockwise
    box: list[float] | None = None  # in pixels of the scan
    failed: bool = False  # and counted as such
    attempts: int = 0  # to open it, that the app did not survive

    @staticmethod
    def of(fields: dict[str, Any]) -> "Pending":
        return Pending(**{name: value for name, value in fields.items() if name != "step"})  # which schema 1 had


@dataclass
class OpenExam:
    exam: Exam
    patient: Patient
    step: Step = "pictures"
    awaited: Pending | None = None  # from the camera or the picker
    pending: Pending | None = None
    failures: int = 0  # photos that could not be used
    reopened: bool = False  # it will replace a saved exam

    @staticmethod
    def of(fields: dict[str, Any]) -> "OpenExam":
        exam = Exam.of(fields["exam"])
        patient = Patient.of(fields["patient"]) if "patient" in fields else Patient(exam.code, record=exam.patient)
        awaited, pending = (fields[name] and Pending.of(fields[name]) for name in ("awaited", "pending"))
        step = fields.get("step", "pictures")
        return OpenExam(exam, patient, step, awaited, pending, fields["failures"], fields["reopened"])


def to_json(kept: Patient | Exam | OpenExam) -> str:
    return json.dumps(asdict(kept), ensure_ascii=False)


def _answer(fields: dict[str, Any] | None) -> Answer | None:
    return Answer(**fields) if fields else None
