"""Boxes, and the rules for resizing a region."""

import numpy as np
import pytest
from PIL import Image

from sonoedge import ImageResult, InputError
from sonoedge.manifest import View
from sonoedge.preprocess import BICUBIC, BILINEAR, coverage, locate, parse_roi, to_tensor
from sonoedge.regions.quality import crop_codes

PAD, CROP = View(32, 32, 1, "pad"), View(28, 28, 1, "crop", short_side=32)
NOISE = np.random.default_rng(0).integers(0, 256, (50, 91), np.uint8)


def test_padding_repeats_the_edge_to_a_square():
    square = Image.fromarray(np.pad(NOISE, [(20, 21), (0, 0)], "edge"))
    assert np.array_equal(to_tensor(Image.fromarray(NOISE), PAD)[..., 0], square.resize((32, 32), BILINEAR))


def test_cropping_scales_the_short_side_and_keeps_the_middle():
    wanted = np.asarray(Image.fromarray(NOISE).resize((58, 32), BILINEAR), int)[2:30, 15:43]
    assert np.abs(to_tensor(Image.fromarray(NOISE), CROP)[..., 0] - wanted).max() <= 1


@pytest.mark.parametrize("view", [View(32, 32, 1), PAD, CROP])
def test_a_heatmap_lies_where_its_evidence_does(view):
    pixels = np.zeros((60, 150), np.uint8)
    pixels[10:20, 85:95] = 255
    crop = Image.fromarray(pixels)
    evidence = to_tensor(crop, view)[..., 0].astype(np.float32)
    heatmap = ImageResult(
        "", "", "export", (0, 0, 150, 60), None, crop, (), evidence, coverage(crop.size, view)
    ).heatmap
    assert np.argwhere(heatmap > 0.5).mean(0) == pytest.approx([14.5, 89.5], abs=1)


@pytest.mark.parametrize("rule", ["stretch", "stretch_crop"])
@pytest.mark.parametrize(("shape", "first"), [((150, 50), (50, 32)), ((68, 50), (32, 68)), ((69, 50), (50, 32))])
def test_every_pillow_takes_the_axes_in_the_specified_order(rule, shape, first):
    region = Image.fromarray(np.random.default_rng(0).integers(0, 2, shape, np.uint8) * 255)
    wanted = region.resize(first, BICUBIC).resize((32, 32), BICUBIC)
    assert np.array_equal(to_tensor(region, View(32, 32, 1, rule, 32, interpolation="bicubic"))[..., 0], wanted)


def test_shrinking_is_anti_aliased():
    stripes = np.tile(np.array([0, 255], np.uint8), (601, 301))[:, :601]
    assert np.abs(to_tensor(Image.fromarray(stripes), View(60, 60, 1)) - 127.5).max() < 4


@pytest.mark.parametrize("text", ["1,2,30.5,40", " 1, 2, 30.5, 40", "(1,2,30.5,40)", "1 2 30.5 40", "1;2;30,5;40"])
def test_boxes_as_people_type_them(text):
    assert parse_roi(text) == (1, 2, 30.5, 40)


@pytest.mark.parametrize(("roi", "box"), [("full", (0, 0, 100, 80)), ((-10, 60, 50, 40), (0, 60, 40, 20))])
def test_a_box_is_clipped(roi, box):
    assert locate(roi, (100, 80), "scan") == box


@pytest.mark.parametrize(
    "roi", [(90, 70, 50, 50), (0, 0, 0, 9), (0.1, 0.1, 0.5, 0.5), (1, 2, 3), (np.nan, 0, 9, 9), "1234", "all", 5]
)
def test_a_bad_box_is_refused(roi):
    with pytest.raises(InputError, match="box"):
        locate(roi, (100, 80), "scan")


@pytest.mark.parametrize("shape", [(1, 1), (2, 9), (60, 60), (112, 40)])
def test_a_crop_is_blank_just_when_its_levels_hardly_spread(shape):
    random = np.random.default_rng(0)
    for spread in random.uniform(0, 4, 50):
        levels = random.normal(100, spread, shape).astype(np.uint8)
        levels[len(levels) // 5] += random.integers(0, 30, dtype=np.uint8)
        assert (crop_codes((0, 0, 99, 99), levels[..., None]) == ["blank"]) == (levels.std() < 2)
