"""The shipped bundle on real patients. These guard against a broken file; they chose nothing."""

import json
import re
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pytest

import sonoedge
from sonoedge.bundle import EMBEDDED, Bundle
from sonoedge.decision import softmax
from sonoedge_export import formats
from sonoedge_export.data.cases import in_split, read_cases
from sonoedge_export.data.dataset import load_dataset
from sonoedge_export.data.loader import CaseLoader
from sonoedge_export.data.scores import score
from sonoedge_export.evaluation.answers import by_image
from sonoedge_export.evaluation.measure import evaluate

BUNDLE = Bundle.read(EMBEDDED)
MANIFEST = BUNDLE.manifest
INTAKE = CaseLoader.of_model(sonoedge.Model(BUNDLE))
REFERENCE = Path(__file__).parents[1] / "calibration_data/biliary_atresia"


@pytest.fixture(scope="module")
def cases(real_data):
    return read_cases(real_data / "gallbladder/cases.csv", MANIFEST.classes, MANIFEST.views)


def test_the_card_reports_what_the_model_does(cases):
    patients = evaluate(MANIFEST, "onnx", sonoedge.load().run, INTAKE, in_split(cases, "test"), "test").levels[
        "patient"
    ]
    printed = float(re.search(r"\| AUC \| ([\d.]+)", BUNDLE.card)[1])
    assert patients.metrics["auc"].value == pytest.approx(printed, abs=0.002)
    assert patients.metrics["auc"].value > 0.93


@pytest.mark.parametrize("other", ["tflite", "coreml"])
def test_the_formats_give_the_same_outcomes(cases, other):
    dataset = load_dataset([case for case in cases if case.split != "train"], INTAKE)
    scores = [score(dataset, formats.start(name, BUNDLE.graphs[name]), MANIFEST) for name in ("onnx", other)]
    both = scores[0].usable & scores[1].usable
    first, second = (by_image(each.where(both), MANIFEST) for each in scores)
    assert (first.outcomes == second.outcomes).sum() >= 0.99 * (scores[0].usable | scores[1].usable).sum()


def test_a_black_rim_does_not_hide_atresia(cases):
    model = sonoedge.load()
    dataset = load_dataset([case for case in in_split(cases, "calibration") if case.label], INTAKE)
    rimmed = replace(dataset, feeds=(np.pad(dataset.images[0][:, 1:-1, 1:-1], [(0, 0), (1, 1), (1, 1), (0, 0)]),))
    before, after = (np.nanmean(softmax(score(each, model.run, MANIFEST).logits)[..., 1]) for each in (dataset, rimmed))
    assert after > before - 0.06


def test_the_published_calibration_is_the_bundles():
    assert json.loads((REFERENCE / "calibration.json").read_text()) == asdict(MANIFEST.calibration)
