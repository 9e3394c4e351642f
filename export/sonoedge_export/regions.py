"""Cases as the tensors that a device would make of them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from PIL import Image

from sonoedge import quality
from sonoedge.arrays import Floats, Ints, Pixels
from sonoedge.backends import LOGITS, Runner
from sonoedge.errors import InputError
from sonoedge.inputs.exam import Marked
from sonoedge.inputs.still import read_still
from sonoedge.manifest import View
from sonoedge.preprocess import Box
from sonoedge.region import Region, extract
from sonoedge.result import ADVICE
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
    faults: Sequence[str] = ()  # the first reason for each of those
    photos: Pixels | None = None  # [case, photo, height, width, channel], to train on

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
        photos = None if self.photos is None else self.photos[np.asarray(rows)]
        return Regions([self.cases[row] for row in rows], self.tensors[np.asarray(rows)], photos=photos)

    def logits(self, runner: Runner, description: str) -> Floats:
        """Run each tensor, giving [case, member, class]. A case that the SDK would then refuse gets NaN."""
        outputs = (runner(tensor[None]) for tensor in track(self.tensors, description))
        return np.concatenate([each[LOGITS] * (np.nan if quality.output_faults(each) else 1) for each in outputs])


def load_regions(cases: Sequence[Case], view: View, cut: Cutter | None = None) -> Regions:
    """`cut` replaces the plain crop, to show the same case another way."""

    def read(case: Case) -> Region:
        with _blaming(case):
            marked = Marked(str(case.image), case.image, case.roi)
            return extract(marked._replace(still=cut(*in_context(case, view)), roi="full") if cut else marked, view)

    regions = gather(cases, map(read, track(cases, "Reading images")))
    if regions.unusable:
        count, first = len(regions.unusable), regions.unusable[0]
        say(f"{count} of {len(cases)} regions are unusable, first at {first.where} ({regions.faults[0]}).")
    return regions


def gather(cases: Sequence[Case], regions: Iterable[Region]) -> Regions:
    usable, tensors, unusable, faults = [], [], [], []
    for case, region in zip(cases, regions, strict=True):
        if region.faults:
            unusable.append(case)
            faults.append(region.faults[0])
        else:
            usable.append(case)
            tensors.append(region.tensor)
    if not usable:
        raise CasesError(f"Every region is unusable, from {cases[0].where} on. {ADVICE[faults[0]]}")
    return Regions(usable, np.stack(tensors), unusable, faults)


def in_context(case: Case, view: View) -> tuple[Image.Image, Box]:
    """The case's box in its whole image; of a photo, the rectified region alone."""
    with _blaming(case):
        image = read_still(case.image, str(case.image))
        region = extract(Marked(str(case.image), image, case.roi), view, threads=1)
    return (image, region.box) if region.source == "export" else (region.image, (0, 0, *region.image.size))


@contextmanager
def _blaming(case: Case) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise CasesError(f"{case.where}: {error}") from error
