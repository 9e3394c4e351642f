from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as reference

from sonoedge.decision import softmax, uncertainty
from sonoedge_export.evaluation import metrics
from sonoedge_export.evaluation.answers import Answers
from sonoedge_export.evaluation.summary import summarise


def cohort(classes=2, copies=1, separation=1):
    random = np.random.default_rng(0)
    labels = random.integers(classes, size=120)
    given = softmax((random.normal(size=(120, classes)) + separation * np.eye(classes)[labels]).round())  # with ties
    labels, patients, given = (np.repeat(each, copies, 0) for each in (labels, np.arange(120), given))
    cases = [SimpleNamespace(patient=patient, label=label) for patient, label in zip(patients, labels, strict=True)]
    return Answers(cases, given, given, uncertainty(given), given.max(1) > 0.7, given.argmax(1), labels < 0)


@pytest.mark.parametrize("positive", [0, 1])
def test_every_figure_matches_scikit_learn(positive):
    answers = cohort()
    truth, called, risk = answers.labels == positive, answers.calls == positive, answers.probabilities[:, positive]
    summary = summarise(answers, positive)
    assert {name: estimate.value for name, estimate in summary.metrics.items()} == pytest.approx(
        {
            "auc": reference.roc_auc_score(truth, risk),
            "aupr": reference.average_precision_score(truth, risk),
            "f1": reference.f1_score(truth, called),
            "sensitivity": reference.recall_score(truth, called),
            "specificity": reference.recall_score(~truth, ~called),
            "ppv": reference.precision_score(truth, called),
            "npv": reference.precision_score(~truth, ~called),
            "accuracy": reference.accuracy_score(truth, called),
            "coverage": answers.confident.mean(),
            "confident_accuracy": (truth == called)[answers.confident].mean(),
        }
    )
    assert summary.calibration["nll_after"] == pytest.approx(reference.log_loss(truth, risk))
    assert summary.positives_cleared == (truth & ~called & answers.confident).sum() > 0


def test_several_classes_are_averaged():
    answers = cohort(classes=4)
    wanted = reference.roc_auc_score(answers.labels, answers.probabilities, multi_class="ovr")
    assert summarise(answers, None).metrics["auc"].value == pytest.approx(wanted)


def test_copies_of_an_image_do_not_narrow_the_interval():
    once, often = (summarise(cohort(copies=copies), 1).metrics["auc"] for copies in (1, 5))
    assert (often.low, often.high) == pytest.approx((once.low, once.high))
    assert once.low < once.value < once.high


def test_a_perfect_score_keeps_an_honest_interval():
    answers = cohort(separation=20)
    positives = int(answers.labels.sum())
    wanted = stats.binomtest(positives, positives).proportion_ci().low
    assert summarise(answers, 1).metrics["sensitivity"].low == pytest.approx(wanted)


def test_a_proportion_of_patients_has_exactly_the_clopper_pearson_interval():
    answers = cohort()
    wanted = stats.binomtest(int((answers.calls == answers.labels).sum()), 120).proportion_ci()
    once, often = (summarise(cohort(copies=copies), 1).metrics["accuracy"] for copies in (1, 5))
    assert (once.low, once.high) == pytest.approx(wanted)
    assert often.high - often.low > 0.85 * (once.high - once.low)


def test_calibration_error_by_hand():
    given = np.array([[0.05, 0.95]] * 2 + [[0.65, 0.35]] * 2)
    assert metrics.calibration_error(given, np.array([1, 1, 0, 1])) == pytest.approx((0.05 + 0.15) / 2)
