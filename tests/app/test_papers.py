"""What is printed or sent, read back as text."""

import shutil
import subprocess

import pytest

from sonoedge_app import records
from sonoedge_app.records import REFERRED, Patient
from sonoedge_app.reports.monthly import write_monthly_list
from sonoedge_app.reports.referral import write_referral
from sonoedge_app.reports.slips import GSM, text_message, write_parents_slip
from sonoedge_app.text import language
from sonoedge_app.text.language import LANGUAGES, _, speaking


def pages_of(path):
    if not shutil.which("pdftotext"):
        pytest.skip("this needs poppler-utils; see docs/phones.md")
    text = subprocess.run(["pdftotext", "-raw", path, "-"], capture_output=True, check=True).stdout.decode()
    return [" ".join(page.split()) for page in text.split("\f")[:-1]]


@pytest.fixture
def sick(screening, scan):
    screening.history.set("clinic", "Riverside <b>& Hill")
    screening.history.set("clinic_contact", "+000 555 0100")
    patient = Patient(name="Zoë 小明", record="007", contact="555 0199")
    return screening.examine(scan("positive"), patient, age=32, stool="pale", dark_urine="yes", bilirubin="85 µmol/L")


def test_the_referral_says_who_what_was_found_and_whom_to_answer(screening, sick):
    (page,) = pages_of(write_referral(screening.history, sick.code, screening.outbox))
    wanted = [
        "Zoë 小明",
        "007",
        "555 0199",
        "32 days old",
        "Refer today",
        "(!) Pale",
        "85 µmol/L",
        "Riverside <b>& Hill",
    ]
    wanted += ["+000 555 0100", "Reply slip", sick.code, "Fawaz", "No clinician has reviewed"]
    assert [words for words in wanted if words not in page] == []


@pytest.mark.parametrize("tongue", LANGUAGES)
def test_each_paper_fits_and_can_be_in_another_language(screening, sick, tongue):
    history, patient = screening.history, screening.case(sick).patient
    patient.name, sick.note, sick.shots = "Wá" * 30, "黄疸 " * 100, sick.shots * 9
    history.update(patient, sick)
    with speaking(tongue):
        titles = [_("Reply slip"), _("For the parents"), _("Monthly list")]
        paths = [write(history, sick.code, screening.outbox) for write in (write_referral, write_parents_slip)]
        paths.append(write_monthly_list(history, records.today(), screening.outbox))
        message, today, notes = text_message(history, sick.code), _("today"), language.translation_note()
    assert language.current == "en"
    for title, path in zip(titles, paths, strict=True):
        (page,) = pages_of(path)
        assert all("".join(words.split()) in "".join(page.split()) for words in (title, *notes))
    assert (today in message, len(message) <= (70 if tongue == "zh_CN" else 160)) == (True, True)
    assert tongue == "zh_CN" or (set(message) <= GSM and "0100" in message)


def test_a_later_referral_carries_the_visit_that_set_it(screening, sick, scan, wait):
    wait(days=7)
    later = screening.examine(scan("negative"), screening.case(sick).patient)
    (page,) = pages_of(write_referral(screening.history, later.code, screening.outbox))
    assert all(words in page for words in ("39 days old", "7 days overdue", "Stool colour: Pale"))


def test_the_monthly_list_has_a_row_for_each_visit_and_its_totals(screening, scan, wait):
    screening.examine(None, Patient(name="Last-month"))
    wait(days=31)
    first = screening.examine(scan("positive"), Patient(name="Twice"))
    screening.follow_up(screening.case(first), "referral", REFERRED)
    screening.examine(None, screening.case(first).patient)
    screening.examine(scan("negative"), Patient(name="Once"))
    screening.examine(None, Patient(sample=True))
    (page,) = pages_of(write_monthly_list(screening.history, records.today(), screening.outbox))
    assert [page.count(name) for name in ("Twice", "Once", "Last-month", "Sample")] == [2, 1, 0, 0]
    assert all(
        total in page for total in ("Visits 3", "Patients 2", "same day 2", "Patients referred 1", "reply yet 1")
    )


def test_letters_that_the_fonts_lack_leave_a_gap_to_write_in(screening):
    exam = screening.examine(None, Patient(name="आरव Zoe\u0308"), stool="pale")
    for write in (write_referral, write_parents_slip):
        assert "_________ Zoë" in pages_of(write(screening.history, exam.code, screening.outbox))[0]


def test_a_visit_and_its_referral_keep_the_software_that_judged_it(screening, sick, tmp_path):
    origin = screening.models.model.provenance
    screening.models.use(screening.models.embedded)
    assert screening.history.exam(sick.code).provenance == origin.to_dict()
    (page,) = pages_of(write_referral(screening.history, sick.code, tmp_path))
    wanted = origin.model, origin.sha256, f"sonoedge {origin.sdk}", origin.backend, origin.scan_locator[:12]
    assert [words for words in wanted if words not in page] == []
