"""What each split's patients are used for at export. No patient has two roles."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction

import numpy as np

from sonoedge_export.console import say
from sonoedge_export.data.cases import Case, in_split
from sonoedge_export.data.unlabelled import check_apart, unlabelled_of
from sonoedge_export.errors import CasesError
from sonoedge_export.recipe import Recipe

LENT_SHARE = 0.2
LEAST_LENT_SHARE = 0.05
LENT_SHARE_TO_DISTIL = 0.5


@dataclass(frozen=True)
class Roles:
    learning: list[Case]  # for quantization and distillation
    calibration: list[Case]  # for the gate, the temperature and the thresholds
    test: list[Case]  # for the card's figures alone
    unlabelled: list[Case] = field(default_factory=list)  # as `learning`, where no label or known organ is needed
    vouched: bool = True  # the owner said that no member trained on the calibration patients


def positives_needed(target: float) -> int:
    """To calibrate on, before this sensitivity target allows any confident negative."""
    return math.ceil(1 / miss_rate(target)) - 1


def miss_rate(target: float) -> Fraction:
    return 1 - Fraction(str(target))  # exact: in floats, 10 * (1 - 0.9) rounds down to 0


def assign_roles(cases: Sequence[Case], recipe: Recipe, quantizing: bool, distilling: bool) -> Roles:
    # Without the owner's word, a bundle is safe only if it clears nobody. That takes a positive class.
    can_clear_nobody = recipe.data.held_out is None and recipe.positive and not recipe.decision.fit_on_test
    if cases[0].split:
        roles = Roles(in_split(cases, "train"), in_split(cases, "calibration"), in_split(cases, "test"))
    elif recipe.data.held_out or can_clear_nobody:
        calibration = [replace(case, split="calibration") for case in cases]
        roles = Roles([], calibration, [], vouched=bool(recipe.data.held_out))
    else:
        raise CasesError(
            f"{recipe.data.cases} has no split column, so export cannot tell which patients the checkpoints "
            "never saw. Add one, or if they saw none of these, set held_out = true under [data] "
            "(in Python, held_out=True)."
        )
    if not roles.calibration:
        raise CasesError(
            f"{recipe.data.cases} has no calibration split. Mark patients that no member trained on as calibration."
        )
    if not (quantizing or distilling):
        return roles
    roles = replace(roles, unlabelled=unlabelled_of(recipe))
    check_apart(roles.unlabelled, [*roles.calibration, *roles.test])
    if roles.learning or (roles.unlabelled and not recipe.locators):  # a locator's INT8 ranges need whole scans
        return roles
    return _lend(roles, recipe, distilling)


def _lend(roles: Roles, recipe: Recipe, distilling: bool) -> Roles:
    """With no training patients at hand, some held-out ones teach instead, and then do not calibrate.

    Each class lends about the same share, so that calibration keeps the table's prevalence.
    """
    groups, random = patients_by_label(roles.calibration), np.random.default_rng(recipe.training.seed)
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
        for patient in random.permutation(patients).tolist()[: min(round(len(patients) * share), limits[label])]
    }
    if not lent:
        raise CasesError(f"{recipe.data.cases} has too few patients to compress the model on. Add more.")
    say(f"No train split: {len(lent)} held-out patients serve compression, and the rest calibration.")
    learning = [case for case in roles.calibration if case.patient in lent]
    return replace(
        roles, learning=learning, calibration=[case for case in roles.calibration if case.patient not in lent]
    )


def patients_by_label(cases: Sequence[Case]) -> dict[int, list[str]]:
    """A patient with several labels counts under the rarest. Row order plays no part."""
    frequency = Counter(case.label for case in cases)
    rarest_last = sorted(cases, key=lambda case: (-frequency[case.label], case.label))
    groups = defaultdict(list)
    for patient, label in sorted({case.patient: case.label for case in rarest_last}.items()):
        groups[label].append(patient)
    return dict(sorted(groups.items()))
