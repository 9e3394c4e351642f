"""The calibration patients in each way that a device may see them. The sensitivity target must hold in all."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from sonoedge.arrays import Flags
from sonoedge.backends import Runner
from sonoedge.manifest import Manifest
from sonoedge_export.cases import Case
from sonoedge_export.clearance import Clearance
from sonoedge_export.errors import NothingUsableError
from sonoedge_export.intake import Intake
from sonoedge_export.photos import redrawn_photos
from sonoedge_export.regions import Regions, gather, load_regions
from sonoedge_export.scores import Scores, score


@dataclass(frozen=True)
class Trials:
    given: Scores  # every patient, with the table's boxes
    located: Scores | None = None  # the positives, with the organ locator's boxes
    photos: Scores | None = None  # the positives, as simulated photos with several boxes on each

    @property
    def as_given(self) -> Scores:
        """Without the rows that only withhold a patient's clinical values."""
        regions = self.given.regions
        complete = {case.patient for case in compress(regions.cases, ~regions.image_only)}
        part = self.given.take(
            np.flatnonzero(~regions.image_only | [case.patient not in complete for case in regions.cases])
        )
        return replace(part, regions=replace(part.regions, unusable=regions.unusable))

    def where(self, keep: Callable[[Regions], Flags]) -> "Trials":
        """Only the usable rows that `keep` marks."""
        located, photos = (scores and scores.where(keep(scores.regions)) for scores in (self.located, self.photos))
        return Trials(self.given.where(keep(self.given.regions)), located, photos)

    def without(self, patients: set[str]) -> "Trials":
        return self.where(lambda regions: np.array([case.patient not in patients for case in regions.cases], bool))


def run_trials(manifest: Manifest, run: Runner, intake: Intake, cases: Sequence[Case]) -> Trials:
    """Where the clinical values are optional, each row comes both with and without them."""

    def scored(read: Callable[[], Regions], description: str) -> Scores | None:
        try:
            return score(read().both_ways(), run, manifest, description)
        except NothingUsableError:  # so none of them can be cleared
            return None

    given = score(load_regions(cases, intake).both_ways(), run, manifest)
    given.check_any_usable()
    ill = [case for case in cases if case.label == manifest.positive_index]
    if not Clearance(len({case.patient for case in ill}), manifest.targets.sensitivity).rank:  # none can be cleared
        return Trials(given)
    views = {name for name, view in manifest.views.items() if view.locator and view.region == "box"}
    unboxed = [replace(case, roi=None, mask=None) if case.view in views else case for case in ill]
    located = scored(lambda: gather(unboxed, map(intake.regions, unboxed), intake), "Locating") if views else None
    return Trials(given, located, scored(lambda: redrawn_photos(ill, intake), "Predicting on photos"))
