import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

import sonoedge
from sonoedge.cli import commands

SAMPLE, SAMPLE_BOX = Path(__file__).with_name("stored") / "phantom.png", (107, 113, 397, 267)
BLANK = np.full((80, 80), 90, np.uint8)


def test_a_box_gives_what_its_crop_gives(model, region):
    boxed = model.predict(SAMPLE, roi=SAMPLE_BOX)
    assert boxed.probabilities == model.predict(region, roi="full").probabilities
    assert boxed.probabilities == model.predict({"gallbladder": SAMPLE}, {"gallbladder": SAMPLE_BOX}).probabilities
    assert sum(boxed.probabilities.values()) == pytest.approx(1)
    assert np.shape(boxed.members) == (5, 2)
    assert json.loads(json.dumps(boxed.to_dict()))["images"][0]["box"] == list(SAMPLE_BOX)


def test_the_heatmap_covers_the_crop(model, region):
    (image,) = model.predict(region, roi="full").images
    assert image.heatmap.shape == (region.height, region.width)
    assert 0 <= image.heatmap.min() < 0.9 < image.heatmap.max() <= 1


def test_the_crop_carries_no_metadata(model, region):
    region.info["comment"] = b"a patient's name"
    assert model.predict(region, roi="full").images[0].crop.info == {}


def test_a_finished_crop_of_a_photo_is_judged_as_a_photo(model, region):
    for given in (region, sonoedge.Clip([region])):
        assert model.predict(given, "full", source="photo").images[0].source == "photo"


@pytest.mark.parametrize("orientation", [1, 6])
def test_so_is_a_close_up_whose_file_records_an_exposure(model, phantom, tmp_path, orientation):
    exif = Image.Exif()
    exif[0x0112], exif[0x8769] = orientation, {0x829A: 0.02}
    phantom.rotate(90 * (orientation == 6), expand=True).save(tmp_path / "close.jpg", exif=exif.tobytes())
    assert model.predict(tmp_path / "close.jpg", SAMPLE_BOX).images[0].source == "photo"


def test_a_negative_is_withheld_if_the_check_refuses_a_moved_box(scripted, region):
    model, scores = scripted(), iter([-1, -1, 0.1, -1, -1])
    model.manifest = replace(model.manifest, calibration=replace(model.manifest.calibration, box_moves=True))
    model.run = lambda tensor: scripted([9, 0], wrong_input=next(scores)).run(tensor)
    assert [reason.code for reason in model.predict(region, "full").reasons] == ["depends_on_box"]


def test_each_image_may_have_its_own_box(model, region):
    both = model.predict([SAMPLE, ImageOps.mirror(region)], roi=[SAMPLE_BOX, "full"])
    alone = [model.predict(image, roi="full").members for image in (region, ImageOps.mirror(region))]
    assert both.members == pytest.approx(np.mean(alone, 0))


@pytest.mark.parametrize(
    ("logits", "outcome", "label", "codes"),
    [
        ([0, 50], "confident", "ba", []),
        ([5, 0], "confident", "non_ba", []),
        ([2, 0], "uncertain", None, ["cannot_rule_out"]),
        ([np.nan, 0], "unusable", None, ["invalid_output"]),
        ([np.inf, 0], "unusable", None, ["invalid_output"]),
    ],
)
def test_outcomes(scripted, region, logits, outcome, label, codes):
    result = scripted(logits).predict(region, roi="full")
    assert (result.outcome, result.label, [reason.code for reason in result.reasons]) == (outcome, label, codes)
    assert result.advice


@pytest.mark.parametrize(("image", "roi", "code"), [(BLANK, "full", "blank"), (SAMPLE, (200, 200, 9, 90), "too_small")])
def test_an_empty_region_is_unusable(model, image, roi, code):
    result = model.predict(image, roi)
    assert (result.outcome, result.reasons[0].code) == ("unusable", code)
    assert result.probabilities is result.uncertainty is result.members is result.images[0].heatmap is None


@pytest.mark.parametrize(
    ("score", "code"),
    [
        (0.1, "wrong_input"),
        (np.nan, "invalid_output"),
        ([0.1, 0.2, -1, -1], "box_too_tight"),
        ([-1, -1, 0.2, 0], "box_too_loose"),
        ([-1, -1, -1, 0.1], "turned"),
    ],
)
def test_wrong_input_overrules_sure_logits(scripted, region, score, code):
    result = scripted([0, 50], wrong_input=score).predict(region, roi="full")
    assert (result.outcome, result.reasons[0].code) == ("unusable", code)


@pytest.mark.parametrize("grains", [4, 12, 60, 300])
def test_noise_is_never_answered(model, grains):
    for noise in np.random.default_rng(grains).integers(0, 256, (25, grains, grains), np.uint8):
        assert model.predict(Image.fromarray(noise).resize((300, 300), 3), "full").outcome != "confident"


def test_an_unusable_image_is_left_out_and_named(model, region):
    result = model.predict([BLANK, region], roi="full")
    assert result.probabilities == model.predict(region, roi="full").probabilities
    assert [(image.name, len(image.reasons)) for image in result.images] == [("image 1", 1), ("image 2", 0)]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((SAMPLE,), "needs a box around the gallbladder"),
        (([], "full"), "No image"),
        (([SAMPLE] * 3, [SAMPLE_BOX] * 2), "2 boxes for 3 images"),
        (({"cord": SAMPLE}, "full"), "Its views: gallbladder"),
        ((SAMPLE, "full", {"ggt": 93}), "no clinical values"),
        ((SAMPLE, "full", None, "camera"), '"photo" or "export"'),
    ],
)
def test_a_wrong_call_says_what_to_do(model, arguments, cause):
    with pytest.raises(sonoedge.InputError, match=cause):
        model.predict(*arguments)


@pytest.mark.parametrize("backend", ["onnx", "tflite"])
def test_threads_may_share_a_model(backend, region):
    model = sonoedge.load(backend=backend, threads=1)
    views = [region.rotate(angle) for angle in range(-12, 12)]

    def predict(view):
        return model.predict(view, "full").members

    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(predict, views))
    assert together == list(map(predict, views))
    assert len(set(map(str, together))) > len(views) / 2


@pytest.mark.parametrize("roi", [SAMPLE_BOX, "full"])
def test_each_file_is_opened_once(model, phantom, tmp_path, monkeypatch, roi):
    """The large JPEG is decoded small in case it is a photo, and then in full."""
    paths, opened, open_path = [tmp_path / "scan.png", tmp_path / "large.jpg"], [], Path.open
    phantom.save(paths[0])
    phantom.resize((1600, 1200)).save(paths[1])
    monkeypatch.setattr(Path, "open", lambda path, *mode: opened.append(path) or open_path(path, *mode))
    result = model.predict(paths, [roi, (250, 250, 1000, 700)])
    assert [image.name for image in result.images] == list(map(str, paths))
    assert [path for path in opened if path in paths] == paths


def test_predicting_loads_nothing_heavy():
    photo = str(commands.SAMPLE), commands.SAMPLE_BOX
    script = f"import sys, sonoedge; sonoedge.load().predict(*{photo!r}); print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "onnxruntime" in loaded
    assert not loaded & {"torch", "cv2", "kivy", "scipy", "pydantic", "click", "rich"}
