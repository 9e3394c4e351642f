"""Damage to a history is known for what it is, and recovery loses nothing that can still be read."""

import shutil
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from sonoedge import InputError
from sonoedge_app.records import Patient
from sonoedge_app.reports import figures, wording
from sonoedge_app.storage.history import DamagedHistoryError, History, is_damage
from sonoedge_app.storage.recovery import recover

RELEASED = Path(__file__).with_name("stored") / "history-1-released.sqlite"
CURRENT = RELEASED.with_name("history-2.sqlite")
PAGE = 4096


def read_all(folder):
    with closing(History(folder / "history.sqlite")) as history:
        history.draft()
        visits = [(case, exam) for case in history.search() for exam in case.exams]
        for case, exam in visits:
            wording.result_text(case, exam, history.manifest)
            for image in exam.shots:
                figures.marked_scan(history, exam, image, 8), figures.heatmap(history, exam, image)
        return [replace(exam, patient_code="") for _case, exam in visits]


def kept(folder):
    return [path.read_bytes() for path in folder.glob("damaged/*/history.sqlite")]


@pytest.mark.parametrize(("stored", "cut_short"), [(RELEASED, False), (RELEASED, True), (CURRENT, False)])
def test_whichever_page_is_damaged_the_file_is_kept_and_the_new_history_reads(tmp_path, stored, cut_short):
    whole = stored.read_bytes()
    shutil.copyfile(stored, tmp_path / "history.sqlite")
    exams, counts, errors = read_all(tmp_path), [], []
    for start in range(0, len(whole), PAGE * (19 if cut_short else 5 if stored == RELEASED else 1)):
        folder = tmp_path / str(start)
        folder.mkdir()
        damaged = whole[: start + 100] if cut_short else whole[:start] + b"\xa5" * PAGE + whole[start + PAGE :]
        (folder / "history.sqlite").write_bytes(damaged)
        try:
            read_all(folder)
        except Exception as error:
            errors.append(error)
        damaged = (folder / "history.sqlite").read_bytes()  # it is upgraded if that much can be read
        counts.append(recover(folder))
        recovered = read_all(folder)
        assert kept(folder) == [damaged]
        assert len(recovered) == counts[-1]
        assert all(exam in exams for exam in recovered)
    assert errors
    assert [error for error in errors if not is_damage(error)] == []
    assert counts.count(len(exams)) > len(counts) / 2


def test_an_emptied_history_does_not_pass_for_a_new_one(tmp_path):
    (tmp_path / "history.sqlite").touch()
    with pytest.raises(DamagedHistoryError, match="empty"):
        read_all(tmp_path)
    assert (recover(tmp_path), read_all(tmp_path)) == (0, [])


def test_a_row_that_no_longer_fits_its_model_counts_as_damage(tmp_path):
    with closing(History(shutil.copyfile(RELEASED, tmp_path / "history.sqlite"))) as history, history.db:
        history.db.execute("""UPDATE exams SET exam = replace(exam, '"ba":', '"bX":')""")
    with pytest.raises(DamagedHistoryError):
        read_all(tmp_path)
    assert recover(tmp_path) == len(read_all(tmp_path)) == 1


def test_exams_on_both_sides_of_a_damaged_page_are_recovered(clinic):
    exam, history = clinic.examine(), clinic.folder / "history.sqlite"
    with clinic.history.db:
        for number in range(100):
            clinic.history.write_exam(replace(exam, code=f"code-{number}", note=f"patient-{number}."))
    clinic.history.close()
    data = bytearray(history.read_bytes())
    start = data.index(b"patient-50.") // PAGE * PAGE
    on_page = {number for number in range(100) if f"patient-{number}.".encode() in data[start : start + PAGE]}
    data[start : start + PAGE] = bytes(PAGE)
    history.write_bytes(data)
    assert recover(clinic.folder) == 101 - len(on_page)


def test_a_visit_whose_patient_is_lost_is_kept_and_stays_due(screening, open_clinic):
    screening.examine(None, Patient(name="Lost"), stool="pale")
    with screening.history.db as db:
        db.execute("UPDATE patients SET patient = substr(patient, 1, 20)")
    screening.history.close()
    recover(screening.folder)
    (case,) = open_clinic(screening.folder).history.search()
    assert (case.patient.name, case.plan.tone, bool(case.due)) == ("", "urgent", True)


def test_imported_models_and_the_photo_outlive_a_history_that_is_wholly_lost(clinic, open_clinic, two_views):
    clinic.switch_to(two_views)
    clinic.bring()
    clinic.history.close()
    (clinic.folder / "history.sqlite").write_bytes(b"\xa5" * PAGE)
    recover(clinic.folder)
    assert clinic.models.in_use in open_clinic(clinic.folder).models.installed()
    assert len(list(clinic.folder.glob("damaged/*/*.jpg"))) == 1


def test_an_exam_that_lost_a_crop_keeps_its_answer_and_is_never_judged_by_the_rest(clinic, open_clinic):
    exam = clinic.examine()
    clinic.reopen(exam.code, "pictures")
    with clinic.history.db as db:
        db.execute("UPDATE pictures SET png = substr(png, 1, 500) WHERE name = '0'")
    clinic.history.close()
    recover(clinic.folder)
    again = open_clinic(clinic.folder)
    assert (list(again.history.exams()), again.visit) == ([exam], None)
    with pytest.raises(InputError, match="was lost"):
        again.reopen(exam.code, "pictures")
