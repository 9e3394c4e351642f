"""The shipped bundle on real patients. These guard against a broken file; they chose nothing."""

import json
import re
from dataclasses import asdict
from pathlib import Path

import pytest

import sonoedge
from sonoedge.bundle import EMBEDDED, Bundle
from sonoedge_export import formats
from sonoedge_export.calibration import fit_calibration
from sonoedge_export.cases import in_split, read_cases
from sonoedge_export.evaluation.answers import by_image
from sonoedge_export.evaluation.measure import evaluate
from sonoedge_export.recipe import Recipe
from sonoedge_export.regions import load_regions

BUNDLE = Bundle.read(EMBEDDED)
MANIFEST = BUNDLE.manifest
REFERENCE = Path(__file__).parents[1] / "calibration_data/biliary_atresia"


@pytest.fixture(scope="module")
def cases(real_data):
    return read_cases(real_data / "gallbladder/cases.csv", MANIFEST.classes, "gallbladder")


def test_the_card_reports_what_the_model_does(cases):
    patients = evaluate(MANIFEST, "onnx", sonoedge.load().run, in_split(cases, "test"), "test").levels["patient"]
    printed = float(re.search(r"\| AUC \| ([\d.]+)", BUNDLE.card)[1])
    assert patients.metrics["auc"].value == pytest.approx(printed, abs=0.002)
    assert patients.metrics["auc"].value > 0.93


@pytest.mark.parametrize("other", ["tflite", "coreml"])
def test_the_formats_give_the_same_outcomes(cases, other):
    regions = load_regions([case for case in cases if case.split != "train"], MANIFEST.views["gallbladder"])
    logits = (regions.logits(formats.start(name, BUNDLE.graphs[name]), name) for name in ("onnx", other))
    first, second = (by_image(each, regions, MANIFEST.calibration, MANIFEST.positive_index) for each in logits)
    assert (first.outcomes == second.outcomes).mean() >= 0.99


def test_the_calibration_is_the_one_that_the_shipped_graph_gives(cases):
    regions = load_regions(in_split(cases, "calibration"), MANIFEST.views["gallbladder"])
    logits = regions.logits(sonoedge.load().run, "Predicting")
    targets = Recipe.read(REFERENCE / "recipe.toml").decision
    fitted = fit_calibration(logits, regions.labels, regions.exams, MANIFEST.classes, MANIFEST.positive_index, targets)
    for name, value in asdict(fitted).items():
        assert getattr(MANIFEST.calibration, name) == pytest.approx(value, rel=0.05, abs=0.005)


def test_the_published_calibration_is_the_bundles():
    assert json.loads((REFERENCE / "calibration.json").read_text()) == asdict(MANIFEST.calibration)
