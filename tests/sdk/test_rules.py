"""The papers' rules for resizing a region and for counting a patient's images."""

import numpy as np
import pytest
from PIL import Image

from sonoedge import ImageResult
from sonoedge.manifest import Calibration, View
from sonoedge.preprocess import BILINEAR, coverage, to_tensor

PLAIN = Calibration(1.0, [0.0, 0.0], 0.9, 0.5)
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


@pytest.mark.parametrize(
    ("positive", "negative", "share", "vote", "confident"),
    [
        (1, 1, None, None, True),
        (1, 1, 0.5, 1, False),  # a tie is positive
        (1, 2, 0.5, 0, True),
        (3, 27, 0.1, 1, False),
        (2, 28, 0.1, 0, True),
    ],
)
def test_a_vote_against_the_pooled_probability_withholds_the_answer(judge, positive, negative, share, vote, confident):
    decision = judge(np.log([[[0.45, 0.55]]] * positive + [[[0.99, 0.01]]] * negative), PLAIN, 1, share)
    assert (decision.top, decision.vote, not decision.codes) == (0, vote, confident)
