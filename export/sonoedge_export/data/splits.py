"""Dividing patients, never images, so that no patient is on both sides."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from sonoedge_export.console import say
from sonoedge_export.data.cases import Case, in_split
from sonoedge_export.errors import CasesError
from sonoedge_export.recipe import Recipe

DRAWN_SPLITS = ("calibration", "train", "train", "test", "train", "train", "train")  # dealt in turn
LENT_SHARE = 0.2
LEAST_LENT_SHARE = 0.05
LENT_SHARE_TO_DISTIL = 0.5


@dataclass(frozen=True)
class Roles:
    learning: list[Case]  # for quantization and distillation
    calibration: list[Case]  # for the gate, the temperature and the thresholds
    test: list[Case]  # for the card's figures alone


def positives_needed(target: float) -> int:
    """To calibrate on, before this sensitivity target allows any confident negative."""
    return math.ceil(1 / miss_rate(target)) - 1


def miss_rate(target: float) -> Fraction:
    return 1 - Fraction(str(target))  # exact: in floats, 10 * (1 - 0.9) rounds down to 0


def deal(cases: Sequence[Case], piles: int, seed: int) -> dict[str, int]:
    """Give each patient a pile, so that the piles get an even share of each label."""
    patients = [patient for group in _shuffled_by_label(cases, seed).values() for patient in group]
    return {patient: turn % piles for turn, patient in enumerate(patients)}


def deal_groups(cases: Sequence[Case], column: str, most: int) -> dict[str, int]:
    """Give each patient a pile, so that those who share a value in `column`, such as a scanner, share a pile."""
    groups: dict[str, str] = {}
    for case in cases:
        value = case.cells.get(column, "").casefold()
        if not value:
            raise CasesError(f"{case.where} has no {column}, which the folds go by. Fill it in.")
        if groups.setdefault(case.patient, value) != value:
            raise CasesError(f"{case.where}: patient {case.patient!r} has more than one {column}, so fits no one fold.")
    sizes = Counter(sorted(groups.values()))
    if len(sizes) < 2:
        raise CasesError(f"Every training patient has the same {column}, so the folds cannot go by it.")
    loads, piles = [0] * min(most, len(sizes)), {}
    for value, size in sizes.most_common():
        piles[value] = loads.index(min(loads))
        loads[piles[value]] += size
    return {patient: piles[value] for patient, value in groups.items()}


def draw_split(cases: Sequence[Case], seed: int) -> list[Case]:
    piles = deal(cases, len(DRAWN_SPLITS), seed)
    return [replace(case, split=DRAWN_SPLITS[piles[case.patient]]) for case in cases]


def assign_roles(cases: Sequence[Case], recipe: Recipe, quantizing: bool, distilling: bool) -> Roles:
    if cases[0].split:
        roles = Roles(*(in_split(cases, split) for split in ("train", "calibration", "test")))
    elif recipe.data.held_out:
        roles = Roles([], list(cases), [])
    else:
        raise CasesError(
            f"{recipe.data.cases} has no split column, so export cannot tell which patients the checkpoints "
            "never saw. Add one, or set held_out = true under [data] if they saw none of these."
        )
    if not roles.calibration:
        raise CasesError(
            f"{recipe.data.cases} has no calibration split. Mark patients that no member trained on as calibration."
        )
    if roles.learning or not (quantizing or distilling):
        return roles
    return _lend(roles, recipe, distilling)


def _lend(roles: Roles, recipe: Recipe, distilling: bool) -> Roles:
    """With no training patients at hand, some held-out ones teach instead, and then do not calibrate.

    Each class lends about the same share, so that calibration keeps the table's prevalence.
    """
    groups = _shuffled_by_label(roles.calibration, recipe.training.seed)
    share = LENT_SHARE_TO_DISTIL if distilling else LENT_SHARE
    limits = {label: len(patients) - 1 for label, patients in groups.items()}
    if not distilling and (positive := recipe.positive_index) in groups:
        # INT8 ranges can do with few images; confident negatives cannot do without enough positives.
        spare = len(groups[positive]) - positives_needed(recipe.decision.sensitivity)
        if spare >= 0:
            share, limits[positive] = min(max(spare / len(groups[positive]), LEAST_LENT_SHARE), share), spare
    lent = {
        patient
        for label, patients in groups.items()
        for patient in patients[: min(round(len(patients) * share), limits[label])]
    }
    if not lent:
        raise CasesError(f"{recipe.data.cases} has too few patients to compress the model on. Add more.")
    say(f"No train split: {len(lent)} held-out patients serve compression, and the rest calibration.")
    learning = [case for case in roles.calibration if case.patient in lent]
    return Roles(learning, [case for case in roles.calibration if case.patient not in lent], roles.test)


def _shuffled_by_label(cases: Sequence[Case], seed: int) -> dict[int, list[str]]:
    """A patient with several labels counts under the rarest. Row order plays no part."""
    frequency = Counter(case.label for case in cases)
    rarest_last = sorted(cases, key=lambda case: (-frequency[case.label], case.label))
    groups = defaultdict(list)
    for patient, label in sorted({case.patient: case.label for case in rarest_last}.items()):
        groups[label].append(patient)
    random = np.random.default_rng(seed)
    return {label: [group[i] for i in random.permutation(len(group))] for label, group in sorted(groups.items())}
