from dataclasses import is_dataclass, replace

import pytest

from sonoedge_export.data.dataset import load_dataset
from sonoedge_export.recipe import Recipe
from sonoedge_export.simulate.cohort import write_cohort
from sonoedge_export.workflows.export import export_bundle
from sonoedge_export.workflows.train import train_ensemble

NETS = """
from torch import nn

def block(before, after):
    return nn.Conv2d(before, after, 3, 2, 1, bias=False), nn.BatchNorm2d(after), nn.ReLU()

def build(outputs=2):
    pool = nn.AdaptiveAvgPool2d(1), nn.Flatten()
    return nn.Sequential(*block(1, 8), *block(8, 16), *block(16, 32), *pool, nn.Linear(32, outputs))
"""

RECIPE = """
name = "tiny <b>"
classes = ["normal", "shrunken"]
positive = "shrunken"

[network]
factory = "nets.py:build"

[views.gallbladder]
size = [32, 32]
mean = [0.0]
std = [1.0]
standardise = true

[data]
cases = "cases.csv"

[training]
folds = 3
epochs = 20
learning_rate = 1e-2
augmentation = 0.3

[compact]
factory = "nets.py:build"
options = { outputs = 6 }
epochs = 40
learning_rate = 1e-2
augmentation = 0.3

[decision]
sensitivity = 0.9

# With under a hundred calibration images, a single one moves these by more than the defaults allow.
[gate]
outcomes_changed = 0.05
compact_auc_lost = 0.03
"""


@pytest.fixture(scope="session")
def lab(tmp_path_factory):
    """A folder with phantoms, a network's code and a recipe."""
    folder = tmp_path_factory.mktemp("lab é")
    write_cohort(folder, 280)
    (folder / "nets.py").write_text(NETS)
    (folder / "recipe.toml").write_text(RECIPE)
    return folder


@pytest.fixture(scope="session")
def trained(lab):
    """The recipe that training wrote."""
    return Recipe.read(train_ensemble(Recipe.read(lab / "recipe.toml"), lab / "run").recipe)


@pytest.fixture(scope="session")
def exported(lab, trained):
    export_bundle(trained, ["onnx", "tflite", "coreml"], "int8").bundle.write(lab / "model.sono")
    return lab / "model.sono"


@pytest.fixture
def perfect_camera(monkeypatch):
    """Each simulated photo is the clean image itself. Real simulation takes a quarter of a second each."""
    monkeypatch.setattr("sonoedge_export.calibration.trials.redrawn_photos", load_dataset)
    monkeypatch.setattr("sonoedge_export.evaluation.measure.photographed", load_dataset)


@pytest.fixture
def no_wrong_input_check(monkeypatch):
    """Fitting it takes longer than the rest of a small export."""
    monkeypatch.setattr("sonoedge_export.workflows.export._wrong_input_checks", lambda *_: [])


@pytest.fixture(scope="session")
def changed():
    """Copies a recipe, with some settings of its sections replaced."""

    def change(recipe, **sections):
        updates = {}
        for name, values in sections.items():
            section = getattr(recipe, name)
            updates[name] = replace(section, **values) if is_dataclass(section) else section.model_copy(update=values)
        return recipe.model_copy(update=updates)

    return change
