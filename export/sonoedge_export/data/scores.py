"""What a graph made of many cases, in the form that the SDK decides from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from sonoedge.arrays import Flags, Floats, Ints
from sonoedge.backends import Runner
from sonoedge.decision import Evidence, Moved
from sonoedge.manifest import Manifest
from sonoedge.result import ADVICE
from sonoedge.scoring import run_graph
from sonoedge_export.console import track
from sonoedge_export.data.dataset import Dataset, ExamKey
from sonoedge_export.errors import NothingUsableError


@dataclass(frozen=True)
class ScoredDataset:
    dataset: Dataset
    logits: Floats  # [row, member, class]. NaN where the SDK refuses the row
    moved: Sequence[Moved] = ()  # for each row, where a saved graph is at hand
    refusals: Sequence[str] = ()  # a reason code for each refused row
    refused: Mapping[ExamKey, list[Floats]] = field(default_factory=dict)  # the logits of wrong inputs
    weights: Sequence[float] = ()  # of the members

    @cached_property
    def usable(self) -> Flags:
        return np.asarray(np.isfinite(self.logits).all((1, 2)))

    def check_any_usable(self) -> None:
        if not self.usable.any():
            first = self.dataset.cases[0].where
            raise NothingUsableError(f"The model refuses every case, from {first} on. {ADVICE[self.refusals[0]]}")

    def take(self, rows: Sequence[int] | Ints) -> "ScoredDataset":
        return replace(
            self, dataset=self.dataset.take(rows), logits=self.logits[rows], moved=self._moved(rows), refusals=()
        )

    def where(self, chosen: Flags) -> "ScoredDataset":
        """The usable ones of these rows."""
        return self.take(np.flatnonzero(chosen & self.usable))

    def evidence(self, rows: Sequence[int]) -> Evidence:
        """`rows` are one patient's."""
        dataset = self.dataset
        from_clip, from_photo = bool(dataset.from_clip[rows].any()), bool(dataset.from_photo[rows].any())
        return Evidence(
            self.logits[rows],
            self._moved(rows),
            bool(dataset.image_only[rows[0]]),
            from_clip,
            from_photo,
            weights=self.weights,
        )

    def exam(self, rows: Sequence[int]) -> Evidence:
        """For all of one patient's usable rows, which their refused ones may count against."""
        return replace(self.evidence(rows), refused=self.refused.get(self.dataset.exam_key(rows[0]), ()))

    def _moved(self, rows: Sequence[int] | Ints) -> list[Moved]:
        return [self.moved[row] for row in rows] if self.moved else []


def score(dataset: Dataset, run: Runner, manifest: Manifest, description: str = "Predicting") -> ScoredDataset:
    logits, moved, refusals = [], [], []
    refused: dict[ExamKey, list[Floats]] = {}
    for index, tensors in enumerate(track(zip(*dataset.feeds, strict=True), description, len(dataset.cases))):
        row = run_graph(run, manifest, tensors)
        codes = [code for view in row.codes for code in view]
        logits.append(row.logits * (np.nan if codes else 1))
        moved.append(row.moved)
        refusals += codes[:1]
        if row.is_wrong_input:
            refused.setdefault(dataset.exam_key(index), []).append(row.logits)
    return ScoredDataset(dataset, np.array(logits), moved, refusals, refused, manifest.weights)
