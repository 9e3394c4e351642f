"""The app's menu, its language, and what a recovery has set aside."""

from sonoedge_app.pages.blocks import Button, Card, Choice, Item, Option, Page, Row, Text, present
from sonoedge_app.pages.context import Context, Share, back_button, do, go, register
from sonoedge_app.pages.papers import sender
from sonoedge_app.reports.cases import write_cases
from sonoedge_app.storage import recovery
from sonoedge_app.text import language
from sonoedge_app.text.language import LANGUAGES, _, translation_note

ZIP = "application/zip"


@register
def more(context: Context) -> Page:
    exporting, has_pin = _("Exporting…"), bool(context.history.setting("pin"))
    cases = _("Pictures and outcomes without names, to test or tune the model.")
    body = present(
        Item(_("Monthly list"), go("months"), "description"),
        Item(_("Back up or restore"), go("backups"), "backup"),
        Item(_("PIN"), go("pin_settings"), "lock", detail=_("In use") if has_pin else ""),
        Item(_("Models"), go("models"), "layers"),
        Item(_("Export cases"), do(export_cases, busy=exporting), "file_download", detail=cases),
    )
    kept = Row(
        [
            Button(_("Share"), do(share_damaged, busy=exporting), "secondary", "share"),
            Button(_("Delete"), do(ask_to_delete_damaged), "plain", "delete"),
        ]
    )
    about = Text(_("It may hold visits that are missing here. A technician may be able to read them."))
    damaged = recovery.has_kept(context.folder) and Card([about, kept], _("A damaged history is kept"))
    return Page(_("More"), body, back=back_button(), aside=present(sender(context), damaged))


@register
def languages(context: Context) -> Page:
    choice = Choice([Option(*each) for each in LANGUAGES.items()], language.current, do(set_language))
    body = present(Card([choice]), *(Text(note, "small") for note in translation_note()))
    return Page(_("Language"), body, [Button(_("Done"), go("home"))], back=back_button())


@register
def set_language(context: Context, code: str) -> None:
    context.history.set("language", code)
    language.use(code)


@register
def export_cases(context: Context) -> None:
    context.request = Share(write_cases(context.history, context.clinic.manifest, context.clinic.outbox), ZIP)


@register
def share_damaged(context: Context) -> None:
    context.request = Share(recovery.pack_kept(context.folder, context.clinic.outbox), ZIP)


@register
def ask_to_delete_damaged(context: Context) -> None:
    warning = _("Visits that were not recovered will be lost. This cannot be undone.")
    context.confirm(_("Delete the damaged file?"), warning, _("Delete"), do(delete_damaged))


@register
def delete_damaged(context: Context) -> None:
    recovery.delete_kept(context.folder)
    context.clinic.empty_outbox()
