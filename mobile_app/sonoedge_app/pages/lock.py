"""The PIN: asking for it, and setting it."""

from sonoedge import InputError
from sonoedge_app.pages.blocks import Button, Card, Notice, Page, Row, Text, present
from sonoedge_app.pages.context import Context, back_button, do, register
from sonoedge_app.text.language import _
from sonoedge_app.workflow import pin


@register
def lock(context: Context) -> None:
    context.locked = bool(context.history.setting("pin"))


@register
def locked(context: Context) -> Page:
    problem, unlocking = context.form.get("pin_problem"), do(unlock, busy=_("Checking the PIN…"))
    entry = context.field("pin", _("PIN"), keys="pin", longest=pin.LONGEST, enter=unlocking)
    card = Card(present(Text(_("The app is locked"), "title"), entry, Notice("urgent", [problem]) if problem else None))
    return Page("sonoedge", [card], [Button(_("Unlock"), unlocking, icon="lock")])


@register
def unlock(context: Context) -> None:
    try:
        pin.check_pin(context.history, context.host, context.form.pop("pin", ""))
    except InputError as error:
        context.form["pin_problem"] = str(error)
    else:
        context.locked, context.form["pin_problem"] = False, ""


@register
def pin_settings(context: Context) -> Page:
    about = _("The app asks for the PIN when it starts, and after two minutes away.")
    warning = _("A forgotten PIN cannot be reset. You would have to install the app again and restore a backup.")
    fields = [
        context.field("new_pin", _("New PIN"), keys="pin", longest=pin.LONGEST),
        context.field("new_pin_again", _("Type it again"), keys="pin", longest=pin.LONGEST),
    ]
    remove = bool(context.history.setting("pin")) and Button(_("Remove"), do(remove_pin), "secondary")
    actions = Row(present(remove, Button(_("Set the PIN"), do(save_pin, busy=_("Saving…")))))
    body = present(Card([Text(about), *fields]), Notice("doubt", [warning]))
    return Page(_("PIN"), body, [actions], back=back_button(do(leave_pin)))


@register
def save_pin(context: Context) -> None:
    typed = context.form.get("new_pin", "")
    if typed != context.form.get("new_pin_again", ""):
        raise InputError(_("The two entries differ. Type them again."))
    pin.set_pin(context.history, context.host, typed)
    leave_pin(context)


@register
def remove_pin(context: Context) -> None:
    context.history.set("pin", "")
    leave_pin(context)


@register
def leave_pin(context: Context) -> None:
    context.form.update(new_pin="", new_pin_again="")
    context.back()
