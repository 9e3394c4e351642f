"""The way through a visit: who the patient is, then the questions, the pictures and the result."""

from pathlib import Path

from sonoedge import SAMPLE, InputError
from sonoedge_app.pages.blocks import Block, Button, Call, Card, Dialog, Field, Item, Page, Row, Text, present
from sonoedge_app.pages.context import REGISTRY, Ask, Context, back_button, close, do, go, register
from sonoedge_app.pages.forms import check_answers, strange_letters
from sonoedge_app.plans import Case
from sonoedge_app.records import Patient
from sonoedge_app.reports.wording import patient_title
from sonoedge_app.storage.history import searchable
from sonoedge_app.storage.models import Fetch, copy_of
from sonoedge_app.text.language import _, day_in_words, name_of, words_of

MOST_MATCHES, MOST_COMPARED = 3, 30


@register
def step(context: Context) -> Page:
    """Whichever screen the visit has reached."""
    visit = context.visit
    name = "scan" if visit.capture else {"patient": "who"}.get(visit.draft.step, visit.draft.step)
    page: Page = REGISTRY[name](context)
    return page


@register
def new_patient(context: Context) -> None:
    context.clinic.begin()
    context.go("step")


@register
def new_visit(context: Context, code: str) -> None:
    context.clinic.begin(context.history.case(code).patient)
    context.go("step")


@register
def try_sample(context: Context) -> None:
    context.clinic.begin(Patient(sample=True))
    context.go("step")


@register
def who(context: Context) -> Page:
    patient, exam = context.visit.draft.patient, context.visit.exam
    fields = present(
        Field(_("Patient's name"), patient.name, do(type_patient, "name"), _("Or the mother's")),
        strange_letters(patient.name, patient.record, patient.contact),
        Field(_("Record number"), patient.record, do(type_patient, "record"), _("Optional"), longest=40),
        Field(_("Family's phone"), patient.contact, do(type_patient, "contact"), _("Optional"), keys="plain"),
    )
    typed = [words for words in (patient.record, patient.name) if sum(map(str.isalnum, words)) > 1 and not exam.shots]
    found = {case.patient.code: case for words in typed for case in context.history.search(words, limit=MOST_MATCHES)}
    matches = [
        Item(
            patient_title(case.patient),
            do(new_visit, code),
            "person",
            detail=" · ".join(filter(None, (case.patient.record, day_in_words(case.exams[-1].day)))),
        )
        for code, case in found.items()
    ]
    examiner = Field(_("Examined by"), exam.examiner, do(type_examiner), _("Your name"))
    body = present(Card(fields), bool(matches) and Text(_("Seen before? Choose the patient."), "heading"), *matches)
    actions: list[Block] = [Button(_("Continue"), do(name_patient))]
    body.append(Card(present(examiner, strange_letters(exam.examiner))))
    return Page(_("Who is the patient?"), body, actions, back=back_button(do(step_back)), key="who")


@register
def type_patient(context: Context, name: str, value: str) -> None:
    setattr(context.visit.draft.patient, name, value.strip())
    context.visit.save()


@register
def type_examiner(context: Context, value: str) -> None:
    context.visit.exam.examiner = value.strip()
    context.history.set("examiner", value.strip())
    context.visit.save()


@register
def name_patient(context: Context) -> None:
    draft = context.visit.draft
    if not (draft.patient.name or draft.patient.record):
        raise InputError(_("Give a name or a record number."))
    if draft.exam.shots or not (case := _namesake(context, draft.patient)):
        admit(context)
        return
    known, last = case.patient, case.exams[-1]
    lines = [" · ".join(filter(None, (known.name, known.record, known.contact, day_in_words(last.day))))]
    buttons = [
        Button(_("Cancel"), do(close), "plain"),
        Button(_("The same patient"), do(new_visit, known.code)),
        Button(_("Another patient"), do(admit), "secondary"),
    ]
    context.dialog = Dialog(_("Seen before?"), lines, buttons)


@register
def admit(context: Context) -> None:
    context.visit.draft.step = "questions" if context.visit.manifest.protocol else "pictures"
    context.visit.save()


@register
def to_pictures(context: Context) -> None:
    check_answers(context.visit, values=False)
    context.visit.draft.step = "pictures"
    context.visit.save()


@register
def step_back(context: Context) -> None:
    visit, draft = context.visit, context.visit.draft
    is_new = not (draft.patient.sample or context.history.patient(draft.patient.code))
    if draft.step == "pictures" and visit.manifest.protocol and not draft.reopened:
        draft.step = "questions"
    elif draft.step != "patient" and is_new:
        draft.step = "patient"
    elif visit.has_changes:
        lost = _("What has no result yet will be discarded.")
        context.confirm(_("Leave this visit?"), lost, _("Discard"), do(discard_visit))
    else:
        discard_visit(context)
        return
    visit.save()


@register
def discard_visit(context: Context) -> None:
    context.visit.discard()
    _leave(context)


@register
def add_picture(context: Context, wanted: str, view: str) -> None:
    to_pictures(context)
    target = context.visit.expect(view)
    context.request = Ask("photo" if wanted == "photo" else "scan", target, do(receive, busy=_("Finding the scan…")))


@register
def take_file(context: Context, view: str, path: str) -> None:
    to_pictures(context)
    context.visit.expect(view)
    context.visit.receive(copy_of(Path(path)))


@register
def receive(context: Context, fetch: Fetch | None) -> None:
    context.visit.receive(fetch)


@register
def conclude(context: Context) -> None:
    visit = context.visit
    check_answers(visit, values=not visit.missing_views)
    visit.conclude()
    if not visit.is_open:
        show_result(context, visit.exam.code)


def show_result(context: Context, exam_code: str) -> None:
    _leave(context)
    context.go("result", exam_code)


def dropping(view: str) -> Call:
    return do(take_file, view, busy=_("Finding the scan…"))


def concluding() -> Call:
    return do(conclude, busy=_("Reading the scan…"))


def picture_buttons(context: Context, view: str, other: Button) -> list[Block]:
    """The ways to get a picture, with another button beside the lesser one."""
    if context.visit.exam.sample:
        sample = do(take_file, view, str(SAMPLE), busy=_("Finding the scan…"))
        return [Button(_("Use the sample photo"), sample, icon="play_circle_outline"), other]
    return [
        Button(_("Take a photo"), do(add_picture, "photo", view), icon="photo_camera"),
        Row([Button(_("Choose a file"), do(add_picture, "scan", view), "secondary", "photo_library"), other]),
    ]


def cannot_find(context: Context, view: str) -> Button | None:
    """Offered for an organ of which the visit has no picture yet."""
    visit = context.visit
    if visit.manifest.views[view].region != "box" or view not in visit.missing_views:
        return None
    words = _("I cannot find the {organ}").format(organ=name_of(view, words_of(visit.manifest)))
    return Button(words, go("not_found", view), "alert", "visibility_off")


def _namesake(context: Context, patient: Patient) -> Case | None:
    """One with this record number, or with this name and a worry. Under a second record, it could be given green."""
    record, name = searchable(patient.record), searchable(patient.name)
    for words in filter(searchable, (patient.record, patient.name)):
        for case in context.history.search(words, limit=MOST_COMPARED):
            theirs = searchable(case.patient.record)
            is_worrying = case.is_confirmed or (case.plan.stands and not case.is_settled(case.exams[-1]))
            if record == theirs if record and theirs else is_worrying and name == searchable(case.patient.name):
                return case
    return None


def _leave(context: Context) -> None:
    context.go("step")
    context.back()
