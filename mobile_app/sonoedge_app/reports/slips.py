"""The short forms of a visit: a slip for the parents, and a text message."""

import unicodedata
from pathlib import Path

from sonoedge import Manifest
from sonoedge_app.records import Exam, today
from sonoedge_app.reports import paper, wording
from sonoedge_app.reports.paper import facts, text
from sonoedge_app.reports.wording import Finding
from sonoedge_app.storage.history import History
from sonoedge_app.text.language import _, capital, day_in_words, translation_note
from sonoedge_app.text.palette import BRAND
from sonoedge_app.text.typeset import sentences

# One message holds 160 of these characters, or 70 of any others.
GSM = frozenset(map(chr, range(32, 123))).difference("[\\]^`") | set("èéùìòÇØøÅåÆæßÉ¡ÄÖÑÜ¿äöñüà")
GSM_LENGTH, OTHER_LENGTH, LONGEST_NAME = 160, 70, 24


def write_parents_slip(history: History, exam_code: str, folder: Path) -> Path:
    case, exam = history.visit(exam_code)
    result, title = wording.result_text(case, exam, history.manifest), _("For the parents")
    headline = result.headline
    if result.due and result.family:  # whose words point to this date
        day = max(result.due, today())
        headline = ", ".join([capital(_("today"))] * (day == today()) + [day_in_words(day)])
    when = wording.ResultText(result.tone, result.kind, headline, "", [], "", None)
    details = [
        Finding(_("Patient's name"), wording.patient_title(case.patient)),
        Finding(_("Date of the visit"), day_in_words(exam.day)),
        Finding(_("Clinic"), history.setting("clinic")),
        Finding(_("Clinic's phone"), history.setting("clinic_contact")),
    ]
    parts = [
        text(title, 22, BRAND, bold=True),
        paper.rule(),
        facts(details, 2, 13),
        paper.banner(when, 26),
        *(text(line, 15, above=8) for line in sentences(result.family or " ".join(result.steps))),
        paper.rule(),
        paper.small([wording.caveats(history.manifest(exam.model))[0], *translation_note()]),
    ]
    return paper.write_pdf(folder / f"parents-{exam.day}-{exam.code}.pdf", title, paper.one_page(parts))


def text_message(history: History, exam_code: str) -> str:
    """Who, what to do and when, the sender's phone, and then as many findings as one message has room for."""
    case, exam = history.visit(exam_code)
    result, setter = wording.result_text(case, exam, history.manifest), case.plans[exam.code].exam
    manifest = history.manifest(setter.model)
    age = wording.age_of(exam, history.manifest(exam.model))
    who = [wording.patient_title(case.patient)[:LONGEST_NAME], "" if age is None else wording.age_in_words(age)]
    action = f"{result.headline} ({day_in_words(result.due)})" if result.due else result.headline
    signs = _warning_signs(setter, manifest)
    picture = wording.picture_finding(setter, manifest)
    found = [f"{name}: {value}" for name, value, _tone in signs]
    found.insert(0 if picture.tone == "urgent" else len(found), f"{picture.name}: {picture.value}")
    parts, phone = [f"{', '.join(filter(None, who))}: {action}"], history.setting("clinic_contact")
    tail = [phone] if phone and _fits(_joined([*parts, phone])) else []
    for finding in found:
        parts += [finding] * _fits(_joined([*parts, finding, *tail]))
    message = _joined([*parts, *tail])
    return message if _fits(message) else _joined([who[0][:12], action])


def _warning_signs(exam: Exam, manifest: Manifest) -> list[Finding]:
    """In the order in which the protocol's rules turn to them, so that the most telling is the last to be left out."""
    protocol = manifest.protocol
    if protocol is None:
        return []
    signs = dict(zip(protocol.questions, wording.signs_of(exam, manifest), strict=False))
    names = [name for rule in protocol.rules for condition in rule.when for name in condition if name in signs]
    return [signs[name] for name in dict.fromkeys([*names, *signs]) if signs[name].tone == "urgent"]


def _joined(parts: list[str]) -> str:
    """An accent that a text message lacks is dropped, as it would more than halve the room."""
    message = ". ".join(parts).replace("µ", "u")
    plain = "".join(each if each in GSM else unicodedata.normalize("NFKD", each)[0] for each in message)
    return plain if set(plain) <= GSM else message


def _fits(message: str) -> bool:
    return len(message) <= (GSM_LENGTH if set(message) <= GSM else OTHER_LENGTH)
