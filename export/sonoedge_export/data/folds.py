"""Dividing patients, never images, into folds, so that no patient is on both sides."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace

from sklearn.model_selection import GroupKFold, StratifiedKFold

from sonoedge.arrays import Ints
from sonoedge_export.data.cases import Case
from sonoedge_export.data.splits import patients_by_label
from sonoedge_export.errors import CasesError

DRAWN_SPLITS = ("calibration", "train", "train", "test", "train", "train", "train")  # of each fold


def stratified_folds(cases: Sequence[Case], most: int, seed: int) -> dict[str, int]:
    """Each patient's fold. The folds get an even share of each label, and are fewer if no label could fill them."""
    groups = patients_by_label(cases)
    patients, labels = zip(*((patient, label) for label, group in groups.items() for patient in group), strict=True)
    if (count := min(most, max(map(len, groups.values())))) < 2:
        raise CasesError("No label has more than one patient, so they cannot be divided. Add patients.")
    with warnings.catch_warnings(action="ignore"):  # that a rare label misses some folds
        return _numbered(patients, StratifiedKFold(count, shuffle=True, random_state=seed).split(patients, labels))


def grouped_folds(cases: Sequence[Case], column: str, most: int) -> dict[str, int]:
    """Each patient's fold. Those who share a value in `column`, such as a scanner, share a fold."""
    groups: dict[str, str] = {}
    for case in cases:
        value = case.cells.get(column, "").casefold()
        if not value:
            raise CasesError(f"{case.where} has no {column}, which the folds go by. Fill it in.")
        if groups.setdefault(case.patient, value) != value:
            raise CasesError(f"{case.where}: patient {case.patient!r} has more than one {column}, so fits no one fold.")
    patients, values = zip(*groups.items(), strict=True)
    if (count := min(most, len(set(values)))) < 2:
        raise CasesError(f"Every training patient has the same {column}, so the folds cannot go by it.")
    return _numbered(patients, GroupKFold(count).split(patients, groups=values))


def draw_split(cases: Sequence[Case], seed: int) -> list[Case]:
    folds = stratified_folds(cases, len(DRAWN_SPLITS), seed)
    return [replace(case, split=DRAWN_SPLITS[folds[case.patient]]) for case in cases]


def _numbered(patients: Sequence[str], splits: Iterable[tuple[Ints, Ints]]) -> dict[str, int]:
    return {patients[row]: fold for fold, (_, held_out) in enumerate(splits) for row in held_out}
