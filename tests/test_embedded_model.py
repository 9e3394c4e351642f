"""The shipped bundle on real patients. These guard against a broken file; they chose nothing."""

import json
import re
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import sonoedge
from sonoedge.bundle import EMBEDDED, Bundle
from sonoedge.decision import softmax
from sonoedge_export import formats
from sonoedge_export.data.cases import in_split, read_cases
from sonoedge_export.data.dataset import load_dataset
from sonoedge_export.data.loader import CaseLoader
from sonoedge_export.data.photos import with_rims
from sonoedge_export.data.scores import score
from sonoedge_export.evaluation.answers import by_image, by_patient
from sonoedge_export.evaluation.summary import summarise

BUNDLE = Bundle.read(EMBEDDED)
MANIFEST = BUNDLE.manifest
INTAKE = CaseLoader.of_model(sonoedge.Model(BUNDLE))
REFERENCE = Path(__file__).parents[1] / "calibration_data/biliary_atresia"


@pytest.fixture(scope="module")
def cases(real_data):
    return read_cases(real_data / "gallbladder/cases.csv", MANIFEST.classes, MANIFEST.views)


@pytest.fixture(scope="module")
def held_out(cases):
    return load_dataset([case for case in cases if case.split != "train"], INTAKE)


def test_the_card_reports_what_the_model_does(held_out):
    """The card's figures are cross-fitted, so they differ a little from those of the shipped numbers."""
    patients = summarise(by_patient(score(held_out, sonoedge.load().run, MANIFEST), MANIFEST), 1)
    for row, metric, slack in (("AUC", "auc", 0.006), ("Confident", "coverage", 0.03)):
        printed = float(re.search(rf"\| {row} \| ([\d.]+)", BUNDLE.card)[1])
        assert patients.metrics[metric].value == pytest.approx(printed, abs=slack)
    assert patients.metrics["auc"].value > 0.95


@pytest.mark.parametrize(("other", "step"), [("tflite", 1), ("coreml", 4)])  # Core ML is evaluated slowly
def test_the_formats_give_the_same_outcomes(held_out, other, step):
    some = held_out.take(range(0, len(held_out.cases), step))
    scores = [score(some, formats.start(name, BUNDLE.graphs[name]), MANIFEST) for name in ("onnx", other)]
    both = scores[0].usable & scores[1].usable
    first, second = (by_image(each.where(both), MANIFEST) for each in scores)
    assert (first.outcomes == second.outcomes).sum() >= 0.99 * (scores[0].usable | scores[1].usable).sum()


@pytest.mark.parametrize("mistake", ["on its side", "upside down", "half the box", "a third of the box"])
def test_a_mistake_clears_next_to_no_infant_with_atresia(cases, mistake):
    model, more = sonoedge.load(), set()
    for case in (case for case in in_split(cases, "test") if case.label):
        crop = Image.open(case.image).resize((180, 180), Image.Resampling.BICUBIC)
        wrong = {
            "on its side": (crop.rotate(90), "full"),
            "upside down": (crop.rotate(180), "full"),
            "half the box": (crop, (45, 45, 90, 90)),
            "a third of the box": (crop, (60, 60, 60, 60)),
        }
        if model.predict(*wrong[mistake]).label == "non_ba" != model.predict(crop, "full").label:
            more.add(case.patient)
    assert len(more) <= 1


def test_a_black_rim_does_not_hide_atresia(cases):
    model = sonoedge.load()
    dataset = load_dataset([case for case in in_split(cases, "calibration") if case.label], INTAKE)
    rimmed = with_rims(dataset)
    before, after = (np.nanmean(softmax(score(each, model.run, MANIFEST).logits)[..., 1]) for each in (dataset, rimmed))
    assert after > before - 0.06


def test_the_published_calibration_is_the_bundles():
    assert json.loads((REFERENCE / "calibration.json").read_text()) == asdict(MANIFEST.calibration)
