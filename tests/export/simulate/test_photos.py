import json
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import sonoedge
from sonoedge.bundle import Bundle
from sonoedge.decision import softmax
from sonoedge.screen import geometry
from sonoedge.screen.upright import turn_of
from sonoedge_export.data.cases import cases_of, in_split
from sonoedge_export.data.dataset import load_dataset
from sonoedge_export.data.loader import CaseLoader
from sonoedge_export.data.photos import Shown, take_photo, with_photos
from sonoedge_export.networks.ensemble import load_ensemble
from sonoedge_export.recipe import Recipe
from sonoedge_export.simulate.library import Library
from sonoedge_export.simulate.photo import Conditions, photograph
from sonoedge_export.simulate.scene import aim
from sonoedge_export.simulate.vendor import Screen, make_screen
from sonoedge_export.workflows import train

SIZE = 800, 600


@pytest.mark.parametrize("seed", range(4))
def test_the_truth_is_exact(seed):
    pixels = np.zeros((600, 800, 3), np.uint8)
    pixels[240:260, 590:610] = 255
    photo = photograph(np.random.default_rng(seed), Screen(pixels), SIZE, Conditions(fill=0.6, tilt=30, veil=5))
    wanted = geometry.transform_points(photo.homography, np.array([600 / 800, 250 / 600]))
    left, top = wanted.astype(int) - 20
    rows, columns = np.nonzero(photo.pixels[top : top + 40, left : left + 40].mean(2) > 128)
    assert (columns.mean() + 0.5 + left, rows.mean() + 0.5 + top) == pytest.approx(wanted, abs=0.5)


@pytest.mark.parametrize("aspect", [0.6, 4 / 3, 16 / 9])
@pytest.mark.parametrize("tilt", [0, 25, 45])
def test_the_true_aspect_and_tilt_are_recovered(aspect, tilt):
    random = np.random.default_rng(0)
    poses = [geometry.pose(aim(random, aspect, SIZE, 1, tilt, np.full(2, 0.5)), SIZE) for _ in range(15)]
    assert np.median([abs(pose.aspect / aspect - 1) for pose in poses]) < 0.03
    assert np.median([pose.tilt for pose in poses]) == pytest.approx(tilt, abs=10)


def test_ordinary_photos_are_located():
    random, misses = np.random.default_rng(0), []
    for _ in range(40):
        photo = photograph(
            random, make_screen(random, SIZE, Library()), SIZE, replace(Conditions.ordinary(random), fill=0.7)
        )
        scan = sonoedge.find_scan(photo.pixels)
        misses.append(np.abs(scan.display - photo.corners()).max() if scan.area and scan.display else np.inf)
    assert np.quantile(misses, 0.6) < 0.02 * SIZE[0]


def outcomes(quarters, display, count):
    """Of ordinary photos, turned clockwise."""
    random, found = np.random.default_rng(quarters), Counter()
    for _ in range(count):
        photo = photograph(random, make_screen(random, display, Library()), SIZE, Conditions.ordinary(random))
        glass = sonoedge.find_scan(np.rot90(photo.pixels, -quarters), source="photo").plane
        turn = turn_of(glass.homography)
        found["refused" if glass.on_its_side else "upright" if turn == quarters else "wrong" if turn else "left"] += 1
    return found


@pytest.mark.parametrize("display", [SIZE, SIZE[::-1]], ids=["monitor", "tablet"])
def test_upright_photos_are_left_alone(display):
    assert outcomes(0, display, 25) == {"upright": 25}


@pytest.mark.parametrize(("quarters", "least"), [(1, 10), (2, 3), (3, 10)])
def test_turned_photos_are_set_upright_and_seldom_wrongly(quarters, least):
    found = outcomes(quarters, SIZE, 20)
    assert found["upright"] >= least
    assert found["wrong"] <= 1


def test_cases_may_be_photos_themselves(trained, tmp_path):
    case, loader = cases_of(trained)[0], CaseLoader.of_recipe(trained)
    shown = Shown(*loader.in_context(case), loader.extractors[case.view].view)
    photo = take_photo(np.random.default_rng(1), shown, 22, Conditions(tilt=30, veil=90))
    Image.fromarray(photo.pixels).save(tmp_path / "photo.png")
    (tensors,) = load_dataset([case, replace(case, image=tmp_path / "photo.png", roi=photo.box)], loader).feeds
    assert np.corrcoef(tensors.reshape(2, -1))[0, 1] > 0.85
    assert tensors[1].min() < 60


def test_the_card_holds_what_evaluate_measures_on_photos(exported, trained, command):
    photos = json.loads(command("evaluate", trained.data.cases, "--model", exported, "--photos", "--json").stdout)[
        "photos"
    ]
    assert 0 < photos["probability_change"] < 0.3
    assert photos["image"]["unusable"] == sum(photos["reasons"].values()) < photos["image"]["count"] / 4
    assert f"probability |  | {photos['probability_change']:.3f} |" in Bundle.read(exported).card


def test_a_photo_to_train_on_shows_its_own_image(trained):
    loader = CaseLoader.of_recipe(trained)
    dataset = with_photos(load_dataset(cases_of(trained)[:8], loader), loader, 1)
    likeness = np.corrcoef(dataset.photos.reshape(8, -1), dataset.images[0].reshape(8, -1))[:8, 8:]
    assert likeness.argmax(1).tolist() == list(range(8))
    assert 0.7 < np.median(likeness.diagonal()) < 0.999


def test_training_through_photos_steadies_the_answers(lab, trained, changed, tmp_path, monkeypatch):
    """Bands of flicker stand in for photos, which move so small a network too little to tell from chance."""

    def banded(images):
        return (images * np.resize([1, 1, 0.4, 0.4], images.shape[1])[:, None, None]).astype(np.uint8)

    monkeypatch.setattr(train, "with_photos", lambda given, *_: replace(given, photos=banded(*given.images)[:, None]))
    recipe = changed(Recipe.read(lab / "recipe.toml"), training={"photos": 1, "folds": 2})
    through = Recipe.read(train.train_ensemble(recipe, tmp_path).recipe)
    (clean,) = load_dataset(in_split(cases_of(trained), "test"), CaseLoader.of_recipe(trained)).images

    def change(recipe):
        before, after = (softmax(load_ensemble(recipe).score(each)).mean(1) for each in (clean, banded(clean)))
        return np.abs(before - after).mean() / before[:, 1].std()

    assert change(through) < 0.5 * change(trained)
