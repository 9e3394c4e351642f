from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_curve

from sonoedge.decision import Evidence, pool, softmax
from sonoedge.manifest import Manifest, Targets, Text, View, Vote
from sonoedge_export.calibration.clearance import SensitivityBound, fit_clearance
from sonoedge_export.calibration.fit import TEMPERATURE_RANGE, Sample, fit_calibration, neutral
from sonoedge_export.errors import CasesError


def as_logits(odds):
    return np.stack([np.zeros(len(odds)), odds], 1)[:, None]


def cohort(count, seed=0):
    """Log odds that are truly calibrated, with their labels."""
    random = np.random.default_rng(seed)
    odds = random.normal(-1, 3, count)
    return odds, (random.random(count) < 1 / (1 + np.exp(-odds))).astype(int)


def manifest_of(classes=("well", "ill"), positive="ill", **targets):
    rules = {"vote": Vote(stills=0.5, clips=0.1), "targets": Targets(**targets)}
    views = {"organ": View(8, 8, 1)}
    return Manifest("m", "1", list(classes), positive, 1, views, neutral(len(classes)), {}, Text(), **rules)


def sample_of(logits, labels, exams=None, from_clip=False):
    exams = exams or [[row] for row in range(len(labels))]
    return Sample(
        [Evidence(logits[rows], from_clip=from_clip) for rows in exams], np.array(labels)[[rows[0] for rows in exams]]
    )


def fit(odds, labels, exams=None, **targets):
    return fit_calibration(manifest_of(**targets), sample_of(as_logits(odds), labels, exams))


def answers(odds, calibration):
    decisions = sample_of(as_logits(odds), np.zeros(len(odds))).decisions(manifest_of(), calibration)
    return np.array([-1 if decision.codes else decision.top for decision in decisions])


@pytest.mark.parametrize(("temperature", "offset"), [(2.0, 0.0), (0.4, 1.0)])
def test_a_known_distortion_is_recovered(temperature, offset):
    odds, labels = cohort(6000)
    calibration = fit((odds - offset) * temperature, labels)
    assert calibration.temperature_single == pytest.approx(temperature, rel=0.08)
    assert calibration.offsets[1] - calibration.offsets[0] == pytest.approx(offset, abs=0.12)


def test_the_thresholds_keep_their_targets_on_new_patients():
    calibration = fit(*cohort(5000), accuracy=0.97)
    odds, labels = cohort(10_000, seed=1)
    given = answers(odds, calibration)
    assert 0.01 < (given[labels == 1] == 0).mean() < 0.04
    assert (given == labels)[given >= 0].mean() == pytest.approx(0.97, abs=0.01)


def test_the_number_of_images_does_not_leak_the_label():
    """The images say nothing, but patients with two are mostly well."""
    counts = [1] * 180 + [2] * 20 + [1] * 20 + [2] * 180
    exams = [rows.tolist() for rows in np.split(np.arange(sum(counts)), np.cumsum(counts)[:-1])]
    labels = np.repeat([1] * 200 + [0] * 200, counts)
    calibration = fit(np.full(len(labels), -1.0), labels, exams)
    risks = [pool(as_logits([-1.0] * count), calibration)[1] for count in (1, 2)]
    assert risks == pytest.approx([0.5, 0.5], abs=0.02)


@pytest.mark.parametrize(
    ("positives", "target", "rank", "missing"), [(32, 0.97, 0, 1), (33, 0.97, 1, 0), (66, 0.97, 2, 0), (9, 0.9, 1, 0)]
)
def test_clearance_rank(positives, target, rank, missing):
    clearance = SensitivityBound(positives, target)
    assert (clearance.rank, clearance.missing) == (rank, missing)


def exam(*risks, moved=None):
    logits = np.log([[[1 - risk, risk]] for risk in risks])
    return Evidence(logits, [exam(risk).logits.copy for risk in moved] if moved else ())


def test_located_boxes_and_photos_lower_the_thresholds():
    given = [exam(0.3), exam(0.4), exam(0.9)]
    fitted = fit_clearance(neutral(2), 1, 0.5, given, [], [])
    assert (fitted.clear_below, fitted.limit(from_photo=True)) == pytest.approx([0.4 * 0.95] * 2)
    # The first patient has two pictures, so each counts half. Of a picture's boxes, the luckiest counts.
    photos = [[exam(0.3, 0.01), exam(0.15)], [exam(0.4, 0.1)], [exam(0.2)]]
    fitted = fit_clearance(neutral(2), 1, 0.5, given, [exam(0.1), exam(0.25)], photos)
    assert (fitted.clear_below, fitted.limit(from_photo=True)) == pytest.approx([0.25 * 0.95, 0.15 * 0.95])


def test_a_positive_whom_a_moved_box_gives_away_does_not_hold_the_threshold_down():
    given = [exam(0.01, 0.05, moved=[0.3, 0.2]), exam(0.4, moved=[0.1])]
    assert fit_clearance(replace(neutral(2), box_moves=True), 1, 0.6, given, [], []).clear_below == pytest.approx(0.19)


def test_the_lower_bound_of_the_lowest_positive():
    assert SensitivityBound(41, 0.97).lower_bound == pytest.approx(0.05 ** (1 / 41))


@pytest.mark.parametrize("sign", [1, -1])
def test_eight_separable_or_inverted_rows_give_a_bounded_fit_that_clears_nobody(sign):
    odds, labels = sign * np.array([-9.0, -3, -2, -1, 1, 2, 3, 9]), np.repeat([0, 1], 4)
    calibration = fit(odds, labels)
    assert TEMPERATURE_RANGE[0] <= calibration.temperature_single <= TEMPERATURE_RANGE[1] + 1e-9
    assert (calibration.temperature_single < 1) == (sign > 0)
    assert 0 not in answers(odds, calibration)


def test_swapped_classes_and_a_missing_class_are_refused():
    odds, labels = cohort(100)
    with pytest.raises(CasesError, match="order of the network's outputs"):
        fit(-odds, labels)
    with pytest.raises(CasesError, match="labelled 'ill'"):
        fit(odds, labels * 0)


def test_youdens_threshold_is_the_best_point_of_the_roc_of_wrong_answers():
    odds, labels = cohort(300)
    manifest = manifest_of(positive=None, threshold="youden", max_uncertainty=1)
    sample = sample_of(as_logits(odds), labels)
    calibration = fit_calibration(manifest, sample)
    decisions = sample.decisions(manifest, calibration)
    levels, wrong = np.array([each.uncertainty for each in decisions]), labels != [each.top for each in decisions]
    alarms, hits, cuts = roc_curve(wrong, levels)
    assert ((levels > calibration.max_uncertainty) == (levels >= cuts[(hits - alarms).argmax()])).all()


def test_youdens_threshold_keeps_the_cap_and_the_sensitivity_guard():
    odds, labels = cohort(300)
    calibration = fit(odds, labels, threshold="youden", max_uncertainty=0.3)
    assert 0 < calibration.max_uncertainty <= 0.3
    assert (answers(odds, calibration)[labels == 1] == 0).sum() < SensitivityBound(labels.sum(), 0.97).rank


@pytest.mark.parametrize("from_clip", [False, True])
@pytest.mark.parametrize("rule", ["youden", "accuracy"])
def test_no_threshold_does_better_by_the_sdks_own_decisions(rule, from_clip):
    odds, labels = cohort(80)
    noisy = np.repeat(odds, 5) + np.random.default_rng(1).normal(0, 2.5, 400)
    sample = sample_of(as_logits(noisy), np.repeat(labels, 5), np.arange(400).reshape(80, 5).tolist(), from_clip)
    manifest = manifest_of(threshold=rule, sensitivity=0.6, accuracy=0.93, max_uncertainty=1)
    fitted = fit_calibration(manifest, sample)

    def merit(threshold):
        decisions = sample.decisions(manifest, replace(fitted, max_uncertainty=threshold))
        kept, right = np.array([not each.codes for each in decisions]), labels == [each.top for each in decisions]
        if rule == "youden":
            return kept[right].mean() - kept[~right].mean()
        return threshold if kept.any() and right[kept].mean() >= 0.93 else 0

    slack = 0 if rule == "youden" else 0.03  # it stops halfway to the next patient
    assert merit(fitted.max_uncertainty) + slack >= max(map(merit, np.linspace(0, 1, 41))) > 0


def test_nine_timid_classes_get_a_temperature_below_one():
    random = np.random.default_rng(0)
    logits = random.normal(0, 4, (900, 9))
    labels = [random.choice(9, p=row) for row in softmax(logits)]
    manifest = manifest_of("abcdefghi", None, threshold="youden")
    calibration = fit_calibration(manifest, sample_of(logits[:, None] / 10, labels))
    assert calibration.temperature_single == pytest.approx(0.1, rel=0.1)
    assert 0 < calibration.max_uncertainty < 0.8
