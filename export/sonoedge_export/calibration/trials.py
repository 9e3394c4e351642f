"""The calibration patients in each way that a device may see them. The sensitivity target must hold in all."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from sonoedge.arrays import Flags
from sonoedge.backends import Runner
from sonoedge.manifest import Manifest
from sonoedge_export.calibration.clearance import SensitivityBound
from sonoedge_export.data.cases import Case
from sonoedge_export.data.dataset import Dataset, gather, load_dataset
from sonoedge_export.data.loader import CaseLoader
from sonoedge_export.data.photos import redrawn_photos
from sonoedge_export.data.scores import ScoredDataset, score
from sonoedge_export.errors import NothingUsableError


@dataclass(frozen=True)
class Trials:
    given: ScoredDataset  # every patient, with the table's boxes
    located: ScoredDataset | None = None  # the positives, with the organ locator's boxes
    photos: ScoredDataset | None = None  # the positives, as simulated photos with several boxes on each

    @property
    def as_given(self) -> ScoredDataset:
        """Without the rows that only withhold a patient's clinical values."""
        dataset = self.given.dataset
        complete = {case.patient for case in compress(dataset.cases, ~dataset.image_only)}
        part = self.given.take(
            np.flatnonzero(~dataset.image_only | [case.patient not in complete for case in dataset.cases])
        )
        return replace(part, dataset=replace(part.dataset, unusable=dataset.unusable))

    def where(self, keep: Callable[[Dataset], Flags]) -> "Trials":
        """Only the usable rows that `keep` marks."""
        located, photos = (scores and scores.where(keep(scores.dataset)) for scores in (self.located, self.photos))
        return Trials(self.given.where(keep(self.given.dataset)), located, photos)

    def without(self, patients: set[str]) -> "Trials":
        return self.where(lambda dataset: np.array([case.patient not in patients for case in dataset.cases], bool))


def run_trials(manifest: Manifest, run: Runner, loader: CaseLoader, cases: Sequence[Case]) -> Trials:
    """Where the clinical values are optional, each row comes both with and without them."""

    def scored(read: Callable[[], Dataset], description: str) -> ScoredDataset | None:
        try:
            return score(read().both_ways(), run, manifest, description)
        except NothingUsableError:  # so none of them can be cleared
            return None

    given = score(load_dataset(cases, loader).both_ways(), run, manifest)
    given.check_any_usable()
    ill = [case for case in cases if case.label == manifest.positive_index]
    if not SensitivityBound(
        len({case.patient for case in ill}), manifest.targets.sensitivity
    ).rank:  # none can be cleared
        return Trials(given)
    views = {name for name, view in manifest.views.items() if view.locator and view.region == "box"}
    unboxed = [replace(case, roi=None, mask=None) if case.view in views else case for case in ill]
    located = scored(lambda: gather(unboxed, map(loader.crops, unboxed), loader), "Locating") if views else None
    return Trials(given, located, scored(lambda: redrawn_photos(ill, loader), "Predicting on photos"))
