"""A month's visits, one to a row, under its totals."""

from datetime import date
from functools import cache
from pathlib import Path

from sonoedge import InputError
from sonoedge_app.records import NEVER_ARRIVED, REFERRED
from sonoedge_app.reports import paper, wording
from sonoedge_app.reports.paper import text
from sonoedge_app.storage.history import History
from sonoedge_app.text.language import _, day_in_words, month_in_words
from sonoedge_app.text.palette import BRAND, FAINT_INK

SHARES = (0.085, 0.15, 0.085, 0.17, 0.17, 0.1, 0.14, 0.1)


def write_monthly_list(history: History, month: date, folder: Path) -> Path:
    case_of = cache(history.case)
    visits = [(case_of(exam.patient_code), exam) for exam in history.exams(f"{month:%Y-%m}") if not exam.sample]
    if not visits:
        raise InputError(_("There were no visits in that month."))
    rows, tones, referred = [], [], set()
    for case, exam in visits:
        manifest, plan, patient = history.manifest(exam.model), case.plans[exam.code], case.patient
        age, action = (
            wording.age_of(exam, manifest),
            wording.plan_text(plan, history.manifest(plan.exam.model), exam.day),
        )
        states = [each.value for each in patient.events if each.kind == "referral" and plan.exam.code in each.visits]
        tones.append(action.tone)
        referred |= {patient.code} if states[-1:] == [REFERRED] else set()
        rows.append(
            [
                day_in_words(exam.day),
                " · ".join(filter(None, (patient.name, patient.record))) or wording.patient_title(patient),
                "" if age is None else wording.age_in_words(age),
                wording.picture_finding(exam, manifest).value,
                action.headline,
                wording.referral_states().get(states[-1], "") if states else "",
                wording.outcome_of(case, history.manifest),
                exam.examiner,
            ]
        )
    cases = {case.patient.code: case for case, _exam in visits}.values()
    outcomes = [case.outcome for case in cases if case.outcome]
    totals = {
        _("Visits"): len(visits),
        _("Patients"): len(cases),
        _("Visits that needed action the same day"): tones.count("urgent"),
        _("Visits that needed action within days"): tones.count("doubt"),
        _("Patients referred"): len(referred),
        _("Referred, with no reply yet"): sum(case.patient.code in referred and not case.outcome for case in cases),
        _("Disease confirmed"): sum(each.confirmed for each in outcomes),
        _("Never arrived"): sum(each.value == NEVER_ARRIVED for each in outcomes),
    }
    header = [_("Date"), _("Patient's name"), _("Age at the visit"), _("Ultrasound"), _("What to do next")]
    header += [_("Referral"), _("Hospital's outcome"), _("Examined by")]
    title, (height, width) = f"{_('Monthly list')} · {month_in_words(month)}", paper.A4
    counts = paper.facts(
        [wording.Finding(name, str(count)) for name, count in totals.items()], 4, 12, width - 2 * paper.MARGIN
    )
    parts = [
        text(title, 18, BRAND, bold=True),
        text(history.setting("clinic"), 10, FAINT_INK),
        paper.rule(),
        counts,
        paper.table(header, rows, SHARES, width - 2 * paper.MARGIN),
        paper.small(wording.caveats(history.manifest(visits[-1][1].model))),
    ]
    return paper.write_pdf(folder / f"visits-{month:%Y-%m}.pdf", title, parts, (width, height))
