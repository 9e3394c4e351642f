"""Ranking a bundle's clinical values by SHAP, through its saved graph."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import combinations

import numpy as np

from sonoedge.arrays import Floats
from sonoedge.backends import Runner
from sonoedge.decision import pool
from sonoedge.manifest import Manifest
from sonoedge.manifest.tensors import LOGITS
from sonoedge_export.console import track
from sonoedge_export.data.scores import ScoredDataset
from sonoedge_export.evaluation.metrics import scored_classes

RUNS = 128  # of the graph for each patient, which is every subset of seven values
LEAST_ORDERS = 2
MAX_PATIENTS, MAX_SECONDS = 200, 30

Worth = Callable[[frozenset[int]], Floats]


@dataclass(frozen=True)
class Ranking:
    patients: int
    exact: bool
    mean_absolute: dict[str, float]  # in calibrated probability, largest first


def rank_values(manifest: Manifest, run: Runner, scores: ScoredDataset) -> Ranking | None:
    """Each patient is explained on one image. A value that is left out is replaced by its mean over the patients."""
    dataset = scores.dataset
    usable = scores.usable & ~dataset.image_only
    rows = [kept[0] for exam in dataset.exams if (kept := [row for row in exam if usable[row]])]
    if not rows:
        return None
    vectors, classes = dataset.feeds[-1], scored_classes(len(manifest.classes), manifest.positive_index)
    mean, random = vectors[rows].mean(0), np.random.default_rng(0)

    def explain(row: int) -> Floats:
        def worth(present: frozenset[int]) -> Floats:
            vector = np.where(np.isin(np.arange(len(mean)), list(present)), vectors[row], mean)
            outputs = run(*(images[row][None] for images in dataset.images), vector[None])
            return pool(outputs[LOGITS], manifest.calibration, manifest.weights)[classes]

        return shapley_values(worth, len(manifest.clinical), random)

    explained, deadline = [], time.monotonic() + MAX_SECONDS
    for row in track(random.permutation(rows)[:MAX_PATIENTS], "Ranking the clinical values"):
        explained.append(explain(row))
        if time.monotonic() > deadline:
            break
    sizes = zip(manifest.clinical, np.abs(explained).mean((0, 2)).tolist(), strict=True)
    return Ranking(len(explained), _is_exact(len(manifest.clinical)), dict(sorted(sizes, key=lambda pair: -pair[1])))


def shapley_values(worth: Worth, count: int, random: np.random.Generator) -> Floats:
    """[player, output]. With too many subsets, an estimate from random orders, each taken both ways."""
    worth = cache(worth)

    def gain(player: int, before: frozenset[int]) -> Floats:
        return worth(before | {player}) - worth(before)

    def exact(player: int) -> Floats:
        others = set(range(count)) - {player}
        subsets = [frozenset(each) for size in range(count) for each in combinations(others, size)]
        weights = np.array([1 / (count * math.comb(count - 1, len(each))) for each in subsets])
        total: Floats = weights @ np.array([gain(player, each) for each in subsets])
        return total

    if _is_exact(count):
        return np.array([exact(player) for player in range(count)])
    orders = [random.permutation(count).tolist() for _ in range(max(RUNS // (2 * count), LEAST_ORDERS))]
    orders += [order[::-1] for order in orders]
    gains = [[gain(player, frozenset(order[: order.index(player)])) for player in range(count)] for order in orders]
    estimate: Floats = np.mean(gains, 0)
    return estimate


def _is_exact(count: int) -> bool:
    return 1 << count <= RUNS
