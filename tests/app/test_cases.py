"""A site's exported history, in the toolchain."""

import csv
import zipfile

import pytest

import sonoedge
from sonoedge.bundle import ASSETS
from sonoedge_app.cases import write_cases
from sonoedge_app.verdict import verdict_of
from sonoedge_export.data.cases import read_cases
from sonoedge_export.data.dataset import load_dataset
from sonoedge_export.data.loader import CaseLoader
from sonoedge_export.data.scores import score
from sonoedge_export.evaluation.answers import by_patient


def exported(clinic, folder):
    with zipfile.ZipFile(write_cases(clinic.store, clinic.manifest, clinic.outbox)) as archive:
        archive.extractall(folder)
    return folder / "cases.csv"


def rows(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def examine_both(clinic, values, **record):
    clinic.bring(view="sac")
    clinic.accept()
    box = clinic.draft.pending.box
    clinic.keep()
    clinic.bring(view="cord")
    clinic.accept()
    vars(clinic.draft.exam).update(values=values, **record)
    clinic.decide()
    return clinic.finished, box


def test_exams_with_a_placeholder_for_an_id_stay_apart(clinic):
    exams = [clinic.examine(patient="unknown", diagnosis=diagnosis) for diagnosis in ("ba", "non_ba")]
    with zipfile.ZipFile(write_cases(clinic.store, clinic.manifest, clinic.outbox)) as archive:
        table = archive.read("cases.csv").decode()
    assert {row["patient"] for row in csv.DictReader(table.splitlines())} == {exam.code for exam in exams}


def test_evaluate_reads_the_regions_and_values_that_the_app_judged(clinic, two_views, tmp_path):
    clinic.switch_to(two_views)
    model, scan, values = (
        clinic.library.model,
        sonoedge.find_scan(ASSETS / "photo.jpg"),
        {"ggt": "420,5", "sex": "female"},
    )
    whole, box = examine_both(clinic, values, diagnosis="ill")
    partial, _box = examine_both(clinic, {"sex": "male"}, diagnosis="well")
    direct = model.predict({"sac": scan, "cord": scan}, {"sac": box}, values)
    assert whole.answer.probabilities == direct.probabilities
    assert "GGT" in verdict_of(partial, model.manifest).cautions[0]

    cases = read_cases(exported(clinic, tmp_path), model.manifest.classes, model.manifest.views)
    dataset = load_dataset(cases, CaseLoader.of_model(model))
    answers = by_patient(score(dataset, model.run, model.manifest), model.manifest)
    wanted = [exam.answer.probabilities["ill"] for exam in (partial, whole)]
    assert answers.probabilities[:, 1] == pytest.approx(wanted, abs=1e-9)
    assert wanted[0] != pytest.approx(wanted[1], abs=0.01)


def test_only_a_confirmed_diagnosis_is_a_label(clinic, tmp_path):
    with pytest.raises(sonoedge.InputError, match="no exams"):
        exported(clinic, tmp_path)
    clinic.examine(patient="=1+1", opinion="non_ba", diagnosis="ba")
    clinic.examine(patient="unconfirmed", opinion="ba")
    clinic.examine(patient="sample", diagnosis="ba", sample=True)
    clinic.draft.exam.diagnosis = "ba"
    clinic.not_found("gallbladder")
    cases = exported(clinic, tmp_path)
    assert [(row["patient"], row["label"]) for row in rows(cases)] == [("'=1+1", "ba")]
    others = rows(cases.with_name("other_exams.csv"))
    assert [(row["app_outcome"], row["label"]) for row in others] == [("not_found", "ba"), ("uncertain", "")]
