"""Plain calls, with no probability behind them: the bundle's vote, and a reader's."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from sonoedge.arrays import Ints
from sonoedge.files import normalise_name
from sonoedge.manifest import Manifest
from sonoedge_export.data.cases import Case
from sonoedge_export.errors import CasesError
from sonoedge_export.evaluation.answers import WITHHELD, Answers, Exam, exam_of
from sonoedge_export.evaluation.columns import cells
from sonoedge_export.evaluation.inference import Estimate, kappa
from sonoedge_export.evaluation.metrics import sole_class
from sonoedge_export.evaluation.summary import summarise

FIGURES = ("sensitivity", "specificity", "ppv", "npv", "f1", "accuracy")


@dataclass(frozen=True)
class Calls:
    count: int
    metrics: dict[str, Estimate | None]  # its kappa is with the labels


@dataclass(frozen=True)
class WithReader:
    """On the patients whom both the reader and the model judged."""

    calls: dict[str, Calls]  # "reader", "model" and, given a positive class, "either"
    kappa: Estimate | None  # between the reader and the model
    left_out: int


def judge_calls(answers: Answers, calls: Ints, positive: int | None) -> Calls:
    metrics = summarise(answers.replaced_by(np.eye(answers.raw.shape[1])[calls]), positive).metrics
    return Calls(len(calls), {name: metrics[name] for name in FIGURES} | {"kappa": kappa(calls, answers.labels)})


def judge_votes(patients: Answers, positive: int | None) -> dict[str, Calls]:
    kinds = {"stills": ~patients.from_clip, "clips": patients.from_clip}
    voters = {kind: patients.take(np.flatnonzero(rows & (patients.votes != WITHHELD))) for kind, rows in kinds.items()}
    return {kind: judge_calls(each, each.votes, positive) for kind, each in voters.items() if each.cases}


def read_calls(cases: Sequence[Case], column: str, manifest: Manifest) -> dict[Exam, int]:
    """Each patient's call: the commonest in their rows, where a tie goes to the positive class. Blank is unread."""
    names, given = list(map(normalise_name, manifest.classes)), defaultdict[Exam, list[int]](list)
    for case, cell in zip(cases, cells(cases, column), strict=True):
        if normalise_name(cell) in names:
            given[exam_of(case)].append(names.index(normalise_name(cell)))
        elif cell:
            raise CasesError(
                f"{case.where}: {column} is {cell[:40]!r}. Give the reader's call as one of: "
                f"{', '.join(manifest.classes)}; or leave it blank."
            )
    return {exam: _commonest(calls, _positive(manifest)) for exam, calls in given.items()}


def judge_reader(patients: Answers, read: Mapping[Exam, int], manifest: Manifest) -> WithReader:
    both = patients.of_exams([exam for exam in patients.exams if exam in read])
    calls = {"reader": np.array([read[exam] for exam in both.exams], int), "model": both.calls}
    if (positive := _positive(manifest)) is not None:
        calls["either"] = np.where(both.calls == positive, positive, calls["reader"])
    return WithReader(
        calls={name: judge_calls(both, each, positive) for name, each in calls.items() if both.cases},
        kappa=kappa(calls["reader"], both.calls),
        left_out=len(patients.cases) + patients.unusable - len(both.cases),
    )


def _positive(manifest: Manifest) -> int | None:
    return sole_class(len(manifest.classes), manifest.positive_index)


def _commonest(calls: Iterable[int], positive: int | None) -> int:
    counts = Counter(calls)
    return max(sorted(counts), key=lambda call: (counts[call], call == positive))
