"""The SDK's decisions on many cases, as arrays."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sonoedge.arrays import Flags, Floats, Ints
from sonoedge.decision import Evidence, average, decide, uncertainty
from sonoedge.manifest import Manifest
from sonoedge_export.data.cases import Case
from sonoedge_export.data.scores import ScoredDataset

WITHHELD = -1

Exam = tuple[str, int]  # a patient and a label
Rules = Manifest | Mapping[str, Manifest]  # one for all, or when cross-fitted, one for each patient


@dataclass(frozen=True)
class Answers:
    """A row for each image, or for each patient, that could be judged."""

    cases: Sequence[Case]  # the first of each row
    raw: Floats  # pooled, before calibration
    probabilities: Floats
    uncertainty: Floats
    confident: Flags
    votes: Ints  # WITHHELD where the bundle has no voting rule
    from_clip: Flags
    unusable: int = 0

    @cached_property
    def labels(self) -> Ints:
        return np.array([case.label for case in self.cases], int)

    @cached_property
    def patients(self) -> Ints:
        """Which rows must be resampled together."""
        return np.unique([case.patient for case in self.cases], return_inverse=True)[1]

    @property
    def exams(self) -> list[Exam]:
        return [exam_of(case) for case in self.cases]

    @property
    def calls(self) -> Ints:
        """The likeliest class, as if the model never abstained."""
        top: Ints = self.probabilities.argmax(1)
        return top

    @property
    def outcomes(self) -> Ints:
        return np.where(self.confident, self.calls, WITHHELD)

    def take(self, rows: Sequence[int] | Ints) -> "Answers":
        picked = np.asarray(rows, int)
        columns = {name: getattr(self, name)[picked] for name in _COLUMNS}
        return Answers([self.cases[row] for row in picked], **columns)

    def of_exams(self, exams: Sequence[Exam]) -> "Answers":
        rows = {exam: row for row, exam in enumerate(self.exams)}
        return self.take([rows[exam] for exam in exams])

    def replaced_by(self, probabilities: Floats) -> "Answers":
        """The same cases, as judged by something that never abstains."""
        return replace(
            self,
            raw=probabilities,
            probabilities=probabilities,
            uncertainty=uncertainty(probabilities),
            confident=np.ones(len(probabilities), bool),
        )


_COLUMNS = ("raw", "probabilities", "uncertainty", "confident", "votes", "from_clip")


def exam_of(case: Case) -> Exam:
    return case.patient, case.label


def by_image(scores: ScoredDataset, rules: Rules) -> Answers:
    return _answer(
        scores, [[row] for row in range(len(scores.logits))], scores.evidence, len(scores.dataset.unusable), rules
    )


def by_patient(scores: ScoredDataset, rules: Rules) -> Answers:
    dataset = scores.dataset
    seen, lost = (set(map(exam_of, cases)) for cases in (dataset.cases, dataset.unusable))
    return _answer(scores, dataset.exams, scores.exam, len(lost - seen), rules)


def _answer(
    scores: ScoredDataset,
    groups: Sequence[list[int]],
    evidence: Callable[[list[int]], Evidence],
    unusable: int,
    rules: Rules,
) -> Answers:
    judged = [kept for rows in groups if (kept := [row for row in rows if scores.usable[row]])]
    cases, exams = [scores.dataset.cases[rows[0]] for rows in judged], list(map(evidence, judged))
    decisions = [
        decide(rules if isinstance(rules, Manifest) else rules[case.patient], exam)
        for case, exam in zip(cases, exams, strict=True)
    ]
    shape = len(judged), scores.logits.shape[2]
    return Answers(
        cases=cases,
        raw=np.reshape([average(decision.members, scores.weights) for decision in decisions], shape),
        probabilities=np.reshape([decision.probabilities for decision in decisions], shape),
        uncertainty=np.array([decision.uncertainty for decision in decisions]),
        confident=np.array([not decision.codes for decision in decisions], bool),
        votes=np.array([WITHHELD if decision.vote is None else decision.vote for decision in decisions], int),
        from_clip=np.array([exam.from_clip for exam in exams], bool),
        unusable=unusable + len(groups) - len(judged),
    )
