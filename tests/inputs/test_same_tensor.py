import numpy as np
import pytest
from PIL import Image

import sonoedge
from sonoedge_export.data.cases import cases_of
from sonoedge_export.data.dataset import load_dataset
from sonoedge_export.data.loader import CaseLoader
from sonoedge_export.recipe import Recipe
from sonoedge_export.workflows.export import sample

RECIPE = """
name = "stripes"
classes = ["non_ba", "ba"]
network = { timm = "resnet18" }
views.gallbladder = { size = [60, 60], mean = [0.5], std = [0.25] }
data = { cases = "cases.csv" }
"""


@pytest.mark.parametrize("suffix", ["png", "jpg"])
def test_one_pixel_stripes_give_one_tensor_in_training_int8_calibration_and_the_sdk(tmp_path, suffix):
    across = np.arange(251)
    stripes = np.tile(across % 2 * 120 + across // 2, (203, 1)).astype(np.uint8)  # on a ramp, or they would be blank
    Image.fromarray(stripes).save(image := tmp_path / f"stripes.{suffix}", quality=95)
    (tmp_path / "cases.csv").write_text(f'patient,image,label,roi\na,{image.name},ba,"11,10,227,187"')
    (tmp_path / "recipe.toml").write_text(RECIPE)
    recipe = Recipe.read(tmp_path / "recipe.toml")
    (training,) = load_dataset(cases_of(recipe), CaseLoader.of_recipe(recipe)).feeds
    (calibration,) = sample(cases_of(recipe), recipe).feeds

    model, fed = sonoedge.load(threads=1), []
    graph, model.run = model.run, lambda tensor: fed.append(tensor) or graph(tensor)
    model.predict(image, (11, 10, 227, 187))

    assert np.array_equal(training, fed[0])
    assert np.array_equal(calibration, fed[0])
    assert np.abs(fed[0][0, ..., 0] - (60 + np.linspace(12, 236, 60) / 2)).max() < 9  # the ramp, and no aliases
