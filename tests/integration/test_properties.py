"""What must hold of the geometry and of the decision, for any input."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image

import sonoedge.decision
from sonoedge import InputError
from sonoedge.manifest import Calibration, Manifest, Text, View, Vote
from sonoedge.manifest.inputs import RESIZES
from sonoedge.preprocess import coverage, locate, to_tensor
from sonoedge.screen import geometry
from sonoedge.screen.geometry import SQUARE, WHOLE

SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=50)
SHARE = st.floats(0, 1)
SIZES = st.tuples(st.integers(1, 300), st.integers(1, 300))


@st.composite
def displays(draw):
    """A rectangle seen from the side, with its corners in order."""
    skew = draw(arrays(float, (4, 2), elements=st.floats(-0.12, 0.12)))
    return (SQUARE + skew + draw(st.floats(-1, 1))) * draw(st.floats(20, 8000)) * [1.3, 1]


@SEEDED
@given(displays(), st.permutations(range(4)))
def test_corners_in_any_order_give_the_same_unmirrored_view(corners, order):
    assert np.array_equal(geometry.order_corners(corners[order]), corners)


@SEEDED
@given(displays(), arrays(float, (5, 2), elements=st.floats(0.01, 0.99)))
def test_a_homography_meets_its_corners_and_carries_points_there_and_back(corners, points):
    homography = geometry.fit_homography(SQUARE, corners)
    carried = geometry.transform_points(homography, points)
    assert geometry.transform_points(homography, SQUARE) == pytest.approx(corners, abs=0.01)
    assert geometry.transform_points(np.linalg.inv(homography), carried) == pytest.approx(points, abs=1e-6)
    assert geometry.within(homography, carried).all()


@SEEDED
@given(SIZES, st.tuples(*[st.floats(-50, 300) | st.floats()] * 4), SHARE)
def test_a_box_is_refused_or_lies_inside_and_its_margin_around_it(size, roi, margin):
    try:
        box = locate(roi, size, "it")
    except InputError:
        return
    bounds = geometry.part_of(WHOLE, size, box)
    wider = geometry.to_box(geometry.widen(bounds, margin, WHOLE), size)
    assert geometry.to_box(bounds, size) == box
    for axis, side in enumerate(size):
        assert 0 <= wider[axis] <= box[axis] < box[axis] + box[axis + 2] <= wider[axis] + wider[axis + 2] <= side


@SEEDED
@given(SIZES, st.tuples(st.integers(8, 64), st.integers(8, 64)), st.sampled_from(RESIZES), st.integers(0, 255))
def test_any_region_fills_its_tensor_with_its_own_pixels(size, sides, resize, level):
    view = View(*sides, 3, resize, short_side=max(sides))
    assert np.array_equal(to_tensor(Image.new("L", size, level), view), np.full((*sides, 3), level))
    left, top, right, bottom = coverage(size, view)
    assert max(left, top) <= 0.5 <= min(right, bottom)


def decide(logits, calibration, positive, share):
    classes, views = list("abcd"[: logits.shape[2]]), {"organ": View(8, 8, 1)}
    manifest = Manifest("m", "1", classes, classes[positive], 1, views, calibration, {}, Text(), vote=Vote(share))
    return sonoedge.decision.decide(manifest, sonoedge.decision.Evidence(logits))


@st.composite
def exams(draw):
    """The arguments of `decide`."""
    classes = draw(st.integers(2, 4))
    shape = (*draw(array_shapes(min_dims=2, max_dims=2, max_side=5)), classes)
    logits = draw(arrays(np.float32, shape, elements=st.floats(-8, 8, width=32) | st.floats(-65504, 65504, width=32)))
    offsets = draw(st.lists(st.floats(-3, 3), min_size=classes, max_size=classes))
    calibration = Calibration(draw(st.floats(0.05, 20)), offsets, draw(SHARE), draw(SHARE))
    return logits, calibration, draw(st.integers(0, classes - 1)), draw(st.none() | st.floats(0.01, 1))


@SEEDED
@given(exams(), st.randoms(use_true_random=False))
def test_a_decision_is_a_distribution_whatever_the_order_of_the_images(exam, random):
    logits, *rules = exam
    decision, shuffled = decide(*exam), decide(logits[random.sample(range(len(logits)), len(logits))], *rules)
    assert (decision.probabilities >= 0).all()
    assert decision.probabilities.sum() == pytest.approx(1)
    assert 0 <= decision.uncertainty <= 1
    assert shuffled.probabilities == pytest.approx(decision.probabilities, abs=1e-9)


@SEEDED
@given(exams())
def test_no_patient_with_a_confidently_positive_image_is_cleared(exam):
    logits, calibration, positive, share = exam
    logits[1:, :, positive] = -50  # however negative the others are
    logits[0, :, positive] = logits[0].max() + 5
    calibration = replace(calibration, clear_below=1.0, max_uncertainty=max(calibration.max_uncertainty, 0.9))
    alone, pooled = (decide(given, calibration, positive, share) for given in (logits[:1], logits))
    assume(alone.top == positive and not alone.codes)
    assert pooled.top == positive or pooled.codes


@SEEDED
@given(exams(), SHARE, SHARE)
def test_stricter_or_inherited_numbers_never_make_an_answer_confident(exam, first, second):
    logits, usual, *rules = exam
    strict = replace(usual, max_uncertainty=usual.max_uncertainty * first, clear_below=usual.clear_below * second)
    for changed in (strict, replace(usual, inherited=strict)):
        assert decide(logits, changed, *rules).codes or not decide(*exam).codes


@SEEDED
@given(exams(), st.sampled_from([np.nan, np.inf]))
@pytest.mark.filterwarnings("ignore:invalid value")
def test_a_logit_that_is_no_number_is_never_confident(exam, broken):
    exam[0][-1, -1, -1] = broken
    assert decide(*exam).codes
