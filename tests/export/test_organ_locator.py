import copy
import csv
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw

import sonoedge
from sonoedge.bundle import Bundle
from sonoedge.cases.masks import box_of, read_mask
from sonoedge_export.calibration import site
from sonoedge_export.data.cases import cases_of, in_split
from sonoedge_export.data.splits import assign_roles
from sonoedge_export.errors import CasesError, GateError, RecipeError
from sonoedge_export.evaluation.located import iou
from sonoedge_export.locators import gate, learning, training
from sonoedge_export.locators.converting import Converted
from sonoedge_export.locators.network import Segmenter
from sonoedge_export.locators.scans import read_outlined
from sonoedge_export.locators.shipping import save_locators
from sonoedge_export.locators.vary import vary
from sonoedge_export.networks.checkpoint import load_weights, read_weights
from sonoedge_export.recipe import GateSection, LocatorSection, Recipe
from sonoedge_export.workflows.export import export_bundle
from sonoedge_export.workflows.recalibrate import recalibrate
from sonoedge_export.workflows.train import train_ensemble

SPLITS = ["train"] * 24 + ["calibration"] * 16 + ["test"] * 4
NETS = """
from torch import nn

def build():
    return nn.Sequential(nn.Conv2d(1, 8, 3, 2), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 2))
"""
RECIPE = """
name = "cysts"
classes = ["clear", "cloudy"]
positive = "cloudy"
network = {{ factory = "nets.py:build" }}
data = {{ cases = "cases.csv" }}
training = {{ folds = 2, epochs = 6, batch_size = 4, learning_rate = 0.03, augmentation = 0.1 }}
decision = {{ sensitivity = 0.8 }}

[views.cyst]
size = [16, 16]
mean = [0.2]
std = [0.1]
{}
"""
QUICK = "locator = { size = [64, 64], steps = 50, pretrained = false }"


def speckled(random, levels):
    return Image.fromarray((levels * random.uniform(0.75, 1.25, levels.shape)).astype(np.uint8))


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    """Dark cysts anywhere on speckle, with their masks."""
    folder, random = tmp_path_factory.mktemp("cysts"), np.random.default_rng(0)
    rows = [["patient", "image", "mask", "label", "split"]]
    for number, split in enumerate(SPLITS):
        mask, corner = Image.new("1", (200, 150)), random.uniform((5, 5), (125, 90))
        ImageDraw.Draw(mask).ellipse([*corner, *(corner + random.uniform((45, 35), (70, 55)))], 1)
        mask.save(folder / f"{number}-mask.png")
        speckled(random, np.where(mask, 10 + 35 * (number % 2), 130)).save(folder / f"{number}.png")
        rows.append([number, f"{number}.png", f"{number}-mask.png", ("clear", "cloudy")[number % 2], split])
    with (folder / "cases.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    (folder / "nets.py").write_text(NETS)
    return folder


def recipe_with(clinic, view_settings):
    (clinic / "recipe.toml").write_text(RECIPE.format(view_settings))
    return Recipe.read(clinic / "recipe.toml")


@pytest.fixture(scope="module")
def run(clinic):
    return Recipe.read(train_ensemble(recipe_with(clinic, QUICK), clinic / "run"))


@pytest.fixture(scope="module")
def model(clinic, run):
    export_bundle(run, ["onnx"], "fp32").write(clinic / "cysts.sono")
    return sonoedge.load(clinic / "cysts.sono", threads=1)


@pytest.fixture(scope="module")
def network(run):
    checkpoint, trained = run.locators["cyst"].checkpoint, Segmenter()
    load_weights(trained, read_weights(checkpoint), checkpoint)
    return trained


@pytest.fixture(scope="module")
def outlined(run):
    return np.stack([read_outlined(case).pixels(64, 64) for case in in_split(cases_of(run), "calibration")[:6]])


def test_the_bundle_finds_the_organ_of_unseen_patients_and_none_on_plain_tissue(run, model):
    for case in in_split(cases_of(run), "test"):
        assert iou(model.predict(case.image).images[0].box, box_of(read_mask(case.mask, case.image))) > 0.7
    plain = model.predict(speckled(np.random.default_rng(1), np.full((150, 200), 130)))
    assert [reason.code for reason in plain.reasons] == ["no_organ"]
    assert "The cyst locator as FP32, on 16 calibration images" in model.card
    assert "Locator's boxes" in model.card


@pytest.mark.parametrize(
    ("settings", "masks", "trained"),
    [
        ("", 20, True),
        ("", 19, False),
        ("locator = true", 1, True),
        ("locator = false", 24, False),
        ('region = "scan"', 24, False),
        ('locator.checkpoint = "old"', 1, True),
        ('locator.checkpoint = "old"', 0, False),
    ],
)
def test_which_views_get_a_locator(clinic, settings, masks, trained):
    recipe = recipe_with(clinic, settings)
    cases = cases_of(recipe)
    assert bool(training.locators_to_train(recipe, cases[:masks] + in_split(cases, "test"))) == trained


@pytest.mark.parametrize(
    ("settings", "message"),
    [("locator.threshold = 1", "less than 1"), ("locator.size = [100, 96]", "multiple of 32")],
)
def test_a_locator_that_cannot_be_built_is_refused(clinic, settings, message):
    with pytest.raises(RecipeError, match=message):
        recipe_with(clinic, settings)


def test_export_trains_one_only_when_asked_and_never_on_held_out_patients(clinic):
    recipe = recipe_with(clinic, "")
    cases = cases_of(recipe)
    assert not save_locators(recipe, assign_roles(cases, recipe, True, False), ["onnx"], "int8", None).files
    recipe = recipe_with(clinic, QUICK)
    lent = assign_roles(in_split(cases, "calibration"), recipe, True, False)
    with pytest.raises(CasesError, match="masks of the train split"):
        save_locators(recipe, lent, ["onnx"], "int8", None)


def test_a_killed_run_resumes_to_the_same_weights_whatever_the_held_out_cases(run, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "BATCH", 2)
    monkeypatch.setattr(learning, "SAVING_EVERY", 0)
    cases, settings, varied = cases_of(run)[20:], LocatorSection(size=(64, 64), steps=3, pretrained=False), []
    whole = training.train_locator("cyst", settings, cases, run, tmp_path / "whole")

    def mortal(*arguments):
        varied.append(arguments)
        if len(varied) == 5:
            raise KeyboardInterrupt
        return vary(*arguments)

    monkeypatch.setattr(training, "vary", mortal)
    with pytest.raises(KeyboardInterrupt):
        training.train_locator("cyst", settings, cases[:4], run, tmp_path)
    resumed = training.train_locator("cyst", settings, cases[:4], run, tmp_path)
    assert len(varied) == 7
    assert resumed.read_bytes() == whole.read_bytes()
    assert training.train_locator("cyst", settings, cases[:4], run, tmp_path) == resumed
    assert len(varied) == 7
    assert training.train_locator("cyst", settings, cases[:3], run, tmp_path) != resumed


def test_a_varied_mask_stays_on_its_organ(run):
    source, random = read_outlined(cases_of(run)[0]).pixels(96, 96), np.random.default_rng(0)
    scans, masks = np.moveaxis([vary(random, source, mirror=True) for _ in range(40)], -1, 0)
    assert masks.any((1, 2)).mean() > 0.7
    assert np.percentile(scans[masks == 255], 90) < np.percentile(scans[masks == 0], 40)


def test_a_locator_that_has_not_learnt_is_refused(outlined):
    with pytest.raises(GateError, match="with the calibration masks"):
        gate.LocatorGate("cyst", Segmenter(), 0.5, outlined, GateSection())


def test_int8_draws_the_same_boxes_and_a_file_that_does_not_is_repaired_or_refused(network, outlined, monkeypatch):
    checker, samples, spoilt = gate.LocatorGate("cyst", network, 0.5, outlined, GateSection()), outlined[..., :1], []

    def simulated(graph, names, precision, images):
        """The graph's own arithmetic, mirrored where a converter is to have got it wrong."""
        maps = torch.cat([graph(image)["organ"] for image in torch.from_numpy(images).float().split(1)]).numpy()
        return [Converted(name, b"", None, maps[..., :: -1 if spoilt.pop() else 1]) for name in names]

    monkeypatch.setattr(gate, "converted", simulated)
    candidates = list(checker._candidates(samples))
    monkeypatch.setattr(checker, "_candidates", lambda _: candidates)
    spoilt[:] = [False]
    assert "repaired" not in checker.save(["onnx"], "int8", samples).table.title
    spoilt[:] = [False, False, True, False]
    assert "repaired" in checker.save(["onnx", "tflite"], "int8", samples).table.title
    spoilt[:] = [True, True]
    with pytest.raises(GateError, match=r"Nothing was written: as onnx, the cyst locator's boxes have a mean IoU"):
        checker.save(["onnx"], "int8", samples)


def test_neither_export_nor_calibrate_clears_a_positive_whose_located_box_looks_well(clinic, run, model, monkeypatch):
    monkeypatch.setattr(site, "PATIENTS_FOR_THRESHOLDS", 10)
    cases = in_split(cases_of(run), "calibration")
    refitted, account = recalibrate(Bundle.read(clinic / "cysts.sono"), cases)
    assert account.site.main.thresholds
    for each in (model, sonoedge.Model(refitted)):
        calibration = each.manifest.calibration
        each = copy.copy(each)
        each.manifest = replace(each.manifest, calibration=replace(calibration, max_uncertainty=1))
        assert calibration.clear_below > 0
        assert "clear" not in {each.predict(case.image).label for case in cases if case.label == 1}
