"""What can be printed or sent, each in a language of its own."""

from datetime import date, timedelta

from sonoedge import write_whole
from sonoedge_app import records
from sonoedge_app.pages.blocks import Block, Button, Card, Choice, Field, Item, Option, Page, Text, present
from sonoedge_app.pages.context import Context, Share, back_button, do, go, register, set_setting
from sonoedge_app.pages.forms import strange_letters
from sonoedge_app.pages.patient import follow_up
from sonoedge_app.reports.monthly import write_monthly_list
from sonoedge_app.reports.referral import write_referral
from sonoedge_app.reports.slips import text_message, write_parents_slip
from sonoedge_app.reports.wording import patient_title
from sonoedge_app.text import language
from sonoedge_app.text.language import LANGUAGES, _, month_in_words, speaking

MONTHS = 12  # on a page
PDF = "application/pdf"


@register
def papers(context: Context, code: str) -> Page:
    case, busy = context.history.visit(code)[0], _("Writing…")
    hospital = present(
        _language(context, "hospital"),
        Button(_("Referral letter"), do(share_referral, code, busy=busy), icon="description"),
        Button(_("Text message"), go("message", code), "secondary", "sms"),
    )
    slip = Button(_("Slip for the parents"), do(share_slip, code, busy=busy), icon="description")
    referred = do(follow_up, case.patient.code, "referral", records.REFERRED)
    to_send = case.due and case.plan.tone != "clear" and not case.is_awaited
    actions = present(
        Button(_("Mark as referred"), referred, "secondary", "check") if to_send else Button(_("Done"), go("home"))
    )
    body: list[Block] = [
        Card(hospital, _("For the hospital")),
        Card([_language(context, "parents"), slip], _("For the parents")),
    ]
    # Until it is filled in, the sender comes first. It stays there while it is being typed.
    first = context.form.setdefault(f"sender {code}", not context.history.setting("clinic"))
    parts = ([sender(context)], body) if first else (body, [sender(context)])
    return Page(_("Print or send"), parts[0], actions, patient_title(case.patient), back_button(), aside=parts[1])


def sender(context: Context) -> Block:
    setting = context.history.setting
    fields = present(
        Field(_("Clinic"), setting("clinic"), do(set_setting, "clinic")),
        Field(_("Clinic's phone"), setting("clinic_contact"), do(set_setting, "clinic_contact"), keys="plain"),
        strange_letters(setting("clinic"), setting("clinic_contact")),
    )
    return Card(fields, _("Sender, on every paper"))


@register
def share_referral(context: Context, code: str) -> None:
    with speaking(_chosen(context, "hospital")):
        context.request = Share(write_referral(context.history, code, context.clinic.outbox), PDF)


@register
def share_slip(context: Context, code: str) -> None:
    with speaking(_chosen(context, "parents")):
        context.request = Share(write_parents_slip(context.history, code, context.clinic.outbox), PDF)


@register
def message(context: Context, code: str) -> Page:
    body: list[Block] = [_language(context, "hospital"), Card([Text(_message(context, code))])]
    return Page(
        _("Text message"), body, [Button(_("Share"), do(share_message, code), icon="share")], back=back_button()
    )


@register
def share_message(context: Context, code: str) -> None:
    path = context.clinic.outbox / f"message-{code}.txt"
    with write_whole(path) as file:
        file.write(_message(context, code).encode())
    context.request = Share(path, "text/plain")


@register
def months(context: Context, latest: str = "") -> Page:
    month, body = date.fromisoformat(latest) if latest else records.today().replace(day=1), [_language(context, "list")]
    for _each in range(MONTHS):
        body.append(Item(month_in_words(month), do(share_month, str(month), busy=_("Writing…")), "description"))
        month = (month - timedelta(days=1)).replace(day=1)
    body.append(Button(_("Older"), go("months", str(month)), "plain", "arrow_forward"))
    return Page(_("Monthly list"), body, back=back_button())


@register
def share_month(context: Context, month: str) -> None:
    with speaking(_chosen(context, "list")):
        path = write_monthly_list(context.history, date.fromisoformat(month), context.clinic.outbox)
    context.request = Share(path, PDF)


def _message(context: Context, code: str) -> str:
    with speaking(_chosen(context, "hospital")):
        return text_message(context.history, code)


def _chosen(context: Context, reader: str) -> str:
    return context.history.setting(f"language_{reader}") or language.current


def _language(context: Context, reader: str) -> Block:
    options = [Option(*each) for each in LANGUAGES.items()]
    return Choice(options, _chosen(context, reader), do(set_setting, f"language_{reader}"), across=4)
