"""Running the graph on a patient's crops."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sonoedge.arrays import Floats
from sonoedge.backends import Runner
from sonoedge.clinical import Encoded
from sonoedge.decision import Evidence, Moved
from sonoedge.manifest import Manifest
from sonoedge.manifest.tensors import HEATMAP, LOGITS, numbered
from sonoedge.regions import quality
from sonoedge.regions.cropper import Crop
from sonoedge.scoring.moves import moved_logits

MAX_COMBINATIONS = 16


class Run(NamedTuple):
    """One pass of the graph, on one crop of each view."""

    logits: Floats  # [member, class]
    moved: Moved
    codes: list[list[str]]  # for each view, why the graph refuses its crop
    outputs: dict[str, Floats]

    @property
    def is_wrong_input(self) -> bool:
        """Whether it was refused although its logits are sound."""
        return any(self.codes) and all(code in quality.WRONG_INPUTS for view in self.codes for code in view)


@dataclass
class ScoredCrop:
    view: str
    crop: Crop
    codes: list[str]  # the crop's own reason codes, or else the graph's
    heatmaps: list[Floats] = field(default_factory=list)  # one for each usable run that it took part in


@dataclass(frozen=True, eq=False)
class Scores:
    """What the graph made of one patient."""

    crops: list[ScoredCrop]  # the unusable ones too
    runs: list[Run]  # only those whose crops are all usable
    missing: tuple[str, ...]  # clinical values
    refused: Sequence[Run] = ()  # by the wrong-input check

    def evidence(self) -> Evidence:
        used = [scored.crop for scored in self.crops if scored.heatmaps]
        return Evidence(
            np.array([run.logits for run in self.runs]),
            [run.moved for run in self.runs],
            image_only=bool(self.missing),
            from_clip=any(crop.frame is not None for crop in used),
            from_photo=any(crop.source == "photo" for crop in used),
            refused=[run.logits for run in self.refused],
        )


def score(graph: Runner, manifest: Manifest, crops: Mapping[str, Sequence[Crop]], values: Encoded) -> Scores:
    """Run the graph on combinations of each view's usable crops. A crop that it refuses spoils all of its runs."""
    views = [[ScoredCrop(view, crop, crop.codes) for crop in crops[view]] for view in manifest.views]
    usable = [[scored for scored in view if not scored.codes] for view in views]
    clinical = [values.vector] if manifest.clinical else []
    tried = []
    for choice in combine([len(view) for view in usable]):
        chosen = [view[index] for view, index in zip(usable, choice, strict=True)]
        tensors = [*(scored.crop.tensor for scored in chosen), *clinical]
        run = run_graph(graph, manifest, tensors, chosen[0].crop.outputs)
        for scored, codes in zip(chosen, run.codes, strict=True):
            scored.codes = scored.codes or codes
        tried.append((run, chosen))
    runs = []
    for run, chosen in tried:
        if not any(scored.codes for scored in chosen):
            runs.append(run)
            for index, scored in enumerate(chosen):
                scored.heatmaps.append(run.outputs[numbered(HEATMAP, index)][0])
    refused = [run for run, _ in tried if run.is_wrong_input]
    return Scores([scored for view in views for scored in view], runs, values.missing, refused)


def run_graph(
    graph: Runner, manifest: Manifest, tensors: Sequence[NDArray[Any]], outputs: dict[str, Floats] | None = None
) -> Run:
    """`tensors` are one for each view, then any clinical values. Give `outputs` if the graph has seen them already."""
    outputs = outputs or graph(*(tensor[None] for tensor in tensors))
    codes = [quality.output_codes(outputs, view) for view in range(len(manifest.views))]
    return Run(outputs[LOGITS][0], moved_logits(graph, manifest.views.values(), tensors), codes, outputs)


def combine(counts: Sequence[int]) -> list[tuple[int, ...]]:
    """Which crop of each view goes into each run: every combination or, if those are too many, each crop in turn."""
    if math.prod(counts) <= MAX_COMBINATIONS:
        return list(product(*map(range, counts)))
    return [tuple(turn % count for count in counts) for turn in range(max(counts))]
