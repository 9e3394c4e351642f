"""A site's exported history, in the toolchain."""

import csv
import zipfile

import pytest

import sonoedge
from sonoedge.bundle import ASSETS
from sonoedge_app.records import OTHER_DIAGNOSIS, Patient
from sonoedge_app.reports.cases import write_cases
from sonoedge_app.reports.wording import picture_notes
from sonoedge_export.data.cases import read_cases
from sonoedge_export.data.dataset import load_dataset
from sonoedge_export.data.loader import CaseLoader
from sonoedge_export.data.scores import score
from sonoedge_export.evaluation.answers import by_patient


def exported(clinic, folder):
    with zipfile.ZipFile(write_cases(clinic.history, clinic.manifest, clinic.outbox)) as archive:
        archive.extractall(folder)
    return folder / "cases.csv"


def rows(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def diagnose(clinic, exam, outcome):
    clinic.follow_up(clinic.case(exam), "outcome", outcome)
    return exam


def examine_both(clinic, values, diagnosis):
    visit = clinic.bring(view="sac")
    box = visit.pending.box
    visit.keep()
    clinic.bring(view="cord").keep()
    visit.exam.values = values
    return diagnose(clinic, clinic.conclude(), diagnosis), box


def test_patients_who_share_an_id_stay_apart_and_no_name_is_exported(screening, scan, tmp_path):
    for record in ("unknown", "unknown", "A-1", "a-1"):
        diagnose(screening, screening.examine(scan("negative"), Patient(name="Secret", record=record)), "ba")
    cases = exported(screening, tmp_path)
    assert len({row["patient"].lower() for row in rows(cases)} - {"unknown"}) == 4
    assert "Secret" not in cases.read_text()


def test_evaluate_reads_the_regions_and_values_that_the_app_judged(clinic, two_views, tmp_path, wait):
    clinic.switch_to(two_views)
    model, scan, values = (
        clinic.models.model,
        sonoedge.find_scan(ASSETS / "photo.jpg"),
        {"ggt": "420,5", "sex": "female"},
    )
    whole, box = examine_both(clinic, values, diagnosis="ill")
    wait(minutes=1)
    partial, _box = examine_both(clinic, {"sex": "male"}, diagnosis="well")
    direct = model.predict({"sac": scan, "cord": scan}, {"sac": box}, values)
    assert whole.answer.probabilities == direct.probabilities
    assert "GGT" in " ".join(picture_notes(partial, model.manifest))

    cases = read_cases(exported(clinic, tmp_path), model.manifest.classes, model.manifest.views)
    dataset = load_dataset(cases, CaseLoader.of_model(model))
    answers = by_patient(score(dataset, model.run, model.manifest), model.manifest)
    wanted = [exam.answer.probabilities["ill"] for exam in (partial, whole)]
    assert answers.probabilities[:, 1] == pytest.approx(wanted, abs=1e-9)
    assert wanted[0] != pytest.approx(wanted[1], abs=0.01)


def test_only_the_hospitals_outcome_is_a_label(screening, scan, tmp_path):
    clinic, picture = screening, scan("uncertain")
    with pytest.raises(sonoedge.InputError, match="no visits"):
        exported(clinic, tmp_path)
    diagnose(clinic, clinic.examine(picture, Patient(record="=1+1")), "ba")
    diagnose(clinic, clinic.examine(picture, Patient(record="other")), OTHER_DIAGNOSIS)
    diagnose(clinic, clinic.examine(picture, Patient(sample=True)), "ba")
    diagnose(clinic, clinic.examine(None), "ba")
    clinic.examine(picture)
    cases = exported(clinic, tmp_path)
    assert {(row["patient"], row["label"]) for row in rows(cases)} == {("'=1+1", "ba"), ("other", "non_ba")}
    others = rows(cases.with_name("other_exams.csv"))
    assert {(row["app_outcome"], row["label"]) for row in others} == {("no_scan", "ba"), ("uncertain", "")}
