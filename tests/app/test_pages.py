"""The screens, as plain data."""

import itertools
import shutil
import sys
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import pytest

from sonoedge import SAMPLE, Capture
from sonoedge.result import ADVICE
from sonoedge_app import records
from sonoedge_app.pages.context import do, go_back
from sonoedge_app.records import Patient, new_code
from sonoedge_app.storage import backup
from sonoedge_app.text import language
from sonoedge_app.text.icons import ICONS


def admit(phone, name="Baby", stool="Normal", bilirubin="9"):
    phone.tap("New patient")
    phone.type("Patient's name", name)
    phone.tap("Continue")
    born = records.today() - timedelta(20)
    for field, value in (("Day", born.day), ("Month", born.month), ("Year", born.year), ("µmol/L", bilirubin)):
        phone.type(field, str(value))
    phone.tap("Yes", stool, "2 hours or more")
    phone.tap("No", nth=1)


def photograph(phone, path):
    phone.tap("Take a photo")
    phone.give(path)
    phone.draw()
    phone.tap("Get the result")


@pytest.fixture
def phone(screening, open_phone):
    return open_phone()


def test_a_first_answer_takes_ten_taps_with_the_shutter_and_the_box(phone, scan):
    admit(phone)
    photograph(phone, scan("negative"))
    assert (phone.banner[0], phone.taps + 2) == ("clear", 10)
    assert "Day 20 of 60" in phone.words
    assert not any(words in phone.words for words in ("%", "ncertainty", "SHA", "medical device", "Negative screen"))


def test_an_answer_that_cannot_be_read_stops_the_visit_and_names_its_question(phone):
    admit(phone, bilirubin="1,200")
    phone.type("Month", "13")
    for way_on in ("Take a photo", "No scan"):
        phone.tap(way_on)
        assert all(words in phone.words for words in ("Date of birth: Give", "Direct bilirubin: Check"))
        phone.tap("OK")
    for field, value in (("Day", ""), ("Month", ""), ("Year", ""), ("mg/dL", "2,5"), ("µmol/L", "")):
        phone.type(field, value)
    phone.tap("No scan")
    assert (phone.banner, "2,5 mg/dL, raised" in phone.words) == (("urgent", "Refer today"), True)


def test_uncertain_leads_to_three_different_views_and_no_more(phone, scan):
    admit(phone)
    photograph(phone, scan("uncertain"))
    for seed, view in ((0, 2), (1, 2), (2, 3)):
        phone.tap("Add another view")
        assert f"View {view} of 3" in phone.words
        photograph(phone, scan("uncertain", seed))
        assert ("repeats an earlier one" in phone.words) == (seed == 0)
    assert ("Add another view" in phone.words, "Follow the advice above" in phone.words) == (False, True)


@pytest.mark.parametrize(
    ("code", "remedy"),
    [
        *(
            (code, "Move the box to go on")
            for code in ("box_too_tight", "box_too_loose", "whole_screen", "wrong_input")
        ),
        ("turned", "Rotate"),
        ("glare", "Retake"),
    ],
)
def test_a_refusal_keeps_the_box_and_offers_its_remedy(phone, scan, monkeypatch, code, remedy):
    monkeypatch.setattr(Capture, "cut", lambda *_given: ([], [code]))
    admit(phone)
    photograph(phone, scan("negative"))
    assert (phone.page.stage.mode, bool(phone.page.stage.points)) == ("box", True)
    assert (ADVICE[code] in phone.words, phone.page.actions[0].words) == (True, remedy)
    phone.draw((0.1, 0.1, 0.7, 0.7))
    assert phone.page.actions[0].enabled
    for _again in range(2):
        phone.tap("Retake")
        phone.give(scan("negative"))
        phone.draw()
        phone.tap("Get the result")
    phone.tap("Go on without it")
    assert (phone.banner[0], "No usable picture" in phone.words) == ("doubt", True)


def test_back_never_drops_a_photo_or_answers_unasked(phone, scan):
    admit(phone)
    phone.tap("Take a photo")
    phone.give(scan("negative"))
    phone.tap("Back", "Cancel")
    assert phone.page.stage
    phone.tap("Back", "Discard", "Back", "Back", "Back")
    assert "Leave this visit?" in phone.words
    phone.tap("Discard")
    assert "How it works" in phone.words


def test_not_found_asks_about_the_last_feed_before_it_saves(phone):
    phone.tap("New patient")
    phone.type("Record number", "1")
    phone.tap("Continue", "I cannot find the gallbladder")
    assert ("Last feed" in phone.words, list(phone.controls("Get the result"))) == (True, [])
    phone.tap("Under 2 hours", "Get the result")
    assert "Scan again today" in phone.words


def test_a_returning_patient_is_offered_and_confirmed_disease_is_green_nowhere(phone, scan, wait):
    admit(phone, "O'Hara")
    photograph(phone, scan("negative"))
    wait(days=9)
    phone.tap("Done")
    assert all(words in phone.words for words in ("Overdue", "2 days overdue"))
    phone.tap("New patient")
    phone.type("Patient's name", "ohar")
    phone.tap("O'Hara")
    assert "29 days old" in phone.words
    phone.tap("No scan", "Follow-up and other visits", "Confirmed: biliary atresia")
    visits = [part["title"] for part in phone.parts if part["type"] == "Item"]
    assert len(visits) == 2
    for way in ([visits[1]], ["Done"], ["Patients"], ["Confirmed"], ["O'Hara"]):
        phone.tap(*way)
        assert "clear" not in {part.get("tone") for part in phone.parts}
    assert phone.banner == ("urgent", "Confirmed: biliary atresia")


def test_the_pin_hides_everything_and_slows_guessing(phone, open_phone, wait):
    phone.tap("More", "PIN")
    for field in ("New PIN", "Type it again"):
        phone.type(field, "2468")
    phone.tap("Set the PIN", "Back")
    admit(phone, "Secret")
    phone = open_phone()
    for guess in (*"01234", "2468"):
        phone.type("PIN", guess)
        phone.tap("Unlock")
        assert ("locked" in phone.words, "Secret" in phone.words) == (True, False)
    assert "Too many" in phone.words
    wait(seconds=31)
    phone.type("PIN", "2468")
    phone.tap("Unlock")
    assert all(words in phone.words for words in ("Secret", "same patient"))
    phone.navigator.was_away(300)
    assert phone.navigator.page().dialog is None
    assert phone.navigator.page().actions[0].words == "Unlock"


def test_a_backup_takes_the_patients_to_a_new_phone(phone, open_phone, monkeypatch):
    monkeypatch.setattr(backup, "ROUNDS", 10)
    admit(phone, "Moved", stool="Pale")
    phone.tap("No scan", "Done", "More", "Back up or restore")
    for field in ("Passphrase", "Type it again"):
        phone.type(field, "a long phrase")
    phone.tap("Make a backup")
    new = open_phone("new")
    new.tap("More", "Back up or restore", "Choose a backup")
    new.give(phone.shared)
    new.tap("Restore")
    assert "passphrase is wrong" in new.words
    new.tap("OK")
    new.type("Passphrase", "a long phrase")
    new.tap("Restore", "OK")
    assert all(words in new.words for words in ("Moved", "Refer today"))


def test_another_models_views_and_values(open_phone, two_views, tmp_path):
    (tmp_path / "cut.sono").write_bytes(two_views.read_bytes()[:500])
    phone = open_phone()
    phone.tap("More", "Models", "Import a .sono file")
    phone.give(tmp_path / "cut.sono")
    assert "That model cannot be used" in phone.words
    phone.give(two_views)
    phone.tap("Use this model", "New patient")
    phone.type("Record number", "1")
    phone.tap("Continue", "Take a photo")
    phone.give(SAMPLE)
    assert "Check the proposed box." in phone.words
    phone.tap("Continue")
    phone.tap("Take a photo", nth=1)
    phone.give(SAMPLE)
    phone.tap("Continue")
    phone.type("GGT", "9000")
    phone.tap("Get the result")
    assert "GGT: Give a number from 1 to 3000 U/L" in phone.words
    phone.tap("OK")
    phone.type("GGT", "900")
    phone.tap("Get the result")
    assert "as these are missing: sex." in phone.words
    phone.tap("Change the answers", "Female", "Get the result")
    assert (phone.banner[0], "Refer today." in phone.words, "images alone" in phone.words) == ("urgent", True, False)


def test_a_card_that_cannot_be_opened_keeps_its_model(clinic, open_phone, two_views):
    clinic.switch_to(two_views)
    path = clinic.models.folder / f"{clinic.models.in_use}.sono"
    path.write_bytes(path.read_bytes()[:500])
    phone = open_phone()
    phone.tap("OK", "More", "Models", "Two views")
    assert ("The card could not be opened" in phone.words, path.exists()) == (True, True)
    phone.tap("Remove", "Remove")
    assert not path.exists()


def test_a_history_that_cannot_be_opened_is_told_kept_and_can_be_shared(open_phone, tmp_path):
    (tmp_path / "app").mkdir()
    (tmp_path / "app/history.sqlite").write_bytes(damaged := b"not a database" * 99)
    phone = open_phone()
    for button in ("Try again", "Recover"):
        assert "The history is damaged" in phone.words
        assert (tmp_path / "app/history.sqlite").read_bytes() == damaged
        phone.tap(button)
    assert "Visits in the new history: 0." in phone.words
    phone.tap("OK", "More", "Share")
    assert damaged in phone.shared.read_bytes()
    phone.tap("Delete", "Delete")
    assert not (tmp_path / "app/damaged").exists()


def test_a_damaged_row_is_told_and_the_others_are_recovered(screening, open_phone):
    for name in ("Damaged", "Sound"):
        screening.examine(None, Patient(name=name))
    with screening.history.db as db:
        db.execute("UPDATE exams SET exam = substr(exam, 1, 50) WHERE place = 1")
    phone = open_phone()
    phone.tap("Recover", "OK", "Sound")
    assert phone.banner[0] == "doubt"


def test_a_missing_decoder_is_no_reason_to_run_pip(phone, tmp_path, monkeypatch):
    for module in ("pillow_heif", "pillow_heif.as_plugin"):  # an earlier test may have imported both
        monkeypatch.setitem(sys.modules, module, None)
    (tmp_path / "a.heic").write_bytes(b"\0\0\0\x18ftypheic" + b"x" * 12)
    admit(phone)
    phone.act(phone.page.drop, str(tmp_path / "a.heic"))
    assert ("cannot read that kind of file" in phone.words, "pip" in phone.words) == (True, False)


@pytest.mark.parametrize("name", ["history-1-released.sqlite", "history-2.sqlite"])
def test_every_button_of_every_screen_works_on_a_stored_history(open_phone, tmp_path, name):
    """Each action is tried once, from the first place that offers it."""
    (tmp_path / "app").mkdir()
    shutil.copyfile(Path(__file__).with_name("stored") / name, tmp_path / "app/history.sqlite")
    phone, tried = open_phone(), set()
    context = phone.navigator.context
    language.use("en")
    phone.act(phone.page.dialog.buttons[-1].action)  # to discard its draft

    def explore():
        assert {part["icon"] for part in phone.parts if part.get("icon")} <= set(ICONS)
        assert all(part["words"] for part in phone.parts if part["type"] == "Button")
        assert not any(words in phone.words for words in ("Something went wrong", "is damaged", "too late"))
        stack, names = context.stack, [part.get("words") or part["title"] for part in phone.parts if "action" in part]
        for call, *_value in [found for words in names for found in phone.controls(words)]:
            has_own = call.name == "open_screen" and call.args[0] != "months"  # whose pages never end
            key = call.name, *call.args[: 2 if has_own else call.name == "open_screen"]
            if key not in tried and not call.name.startswith(("delete", "reopen", "new_", "try_")):
                tried.add(key)
                context.stack = stack
                phone.act(call)
                explore()

    explore()
    assert {"share_referral", "share_slip", "share_message", "share_month", "open_card"} <= {key[0] for key in tried}


def test_ten_thousand_visits_open_with_no_more_work_than_a_hundred(screening, scan, open_phone):
    exam, history = screening.examine(scan("positive")), screening.history

    def steps_with(count):
        with history.db:
            for number in range(count):
                patient, dated = Patient(name="Baby"), str(records.clock() - timedelta(number % 9))
                history.write_exam(replace(exam, code=new_code(), patient_code=patient.code, dated=dated))
                history.write_patient(patient)
        phone, steps = open_phone(), itertools.count()
        phone.navigator.context.history.db.set_progress_handler(lambda: next(steps) < 0, 1)
        phone.act(do(go_back))
        phone.tap("See all", "Back", "Patients", "Urgent", "Routine", "All", "Older", "Baby", "New visit")
        phone.tap("No scan", "Print or send", "Back", "Done", "More", "Monthly list")
        return next(steps)

    assert 1.05 * steps_with(120) >= steps_with(9880) > 0


def test_a_number_that_is_raised_in_the_other_unit_gives_no_green_until_its_unit_is_confirmed(phone, scan):
    admit(phone, bilirubin="2,4")
    phone.tap("Take a photo")
    assert "2,4 is normal in µmol/L, but raised in mg/dL" in phone.words
    phone.tap("OK", "The report says µmol/L")
    photograph(phone, scan("negative"))
    assert phone.banner[0] == "clear"
    for typed, is_stopped in (("3.1 µmol/L", False), ("0.4 mg/dL", False), ("<5 µmol/L", False), ("3 µmol/L", True)):
        phone.tap("Done")
        admit(phone, bilirubin="")
        phone.type(*reversed(typed.split()))
        phone.tap("No scan")
        assert ("Check the unit" in phone.words) == is_stopped


@pytest.mark.parametrize(("name", "record"), [("ana-maria", ""), ("Mother of Ana", "kb 7")])
def test_a_referred_baby_who_is_entered_as_new_is_recognised(screening, phone, scan, name, record):
    screening.examine(None, Patient(name="Ana María", record="KB-7"), stool="pale")
    phone.tap("New patient")
    phone.type("Patient's name", name)
    phone.type("Record number", record)
    phone.tap("Continue")
    phone.act(phone.page.dialog.buttons[0].action)  # as Back does, which must not decide
    phone.tap("Continue", "Another patient", "Back", "Continue", "The same patient")
    phone.type("µmol/L", "9")
    phone.tap("Normal")
    phone.tap("No", nth=1)
    photograph(phone, scan("negative"))
    assert (phone.banner, len(screening.history.search())) == (("urgent", "Refer today"), 1)


def test_an_earlier_outcome_is_not_shown_as_the_answer_to_a_new_referral(screening, phone):
    first = screening.examine(None, stool="pale")
    screening.follow_up(screening.case(first), "outcome", "non_ba")
    screening.examine(None, screening.case(first).patient, stool="pale")
    phone.tap("Patients", "Baby")
    assert [part["chosen"] for part in phone.parts if part["type"] == "Choice"] == ["", ""]


def test_letters_that_cannot_be_drawn_are_pointed_out_as_they_are_typed(phone):
    phone.tap("New patient")
    for name, is_strange in {"محمد": True, "आरव": True, "Ɗanjuma": True, "Nguye\u0302\u0303n Юля 小明": False}.items():
        phone.type("Patient's name", name)
        assert ("cannot draw" in phone.words) == is_strange
