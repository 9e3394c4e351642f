"""Each kind of system, from training to the SDK, on drawings whose label only all of its inputs together give away."""

import csv
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from sklearn.metrics import roc_auc_score

import sonoedge
from sonoedge.spreadsheet import write_rows
from sonoedge_export.data.cases import cases_of
from sonoedge_export.errors import CasesError, RecipeError
from sonoedge_export.networks.checkpoint import read_weights
from sonoedge_export.recipe import Recipe
from sonoedge_export.workflows.export import export_bundle
from sonoedge_export.workflows.train import train_ensemble

PATIENTS, SIDE = 330, 24
VIEW = {"size": [SIDE, SIDE], "mean": [0.4], "std": [0.2]}
RESNET = {"timm": "resnet10t", "blocks": [1], "pretrained": False}
SERUM = {"ggt": {"unit": "U/L", "range": [0, 3000], "log": True}}
CUES = np.random.default_rng(0).uniform(-1, 1, (PATIENTS, 3))


def disc(size, place=4, seed=0):
    """`size` runs from -1 to 1, and `place` is one of nine."""
    rows, columns = np.indices((SIDE, SIDE)) - (np.array(divmod(place, 3)) * 7 + 4.5)[:, None, None]
    inside = np.clip(6 + 3 * size - np.hypot(rows, columns), 0, 1)
    return (150 - 120 * inside + np.random.default_rng(seed).normal(0, 6, inside.shape)).astype(np.uint8)


def ggt(cue):
    return f"{np.exp(5 + 2 * cue):.0f}"


def write_cases(folder, images, labels, **columns):
    """`images` has each view's drawing of each patient. The first few patients are the test split."""
    rows = []
    for view, drawings in images.items():
        for patient, drawing in enumerate(drawings):
            Image.fromarray(drawing).save(folder / f"{view}{patient}.png")
            split = "test" if patient < 4 else "calibration" if patient % 4 == 0 else "train"
            row = {"patient": str(patient + 1), "image": f"{view}{patient}.png", "label": str(labels[patient])}
            rows.append(
                row | {"view": view, "split": split} | {name: cells[patient] for name, cells in columns.items()}
            )
    write_rows(folder / "cases.csv", rows)


def recipe_in(folder, training, **settings):
    least = {"name": "drawn", "classes": ["False", "True"], "positive": "True", "views": {"first": VIEW}}
    least["training"] = {"folds": 2, "batch_size": 16, "learning_rate": 5e-3, "augmentation": 0, "mirror": False}
    least["training"] |= training
    least |= {"data": {"cases": "cases.csv"}, "decision": {"sensitivity": 0.9}, "gate": {"outcomes_changed": 0.05}}
    return Recipe.model_validate(least | settings, context=folder)


def trained_in(folder, training, **settings):
    return Recipe.read(train_ensemble(recipe_in(folder, training, **settings), folder / "run").recipe)


def shipped(recipe):
    export_bundle(recipe, ["onnx"], "int8").bundle.write(recipe.data.cases.with_name("model.sono"))
    return sonoedge.load(recipe.data.cases.with_name("model.sono"))


def auc(truth, results):
    judged = [
        (label, result.probabilities["True"]) for label, result in zip(truth, results, strict=True) if result.members
    ]
    assert len(judged) > 0.9 * len(truth)
    return roc_auc_score(*zip(*judged, strict=True))


@pytest.fixture(scope="module")
def fused(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fused")
    images = {
        view: [disc(size, seed=seed) for seed, size in enumerate(CUES[:, index], 999 * index)]
        for index, view in enumerate(["first", "second"])
    }
    write_cases(folder, images, CUES.sum(1) > 0, ggt=list(map(ggt, CUES[:, 2])))
    views = {"first": VIEW, "second": VIEW}
    return trained_in(folder, {"epochs": 12}, network={"design": "multimodal", **RESNET}, views=views, clinical=SERUM)


@pytest.fixture(scope="module")
def fused_model(fused):
    return shipped(fused)


@pytest.mark.parametrize("ignored", range(3))
def test_fusion_needs_every_branch(fused_model, ignored):
    cues = np.random.default_rng(1).uniform(-1, 1, (150, 3))

    def score(shown):
        exams = (({"first": disc(a, seed=1), "second": disc(b, seed=2)}, "full", {"ggt": ggt(c)}) for a, b, c in shown)
        return auc(cues.sum(1) > 0, [fused_model.predict(*exam) for exam in exams])

    assert score(cues * (np.arange(3) != ignored)) < 0.94 < 0.96 < score(cues)


def test_the_bundle_holds_the_training_patients_normalisation(fused, fused_model):
    values = [np.log1p(float(case.cells["ggt"])) for case in cases_of(fused) if case.split == "train"]
    stored = fused_model.manifest.clinical["ggt"]
    assert (stored.mean, stored.std) == pytest.approx((np.mean(values), np.std(values)))


def test_several_images_of_each_view_pool_in_any_order_and_a_bad_one_is_left_out(fused_model):
    first, second, blank = [disc(0.5), disc(0.1)], [disc(-0.3), disc(0.2)], np.zeros((SIDE, SIDE), np.uint8)
    stripes = np.tile(np.array([0, 0, 255], np.uint8), (SIDE, SIDE // 3))
    clean = fused_model.predict({"first": first, "second": second}, "full", {"ggt": 93})
    mixed = fused_model.predict({"second": [stripes, *second], "first": [*first[::-1], blank]}, "full", {"GGT": "93"})
    assert mixed.probabilities == pytest.approx(clean.probabilities)
    left_out = [(image.view, image.reasons[0].code) for image in mixed.images if image.heatmap is None]
    assert left_out == [("first", "blank"), ("second", "wrong_input")]
    assert fused_model.predict({"first": first, "second": stripes}, "full", {"ggt": 93}).outcome == "unusable"


@pytest.mark.parametrize(
    ("images", "clinical", "cause"),
    [
        (disc(0), {"ggt": 93}, "several views: first, second"),
        ({"first": disc(0)}, {"ggt": 93}, "No image of the second"),
        ({"first": disc(0), "second": disc(0)}, None, "No value was given for ggt"),
    ],
)
def test_a_missing_input_is_named(fused_model, images, clinical, cause):
    with pytest.raises(sonoedge.InputError, match=cause):
        fused_model.predict(images, "full", clinical)


def test_export_refuses_to_guess_a_clinical_values_scale(fused):
    unscaled = {"ggt": fused.clinical["ggt"].model_copy(update={"mean": None, "std": None})}
    with pytest.raises(RecipeError, match="ggt has no mean and std"):
        export_bundle(fused.model_copy(update={"clinical": unscaled}), ["onnx"], "fp32")


@pytest.fixture
def with_serum(tmp_path):
    """A fifth of the patients lack it."""
    serum = [ggt(cue) if patient % 5 else "" for patient, cue in enumerate(CUES[:, 2])]
    images = {"first": [disc(size, seed=seed) for seed, size in enumerate(CUES[:, 0])]}
    scanners = [f"scanner {patient % 3}" for patient in range(PATIENTS)]
    write_cases(tmp_path, images, CUES[:, 0] + CUES[:, 2] > 0, ggt=serum, scanner=scanners)
    return tmp_path


def test_htnet_uses_its_markers_and_says_when_it_has_none(with_serum, perfect_camera, no_wrong_input_check):
    network = {"design": "htnet", **RESNET, "image_only": True, "options": {"hidden": 16}}
    model = shipped(
        trained_in(with_serum, {"image_epochs": 4, "epochs": 8, "freeze": "image"}, network=network, clinical=SERUM)
    )
    cues = np.random.default_rng(1).uniform(-1, 1, (150, 2))
    both = [model.predict(disc(size), "full", {"ggt": ggt(serum)}) for size, serum in cues]
    alone = [model.predict(disc(size), "full") for size, _ in cues]
    assert 0.75 < auc(cues.sum(1) > 0, alone) < 0.9 < 0.95 < auc(cues.sum(1) > 0, both)
    assert [(result.to_dict()["image_only"], result.missing) for result in (both[0], alone[0])] == [
        (False, ()),
        (True, ("ggt",)),
    ]
    assert model.manifest.image_only != model.manifest.calibration


def test_a_missing_value_is_named_by_row_unless_the_model_can_do_without(with_serum):
    with pytest.raises(CasesError, match="row 2: No value was given for ggt"):
        trained_in(with_serum, {}, network={"design": "htnet", **RESNET}, clinical=SERUM)


def test_fine_tuning_starts_from_the_checkpoints_and_leaves_frozen_layers_alone(with_serum):
    first = trained_in(with_serum, {"epochs": 1}, network=RESNET).network.checkpoints
    training = {"epochs": 1, "start_from": first, "freeze": ["conv1", "bn1"], "focal": {}, "folds_by": "Scanner"}
    second = Recipe.read(train_ensemble(recipe_in(with_serum, training, network=RESNET), with_serum / "tuned").recipe)
    before, after = read_weights(first[1]), read_weights(second.network.checkpoints[1])
    assert {name.split(".")[0] for name in before if not torch.equal(before[name], after[name])} == {"layer1", "fc"}

    rows = csv.DictReader((with_serum / "tuned/out_of_fold.csv").read_text().splitlines())
    assert len({(int(row["patient"]) % 3, row["fold"]) for row in rows}) == 3


def test_capsules_learn_nine_classes(tmp_path, perfect_camera, no_wrong_input_check):
    places = np.arange(PATIENTS) % 9
    write_cases(
        tmp_path, {"first": [disc(CUES[seed, 0] / 2, place, seed) for seed, place in enumerate(places)]}, places
    )
    network = {"design": "capsule", "options": {"widths": [8, 16], "strides": [3, 2], "kinds": 4, "routing": 2}}
    model = shipped(trained_in(tmp_path, {"epochs": 4}, network=network, classes=list("012345678"), positive=None))
    results = [model.predict(disc(0.2, place, 9999), "full") for place in range(9)]
    assert [result.label for result in results] == list("012345678")
    assert model.manifest.calibration.temperature_single < 1
    assert all(result.probabilities[result.label] > result.uncalibrated[result.label] for result in results)


@pytest.mark.parametrize(
    "path", sorted(Path(__file__).parents[3].glob("calibration_data/systems/*.toml")), ids=lambda path: path.stem
)
def test_the_papers_recipes_are_valid(path):
    assert Recipe.read(path).manifest_for(1).positive
