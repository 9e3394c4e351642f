"""The visit so far: its pictures by view, and the clinical values that the model asks for."""

from PIL import Image

from sonoedge_app.pages import steps
from sonoedge_app.pages.blocks import Block, Button, Card, Group, Item, Notice, Page, Picture, Row, Text, present
from sonoedge_app.pages.context import Context, back_button, do, go, register
from sonoedge_app.pages.forms import clinical_value, question
from sonoedge_app.records import Exam, ExamImage
from sonoedge_app.reports import figures
from sonoedge_app.reports.wording import patient_title
from sonoedge_app.text.language import _, capital, name_of, reason, words_of
from sonoedge_app.text.typeset import sentences

MOST_VIEWS = 3  # different ones, to which the app leads when the picture is uncertain


@register
def pictures(context: Context) -> Page:
    visit, manifest, exam = context.visit, context.visit.manifest, context.visit.exam
    text, protocol, view = words_of(manifest), manifest.protocol, [*visit.missing_views, *manifest.views][0]
    refusal = Notice("doubt", [*map(reason, visit.refusal)], _("An image could not be judged, and was removed"))
    tips = [
        _("Unfreeze the scanner, and move or turn the probe a little."),
        _("Freeze a new picture that shows the whole organ."),
        _("The same picture again, or another box on it, adds nothing."),
    ]
    if exam.shots and visit.is_simple:
        title = _("View {number} of {most}").format(number=min(views_in(exam) + 1, MOST_VIEWS), most=MOST_VIEWS)
        advice = Card([Text(tip, "bullet") for tip in tips], title)
    else:
        advice = Card([Text(line, "bullet") for line in sentences(text.use)], _("Before you scan"))
    optional = _("If any is left blank, the result comes from the images alone.")
    form = [Text(optional if manifest.clinical_optional else _("This model needs every value."), "small")]
    asked = [question(visit, name) for name in protocol.ask_if_not_found] if protocol and visit.draft.reopened else []
    body = present(
        bool(visit.refusal) and refusal,
        visit.is_simple and bool(advice.blocks) and advice,
        bool(asked) and Card(asked),
        *(_view(context, name) for name in manifest.views if exam.shots or not visit.is_simple),
    )
    aside = present(
        bool(manifest.clinical)
        and Card([*form, *(clinical_value(visit, name) for name in manifest.clinical)], _("Clinical values")),
        visit.is_simple and steps.cannot_find(context, view),
        Item(_("How to scan"), go("guide"), "menu_book"),
    )
    words = _("No scan") if visit.missing_views else _("Get the result")
    actions: list[Block] = [Button(words, steps.concluding(), "secondary" if visit.missing_views else "primary")]
    if visit.is_simple and exam.is_sitting:
        actions = steps.picture_buttons(context, view, Button(words, steps.concluding(), "secondary"))
    back, subtitle = back_button(do(steps.step_back)), patient_title(visit.draft.patient)
    return Page(_("Pictures"), body, actions, subtitle, back, aside=aside, drop=steps.dropping(view), key="pictures")


def views_in(exam: Exam) -> int:
    return sum(bool(image.frames) and not image.repeats for image in exam.shots)


@register
def remove_image(context: Context, code: str) -> None:
    context.visit.remove(code)


@register
def stored_scan(context: Context, exam_code: str, image_code: str) -> Image.Image | None:
    return figures.marked_scan(context.history, *_stored(context, exam_code, image_code))


@register
def stored_heatmap(context: Context, exam_code: str, image_code: str) -> Image.Image | None:
    return figures.heatmap(context.history, *_stored(context, exam_code, image_code))


def _stored(context: Context, exam_code: str, image_code: str) -> tuple[Exam, ExamImage]:
    visit = context.clinic.visit
    exam = visit.exam if visit and visit.exam.code == exam_code else context.history.visit(exam_code)[1]
    return exam, next(image for image in exam.shots if image.code == image_code)


def _view(context: Context, view: str) -> Card:
    visit, exam = context.visit, context.visit.exam
    saved = context.history.exam(exam.code)
    judged = {image.code for image in saved.shots} if saved else set()
    rows = []
    for image in exam.images_of(view):
        name, value, tone = figures.caption_of(exam, image, visit.manifest)
        remove = image.code not in judged and Button(_("Remove"), do(remove_image, image.code), "plain", "delete")
        words = Group(present(Text(name, "strong"), bool(value) and Text(value, "body", tone), remove))
        rows.append(Row([Picture(do(stored_scan, exam.code, image.code)), words]))
    add = [
        Button(_("Take a photo"), do(steps.add_picture, "photo", view), "secondary", "photo_camera"),
        Button(_("Choose a file"), do(steps.add_picture, "scan", view), "secondary", "photo_library"),
    ]
    more = [] if visit.is_simple else present(Row([*add]), steps.cannot_find(context, view))
    empty = not rows and Text(_("Needs at least one image."), "small")
    return Card(present(empty, *rows, *more), capital(name_of(view, words_of(visit.manifest))))
