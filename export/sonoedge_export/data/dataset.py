"""Cases as the tensors that a device would make of them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sonoedge.arrays import Feeds, Flags, Ints, Pixels
from sonoedge.cases.rows import row_context
from sonoedge.inputs.dicom_identity import OnePatient
from sonoedge.regions.cropper import Crop
from sonoedge.result import ADVICE
from sonoedge.scoring import combine
from sonoedge_export.console import say, track
from sonoedge_export.data.cases import Case
from sonoedge_export.data.loader import CaseLoader, Recut
from sonoedge_export.errors import NothingUsableError

ExamKey = tuple[str, int, bool]  # patient, label, and whether the clinical values are missing


@dataclass(frozen=True)
class Dataset:
    """A row for each run of the graph: an image, a chosen frame, or one image of each view."""

    cases: Sequence[Case]  # of each row's first view
    feeds: Feeds
    from_clip: Flags
    from_photo: Flags
    optional: bool = False  # the clinical vector ends in whether its values are known
    unusable: Sequence[Case] = ()  # as the SDK would call them
    reasons: Sequence[str] = ()  # the first reason for each of those
    photos: Pixels | None = None  # [row, photo, height, width, channel], to train on

    @property
    def images(self) -> Feeds:
        """[row, height, width, channel] for each view."""
        return tuple(feed for feed in self.feeds if feed.ndim == 4)

    @cached_property
    def labels(self) -> Ints:
        return np.array([case.label for case in self.cases], int)

    @cached_property
    def labelled(self) -> Flags:
        return np.array([case.labelled for case in self.cases], bool)

    @cached_property
    def image_only(self) -> Flags:
        return self.feeds[-1][:, -1] == 0 if self.optional else np.zeros(len(self.cases), bool)

    @cached_property
    def exams(self) -> list[list[int]]:
        """The rows that are pooled into one decision: a patient's images, apart by label if labels differ."""
        rows = defaultdict(list)
        for row in range(len(self.cases)):
            rows[self.exam_key(row)].append(row)
        return list(rows.values())

    def exam_key(self, row: int) -> ExamKey:
        return self.cases[row].patient, self.cases[row].label, bool(self.image_only[row])

    @property
    def exam_labels(self) -> Ints:
        return self.labels[[rows[0] for rows in self.exams]]

    def take(self, rows: Sequence[int] | Ints) -> "Dataset":
        picked = np.asarray(rows, int)
        return Dataset(
            [self.cases[row] for row in picked],
            tuple(feed[picked] for feed in self.feeds),
            self.from_clip[picked],
            self.from_photo[picked],
            self.optional,
            photos=None if self.photos is None else self.photos[picked],
        )

    def without_values(self) -> "Dataset":
        """As if every clinical value were missing."""
        return replace(self, feeds=(*self.images, np.zeros_like(self.feeds[-1])))

    def both_ways(self) -> "Dataset":
        """Where the clinical values are optional, each row that has them comes again without."""
        if not self.optional:
            return self
        doubled = self.take([*range(len(self.cases)), *np.flatnonzero(~self.image_only)])
        doubled.feeds[-1][len(self.cases) :] = 0
        return replace(doubled, unusable=self.unusable, reasons=self.reasons)


def load_dataset(cases: Sequence[Case], loader: CaseLoader, cut: Recut | None = None) -> Dataset:
    """`cut` replaces the plain crop, to show the same case another way."""
    patients = defaultdict[str, OnePatient](OnePatient)
    for case in cases:
        with row_context(case):
            patients[case.patient].admit(str(case.image), case.image)
    dataset = gather(cases, (loader.crops(case, cut) for case in track(cases, "Reading images")), loader)
    if dataset.unusable:
        count, first = len(dataset.unusable), dataset.unusable[0]
        say(f"{count} of {len(cases)} regions are unusable, first at {first.where} ({dataset.reasons[0]}).")
    return dataset


@dataclass(frozen=True)
class _Part:
    case: Case
    tensor: Pixels
    from_clip: bool
    from_photo: bool


def gather(cases: Sequence[Case], crops: Iterable[Sequence[Crop]], loader: CaseLoader) -> Dataset:
    """`crops` has those of each case."""
    vectors = loader.clinical_vectors(cases)
    parts, unusable, reasons = [], [], []
    for case, found in zip(cases, crops, strict=True):
        parts += [
            _Part(case, each.tensor, each.frame is not None, each.source == "photo") for each in found if not each.codes
        ]
        if all(region.codes for region in found):
            unusable.append(case)
            reasons.append(found[0].codes[0])
    rows = [[part] for part in parts] if len(loader.extractors) == 1 else _across_views(parts, list(loader.extractors))
    if not rows:
        raise NothingUsableError(f"Every region is unusable, from {unusable[0].where} on. {ADVICE[reasons[0]]}")
    feeds: Feeds = tuple(np.stack([part.tensor for part in view]) for view in zip(*rows, strict=True))
    if vectors:
        feeds += (np.stack([vectors[row[0].case.patient] for row in rows]),)
    from_clip = np.array([any(part.from_clip for part in row) for row in rows])
    from_photo = np.array([any(part.from_photo for part in row) for row in rows])
    return Dataset([row[0].case for row in rows], feeds, from_clip, from_photo, loader.optional, unusable, reasons)


def _across_views(parts: Iterable[_Part], views: Sequence[str]) -> list[list[_Part]]:
    exams: dict[tuple[str, int], dict[str, list[_Part]]] = defaultdict(lambda: {view: [] for view in views})
    for part in parts:
        exams[part.case.patient, part.case.label][part.case.view].append(part)
    return [
        [exam[view][index] for view, index in zip(views, choice, strict=True)]
        for exam in exams.values()
        for choice in combine([len(found) for found in exam.values()])
    ]
