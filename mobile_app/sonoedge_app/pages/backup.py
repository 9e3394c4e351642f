"""Making a backup, and restoring one."""

from pathlib import Path

from sonoedge import InputError
from sonoedge_app.pages.blocks import Block, Button, Card, Notice, Page, Text
from sonoedge_app.pages.context import Ask, Context, Share, back_button, do, register
from sonoedge_app.storage import backup
from sonoedge_app.storage.models import Fetch
from sonoedge_app.text.language import _

LONGEST_PASSPHRASE = 200


@register
def backups(context: Context) -> Page:
    hint = _("At least {count} characters").format(count=backup.SHORTEST_PASSPHRASE)
    making: list[Block] = [
        Text(_("One file holds every patient, visit and picture. Keep it somewhere other than this phone.")),
        context.field("passphrase", _("Passphrase"), hint=hint, keys="secret", longest=LONGEST_PASSPHRASE),
        context.field("passphrase_again", _("Type it again"), keys="secret", longest=LONGEST_PASSPHRASE),
        Notice("doubt", [_("Write the passphrase down. Without it, nobody can open the backup.")]),
        Button(_("Make a backup"), do(make_backup, busy=_("Writing…")), icon="backup"),
    ]
    restoring: list[Block] = [
        Text(_("Its patients are added to those on this phone. Nothing here is lost.")),
        Button(_("Choose a backup"), do(choose_backup), "secondary", "history"),
    ]
    aside: list[Block] = [Card(restoring, _("Restore"))]
    back = back_button(do(leave_backups))
    return Page(_("Back up or restore"), [Card(making, _("Back up"))], back=back, aside=aside)


@register
def make_backup(context: Context) -> None:
    passphrase, clinic = context.form.get("passphrase", ""), context.clinic
    if passphrase != context.form.get("passphrase_again", ""):
        raise InputError(_("The two entries differ. Type them again."))
    path = backup.write_backup(clinic.models, context.host, passphrase, clinic.outbox)
    _forget(context)
    context.request = Share(path, "application/octet-stream")


@register
def choose_backup(context: Context) -> None:
    context.request = Ask("backup", _arrived(context), do(receive_backup, busy=_("Reading the backup…")))


@register
def receive_backup(context: Context, fetch: Fetch | None) -> None:
    if fetch:
        fetch(_arrived(context))
        backup.check_backup(_arrived(context))
        _forget(context)
        context.go("restoring")


@register
def restoring(context: Context) -> Page:
    action = do(restore, busy=_("Reading the backup…"))
    field = context.field("passphrase", _("Passphrase"), keys="secret", longest=LONGEST_PASSPHRASE, enter=action)
    body: list[Block] = [Card([Text(_("Type the passphrase that this backup was made with.")), field])]
    return Page(_("Restore"), body, [Button(_("Restore"), action)], back=back_button(do(leave_backups)))


@register
def restore(context: Context) -> None:
    clinic, passphrase = context.clinic, context.form.get("passphrase") or " "
    count = backup.restore(_arrived(context), clinic.models, context.host, passphrase, clinic.outbox)
    leave_backups(context)
    context.go("home")
    context.tell(_("The backup was restored"), _("Visits added: {count}.").format(count=count))


@register
def leave_backups(context: Context) -> None:
    _forget(context)
    _arrived(context).unlink(missing_ok=True)
    context.back()


def _forget(context: Context) -> None:
    context.form.update(passphrase="", passphrase_again="")


def _arrived(context: Context) -> Path:
    return context.clinic.outbox / "arrived"
