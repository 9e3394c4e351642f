"""The app's folder: what earlier versions left in it, and what is not the app's to touch."""

import json
import shutil
import sqlite3
from contextlib import closing
from dataclasses import asdict, replace
from pathlib import Path

import pytest

from sonoedge_app.records import Exam
from sonoedge_app.storage import models
from sonoedge_app.storage.history import HEATMAP, SCAN, History, HistoryError
from sonoedge_app.storage.schema import SCHEMA_VERSION, Adoption
from sonoedge_app.workflow.clinic import claim

STORED = Path(__file__).with_name("stored")  # written by the app, from generated scans. Never regenerate one
NAMES = [*(f"history-{version}.sqlite" for version in range(1, SCHEMA_VERSION + 1)), "history-1-released.sqlite"]


def contents(path):
    with closing(sqlite3.connect(path)) as db:
        exams = {code: json.loads(text) for code, text in db.execute("SELECT code, exam FROM exams")}
        return exams, *(set(db.execute(f"SELECT * FROM {table}")) for table in ("pictures", "models", "settings"))


def holds(new, old):
    if isinstance(old, dict):
        return all(holds(new[key], value) for key, value in old.items())
    return len(new) == len(old) and all(map(holds, new, old)) if isinstance(old, list) else new == old


@pytest.mark.parametrize("name", NAMES)
def test_a_history_of_each_schema_version_opens_whole(open_clinic, tmp_path, name):
    path = shutil.copyfile(STORED / name, tmp_path / "history.sqlite")
    exams, *tables = contents(path)
    history = History(path)
    assert list(contents(path)[1:]) == tables
    listed = {exam.code: asdict(exam) for case in history.search() for exam in case.exams}
    assert (len(listed), holds(listed, exams)) == (len(exams), True)
    assert len(history.draft().exam.shots) == 1


@pytest.mark.parametrize(("name", "record"), [(NAMES[0], "007"), (NAMES[-1], "Amélie 007")])
def test_an_old_exam_becomes_a_patient_and_an_old_draft_can_be_finished(open_clinic, tmp_path, name, record):
    shutil.copyfile(STORED / name, tmp_path / "history.sqlite")
    clinic = open_clinic(tmp_path)
    (case,) = clinic.history.search("黄疸")
    (exam,) = case.exams
    assert (case.patient.record, case.is_confirmed, case.due) == (record, True, None)
    assert all(clinic.history.picture(exam, image, each) for image in exam.shots for each in (SCAN, "0", HEATMAP))
    assert clinic.visit.draft.step == "patient"
    assert clinic.conclude().answer.probabilities


def test_old_exams_with_one_id_become_one_patient_and_a_confirmed_disease_stays(embedded):
    adoption, typed = Adoption(), [("A-1", "ba"), ("a-1 ", "non_ba"), ("unknown", ""), ("unknown", ""), ("", "")]
    exams = [adoption.adopt(Exam("", patient=each, diagnosis=label), embedded.manifest) for each, label in typed]
    assert len({exam.patient_code for exam in exams}) == 4
    assert adoption.patients[exams[1].patient_code].latest("outcome").confirmed


def test_a_kill_inside_the_upgrade_leaves_the_old_history(tmp_path, killed):
    (tmp_path / "app").mkdir()
    before = contents(shutil.copyfile(STORED / NAMES[0], tmp_path / "app/history.sqlite"))
    folders = killed("upgrade", tmp_path / "app")
    assert len(folders) > 5
    for folder in folders:
        assert contents(folder / "history.sqlite") == before
        assert len(History(folder / "history.sqlite").search()) == 3


def test_a_folder_with_someone_elses_files_is_refused(open_clinic, tmp_path):
    (tmp_path / "originals").mkdir()
    (tmp_path / "originals/wedding.jpg").touch()
    with pytest.raises(HistoryError, match="Choose an empty folder"):
        open_clinic(tmp_path)
    assert [path.name for path in tmp_path.rglob("*")] == ["originals", "wedding.jpg"]


def test_one_window_at_a_time_has_the_folder(tmp_path):
    first = claim(tmp_path)
    with pytest.raises(HistoryError, match="already open"):
        claim(tmp_path)
    first.close()
    claim(tmp_path).close()


def test_the_models_listed_after_an_update_can_all_be_shown(clinic, open_clinic, embedded, tmp_path, monkeypatch):
    for version in ("site", "update"):
        replace(embedded, manifest=replace(embedded.manifest, version=version)).write(tmp_path / version)
    clinic.switch_to(tmp_path / "site")
    (clinic.models.folder / "copied-by-hand.sono").touch()
    monkeypatch.setattr(models, "EMBEDDED", tmp_path / "update")
    updated = open_clinic(clinic.folder)
    assert [updated.history.manifest(each).version for each in updated.models.installed()] == ["site", "update"]
