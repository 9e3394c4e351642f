"""A visit in the clinician's words, for the screen and for paper alike."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

from sonoedge import Manifest, advise, percent
from sonoedge_app import records
from sonoedge_app.plans import Case, Plan, Tone, is_positive, picture_of
from sonoedge_app.records import DECLINED, NEVER_ARRIVED, OTHER_DIAGNOSIS, REFERRED, STOPPED, Answer, Exam, Patient
from sonoedge_app.text.language import _, capital, day_in_words, name_of, reason, translation_note, words_of
from sonoedge_app.text.typeset import sentences

ManifestOf = Callable[[str], Manifest]


class Finding(NamedTuple):
    name: str
    value: str
    tone: Tone = "neutral"


@dataclass(frozen=True)
class ResultText:
    """What to do. It comes first, and it alone has the colour."""

    tone: Tone
    kind: str  # so that the tone is also said in words
    headline: str
    dateline: str
    steps: list[str]
    family: str  # the same, for the parents
    due: date | None


def result_text(case: Case, exam: Exam, manifest_of: ManifestOf) -> ResultText:
    """A plan that is still open is worded for today. Any other is worded as it was on the day."""
    plan = case.plans[exam.code]
    is_open = exam is case.exams[-1] and case.due is not None and not case.is_awaited
    planned = plan_text(plan, manifest_of(plan.exam.model), records.today() if is_open else exam.day)
    steps, dateline = planned.steps, planned.dateline
    if plan.exam is not exam:
        stands = _("The referral of {date} is still open. A later visit does not cancel it.")
        steps = [stands.format(date=day_in_words(plan.exam.day)), *steps]
    if case.is_confirmed or (case.is_settled(exam) and case.outcome):
        then = _("Advised at the visit: {action}").format(action=planned.headline)
        tone: Tone = "urgent" if case.is_confirmed else "neutral"
        return ResultText(tone, _("Hospital's outcome"), outcome_of(case, manifest_of), then, [], "", None)
    if is_open and plan.due and plan.due < records.today():
        dateline = f"{dateline} · {due_in_words(plan.due)}"
    return ResultText(planned.tone, planned.kind, planned.headline, dateline, steps, planned.family, plan.due)


def plan_text(plan: Plan, manifest: Manifest, day: date) -> ResultText:
    text, tone, advice = words_of(manifest), plan.tone, plan.advice
    dateline = _("Due {date}").format(date=day_in_words(plan.due)) if plan.due else ""
    if advice and plan.due:
        days = (plan.due - day).days
        when = _("within {count} days").format(count=days) if days > 1 else _("by tomorrow") if days > 0 else _("today")
        tone = "urgent" if tone == "doubt" and days <= 0 else tone
        headline = capital(text.actions[advice.rule].replace("{when}", when))
        steps = [text.explanations[name] for name in (advice.rule, *advice.notes) if name in text.explanations]
        if day > plan.exam.day:  # the rest was about that day, as is an offer to scan again
            steps = [sentence for step in steps[:1] for sentence in sentences(step)[:1]]
        family = text.parents.get(advice.rule, "")
    else:
        answer = plan.exam.answer
        assert answer is not None
        label = manifest.positive if plan.picture == "positive" else answer.label
        if plan.stands and plan.picture != "positive":
            headline, words = _("Refer today"), text.not_found
        elif label:
            headline, words = _class_found(label, manifest), text.advice.get(label, "")
        else:
            headline = _("Get an expert's review")
            words = text.uncertain if answer.ending == "uncertain" else text.keeps_failing
        steps, family = sentences(words), ""
    kinds = {
        "urgent": _("Urgent"),
        "doubt": _("Act soon"),
        "clear": _("Routine"),
        "neutral": _("From the picture alone"),
    }
    return ResultText(tone, kinds[tone], headline, dateline, steps, family, plan.due)


def due_in_words(due: date) -> str:
    late = (records.today() - due).days
    if late < 0:
        return _("Due {date}").format(date=day_in_words(due))
    return _("{count} days overdue").format(count=late) if late > 1 else _("1 day overdue") if late else _("Due today")


def patient_title(patient: Patient) -> str:
    return _("Sample") if patient.sample else patient.name or patient.record or _("No name")


def outcomes(manifest: Manifest) -> dict[str, str]:
    """What a hospital can answer, the disease first."""
    text, disease = words_of(manifest), manifest.positive
    named = {disease: _("Confirmed: {finding}").format(finding=name_of(disease, text))} if disease else {}
    named |= {name: capital(name_of(name, text)) for name in manifest.classes if name != disease}
    return named | {OTHER_DIAGNOSIS: _("Other diagnosis"), NEVER_ARRIVED: _("Never arrived")}


def outcome_of(case: Case, manifest_of: ManifestOf) -> str:
    if case.outcome is None:
        return ""
    known = {key: words for exam in case.exams for key, words in outcomes(manifest_of(exam.model)).items()}
    return known.get(case.outcome.value, case.outcome.value)


def referral_states() -> dict[str, str]:
    return {REFERRED: _("Referred"), DECLINED: _("The family declined"), STOPPED: _("No more follow-up")}


def age_of(exam: Exam, manifest: Manifest) -> int | None:
    return advise(manifest.protocol, exam.signs, today=exam.day).age if manifest.protocol else None


def age_in_words(days: int) -> str:
    return _("1 day old") if days == 1 else _("{count} days old").format(count=days)


def signs_of(exam: Exam, manifest: Manifest) -> list[Finding]:
    """The answers to the protocol's questions, then each clinical value that was given."""
    text, protocol, found = words_of(manifest), manifest.protocol, []
    findings = advise(protocol, exam.signs, today=exam.day).findings if protocol else {}
    for name, question in protocol.questions.items() if protocol else ():
        title, finding, typed = capital(name_of(name, text)), findings[name], exam.signs.get(name, "")
        if finding == "unknown":
            found.append(Finding(title, _("Unknown"), "doubt"))
        elif question.birth:
            found.append(Finding(title, day_in_words(date.fromisoformat(typed))))
        else:
            raised = _("{value}, raised").format(value=typed) if finding == "above" else typed
            value = capital(name_of(finding, text)) if question.choices else raised
            found.append(Finding(title, value, "urgent" if finding in question.warning else "neutral"))
    for name, wanted in manifest.clinical.items():
        if typed := exam.values.get(name, "").strip():
            value = name_of(typed, text) if wanted.choices else f"{typed} {wanted.unit}".strip()
            found.append(Finding(capital(name_of(name, text)), value))
    return found


def picture_finding(exam: Exam, manifest: Manifest) -> Finding:
    picture, answer = picture_of(exam, manifest), exam.answer
    assert answer is not None
    if picture == "positive" and manifest.positive:
        return Finding(_("Ultrasound"), _class_found(manifest.positive, manifest), "urgent")
    tones: dict[str, Tone] = {"not_found": "urgent", "uncertain": "doubt", "none": "doubt"}
    return Finding(_("Ultrasound"), answer_in_words(answer, manifest), tones.get(picture, "neutral"))


def answer_in_words(answer: Answer, manifest: Manifest) -> str:
    if answer.label:
        return _class_found(answer.label, manifest)
    if answer.ending == "not_found":
        return _("The {organ} was not found").format(organ=name_of(answer.view, words_of(manifest)))
    return {"uncertain": _("Uncertain"), "no_scan": _("No scan")}.get(answer.ending, _("No usable picture"))


def picture_notes(exam: Exam, manifest: Manifest) -> list[str]:
    """Why the picture's finding is what it is, what it did not rest on, and what it replaced."""
    answer, text = exam.answer, words_of(manifest)
    assert answer is not None
    positives = [number for number, image in enumerate(exam.shots, 1) if is_positive(image.answer, manifest)]
    notes = [] if picture_of(exam, manifest) == "positive" else [reason(code) for code in answer.reasons]
    if 0 < len(positives) < len(exam.shots):
        mixed = _("Picture {number}: {finding}. Other pictures do not cancel that.")
        finding = _class_found(manifest.positive or "", manifest)
        notes += [mixed.format(number=number, finding=finding) for number in positives]
    if exam.shots and exam.shots[-1].repeats:
        notes.append(_("The last picture repeats an earlier one, so it adds no view."))
    shown = picture_finding(exam, manifest).value
    for was in dict.fromkeys(answer_in_words(each, manifest) for each in exam.earlier if each.ending != "no_scan"):
        notes += [_("Earlier in this visit: {result}").format(result=was)] * (was != shown)
    if answer.missing:
        alone = _("From the images alone. No clinical value was used, as these are missing: {names}.")
        notes.append(alone.format(names=_(", ").join(name_of(name, text) for name in answer.missing)))
    return notes + [_("An image was left out. {reason}").format(reason=reason(code)) for code in answer.left_out]


def chances_of(answer: Answer | None, manifest: Manifest) -> list[tuple[str, float, str]]:
    """The chance of the disease, even when it is small: a large figure for health would read as a negative."""
    shares, text = answer and answer.probabilities, words_of(manifest)
    if not shares:
        return []
    likeliest = [] if manifest.positive and len(shares) == 2 else sorted(shares, key=shares.__getitem__, reverse=True)
    return [
        (_("Probability: {finding}").format(finding=name_of(name, text)), shares[name], percent(shares[name]))
        for name in dict.fromkeys(name for name in (manifest.positive, *likeliest[:3]) if name)
    ]


def caveats(manifest: Manifest) -> list[str]:
    source = words_of(manifest).source
    return [_("Research software, not a medical device."), *filter(None, [source]), *translation_note()]


def model_line(manifest: Manifest) -> str:
    return _("Model: {name}, version {version}").format(name=manifest.name, version=manifest.version)


def software_lines(exam: Exam) -> list[str]:
    lines = [_("The model file's fingerprint (SHA-256): {sum}").format(sum=exam.model)]
    if used := exam.provenance:
        software = _("Software: sonoedge {sdk}, runtime {backend}, scan locator {locator}")
        lines.append(software.format(sdk=used["sdk"], backend=used["backend"], locator=used["scan_locator"][:12]))
    return lines


def _class_found(label: str, manifest: Manifest) -> str:
    text = words_of(manifest)
    return capital(text.findings.get(label) or name_of(label, text))
