"""The app's folder: what earlier versions left in it, and what is not the app's to touch."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from sonoedge_app import library
from sonoedge_app.referral import write_referral
from sonoedge_app.store import HEATMAP, SCAN, SCHEMA_VERSION, Store, StoreError
from sonoedge_app.verdict import verdict_of
from sonoedge_app.workspace import claim

STORED = Path(__file__).with_name("stored")  # written by the app, from a generated scan. Never regenerate one


@pytest.mark.parametrize("version", range(1, SCHEMA_VERSION + 1))
def test_a_history_of_each_schema_version_opens_whole(open_clinic, tmp_path, version):
    store = Store(shutil.copyfile(STORED / f"history-{version}.sqlite", tmp_path / "history.sqlite"))
    exams = failing, unseen, judged = list(store.search())
    assert [exam.answer.ending for exam in exams] == ["keeps_failing", "not_found", "uncertain"]
    assert (failing.answer.reasons, unseen.answer.view) == (["no_scan"], "gallbladder")
    assert (judged.patient, judged.opinion, judged.diagnosis, judged.note) == ("007", "non_ba", "ba", "黄疸")
    assert (list(store.search("黄疸")), store.setting("language")) == ([judged], "zh_CN")
    verdict = verdict_of(judged, store.manifest(judged.model))
    assert (verdict.gauges[0].figure, "not found" in verdict.cautions[0]) == ("11.0%", True)
    sizes = [store.picture(judged, judged.shots[0], name).size for name in (SCAN, "0", HEATMAP)]
    assert sizes == [(136, 102), (153, 102), (96, 64)]
    assert write_referral(store, judged, tmp_path).exists()
    draft = store.draft()
    assert (draft.awaited.view, store.picture(draft.exam, draft.exam.shots[0], "0").size) == ("gallbladder", (153, 102))
    assert list(open_clinic(tmp_path).store.search()) == exams


def test_the_released_apps_history_opens_whole(open_clinic, tmp_path):
    store = Store(shutil.copyfile(STORED / "history-1-released.sqlite", tmp_path / "history.sqlite"))
    exams = unseen, judged = list(store.search())
    assert (unseen.answer.ending, judged.answer.reasons) == ("not_found", ["cannot_rule_out"])
    assert (judged.patient, judged.note, judged.diagnosis) == ("Amélie 007", "黄疸 <b>", "ba")
    assert [round(answer.probabilities["ba"], 3) for answer in (*judged.earlier, judged.answer)] == [0.202, 0.140]
    assert [store.manifest(each).name for each in store.known_models()] == ["biliary-atresia", "two-views"]
    assert all(store.picture(judged, shot, name) for shot in judged.shots for name in (SCAN, "0", HEATMAP))
    assert write_referral(store, judged, tmp_path).exists()
    clinic = open_clinic(tmp_path)
    assert (list(clinic.store.search()), len(clinic.draft.exam.shots)) == (exams, 1)


def test_a_folder_with_someone_elses_files_is_refused(open_clinic, tmp_path):
    (tmp_path / "originals").mkdir()
    (tmp_path / "originals/wedding.jpg").touch()
    with pytest.raises(StoreError, match="Choose an empty folder"):
        open_clinic(tmp_path)
    assert [path.name for path in tmp_path.rglob("*")] == ["originals", "wedding.jpg"]


def test_one_window_at_a_time_has_the_folder(tmp_path):
    first = claim(tmp_path)
    with pytest.raises(StoreError, match="already open"):
        claim(tmp_path)
    first.close()
    claim(tmp_path).close()


def test_the_models_listed_after_an_update_can_all_be_shown(clinic, open_clinic, embedded, tmp_path, monkeypatch):
    for version in ("site", "update"):
        replace(embedded, manifest=replace(embedded.manifest, version=version)).write(tmp_path / version)
    clinic.switch_to(tmp_path / "site")
    (clinic.library.folder / "copied-by-hand.sono").touch()
    monkeypatch.setattr(library, "EMBEDDED", tmp_path / "update")
    updated = open_clinic(clinic.folder)
    assert [updated.store.manifest(each).version for each in updated.library.installed()] == ["site", "update"]
