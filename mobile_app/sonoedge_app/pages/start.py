"""Opening the app's folder, and the way on if that fails."""

from sonoedge_app.pages.blocks import Button, Call, Dialog, Notice, Page, present
from sonoedge_app.pages.context import Context, close, do, recovery_call, register
from sonoedge_app.pages.lock import lock
from sonoedge_app.pages.steps import discard_visit
from sonoedge_app.pages.trouble import explain
from sonoedge_app.reports.wording import patient_title
from sonoedge_app.storage import recovery
from sonoedge_app.storage.history import is_damage
from sonoedge_app.text import language
from sonoedge_app.text.language import _, day_in_words
from sonoedge_app.workflow.clinic import Clinic


@register
def start(context: Context) -> None:
    _close(context)
    context.stack, context.failure = [Call("home")], None
    try:
        context.clinic = Clinic(context.folder, context.host.decode, context.host.trusted_keys)
        language.use(context.history.setting("language") or context.host.locale())
        lock(context)
        context.clinic.start()
    except Exception as error:
        if is_damage(error) or not (hasattr(context, "clinic") and context.clinic.is_started):
            context.failure = error
            return
        context.report(error)  # the embedded model has taken over, or a photo could not be opened again
    if visit := context.clinic.visit:  # whoever opens the app may have the next patient on the couch
        context.go("step")
        who = f"{patient_title(visit.draft.patient)} · {day_in_words(visit.exam.day)}"
        lines = [
            who,
            _("Continue only if this is the same patient."),
            *(context.dialog.lines if context.dialog else []),
        ]
        buttons = [Button(_("Continue"), do(close), "secondary"), Button(_("Discard"), do(discard_visit), "danger")]
        context.dialog = Dialog(_("An unfinished visit is open"), lines, buttons)


@register
def recover(context: Context) -> None:
    _close(context)
    try:
        count = recovery.recover(context.folder)
    except Exception as error:
        context.failure = error
        return
    start(context)
    found = _("Visits in the new history: {count}.").format(count=count)
    kept = _("Some visits or pictures may be missing. The damaged file is kept: see More.")
    if context.dialog:
        context.dialog.lines.extend((found, kept))
    else:
        context.tell(_("The history was recovered"), found, kept)


@register
def stopped(context: Context) -> Page:
    assert context.failure is not None
    title, *lines = explain(context.failure, context.folder)
    actions = present(
        is_damage(context.failure) and Button(_("Recover"), recovery_call(), icon="history"),
        Button(_("Try again"), do(start, busy=_("Checking the model…")), "secondary"),
    )
    return Page("sonoedge", [Notice("doubt", lines, title)], actions)


def _close(context: Context) -> None:
    if hasattr(context, "clinic"):
        context.history.close()
        del context.clinic
