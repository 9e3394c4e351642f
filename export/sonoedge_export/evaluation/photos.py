"""How a bundle's answers on simulated photos compare with those on the clean images."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from sonoedge.arrays import Floats
from sonoedge_export.data.scores import ScoredDataset
from sonoedge_export.evaluation.answers import Answers, Rules, by_image, by_patient
from sonoedge_export.evaluation.summary import Summary, summarise


@dataclass(frozen=True)
class OnPhotos:
    patient: Summary
    image: Summary
    probability_change: float | None  # the mean, over the images that are usable both ways
    rim_change: float | None  # the same, for the clean images with a thin black rim
    reasons: dict[str, int]  # why photos were unusable


def compare(
    rules: Rules, positive: int | None, clean: ScoredDataset, photos: ScoredDataset, rimmed: ScoredDataset
) -> OnPhotos:
    images, before = by_image(photos, rules), _by_case(by_image(clean, rules))

    def change(answers: Answers) -> float | None:
        changes = [np.abs(before[case] - after).max() for case, after in _by_case(answers).items() if case in before]
        return float(np.mean(changes)) if changes else None

    return OnPhotos(
        patient=summarise(by_patient(photos, rules), positive),
        image=summarise(images, positive),
        probability_change=change(images),
        rim_change=change(by_image(rimmed, rules)),
        reasons=dict(Counter([*photos.dataset.reasons, *photos.refusals]).most_common()),
    )


def _by_case(answers: Answers) -> dict[str, Floats]:
    """Each case's first row, since of a clip's frames only the first is photographed."""
    return {case.where: row for case, row in zip(answers.cases[::-1], answers.probabilities[::-1], strict=True)}
