import csv
from dataclasses import replace
from unittest.mock import MagicMock

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw

import sonoedge
from sonoedge.bundle import Bundle
from sonoedge.cases.masks import box_of, read_mask
from sonoedge.spreadsheet import write_rows
from sonoedge_export import formats
from sonoedge_export.calibration import site
from sonoedge_export.data.cases import cases_of, in_split
from sonoedge_export.data.splits import assign_roles
from sonoedge_export.errors import CasesError, GateError, RecipeError
from sonoedge_export.evaluation.located import iou
from sonoedge_export.locators import gate, plan, training
from sonoedge_export.locators.examples import vary, with_marks
from sonoedge_export.locators.network import Segmenter
from sonoedge_export.locators.scans import read_outlined
from sonoedge_export.locators.shipping import save_locators
from sonoedge_export.networks.checkpoint import load_weights, read_weights
from sonoedge_export.networks.normalise import to_levels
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
    return Recipe.read(train_ensemble(recipe_with(clinic, QUICK), clinic / "run").recipe)


@pytest.fixture(scope="module")
def model(clinic, run):
    export_bundle(run, ["onnx"], "fp32").bundle.write(clinic / "cysts.sono")
    return sonoedge.load(clinic / "cysts.sono", threads=1)


@pytest.fixture(scope="module")
def network(run):
    checkpoint, trained = run.locators["cyst"].checkpoint, Segmenter()
    load_weights(trained, read_weights(checkpoint), checkpoint)
    return trained


@pytest.fixture(scope="module")
def outlined(run):
    return np.stack([read_outlined(case, 64, 64) for case in in_split(cases_of(run), "calibration")[:6]])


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
    [
        ("locator.threshold = 1", "cyst.locator: threshold is 1.0; it must be above 0 and below 1"),
        ("locator.size = [100, 96]", "multiple of 32"),
    ],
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
    monkeypatch.setattr(plan, "EPOCH_STEPS", 1)
    cases, settings, varied = cases_of(run)[20:], LocatorSection(size=(64, 64), steps=3, pretrained=False), []
    whole = training.train_locator("cyst", settings, cases, run, tmp_path / "whole")

    def mortal(*arguments):
        varied.append(arguments)
        if len(varied) == 3:
            raise KeyboardInterrupt
        return vary(*arguments)

    monkeypatch.setattr(training, "vary", mortal)
    with pytest.raises(KeyboardInterrupt):
        training.train_locator("cyst", settings, cases[:4], run, tmp_path)
    resumed = training.train_locator("cyst", settings, cases[:4], run, tmp_path)
    assert len(varied) == 4
    assert resumed.read_bytes() == whole.read_bytes()
    assert training.train_locator("cyst", settings, cases[:4], run, tmp_path) == resumed
    assert len(varied) == 4
    assert training.train_locator("cyst", settings, cases[:3], run, tmp_path) != resumed


def test_a_varied_mask_stays_on_its_organ(run):
    source, random = read_outlined(cases_of(run)[0], 96, 96), np.random.default_rng(0)
    torch.manual_seed(0)
    batch = to_levels(torch.from_numpy(np.stack([with_marks(random, source) for _ in range(40)])))
    scans, masks = vary(batch, mirror=True).transpose(0, 1).numpy()
    assert masks.any((1, 2)).mean() > 0.7
    assert np.percentile(scans[masks > 0.99], 90) < np.percentile(scans[masks == 0], 40)


def test_a_locator_that_has_not_learnt_is_refused(outlined):
    with pytest.raises(GateError, match="with the calibration masks"):
        gate.LocatorGate("cyst", Segmenter(), 0.5, outlined, GateSection())


def test_int8_draws_the_same_boxes_and_a_file_that_does_not_is_repaired_or_refused(network, outlined, monkeypatch):
    checker, samples, spoilt = gate.LocatorGate("cyst", network, 0.5, outlined, GateSection()), outlined[..., :1], []

    def simulated(name, saved):
        """The graph's own arithmetic, mirrored where a converter is to have got it wrong."""
        step = -1 if spoilt.pop() else 1
        return lambda image: {"organ": saved.graph(torch.from_numpy(image).float())["organ"].numpy()[..., ::step]}

    monkeypatch.setattr(formats, "convert", lambda name, graph, precision: MagicMock(graph=graph))
    monkeypatch.setattr(formats, "start", simulated)
    variants = list(checker._variants(samples))
    monkeypatch.setattr(checker, "_variants", lambda _: variants)
    spoilt[:] = [False]
    assert "repaired" not in checker.save(["onnx"], "int8", samples).table.title
    spoilt[:] = [False, False, True, False]
    assert "repaired" in checker.save(["onnx", "tflite"], "int8", samples).table.title
    spoilt[:] = [True, True]
    with pytest.raises(GateError, match=r"gate failed. onnx: the cyst locator's boxes have a mean IoU"):
        checker.save(["onnx"], "int8", samples)


def test_a_positive_whose_located_box_looks_well_lowers_the_threshold(
    clinic, model, tmp_path, monkeypatch, perfect_camera
):
    """Each positive is outlined on a cloudy patch, and also has a clear cyst, which is what the locator finds."""
    monkeypatch.setattr(site, "PATIENTS_FOR_THRESHOLDS", 10)
    bundle, rows = Bundle.read(clinic / "cysts.sono"), []
    for number in range(24, 40):
        image = Image.open(clinic / f"{number - number % 2}.png")
        x, y, width, height = box_of(read_mask(clinic / f"{number}-mask.png", clinic / f"{number}.png"))
        roi = f"{x},{y},{width},{height}"
        if number % 2:
            patch = Image.open(clinic / f"{number}.png").crop((x, y, x + width, y + height)).resize((20, 20))
            image.paste(patch)
            roi = "0,0,20,20"
        image.save(tmp_path / f"{number}.png")
        rows.append(
            {"patient": str(number), "image": f"{number}.png", "label": ("clear", "cloudy")[number % 2], "roi": roi}
        )
    write_rows(tmp_path / "cases.csv", rows)
    view = replace(bundle.manifest.views["cyst"], locator=None)
    blind = replace(bundle, manifest=replace(bundle.manifest, views={"cyst": view}), locators={})
    located, given = (recalibrate(each, tmp_path / "cases.csv").site.main for each in (bundle, blind))
    assert located.thresholds
    assert 0 < located.calibration.clear_below < 0.8 * given.calibration.clear_below
