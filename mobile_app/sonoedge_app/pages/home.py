"""Who is due or overdue, and the list of all patients."""

from datetime import date, timedelta

from sonoedge_app import records
from sonoedge_app.pages import steps
from sonoedge_app.pages.blocks import (
    Block,
    Button,
    Card,
    Choice,
    Field,
    Item,
    Option,
    Page,
    Picture,
    Row,
    Text,
    present,
)
from sonoedge_app.pages.context import Context, back_button, do, drawing, go, register
from sonoedge_app.pages.lock import lock
from sonoedge_app.plans import Case
from sonoedge_app.reports import wording
from sonoedge_app.text.language import _, day_in_words, words_of

PAGE, SHOWN = 12, 5  # patients in a list, and in each part of the home screen


@register
def home(context: Context) -> Page:
    history, manifest, today = context.history, context.clinic.manifest, records.today()
    body: list[Block] = [Text(words_of(manifest).title, "title")]
    if history.search(limit=1):
        for part, title in _parts().items():
            cases = history.due(*_span(part, today), SHOWN + 1)
            more = bool(cases[SHOWN:]) and Button(_("See all"), go("due_list", part), "plain", "arrow_forward")
            if cases:
                body += present(Text(title, "heading"), *(line(context, case) for case in cases[:SHOWN]), more)
        if len(body) == 1:
            body.append(
                Card([Text(_("Nobody is due."), "strong"), Text(_("Everyone you have seen is under Patients."))])
            )
    else:
        how = [
            _("Say who the patient is, and answer a few questions."),
            _("Photograph the scanner's screen, and draw a box."),
            _("Read what to do, and by when."),
        ]
        picture = Picture(do(drawing, "how-to-photograph"), shape=0.42)
        body.append(Card([picture, *(Text(step, "bullet") for step in how)], _("How it works")))
    aside = present(
        Item(_("How to scan"), go("guide"), "menu_book"),
        context.clinic.models.in_use == context.clinic.models.embedded  # the sample shows that model's organ
        and Item(_("Try a sample"), do(steps.try_sample), "play_circle_outline"),
        Text(_("Works offline. Nothing leaves this device unless you share it."), "small"),
        *(Text(caveat, "small") for caveat in wording.caveats(manifest)),
    )
    tools = [Button(_("Language"), go("languages"), icon="language"), Button(_("More"), go("more"), icon="menu")]
    if history.setting("pin"):
        tools.insert(0, Button(_("Lock"), do(lock), icon="lock"))
    new = Button(_("New patient"), do(steps.new_patient), icon="person_add")
    actions = Row([Button(_("Patients"), do(open_patients), "secondary", "search"), new])
    return Page("sonoedge", body, [actions], tools=tools, aside=aside)


@register
def due_list(context: Context, part: str, skip: str = "0") -> Page:
    cases = context.history.due(*_span(part, records.today()), PAGE + 1, int(skip))
    more = bool(cases[PAGE:]) and Button(
        _("More"), go("due_list", part, str(int(skip) + PAGE)), "plain", "arrow_forward"
    )
    return Page(_parts()[part], present(*(line(context, case) for case in cases[:PAGE]), more), back=back_button())


@register
def open_patients(context: Context) -> None:
    context.form.update(words="", result="", skip=0)
    context.go("patients")


@register
def patients(context: Context) -> Page:
    words, result, skip = context.form["words"], context.form["result"], context.form["skip"]
    cases = context.history.search(words, result, PAGE + 1, skip)
    filters = {"": _("All"), "urgent": _("Urgent"), "doubt": _("Act soon"), "clear": _("Routine")}
    options = [Option(*each) for each in (filters | {"confirmed": _("Confirmed")}).items()]
    turns = present(
        skip > 0 and Button(_("Newer"), do(turn, "-1"), "plain", "arrow_back"),
        bool(cases[PAGE:]) and Button(_("Older"), do(turn, "1"), "plain", "arrow_forward"),
    )
    body = present(
        Field("", words, do(narrow, "words"), _("Name, number, phone or note")),
        Choice(options, result, do(narrow, "result"), across=3),
        *(line(context, case) for case in cases[:PAGE]),
        Row(turns) if cases else Text(_("No patient matches."), "small"),
    )
    new = Button(_("New patient"), do(steps.new_patient), icon="person_add")
    return Page(_("Patients"), body, [new], back=back_button(), key=str(skip))


@register
def narrow(context: Context, name: str, value: str) -> None:
    context.form.update({name: value, "skip": 0})


@register
def turn(context: Context, pages: str) -> None:
    context.form["skip"] += int(pages) * PAGE


def line(context: Context, case: Case) -> Item:
    last, patient = case.exams[-1], case.patient
    result = wording.result_text(case, last, context.history.manifest)
    status = _("Referred. Ask whether they arrived.") if case.due and case.is_awaited else result.headline
    if case.due and case.outcome and case.patient.events[-1].value == records.NEVER_ARRIVED:
        status = f"{_('Never arrived')} · {status}"
    when = wording.due_in_words(case.due) if case.due else day_in_words(last.day)
    detail = " · ".join(filter(None, (when, patient.name and patient.record)))
    return Item(wording.patient_title(patient), go("patient", patient.code), "", status, detail, result.tone)


def _parts() -> dict[str, str]:
    return {"today": _("Due today"), "overdue": _("Overdue"), "later": _("Coming up")}


def _span(part: str, today: date) -> tuple[date, date]:
    day = timedelta(days=1)
    return {"today": (today, today), "overdue": (date.min, today - day), "later": (today + day, date.max)}[part]
