"""Damage to a history is known for what it is, and recovery loses nothing that can still be read."""

import shutil
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from sonoedge import InputError
from sonoedge_app.figures import figures_of
from sonoedge_app.recovery import recover
from sonoedge_app.store import DamagedHistoryError, Store, is_damage
from sonoedge_app.verdict import verdict_of

RELEASED = Path(__file__).with_name("stored") / "history-1-released.sqlite"
PAGE = 4096


def read_all(folder):
    with closing(Store(folder / "history.sqlite")) as store:
        store.draft()
        exams = list(store.search())
        for exam in exams:
            verdict_of(exam, store.manifest(exam.model))
            figures_of(store, exam, store.manifest(exam.model))
        return exams


def kept(folder):
    return [path.read_bytes() for path in folder.glob("damaged/*/history.sqlite")]


@pytest.mark.parametrize("cut_short", [False, True])
def test_whichever_page_is_damaged_the_file_is_kept_and_the_new_history_reads(tmp_path, cut_short):
    whole = RELEASED.read_bytes()
    shutil.copyfile(RELEASED, tmp_path / "history.sqlite")
    exams, counts, errors = read_all(tmp_path), [], []
    for start in range(0, len(whole), PAGE * (9 if cut_short else 1)):
        folder = tmp_path / str(start)
        folder.mkdir()
        damaged = whole[: start + 100] if cut_short else whole[:start] + b"\xa5" * PAGE + whole[start + PAGE :]
        (folder / "history.sqlite").write_bytes(damaged)
        try:
            read_all(folder)
        except Exception as error:
            errors.append(error)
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
    with closing(Store(shutil.copyfile(RELEASED, tmp_path / "history.sqlite"))) as store, store.db:
        store.db.execute("""UPDATE exams SET exam = replace(exam, '"ba":', '"bX":')""")
    with pytest.raises(DamagedHistoryError):
        read_all(tmp_path)
    assert recover(tmp_path) == len(read_all(tmp_path)) == 1


def test_exams_on_both_sides_of_a_damaged_page_are_recovered(clinic):
    exam, history = clinic.examine(), clinic.folder / "history.sqlite"
    with clinic.store.db:
        for number in range(100):
            clinic.store.write(replace(exam, code=f"code-{number}", patient=f"patient-{number}."))
    clinic.store.close()
    data = bytearray(history.read_bytes())
    start = data.index(b"patient-50.") // PAGE * PAGE
    on_page = {number for number in range(100) if f"patient-{number}.".encode() in data[start : start + PAGE]}
    data[start : start + PAGE] = bytes(PAGE)
    history.write_bytes(data)
    assert recover(clinic.folder) == 101 - len(on_page)


def test_imported_models_and_the_photo_outlive_a_history_that_is_wholly_lost(clinic, open_clinic, two_views):
    clinic.switch_to(two_views)
    clinic.bring()
    clinic.store.close()
    (clinic.folder / "history.sqlite").write_bytes(b"\xa5" * PAGE)
    recover(clinic.folder)
    assert clinic.library.in_use in open_clinic(clinic.folder).library.installed()
    assert len(list(clinic.folder.glob("damaged/*/*.jpg"))) == 1


def test_an_exam_that_lost_a_crop_keeps_its_answer_and_is_never_judged_by_the_rest(clinic, open_clinic):
    exam = clinic.examine()
    clinic.reopen(exam)
    with clinic.store.db as db:
        db.execute("UPDATE pictures SET png = substr(png, 1, 500) WHERE name = '0'")
    clinic.store.close()
    recover(clinic.folder)
    again = open_clinic(clinic.folder)
    assert (list(again.store.search()), again.draft.is_begun) == ([exam], False)
    with pytest.raises(InputError, match="was lost"):
        again.reopen(exam)
