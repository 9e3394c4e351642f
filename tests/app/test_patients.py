"""Several pictures in a visit, several visits by a patient, and following them up."""

from dataclasses import replace
from datetime import date, timedelta

import pytest
from PIL import Image

from sonoedge import Bundle, InputError
from sonoedge_app import records
from sonoedge_app.records import NEVER_ARRIVED, OTHER_DIAGNOSIS, REFERRED, STOPPED, Patient
from sonoedge_app.reports import figures, wording


def told(clinic, exam):
    case, saved = clinic.history.visit(exam.code)
    text = wording.result_text(case, saved, clinic.history.manifest)
    return text.tone, text.headline


def due_in(clinic, exam):
    due = clinic.case(exam).due
    assert [case.due for case in clinic.history.due(date.min, date.max, 9)] == [due] * bool(due)
    return due and (due - records.today()).days


@pytest.mark.parametrize(
    ("picture", "signs", "wanted"),
    [
        ("negative", {}, ("clear", "See again in a week if jaundice lasts")),
        ("negative", {"stool": "pale"}, ("urgent", "Refer today")),
        ("negative", {"bilirubin": "2 mg/dL"}, ("doubt", "Refer within 3 days")),
        ("negative", {"bilirubin": "2 mg/dL", "age": 44}, ("doubt", "Refer by tomorrow")),
        ("negative", {"bilirubin": "2 mg/dL", "age": 90}, ("urgent", "Refer today")),
        ("negative", {"bilirubin": ""}, ("doubt", "Measure direct bilirubin within 2 days, or refer")),
        ("uncertain", {}, ("doubt", "Get an expert's review within 3 days")),
        ("positive", {}, ("urgent", "Refer today")),
    ],
)
def test_the_banner_shows_the_action_and_not_the_picture(screening, scan, picture, signs, wanted):
    assert told(screening, screening.examine(scan(picture), **signs)) == wanted


def test_other_pictures_never_hide_a_positive_one_and_only_it_is_orange(screening, scan):
    exam = screening.add_to(screening.examine(scan("negative")), scan("positive"))
    for seed in (1, 2, 3):
        exam = screening.add_to(exam, scan("negative", seed))
    visit = screening.reopen(exam.code, "pictures")
    visit.remove(exam.shots[1].code)
    exam = screening.conclude()
    assert (exam.answer.label, told(screening, exam)) == (None, ("urgent", "Refer today"))
    assert wording.picture_notes(exam, screening.manifest)[0].startswith("Picture 2: Suggests biliary atresia")
    assert [bool(figures.heatmap(screening.history, exam, image)) for image in exam.shots] == [0, 1, 0, 0, 0]


def test_another_box_on_the_same_picture_clears_nobody_but_another_view_can(screening, scan, tmp_path):
    picture = Image.open(scan("uncertain"))
    picture.paste(Image.open(scan("negative")).crop((0, 0, 90, 120)))
    picture.save(path := tmp_path / "halves.png")
    screening.bring(path)
    screening.mark((0.55, 0.1, 0.4, 0.8))
    first = screening.conclude()
    again = screening.add_to(first, path, (0.05, 0.1, 0.4, 0.8))
    assert (again.shots[1].repeats, again.shots[1].answer.label) == (first.shots[0].code, "non_ba")
    assert (again.answer, told(screening, again)[0]) == (first.answer, "doubt")
    assert "repeats" in " ".join(wording.picture_notes(again, screening.manifest))
    assert told(screening, screening.add_to(again, scan("negative", 1)))[0] == "clear"


@pytest.mark.parametrize(("fasted", "tone"), [("long_fast", "urgent"), ("unknown", "urgent"), ("recent_feed", "clear")])
def test_a_later_picture_undoes_not_found_only_if_a_feed_explained_it(screening, scan, fasted, tone):
    visit = screening.admit(fasted=fasted)
    visit.not_found("gallbladder")
    screening.reopen(visit.exam.code, "pictures").exam.signs["fasted"] = "long_fast"
    screening.bring(scan("negative"))
    screening.mark()
    exam = screening.conclude()
    assert told(screening, exam)[0] == tone
    assert "was not found" in " ".join(wording.picture_notes(exam, screening.manifest))


def test_a_visit_is_one_sitting(screening, scan, wait, open_clinic):
    exam = screening.examine(scan("positive"))
    screening.admit()
    wait(days=7)
    with pytest.raises(InputError, match="new visit"):
        open_clinic(screening.folder).bring(scan("negative"))
    with pytest.raises(InputError, match="new visit"):
        screening.reopen(exam.code, "pictures")
    assert screening.history.exam(exam.code) == exam


def test_a_normal_visit_does_not_cancel_a_referral_until_the_hospital_has_answered(screening, scan, wait):
    first = screening.examine(scan("positive"))
    wait(days=7)
    second = screening.examine(scan("negative"), screening.case(first).patient)
    assert (second.answer.label, told(screening, second), due_in(screening, second)) == (
        "non_ba",
        ("urgent", "Refer today"),
        -7,
    )
    screening.follow_up(screening.case(first), "outcome", OTHER_DIAGNOSIS)
    assert (told(screening, second), due_in(screening, second)) == (("neutral", "Other diagnosis"), None)
    third = screening.examine(scan("negative"), screening.case(first).patient)
    assert (told(screening, third)[0], due_in(screening, third)) == ("clear", 7)


def test_coming_back_without_the_test_does_not_put_its_date_off(screening, scan, wait):
    first = screening.examine(scan("negative"), bilirubin="")
    wait(days=1)
    assert due_in(screening, screening.examine(None, screening.case(first).patient, bilirubin="")) == 1
    assert due_in(screening, screening.examine(scan("negative"), screening.case(first).patient)) == 7


def test_a_patient_stays_due_until_the_hospital_answers(screening, wait):
    exam, steps = screening.examine(None, stool="pale"), []
    for kind, value in (
        ("referral", REFERRED),
        ("outcome", NEVER_ARRIVED),
        ("referral", REFERRED),
        ("referral", STOPPED),
        ("referral", ""),
        ("outcome", "ba"),
        ("outcome", ""),
    ):
        screening.follow_up(screening.case(exam), kind, value)
        steps.append(due_in(screening, exam))
        wait(days=1)
    assert steps == [3, -1, 3, None, -4, None, -6]


def test_another_scan_is_offered_on_the_day_and_never_later(screening, wait):
    exam, offered = screening.examine(None, dark_urine="yes"), []
    for _day in range(2):
        text = wording.result_text(*screening.history.visit(exam.code), screening.history.manifest)
        offered.append("Another scan" in " ".join(text.steps))
        wait(days=1)
    assert offered == [True, False]


def test_a_late_action_turns_urgent(screening, scan, wait):
    exam = screening.examine(scan("negative"), dark_urine="yes")
    wait(days=5)
    assert told(screening, exam) == ("urgent", "Refer today")


def test_search_ignores_case_accents_and_punctuation_and_filters_by_result(screening, wait):
    wait(days=(date(2030, 1, 4) - records.today()) / timedelta(1))
    exam = screening.examine(None, Patient(name="Émile O'Hara", record="KB-0042/7", note="100% 黄疸"), stool="pale")
    screening.examine(None, Patient(name="Other"))
    counts = {"emile ohara": 1, "o-HARA": 1, "kb 00427": 1, "黄疸": 1, exam.code: 1, "2030-01": 2, "104": 0, "x%": 0}
    assert {words: len(screening.history.search(words)) for words in counts} == counts
    assert [len(screening.history.search("", result)) for result in ("urgent", "doubt", "clear")] == [1, 1, 0]


def test_a_bundle_with_no_protocol_advises_from_the_picture_and_is_never_green(clinic, toy, scan, tmp_path):
    bundle = Bundle.read(toy)
    replace(bundle, manifest=replace(bundle.manifest, protocol=None)).write(tmp_path / "bare.sono")
    clinic.switch_to(tmp_path / "bare.sono")
    assert [told(clinic, clinic.examine(scan(each))) for each in ("negative", "uncertain", "positive")] == [
        ("neutral", "Does not suggest biliary atresia"),
        ("doubt", "Get an expert's review"),
        ("urgent", "Suggests biliary atresia"),
    ]


@pytest.mark.parametrize("age", [44, 45, 61])
def test_a_later_visit_never_says_that_atresia_is_less_likely_after_a_positive(screening, scan, wait, age):
    first = screening.examine(scan("positive"), age=age)
    wait(days=1)
    second = screening.examine(scan("negative"), screening.case(first).patient, bilirubin="2 mg/dL")
    assert (screening.case(second).plan.advice.rule, due_in(screening, second)) == ("refer", -1)


def test_a_look_alike_never_softens_not_found_in_an_older_baby(screening, scan):
    visit = screening.admit(age=50, bilirubin="2 mg/dL")
    visit.not_found("gallbladder")
    assert screening.case(screening.add_to(visit.exam, scan("negative"))).plan.advice.rule == "refer"


def test_a_patient_who_comes_back_is_followed_up_again(screening, scan, wait):
    first = screening.examine(scan("positive"))
    screening.follow_up(screening.case(first), "referral", STOPPED)
    wait(days=2)
    assert due_in(screening, screening.examine(scan("negative"), screening.case(first).patient)) == -2


@pytest.mark.parametrize("state", [REFERRED, STOPPED])
@pytest.mark.parametrize(("first", "is_due_again"), [("uncertain", True), ("positive", False)])
def test_a_visit_that_turns_grave_is_due_again_whatever_was_recorded(screening, scan, state, first, is_due_again):
    exam = screening.examine(scan(first))
    screening.follow_up(screening.case(exam), "referral", state)
    assert (due_in(screening, screening.add_to(exam, scan("positive", 1))) == 0) == is_due_again
