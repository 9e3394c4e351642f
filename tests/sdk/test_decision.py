from dataclasses import replace

import numpy as np
import pytest

from sonoedge.decision import uncertainty
from sonoedge.manifest import Calibration

PLAIN = Calibration(1.0, [0.0, 0.0], max_uncertainty=0.8, clear_below=0.2)


def images(*risks):
    """One member, giving the positive class these probabilities."""
    return np.log([[[1 - risk, risk]] for risk in risks])


def test_probabilities_are_averaged_before_the_temperature_and_offset(judge):
    logits = np.log([[[0.9, 0.1], [0.5, 0.5]]])
    decision = judge(logits, replace(PLAIN, temperature_single=2.0, offsets=[0.0, np.log(2)]), 1)
    assert decision.probabilities[1] == pytest.approx(2 * 0.3**0.5 / (0.7**0.5 + 2 * 0.3**0.5))
    assert decision.members == pytest.approx(np.array([[0.9, 0.1], [0.5, 0.5]]))


def test_any_number_of_images_has_one_scale(judge):
    calibration = replace(PLAIN, temperature_single=0.5)
    for risks in ([0.8], [0.8] * 5, [0.7, 0.9]):
        assert judge(images(*risks), calibration, 1).probabilities[1] == pytest.approx(0.64 / 0.68)


def test_a_refused_picture_can_withhold_a_negative_but_never_give_one(judge):
    assert judge(images(0.1), PLAIN, 1, refused=list(images(0.5))).codes == ("cannot_rule_out",)
    assert judge(images(0.1), PLAIN, 1, refused=list(images(0.2))).codes == ()
    assert judge(images(0.22), PLAIN, 1, refused=list(images(0.01))).codes == ("cannot_rule_out",)


def test_a_photo_has_its_own_threshold(judge):
    calibration = replace(PLAIN, clear_photos_below=0.05)
    assert judge(images(0.1), calibration, 1).codes == ()
    assert judge(images(0.1), calibration, 1, from_photo=True).codes == ("cannot_rule_out",)


def test_only_a_would_be_negative_pays_for_moving_the_box(judge):
    calibration, steady, shaky = replace(PLAIN, box_moves=True), images(0.1, 0.19).copy, images(0.1, 0.21).copy
    assert judge(images(0.1), calibration, 1, moved=[steady]).codes == ()
    assert judge(images(0.1), calibration, 1, moved=[shaky]).codes == ("depends_on_box",)
    assert judge(images(0.1, 0.15), calibration, 1, moved=[shaky, shaky]).codes == ("depends_on_box",)
    assert judge(images(0.1, 0.15), calibration, 1, moved=[shaky, steady]).codes == ()
    assert judge(images(0.99), calibration, 1, moved=[None]).codes == ()


@pytest.mark.parametrize("classes", [2, 3])
def test_showings_that_clear_nobody_alone_clear_nobody_together(judge, classes):
    random, seen = np.random.default_rng(classes), set()

    def numbers(inherited=None):
        thresholds = random.uniform(0.4, 1), random.uniform(0, 0.4), inherited, random.random(), random.random() < 0.5
        return Calibration(random.uniform(0.3, 2), random.normal(0, 0.3, classes).tolist(), *thresholds)

    def clears(logits, moved):
        decision = judge(logits, calibration, 0, moved=[each.copy for each in moved], from_photo=from_photo)
        return not decision.codes and decision.top != 0

    for _ in range(1500):
        calibration, from_photo = numbers(numbers() if random.random() < 0.3 else None), random.random() < 0.5
        logits = random.normal(0, 2, classes) + random.normal(0, random.random(), (random.integers(2, 5), 2, classes))
        moved = logits[:, None] + random.normal(0, 1, (len(logits), 4, 1, classes))
        seen.add((any(map(clears, logits[:, None], moved[:, None])), clears(logits, moved)))
    assert seen == {(False, False), (True, False), (True, True)}


@pytest.mark.parametrize(
    ("risks", "positive", "reasons"),
    [
        ([0.99], 1, ()),
        ([0.01], 1, ()),
        ([0.6], 1, ("high_uncertainty",)),
        ([0.22], 1, ("cannot_rule_out",)),
        ([0.22], None, ()),
        ([0.78], 0, ("cannot_rule_out",)),
        ([0.9] + [0.01] * 9, 1, ("positive_image",)),
        ([0.6] + [0.01] * 9, 1, ()),
        ([0.45, 0.45, 0.99], 1, ("high_uncertainty", "images_disagree")),
        ([np.nan], 1, ("high_uncertainty", "cannot_rule_out")),
    ],
)
def test_why_an_answer_is_withheld(judge, risks, positive, reasons):
    assert judge(images(*risks), PLAIN, positive).codes == reasons


@pytest.mark.parametrize("logits", [(0, 50), (-65504, 65504), (-3e38, 3e38)])
@pytest.mark.filterwarnings("ignore:overflow")
def test_extreme_logits_have_a_finite_entropy(judge, logits):
    decision = judge(np.array([[logits]], np.float32), PLAIN, 1)
    assert (decision.top, decision.codes, decision.uncertainty) == (1, (), pytest.approx(0, abs=1e-9))


def test_a_threshold_of_zero_clears_nobody(judge):
    assert judge(np.array([[[500.0, 0.0]]]), replace(PLAIN, clear_below=0.0), 1).codes == ("cannot_rule_out",)


@pytest.mark.parametrize(("probabilities", "wanted"), [([1, 0], 0), ([0.5, 0.5], 1), ([0.5, 0.5, 0, 0], 0.5)])
def test_uncertainty_runs_from_zero_to_one(probabilities, wanted):
    assert uncertainty(np.array(probabilities, float)) == pytest.approx(wanted)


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
    calibration = Calibration(1.0, [0.0, 0.0], 0.9, 0.5)
    decision = judge(np.log([[[0.45, 0.55]]] * positive + [[[0.99, 0.01]]] * negative), calibration, 1, share)
    assert (decision.top, decision.vote, not decision.codes) == (0, vote, confident)


def test_no_move_is_tried_after_one_that_fails(judge):
    moves = iter(images(0.1, 0.9, 0.1, 0.1))
    calibration = replace(PLAIN, box_moves=True)
    assert judge(images(0.1), calibration, 1, moved=[lambda: moves]).codes == ("depends_on_box",)
    assert len(list(moves)) == 2
