"""One patient: where things stand, the referral and the hospital's answer, and each visit."""

from datetime import date

from sonoedge_app import records
from sonoedge_app.pages import steps
from sonoedge_app.pages.blocks import (
    Banner,
    Block,
    Button,
    Card,
    Choice,
    Field,
    Item,
    Notice,
    Option,
    Page,
    Text,
    present,
)
from sonoedge_app.pages.context import Context, back_button, do, go, register
from sonoedge_app.pages.forms import strange_letters
from sonoedge_app.plans import Case
from sonoedge_app.records import Exam
from sonoedge_app.reports import wording
from sonoedge_app.text.language import _, day_in_words


@register
def patient(context: Context, code: str) -> Page:
    history, case = context.history, context.history.case(code)
    person, last = case.patient, case.exams[-1]
    text = wording.result_text(case, last, history.manifest)
    states = [Option("", _("Not referred")), *(Option(*each) for each in wording.referral_states().items())]
    known = wording.outcomes(history.manifest(last.model))
    outcomes = [Option("", _("Not yet known")), *(Option(*each) for each in known.items())]
    awaited = [_("Referred. Ask whether they arrived."), wording.due_in_words(case.due)] if case.due else []
    body = present(
        Banner(text.tone, text.kind, text.headline, text.dateline),
        case.is_awaited and bool(awaited) and Notice("neutral", awaited),
        Text(_("Visits"), "heading"),
        *(_visit(context, case, exam) for exam in reversed(case.exams)),
        Card(
            [Choice(states, case.referral.value if case.referral else "", do(follow_up, code, "referral"))],
            _("Referral"),
        ),
    )
    details = present(
        Field(_("Patient's name"), person.name, do(edit_patient, code, "name")),
        strange_letters(person.name, person.record, person.contact, person.note),
        Field(_("Record number"), person.record, do(edit_patient, code, "record"), longest=40),
        Field(_("Family's phone"), person.contact, do(edit_patient, code, "contact"), keys="plain"),
        Field(_("Note"), person.note, do(edit_patient, code, "note"), longest=300),
        *(Text(_("Also recorded as: {words}").format(words=words), "small") for words in person.former),
    )
    # The answer to an earlier referral is no answer to a new one.
    is_new = case.plan.stands and case.outcome and case.plan.exam.code not in case.outcome.visits
    chosen = case.outcome.value if case.outcome and (case.is_confirmed or not is_new) else ""
    aside = present(
        Card([Choice(outcomes, chosen, do(follow_up, code, "outcome"))], _("Hospital's outcome")),
        Card(details),
        Button(_("Delete this patient"), do(ask_to_delete_patient, code), "alert", "delete"),
    )
    age = wording.age_in_words((records.today() - date.fromisoformat(person.born)).days) if person.born else ""
    subtitle = " · ".join(filter(None, (age, person.contact)))
    actions: list[Block] = [Button(_("New visit"), do(steps.new_visit, code), icon="add")]
    return Page(wording.patient_title(person), body, actions, subtitle, back_button(), aside=aside)


@register
def follow_up(context: Context, code: str, kind: str, value: str) -> None:
    context.clinic.follow_up(context.history.case(code), "outcome" if kind == "outcome" else "referral", value)


@register
def edit_patient(context: Context, code: str, name: str, value: str) -> None:
    person = context.history.case(code).patient
    setattr(person, name, value.strip())
    context.history.update(person)


@register
def ask_to_delete_patient(context: Context, code: str) -> None:
    warning = _("All their visits and pictures go too. This cannot be undone.")
    context.confirm(_("Delete this patient?"), warning, _("Delete"), do(delete_patient, code))


@register
def delete_patient(context: Context, code: str) -> None:
    case = context.history.case(code)
    context.clinic.delete(case.patient, *case.exams)
    context.go("home")


def _visit(context: Context, case: Case, exam: Exam) -> Item:
    history, plan = context.history, case.plans[exam.code]
    text = wording.plan_text(plan, history.manifest(plan.exam.model), exam.day)
    picture = wording.picture_finding(exam, history.manifest(exam.model))
    tone = "neutral" if case.is_confirmed and text.tone == "clear" else text.tone
    return Item(day_in_words(exam.day), go("result", exam.code), "", text.headline, picture.value, tone)
