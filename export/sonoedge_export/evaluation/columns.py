"""Picking cases by a column of their table: a split, or subgroups."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence, Set

import numpy as np

from sonoedge.files import normalise_name
from sonoedge_export.data.cases import Case, check_split_names, in_split
from sonoedge_export.errors import CasesError

MAX_GROUPS = 50
MAX_NUMBERS = 10  # a column with more distinct numbers is cut into quarters
BLANK = "(blank)"


def pick_split(cases: list[Case], split: str | None, default: str, never: Set[str]) -> tuple[str, list[Case]]:
    """With no `split`, the `default` one, or the whole of an undivided table unless it is among `never`."""
    present = sorted({case.split for case in cases} - {""})
    if len(present) > 1:  # a misspelt name would drop its patients in silence
        check_split_names(cases)
    if split is None and default not in present and (len(present) > 1 or never & set(present)):
        raise CasesError(
            f"The cases have no {default} split. Mark patients as {default}, "
            f"or give --split: {', '.join(present)} or all."
        )
    split = normalise_name(split or (default if default in present else "all"))
    if split != "all" and split not in present:
        raise CasesError(f"No case is in the split {split!r}. Give --split: {', '.join([*present, 'all'])}.")
    return split, cases if split == "all" else in_split(cases, split)


def cells(cases: Sequence[Case], column: str) -> list[str]:
    name, present = column.strip().lower(), cases[0].cells
    if name not in present:
        raise CasesError(f"The cases have no column {column!r}. Their columns: {', '.join(present)}.")
    if not any(found := [case.cells[name] for case in cases]):
        raise CasesError(f"The column {column!r} is blank for all these patients. Fill it in, or name another.")
    return found


def subgroups(cases: Sequence[Case], column: str) -> dict[str, list[Case]]:
    """A value that stands in only some of a patient's rows holds for the rest. Case and spacing play no part."""
    typed = [" ".join(cell.split()) for cell in cells(cases, column)]
    spelling = {normalise_name(cell): cell for cell in reversed(typed)}
    known = defaultdict[str, set[str]](set)
    for case, cell in zip(cases, typed, strict=True):
        known[case.patient] |= {normalise_name(cell)} - {""}
    values = [
        normalise_name(cell) or (min(known[case.patient]) if len(known[case.patient]) == 1 else "")
        for case, cell in zip(cases, typed, strict=True)
    ]
    distinct = sorted(set(values) - {""})
    names = _by_number([value for value in values if value]) or {value: spelling[value] for value in distinct}
    if len(set(names.values())) > MAX_GROUPS:
        raise CasesError(f"{column} has {len(distinct)} different values; the limit is {MAX_GROUPS}. Merge some.")
    groups: dict[str, list[Case]] = {name: [] for name in [*names.values(), BLANK]}
    for case, value in zip(cases, values, strict=True):
        groups[names.get(value, BLANK)].append(case)
    return {name: group for name, group in groups.items() if group}


def _by_number(values: Sequence[str]) -> dict[str, str] | None:
    """Each value's group, in rising order; or None unless all are numbers."""
    try:
        numbers = {value: float(value.replace(",", ".")) for value in values}
    except ValueError:
        return None
    # An id such as 007 is a name, and not the number 7.
    if not all(map(math.isfinite, numbers.values())) or any(re.match(r"0\d", value) for value in numbers):
        return None
    rising = sorted(numbers, key=numbers.__getitem__)
    if len(set(numbers.values())) <= MAX_NUMBERS:
        return {value: f"{numbers[value]:.10g}" for value in rising}
    cuts = np.quantile([numbers[value] for value in values], [0.25, 0.5, 0.75])
    quarters = defaultdict(list)
    for value in rising:
        quarters[np.searchsorted(cuts, numbers[value])].append(value)
    return {value: f"{numbers[part[0]]:g} to {numbers[part[-1]]:g}" for part in quarters.values() for value in part}
