"""A saved visit: what to do, then the findings that it rests on. The picture is one of them."""

from sonoedge import Manifest
from sonoedge_app.pages import pictures
from sonoedge_app.pages.blocks import (
    Banner,
    Block,
    Button,
    Card,
    Choice,
    Fact,
    Field,
    Group,
    Item,
    Meter,
    Notice,
    Option,
    Page,
    Picture,
    Row,
    Text,
    present,
)
from sonoedge_app.pages.context import Context, back_button, do, go, register
from sonoedge_app.pages.forms import strange_letters
from sonoedge_app.plans import picture_of
from sonoedge_app.records import Exam, ExamImage
from sonoedge_app.reports import figures, wording
from sonoedge_app.text.language import _, capital, day_in_words, name_of, reason, words_of


@register
def result(context: Context, code: str) -> Page:
    case, exam = context.history.visit(code)
    manifest, can_change = context.history.manifest(exam.model), context.clinic.can_reopen(exam)
    text, picture = wording.result_text(case, exam, context.history.manifest), wording.picture_finding(exam, manifest)
    sample = _("This is the sample: a simulated photo of a generated scan, not a patient.")
    can_add = can_change and pictures.views_in(exam) < pictures.MOST_VIEWS * len(manifest.views)
    is_open = picture_of(exam, manifest) in ("uncertain", "none", "not_found")
    add = Button(
        _("Add another view") if pictures.views_in(exam) else _("Add a picture"),
        do(reopen, code, "pictures"),
        "primary" if is_open and text.tone != "urgent" else "secondary",
        "add_a_photo",
    )
    notes = wording.picture_notes(exam, manifest)
    if is_open and can_change and not can_add:
        notes.append(_("More views are unlikely to help. Follow the advice above."))
    ultrasound = present(
        Text(picture.value, "heading", picture.tone),
        *(Text(note, "bullet") for note in notes),
        can_add and (picture.tone != "urgent" or is_open) and add,
        *(_figure(context, exam, image, manifest) for image in exam.shots),
    )
    signs: list[Block] = [Fact(*sign) for sign in wording.signs_of(exam, manifest)]
    step = "questions" if manifest.protocol else "pictures"
    change = can_change and Button(_("Change the answers"), do(reopen, code, step), "plain", "edit")
    body = present(
        Banner(text.tone, text.kind, text.headline, text.dateline),
        exam is not case.exams[-1] and Notice("neutral", [_("This patient has had a later visit.")]),
        exam.sample and Notice("neutral", [sample]),
        bool(text.steps) and Card(present(*map(Text, text.steps), _age(exam, manifest)), _("What to do next")),
        Card(ultrasound, picture.name),
    )
    aside = present(
        bool(signs) and Card(present(*signs, change), _("Findings")),
        Item(_("Follow-up and other visits"), go("patient", case.patient.code), "person"),
        Item(_("Details"), go("details", code), "info"),
    )
    actions = Row(
        [Button(_("Done"), go("home"), "secondary"), Button(_("Print or send"), go("papers", code), icon="share")]
    )
    subtitle = " · ".join(filter(None, (day_in_words(exam.day), exam.examiner)))
    return Page(wording.patient_title(case.patient), body, [actions], subtitle, back_button(), aside=aside)


@register
def reopen(context: Context, code: str, step: str) -> None:
    context.clinic.reopen(code, "questions" if step == "questions" else "pictures")
    context.go("step")


@register
def details(context: Context, code: str) -> Page:
    exam = context.history.visit(code)[1]
    manifest, answer = context.history.manifest(exam.model), exam.answer
    numbers: list[Block] = [Meter(*chance) for chance in wording.chances_of(answer, manifest)]
    if answer and answer.uncertainty is not None:
        numbers += [
            Meter(_("Uncertainty, from 0 to 1"), answer.uncertainty, f"{answer.uncertainty:.2f}"),
            Text(_("At 0 the model is sure, and at 1 it is guessing. A low probability alone clears nobody."), "small"),
        ]
    for image in exam.shots if len(exam.shots) > 1 else []:
        name = figures.caption_of(exam, image, manifest).name
        numbers += [Fact(name, figure) for *_chance, figure in wording.chances_of(image.answer, manifest)[:1]]
    text = words_of(manifest)
    options = [*(Option(name, capital(name_of(name, text))) for name in manifest.classes), Option("", _("None given"))]
    own: list[Block] = [
        Group([Text(_("Your own opinion"), "strong"), Choice(options, exam.opinion, do(annotate, code, "opinion"))]),
        Field(_("Note"), exam.note, do(annotate, code, "note"), longest=300),
    ]
    about: list[Block] = [
        Fact(_("Visit's code"), exam.code),
        Text(wording.model_line(manifest)),
        *(Text(line, "small") for line in (*wording.software_lines(exam), *wording.caveats(manifest))),
    ]
    refused: list[Block] = [Text(reason(each), "bullet") for each in dict.fromkeys(exam.refusals)]
    body = present(
        bool(numbers) and Card(numbers, _("The model's numbers")),
        bool(refused) and Card(refused, _("Attempts that were refused")),
        Card(present(*own, strange_letters(exam.note))),
    )
    aside = present(Card(about), Button(_("Delete this visit"), do(ask_to_delete_visit, code), "alert", "delete"))
    return Page(_("Details"), body, subtitle=day_in_words(exam.day), back=back_button(), aside=aside)


@register
def annotate(context: Context, code: str, name: str, value: str) -> None:
    case, exam = context.history.visit(code)
    setattr(exam, name, value.strip())
    context.history.update(case.patient, exam)


@register
def ask_to_delete_visit(context: Context, code: str) -> None:
    warning = _("Its pictures go with it. This cannot be undone.")
    context.confirm(_("Delete this visit?"), warning, _("Delete"), do(delete_visit, code))


@register
def delete_visit(context: Context, code: str) -> None:
    case, exam = context.history.visit(code)
    context.clinic.delete(case.patient, exam)
    context.go("home")


def _age(exam: Exam, manifest: Manifest) -> Block | None:
    age, best = wording.age_of(exam, manifest), manifest.protocol and manifest.protocol.best_before_day
    if age is None or not best:
        return None
    figure = _("Day {age} of {best}") if age <= best else _("Day {age}")
    meter = Meter(_("Age at the visit"), min(age / best, 1), figure.format(age=age, best=best))
    return Group([meter, Text(words_of(manifest).deadline, "small")])


def _figure(context: Context, exam: Exam, image: ExamImage, manifest: Manifest) -> Block:
    name, value, tone = figures.caption_of(exam, image, manifest)
    shown = present(
        bool(figures.marked_scan(context.history, exam, image, 8))
        and Picture(do(pictures.stored_scan, exam.code, image.code)),
        bool(figures.heatmap(context.history, exam, image))
        and Picture(do(pictures.stored_heatmap, exam.code, image.code), figures.heatmap_caption(manifest)),
    )
    words = Group(present(Text(name, "strong"), bool(value) and len(exam.shots) > 1 and Text(value, "body", tone)))
    return Group([words, Row(shown)]) if len(shown) > 1 else Row([*shown, words])
