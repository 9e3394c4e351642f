import csv
import signal
import subprocess
import sys
from dataclasses import replace

import pytest
import torch
from sklearn.metrics import roc_auc_score

from sonoedge_export.data.cases import cases_of, write_cases
from sonoedge_export.data.dataset import load_dataset
from sonoedge_export.data.loader import CaseLoader
from sonoedge_export.errors import CasesError, RecipeError
from sonoedge_export.recipe import Recipe, Schedule
from sonoedge_export.training.classifier import UNLABELLED, class_weights, fit_classifier
from sonoedge_export.training.loop import Stopping
from sonoedge_export.workflows.export import export_bundle
from sonoedge_export.workflows.train import train_ensemble


def test_folds_hold_whole_training_patients_and_the_members_learn(lab, trained):
    rows = list(csv.DictReader((lab / "run/out_of_fold.csv").read_text().splitlines()))
    patients = {row["patient"] for row in rows}
    assert len({(row["patient"], row["fold"]) for row in rows}) == len(patients)
    assert patients == {case.patient for case in cases_of(trained) if case.split == "train"}
    assert {case.split for case in cases_of(trained)} == {"train", "calibration", "test"}
    assert roc_auc_score([row["label"] == "shrunken" for row in rows], [float(row["p_shrunken"]) for row in rows]) > 0.8


def test_a_killed_run_resumes_to_the_same_weights(lab, trained, command):
    arguments = ["train", str(lab / "recipe.toml"), "-o", str(lab / "killed")]
    with subprocess.Popen([sys.executable, "-m", "sonoedge", *arguments], stderr=subprocess.PIPE, text=True) as run:
        next(line for line in run.stderr if line.startswith("Fold 1, epoch 2/"))
        run.send_signal(signal.SIGKILL)
    assert not (lab / "killed/recipe.toml").exists()
    assert "Fold 1: resuming" in command(*arguments).stderr
    for checkpoint in trained.network.checkpoints:
        assert (lab / "killed" / checkpoint.name).read_bytes() == checkpoint.read_bytes()
    assert {path.name for path in (lab / "killed").iterdir()} >= {"recipe.toml", "cases.csv", "out_of_fold.csv"}
    assert not [*(lab / "killed").glob("*.progress"), *(lab / "killed").glob(".*")]


def test_another_run_or_the_users_files_are_never_overwritten(lab, trained, changed):
    recipe = Recipe.read(lab / "recipe.toml")
    with pytest.raises(RecipeError, match="other settings"):
        train_ensemble(changed(recipe, training={"seed": 1}), lab / "run")
    (lab / "other.py").write_text((lab / "nets.py").read_text().replace("ReLU", "Tanh"))
    with pytest.raises(RecipeError, match="other settings"):
        train_ensemble(changed(recipe, network={"factory": lab / "other.py:build"}), lab / "run")
    with pytest.raises(RecipeError, match="would overwrite"):
        train_ensemble(recipe, lab)


def test_a_rerun_keeps_an_edited_recipe(lab, trained):
    (lab / "run/recipe.toml").write_text("# edited")
    assert Recipe.read(train_ensemble(Recipe.read(lab / "recipe.toml"), lab / "run").recipe) == trained
    assert (lab / "run/recipe.previous.toml").read_text() == "# edited"


def test_a_copy_of_an_image_in_another_split_is_refused(trained, changed, tmp_path):
    for name in ("a.png", "b.png"):
        (tmp_path / name).write_bytes(b"one scan")
    (tmp_path / "cases.csv").write_text("patient,image,label,split\n1,a.png,normal,train\n2,b.png,normal,test")
    with pytest.raises(CasesError, match="is a copy of patient '1'"):
        cases_of(changed(trained, data={"cases": tmp_path / "cases.csv"}))


def test_copies_are_refused_before_training_on_a_drawn_split(trained, changed, tmp_path):
    for patient in range(7):
        (tmp_path / f"{patient}.png").write_bytes(b"one scan")
    (tmp_path / "cases.csv").write_text("patient,image,label\n" + "".join(f"{n},{n}.png,normal\n" for n in range(7)))
    with pytest.raises(CasesError, match="is a copy"):
        train_ensemble(changed(trained, data={"cases": tmp_path / "cases.csv"}), tmp_path / "run")


def test_a_run_that_failed_at_once_leaves_its_folder_free(lab, trained, changed, tmp_path):
    with pytest.raises(RecipeError, match=r"file\.py:function"):
        train_ensemble(changed(trained, network={"factory": lab / "nets.py"}), tmp_path)
    assert train_ensemble(changed(trained, training={"epochs": 1}), tmp_path).recipe.exists()


@pytest.mark.parametrize(
    ("training", "cause"),
    [({"folds_by": "label"}, "would never see that class"), ({"freeze": [*"013467", "11"]}, "nothing to learn")],
)
def test_settings_under_which_a_member_cannot_learn_are_refused(trained, changed, tmp_path, training, cause):
    with pytest.raises((CasesError, RecipeError), match=cause):
        train_ensemble(changed(trained, training=training), tmp_path)


def test_patients_that_a_run_trained_on_are_never_held_out_later(trained, changed, tmp_path):
    write_cases(tmp_path / "cases.csv", [replace(case, split="") for case in cases_of(trained)])
    unsplit = changed(trained, data={"cases": tmp_path / "cases.csv", "held_out": True})
    with pytest.raises(CasesError, match="is held out, but the members in"):
        export_bundle(unsplit, ["onnx"], "fp32")
    with pytest.raises(CasesError, match="is held out, but the members in"):
        train_ensemble(
            changed(unsplit, training={"start_from": trained.network.checkpoints, "seed": 1}), tmp_path / "run"
        )


def test_early_stopping_returns_the_best_epoch(trained):
    dataset = load_dataset(cases_of(trained)[:4], CaseLoader.of_recipe(trained))
    model, losses, seen = torch.nn.Linear(32, 1), iter([3, 1, 2, 2, 0]), []

    def held_out_loss():
        seen.append(model.weight.clone())
        return next(losses)

    fit_classifier(
        model, lambda levels, _: model(*levels).sum(), dataset, Schedule(), "Test", None, Stopping(held_out_loss, 2)
    )
    assert [torch.equal(model.weight, weight) for weight in seen] == [False, True, False, False]


def test_the_loss_is_never_given_a_guess_as_a_label(trained):
    cases = [replace(case, labelled=case.label == 0) for case in cases_of(trained)[:20]]
    model, given = torch.nn.Linear(32, 1), set()

    def loss(levels, labels):
        given.update(labels.tolist())
        return model(*levels).sum()

    fit_classifier(model, loss, load_dataset(cases, CaseLoader.of_recipe(trained)), Schedule(epochs=2), "Test", None)
    assert given == {0, UNLABELLED}


def test_class_weights_even_out_a_rare_class(trained):
    cases = cases_of(trained)[:60]
    rare = [case for case in cases if case.label == 0] + [case for case in cases if case.label == 1][:3]
    dataset = load_dataset(rare, CaseLoader.of_recipe(trained))
    assert class_weights(dataset)[dataset.labels == 1].sum() == pytest.approx(0.5)
