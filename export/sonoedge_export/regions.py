"""Cases as the tensors that a device would make of them."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from PIL import Image

from sonoedge import quality
from sonoedge.arrays import Floats, Ints, Pixels
from sonoedge.backends import Runner
from sonoedge.errors import InputError
from sonoedge.inputs.still import read_still
from sonoedge.manifest import View
from sonoedge.preprocess import Box, crop, locate, to_tensor
from sonoedge_export.cases import Case
from sonoedge_export.console import say, track
from sonoedge_export.errors import CasesError

Cutter = Callable[[Image.Image, Box], Image.Image]


@dataclass(frozen=True)
class Regions:
    """The usable cases with their tensors, and the cases that the SDK would call unusable."""

    cases: Sequence[Case]
    tensors: Pixels  # [case, height, width, channel]
    unusable: Sequence[Case] = ()

    @cached_property
    def labels(self) -> Ints:
        return np.array([case.label for case in self.cases])

    @cached_property
    def exams(self) -> list[list[int]]:
        """The rows that are pooled into one decision: a patient's images, apart by label if labels differ."""
        rows = defaultdict(list)
        for row, case in enumerate(self.cases):
            rows[case.patient, case.label].append(row)
        return list(rows.values())

    @property
    def exam_labels(self) -> Ints:
        return self.labels[[rows[0] for rows in self.exams]]

    def take(self, rows: Sequence[int] | Ints) -> "Regions":
        return Regions([self.cases[row] for row in rows], self.tensors[np.asarray(rows)])

    def logits(self, runner: Runner, description: str) -> Floats:
        """Run each tensor, giving [case, member, class]."""
        return np.concatenate([runner(tensor[None])[0] for tensor in track(self.tensors, description)])


def load_regions(cases: Sequence[Case], view: View, cut: Cutter = crop) -> Regions:
    usable, tensors, unusable = [], [], []
    for case in track(cases, "Reading images"):
        try:
            image = read_still(case.image, str(case.image))
            box = locate(case.roi, image.size, case.image.name)
        except InputError as error:
            raise CasesError(f"{case.where}: {error}") from error
        tensor = to_tensor(cut(image, box), view)
        if quality.faults(box, tensor):
            unusable.append(case)
        else:
            usable.append(case)
            tensors.append(tensor)
    if not usable:
        raise CasesError(f"Every region is blank or too small, from {cases[0].where} on. Check the boxes.")
    if unusable:
        say(f"{len(unusable)} of {len(cases)} regions are blank or too small, first at {unusable[0].where}.")
    return Regions(usable, np.stack(tensors), unusable)
