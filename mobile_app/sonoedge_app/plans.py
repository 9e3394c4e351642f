"""What is to be done about a patient, and by when: the bundle's protocol, applied across their visits."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import Literal

from sonoedge import Advice, Manifest, advise
from sonoedge_app.records import NEVER_ARRIVED, REFERRED, STOPPED, Answer, Event, Exam, Patient

Tone = Literal["urgent", "doubt", "clear", "neutral"]

TONES: dict[str, Tone] = {"today": "urgent", "soon": "doubt", "routine": "clear"}
ARRIVAL_CHECK = timedelta(days=3)  # after a referral was due, by when to ask whether the patient got there


@dataclass(frozen=True)
class Plan:
    exam: Exam  # the visit that set it
    picture: str  # as `sonoedge.advise` takes it
    tone: Tone
    due: date | None
    stands: bool  # until the hospital has answered
    advice: Advice | None = None  # None for a model with no protocol
    rank: int = 0  # its rule's place in the protocol, the gravest first


@dataclass(frozen=True)
class Case:
    """A patient, with their visits from the first to the last."""

    patient: Patient
    exams: Sequence[Exam]
    plans: dict[str, Plan]  # by visit

    @staticmethod
    def of(patient: Patient, exams: Sequence[Exam], manifest_of: Callable[[str], Manifest]) -> "Case":
        """A later visit neither cancels or softens a referral that is still open, nor puts a deadline off."""
        case, last = Case(patient, exams, {}), None
        for exam in exams:
            plan = plan_of(exam, manifest_of(exam.model))
            if last and last.due and last.tone != "clear" and not case.is_settled(last.exam, before=exam):
                if last.stands and not (plan.stands and plan.tone == "urgent" and plan.rank <= last.rank):
                    plan = last
                elif plan.due and plan.tone == "doubt":
                    due = min(plan.due, max(last.due, exam.day))
                    plan = replace(plan, due=due, tone="urgent" if plan.advice and due == exam.day else plan.tone)
            case.plans[exam.code] = last = plan
        return case

    @property
    def plan(self) -> Plan:
        return self.plans[self.exams[-1].code]

    @property
    def outcome(self) -> Event | None:
        event = self.patient.latest("outcome")
        return event if event and event.value else None

    @property
    def is_confirmed(self) -> bool:
        return bool(self.outcome and self.outcome.confirmed)

    @property
    def referral(self) -> Event | None:
        """How the present plan's referral stands. A patient who comes back is followed up again."""
        event = self.patient.latest("referral")
        exam = self.exams[-1] if event and event.value == STOPPED else self.plan.exam
        return event if event and event.value and exam.code in event.visits else None

    @property
    def is_awaited(self) -> bool:
        """Whether the patient was sent off, and nothing has been heard since."""
        sent = self.referral
        return bool(sent and sent.value == REFERRED and self.patient.events[-1].value != NEVER_ARRIVED)

    @property
    def due(self) -> date | None:
        """When the clinician must next act."""
        due, referral = self.plan.due, self.referral
        if not due or self.patient.sample or self.is_settled(self.exams[-1]):
            return None
        if referral and referral.value == STOPPED:
            return None
        if referral and self.is_awaited:
            return max(due, date.fromisoformat(referral.dated[:10])) + ARRIVAL_CHECK
        return due

    @property
    def result(self) -> str:
        """What the list of patients is filtered by."""
        return "confirmed" if self.is_confirmed else "clear" if self.plan.tone == "neutral" else self.plan.tone

    def is_settled(self, exam: Exam, before: Exam | None = None) -> bool:
        """Whether the hospital has answered for this visit. With `before`, whether it had by that later visit."""
        event = self.outcome
        if not event or event.value == NEVER_ARRIVED or exam.code not in event.visits:
            return False
        return not before or before.code not in event.visits


def plan_of(exam: Exam, manifest: Manifest) -> Plan:
    """From this visit alone."""
    picture, protocol = picture_of(exam, manifest), manifest.protocol
    if protocol is None:  # a picture alone is never green
        if picture in ("negative", "other"):
            return Plan(exam, picture, "neutral", None, False)
        urgent = picture in ("positive", "not_found") or any(each.ending == "not_found" for each in exam.earlier)
        return Plan(exam, picture, "urgent" if urgent else "doubt", exam.day, urgent)
    advice = advise(protocol, exam.signs, "uncertain" if picture == "other" else picture, exam.day)
    rank = [rule.name for rule in protocol.rules].index
    for earlier in exam.earlier:  # what was found on a second look may be a look-alike
        if earlier.ending == "not_found":
            signs = exam.signs | earlier.signs
            unseen, unscanned = (advise(protocol, signs, each, exam.day) for each in ("not_found", "none"))
            if unseen.rule != unscanned.rule and (unseen.due, rank(unseen.rule)) < (advice.due, rank(advice.rule)):
                advice = replace(unseen, findings=advice.findings)
    return Plan(exam, picture, TONES[advice.urgency], advice.due, advice.stands, advice, rank(advice.rule))


def picture_of(exam: Exam, manifest: Manifest) -> str:
    """One positive attempt makes the visit's picture positive, whatever was added after it."""
    answer = exam.answer
    assert answer is not None
    if answer.probabilities and set(answer.probabilities) != set(manifest.classes):
        raise ValueError("the answer does not fit its model")
    if any(is_positive(each, manifest) for each in (answer, *exam.earlier, *(image.answer for image in exam.shots))):
        return "positive"
    if answer.ending == "confident":  # with more classes than two, another finding may be as grave
        return "negative" if manifest.positive and len(manifest.classes) == 2 else "other"
    return {"uncertain": "uncertain", "not_found": "not_found"}.get(answer.ending, "none")


def is_positive(answer: Answer | None, manifest: Manifest) -> bool:
    return bool(answer and answer.label and answer.label == manifest.positive)


def leans_positive(answer: Answer | None, manifest: Manifest) -> bool:
    shares = answer and answer.probabilities
    return bool(shares and max(shares, key=shares.__getitem__) == manifest.positive)
