"""The referral: one page for the hospital, with a slip for its reply."""

from pathlib import Path

from sonoedge_app.plans import Case, is_positive
from sonoedge_app.records import NEVER_ARRIVED, Exam
from sonoedge_app.reports import paper, wording
from sonoedge_app.reports.figures import caption_of, heatmap, heatmap_caption, marked_scan
from sonoedge_app.reports.paper import BLANK, Part, facts, heading, text
from sonoedge_app.reports.wording import Finding
from sonoedge_app.storage.history import History
from sonoedge_app.text.language import _, capital, day_in_words, name_of, words_of
from sonoedge_app.text.palette import BRAND, FAINT_INK

ACROSS, MOST_FIGURES, MOST_VISITS = 4, 8, 5


def write_referral(history: History, exam_code: str, folder: Path) -> Path:
    case, exam = history.visit(exam_code)
    manifest, patient = history.manifest(exam.model), case.patient
    words, result = words_of(manifest), wording.result_text(case, exam, history.manifest)
    age, title = wording.age_of(exam, manifest), _("Ultrasound screening referral")
    who = [
        Finding(_("Patient's name"), wording.patient_title(patient) if patient.sample else patient.name),
        Finding(_("Age at the visit"), "" if age is None else wording.age_in_words(age)),
        Finding(_("Record number"), patient.record),
        Finding(_("Family's phone"), patient.contact),
        Finding(_("Date of the visit"), day_in_words(exam.day)),
        Finding(_("Examined by"), exam.examiner),
        Finding(_("Clinic"), history.setting("clinic")),
        Finding(_("Clinic's phone"), history.setting("clinic_contact")),
    ]
    opinion = [Finding(_("Clinician's opinion"), capital(name_of(exam.opinion, words)))] * bool(exam.opinion)
    notes = [*wording.picture_notes(exam, manifest), *filter(None, (exam.note, patient.note))]
    answers = exam.answer, *(image.answer for image in exam.shots), *exam.earlier
    decisive = next((answer for answer in answers if is_positive(answer, manifest)), exam.answer)  # not their average
    chances = [f"{name} {figure}." for name, _share, figure in wording.chances_of(decisive, manifest)]
    fingerprint, *software = wording.software_lines(exam)
    parts = [
        text(title, 18, BRAND, bold=True),
        text(words.title, 10, FAINT_INK),
        paper.rule(),
        facts(who),
        paper.banner(result),
        *(text(step, above=2) for step in (*result.steps, words.deadline) if step),
        heading(_("Findings")),
        facts([wording.picture_finding(exam, manifest), *wording.signs_of(exam, manifest), *opinion]),
        *(text(note, above=2) for note in notes),
        *_figures(history, exam),
        *_other_visits(history, case, exam),
        paper.small([*chances, *wording.caveats(manifest)]),
        paper.small([" · ".join([wording.model_line(manifest), *software])]),
        text(fingerprint, 8, FAINT_INK),
        *_reply_slip(history, case, exam),
    ]
    return paper.write_pdf(folder / f"referral-{exam.day}-{exam.code}.pdf", title, paper.one_page(parts))


def _figures(history: History, exam: Exam) -> list[Part]:
    """A picture that suggests the disease comes first, so that it is never the one left out."""
    manifest, figures = history.manifest(exam.model), []
    for image in sorted(exam.shots, key=lambda image: not is_positive(image.answer, manifest)):
        caption = "\n".join(filter(None, caption_of(exam, image, manifest)[:2]))
        pair = (marked_scan(history, exam, image), caption), (heatmap(history, exam, image), heatmap_caption(manifest))
        figures += [(picture, words) for picture, words in pair if picture]
    across = 3 if len(figures) <= 3 else ACROSS
    width = paper.WIDTH / across - 8
    cells = [
        [paper.picture(picture, width, 0.72 * width), text(words, 8, FAINT_INK, above=2)]
        for picture, words in figures[:MOST_FIGURES]
    ]
    return [text(" ", 4), paper.grid(cells, across)] if cells else []


def _other_visits(history: History, case: Case, exam: Exam) -> list[Part]:
    """Each with its warning signs. The one that set the referral is always among them."""
    setter, others = case.plans[exam.code].exam, [each for each in case.exams if each is not exam]
    lines = []
    for each in (each for each in others if each is setter or each in others[-MOST_VISITS:]):
        manifest = history.manifest(each.model)
        signs = [sign for sign in wording.signs_of(each, manifest) if sign.tone == "urgent"]
        found = "; ".join(
            f"{name}: {value}" for name, value, _tone in (wording.picture_finding(each, manifest), *signs)
        )
        lines.append(text(f"{day_in_words(each.day)} · {found}"))
    return [heading(_("Other visits")), *lines] if lines else []


def _reply_slip(history: History, case: Case, exam: Exam) -> list[Part]:
    answers = [words for key, words in wording.outcomes(history.manifest(exam.model)).items() if key != NEVER_ARRIVED]
    sender = " · ".join(filter(None, map(history.setting, ("clinic", "clinic_contact")))) or BLANK
    return [
        paper.rule(dashed=True),
        heading(_("Reply slip")),
        text(_("Please return this with the family, or send it to: {sender}").format(sender=sender)),
        facts(
            [
                Finding(_("Patient's name"), case.patient.name or case.patient.record),
                Finding(_("Visit's code"), exam.code),
                Finding(_("Date seen"), ""),
                Finding(_("Seen by"), ""),
            ]
        ),
        paper.grid([text(f"[\u00a0\u00a0\u00a0] {words}", 10) for words in answers], 3),
        text(_("Diagnosis and treatment") + f" {BLANK * 3}", 10, above=12),
    ]
