"""A model that reads brightness drifts on photos, as a camera changes it. Photos then need a stricter threshold."""

import numpy as np
import pytest
import torch
from PIL import Image

from sonoedge.spreadsheet import write_rows
from sonoedge_export.recipe import Recipe
from sonoedge_export.simulate.phantom import make_phantom
from sonoedge_export.workflows.export import export_bundle
from sonoedge_export.workflows.recalibrate import recalibrate

NETS = """
from torch import nn

def build():
    return nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(1, 2))
"""
LEVELS = {"well": 60, "ill": 90}  # the mean inside the box


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("brightness"), []
    for patient, label in enumerate([*LEVELS] * 12):
        image, (x, y, width, height) = make_phantom(patient, shrunken=False)
        pixels = np.asarray(image.convert("L"))
        gain = LEVELS[label] / pixels[y : y + height, x : x + width].mean()
        Image.fromarray((pixels * gain).clip(0, 255).astype(np.uint8)).save(folder / f"{patient}.png")
        rows.append(
            {"patient": str(patient), "image": f"{patient}.png", "label": label, "roi": f"{x},{y},{width},{height}"}
        )
    write_rows(folder / "cases.csv", rows)
    (folder / "nets.py").write_text(NETS)
    torch.save({"2.weight": torch.tensor([[0.0], [3.0]]), "2.bias": torch.zeros(2)}, folder / "weights.pt")
    settings = {
        "name": "brightness",
        "classes": [*LEVELS],
        "positive": "ill",
        "network": {"factory": "nets.py:build", "checkpoints": ["weights.pt"]},
        "views": {"gallbladder": {"size": [32, 32], "mean": [0.3], "std": [0.1]}},
        "data": {"cases": "cases.csv", "held_out": True},
        "decision": {"sensitivity": 0.9},
    }
    return Recipe.model_validate(settings, context=folder)


@pytest.fixture(scope="module")
def drifting(recipe):
    return export_bundle(recipe, ["onnx"], "fp32").bundle


def test_export_sets_a_lower_threshold_for_photos(drifting):
    fitted = drifting.manifest.calibration
    assert 0 < fitted.clear_photos_below < 0.5 * fitted.clear_below


def test_calibrate_sets_it_from_its_own_photos(drifting, recipe, request):
    fitted = recalibrate(drifting, recipe.data.cases).bundle.manifest.calibration
    assert 0 < fitted.clear_photos_below < 0.5 * fitted.clear_below
    request.getfixturevalue("perfect_camera")
    steady = recalibrate(drifting, recipe.data.cases).bundle.manifest.calibration
    assert steady.clear_photos_below == steady.clear_below == fitted.clear_below
