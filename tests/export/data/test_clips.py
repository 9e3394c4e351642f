"""A case with several rows, such as a clip, when it is shifted or photographed."""

import numpy as np
import pytest
from PIL import Image

from sonoedge_export.data import photos
from sonoedge_export.data.cases import cases_of
from sonoedge_export.data.dataset import load_dataset
from sonoedge_export.data.loader import CaseLoader
from sonoedge_export.data.scores import ScoredDataset
from sonoedge_export.evaluation.photos import compare
from sonoedge_export.evaluation.shifts import SHIFTS
from sonoedge_export.recipe import Recipe

SIDE, FRAMES = 32, 3


@pytest.fixture
def recipe(tmp_path):
    """Two clips, whose frames grow brighter."""
    noise = np.random.default_rng(0).integers(0, 60, (SIDE, SIDE), np.uint8)
    first, *rest = (Image.fromarray(noise + 50 * frame) for frame in range(1, FRAMES + 1))
    first.save(tmp_path / "clip.gif", save_all=True, append_images=rest, duration=100)
    (tmp_path / "cases.csv").write_text("patient,image,label\n1,clip.gif,a\n2,clip.gif,b")
    view = {"size": [SIDE, SIDE], "mean": [0.4], "std": [0.2], "frames": 1}
    settings = {"name": "clips", "classes": ["a", "b"], "network": {"timm": "unused"}, "views": {"organ": view}}
    return Recipe.model_validate(settings | {"data": {"cases": "cases.csv"}}, context=tmp_path)


def regions_of(recipe, cut=None):
    return load_dataset(cases_of(recipe), CaseLoader.of_recipe(recipe), cut)


def test_a_shift_changes_every_chosen_frame(recipe):
    shifted = regions_of(recipe, SHIFTS["gain x0.7"])
    assert shifted.from_clip.tolist() == [True] * 2 * FRAMES
    assert shifted.images[0] == pytest.approx(0.7 * regions_of(recipe).images[0], abs=1)


def test_each_frame_learns_from_photos_of_itself(recipe, monkeypatch):
    monkeypatch.setattr(photos, "Parallel", lambda *_, **__: lambda jobs: [given[0].image for _, given, _ in jobs])
    dataset = photos.with_photos(regions_of(recipe), CaseLoader.of_recipe(recipe), 1)
    assert np.array_equal(dataset.photos, dataset.images[0][..., 0])


def test_only_refused_photos_are_counted_as_wrong_input(recipe):
    scores = ScoredDataset(regions_of(recipe), np.random.default_rng(0).normal(size=(2 * FRAMES, 1, 2)))
    assert compare(recipe.manifest_for(1), None, scores, scores, scores).reasons == {}
    assert compare(recipe.manifest_for(1), None, scores, scores.take([0, FRAMES]), scores).probability_change == 0
