"""The protocol's questions, and the one that is asked before an organ is saved as not found."""

from sonoedge_app.pages import steps
from sonoedge_app.pages.blocks import Block, Button, Card, Field, Group, Item, Notice, Page, present
from sonoedge_app.pages.context import Context, back_button, do, go, register
from sonoedge_app.pages.forms import check_answers, question, strange_letters
from sonoedge_app.reports.wording import patient_title
from sonoedge_app.text.language import _, name_of, words_of


@register
def questions(context: Context) -> Page:
    visit, protocol = context.visit, context.visit.manifest.protocol
    assert protocol is not None
    view, asked = next(iter(visit.manifest.views)), [question(visit, name) for name in protocol.questions]
    actions: list[Block] = [Button(_("Continue"), do(steps.to_pictures))]
    if visit.draft.reopened:
        actions = [Button(_("Get the result"), steps.concluding())]
    elif visit.is_simple and visit.missing_views:
        actions = steps.picture_buttons(context, view, Button(_("No scan"), steps.concluding(), "secondary"))
    is_returning = context.history.patient(visit.draft.patient.code) is not None
    examiner = Field(_("Examined by"), visit.exam.examiner, do(steps.type_examiner), _("Your name"))
    examined = present(examiner, strange_letters(visit.exam.examiner)) if is_returning else []
    half = (len(asked) + 1) // 2
    aside = present(
        Card([*asked[half:], *examined]) if asked[half:] or is_returning else None,
        Group(actions),  # after the last question, so that none is missed on a small screen
        visit.is_simple and steps.cannot_find(context, view),
        Item(_("How to scan"), go("guide"), "menu_book"),
    )
    return Page(
        _("Questions"),
        [Card(asked[:half])],
        subtitle=patient_title(visit.draft.patient),
        back=back_button(do(steps.step_back)),
        aside=aside,
        drop=steps.dropping(view),
        key="questions",
    )


@register
def not_found(context: Context, view: str) -> Page:
    visit, protocol = context.visit, context.visit.manifest.protocol
    names = protocol.ask_if_not_found if protocol else []
    headline = _("The {organ} was not found").format(organ=name_of(view, words_of(visit.manifest)))
    body = present(
        Notice("doubt", [_("That is a finding too, and never a negative result.")], headline),
        bool(names) and Card([question(visit, name) for name in names], _("Check this before saving")),
        Item(_("How to scan"), go("guide"), "menu_book"),
    )
    answered = all(visit.exam.signs.get(name) for name in names)
    save = Button(_("Get the result"), do(save_not_found, view, busy=_("Saving…")), enabled=answered)
    return Page(_("Not found"), body, [save], patient_title(visit.draft.patient), back_button())


@register
def save_not_found(context: Context, view: str) -> None:
    visit = context.visit
    check_answers(visit, values=False)
    visit.not_found(view)
    steps.show_result(context, visit.exam.code)
