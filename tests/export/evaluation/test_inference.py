import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import cohen_kappa_score, roc_auc_score

from sonoedge.decision import softmax
from sonoedge_export.evaluation.inference import Z_95, delong, kappa, proportion
from sonoedge_export.evaluation.shapley import shapley_values


def two_models(random, count=80, classes=2):
    """Equally good, correlated, and with ties."""
    labels = np.arange(count) % classes
    common = random.normal(size=(count, classes)) + np.eye(classes)[labels]
    return *(softmax((common + random.normal(size=common.shape)).round()) for _ in range(2)), labels


@pytest.mark.parametrize(("hits", "total"), [(0, 7), (7, 7), (81, 263), (1, 29)])
def test_clopper_pearson_matches_scipy(hits, total):
    exact = proportion(hits, total)
    assert (exact.low, exact.high) == pytest.approx(stats.binomtest(hits, total).proportion_ci())


def test_kappa_matches_scikit_learn_and_its_interval_a_bootstrap():
    random = np.random.default_rng(0)
    first = random.choice(3, 400, p=[0.6, 0.3, 0.1])
    second = np.where(random.random(400) < 0.6, first, random.integers(3, size=400))
    given = kappa(first, second)
    assert given.value == pytest.approx(cohen_kappa_score(first, second))
    spread = np.std([kappa(first[rows], second[rows]).value for rows in random.integers(400, size=(1000, 400))])
    assert (given.high - given.value) / Z_95 == pytest.approx(spread, rel=0.06)
    assert kappa(first * 0, second * 0) is None


def test_delong_matches_its_definition_over_all_pairs():
    first, second, labels = two_models(np.random.default_rng(0), 61)
    wins = [(np.sign(each[labels == 1, 1][:, None] - each[labels == 0, 1]) + 1) / 2 for each in (first, second)]
    covariance = sum(np.cov([each.mean(axis) for each in wins]) / wins[0].shape[1 - axis] for axis in (0, 1))
    error = np.sqrt([1, -1] @ covariance @ [1, -1])
    wanted = roc_auc_score(labels, first[:, 1]) - roc_auc_score(labels, second[:, 1])
    difference, p = delong(first, second, labels, [1], np.arange(61))
    assert (difference.value, difference.high) == pytest.approx((wanted, wanted + Z_95 * error))
    assert p == pytest.approx(2 * stats.norm.sf(abs(wanted) / error))


@pytest.mark.parametrize(("classes", "scored", "copies"), [(2, [1], 1), (4, range(4), 1), (2, [1], 3)])
def test_equal_models_differ_one_time_in_twenty(classes, scored, copies):
    random = np.random.default_rng(0)

    def p():
        first, second, labels = (np.repeat(each, copies, 0) for each in two_models(random, classes=classes))
        return delong(first, second, labels, scored, np.repeat(np.arange(80), copies))[1]

    assert np.mean([p() < 0.05 for _ in range(600)]) == pytest.approx(0.05, abs=0.025)


def test_delong_needs_two_of_each_class():
    first, second, _ = two_models(np.random.default_rng(0), 4)
    assert delong(first, second, np.array([0, 0, 0, 1]), [1], np.arange(4)) == (None, None)


def test_shapley_values_of_the_glove_game():
    def worth(present):
        return np.array([float(2 in present and len(present) > 1)])

    assert shapley_values(worth, 3, None).ravel() == pytest.approx([1 / 6, 1 / 6, 2 / 3])


def test_many_values_are_sampled_within_a_bound_and_share_a_product_evenly():
    seen = []

    def worth(present):
        seen.append(present)
        return np.array([sum(present) + 10.0 * ({0, 1} <= present)])

    assert shapley_values(worth, 20, np.random.default_rng(0)).ravel() == pytest.approx([5, 6, *range(2, 20)])
    assert len(seen) <= 128
