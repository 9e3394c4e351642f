"""The thresholds under which a patient is cleared: just below those of nearly every calibration positive."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from scipy import stats

from sonoedge import decision
from sonoedge.decision import Evidence, pool
from sonoedge.manifest import Calibration
from sonoedge_export.data.splits import miss_rate, positives_needed

# Runtimes round differently; none of them may clear the patient who set the threshold.
CLEARANCE_MARGIN = 0.95
NEVER_CLEARED = 0.5  # from this probability up, the positive class is the likeliest


@dataclass(frozen=True)
class SensitivityBound:
    """What the calibration positives can promise about confident negatives."""

    positives: int
    target: float

    @property
    def rank(self) -> int:
        return math.floor((self.positives + 1) * miss_rate(self.target))

    @property
    def missing(self) -> int:
        return max(positives_needed(self.target) - self.positives, 0)

    @property
    def lower_bound(self) -> float:
        """With 95% confidence, at least this share of such positives is never a confident negative."""
        return 1 - float(stats.beta.ppf(0.95, self.rank, self.positives + 1 - self.rank)) if self.rank else 1.0


def fit_clearance(
    scaled: Calibration,
    positive: int,
    target: float,
    given: Sequence[Evidence],
    located: Sequence[Evidence],
    photos: Sequence[Sequence[Evidence]],
) -> Calibration:
    """The evidence is the positives'. One who is missing from `located` or `photos` was unusable there, so is safe."""
    rank = SensitivityBound(len(given), target).rank

    def lowest_run(exam: Evidence) -> float:
        """The least threshold that would clear one of its runs alone."""
        lowest = 1.0
        for risk, run in sorted(
            (pool(each[None], scaled, exam.weights)[positive], run) for run, each in enumerate(exam.logits)
        ):
            if risk >= min(lowest, NEVER_CLEARED):  # moving the box only raises it
                return float(min(lowest, risk))
            moved = decision.highest_risk(exam.moved[run](), scaled, positive, exam.weights) if scaled.box_moves else 0
            lowest = min(lowest, max(risk, moved))
        return float(lowest)

    def of_patients(exams: Sequence[Evidence]) -> float:
        return _threshold([(max(decision.risk(each, scaled, positive), lowest_run(each)), 1) for each in exams], rank)

    # A clinic may take just one photo, and any of a patient's pictures could be it.
    pictures = [(lowest_run(boxes), 1 / len(patient)) for patient in photos for boxes in patient]
    clear_below = min(of_patients(given), of_patients(located))
    return replace(scaled, clear_below=clear_below, clear_photos_below=min(clear_below, _threshold(pictures, rank)))


def _threshold(risks: Sequence[tuple[float, float]], rank: int) -> float:
    """The highest threshold that clears fewer than `rank` patients. Each risk comes with its share of a patient."""
    weight = 0.0
    for risk, share in sorted(risks) if rank else [(0, 0)]:
        weight += share
        if weight >= rank - 1e-9:
            return float(risk) * CLEARANCE_MARGIN
    return 1.0
