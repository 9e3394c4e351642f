"""Fitting the temperature, offsets and thresholds, on patients that no member trained on."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress, groupby

import numpy as np
from scipy import optimize, stats

from sonoedge.arrays import Floats, Ints
from sonoedge.decision import SMALLEST_PROBABILITY, Decision, Evidence, average, calibrate, decide, softmax
from sonoedge.manifest import Calibration, Manifest
from sonoedge_export.calibration.clearance import fit_clearance
from sonoedge_export.calibration.thresholds import max_uncertainty
from sonoedge_export.calibration.trials import Trials
from sonoedge_export.data.scores import ScoredDataset
from sonoedge_export.errors import CasesError, GateError

TEMPERATURE_RANGE = (0.05, 20.0)
# Priors on log temperature and offset, which keep a fit on a handful of patients near "no change".
PRIOR_SPREAD = 1.0
INVERTED_BELOW_P = 1e-4


@dataclass(frozen=True)
class Sample:
    """The patients that one calibration is fitted on."""

    exams: Sequence[Evidence]
    truth: Ints
    located: Sequence[Evidence] = ()  # the positives, with the organ locator's boxes
    photos: Sequence[Sequence[Evidence]] = ()  # for each positive, each picture: a run for each box drawn on it

    @staticmethod
    def of(trials: Trials, image_only: bool) -> "Sample":
        part = trials.where(lambda dataset: dataset.image_only == image_only)
        given, located, photos = part.given, part.located, part.photos
        return Sample(
            [given.exam(rows) for rows in given.dataset.exams],
            given.dataset.exam_labels,
            [located.exam(rows) for rows in located.dataset.exams] if located else (),
            [_by_picture(photos, rows) for rows in photos.dataset.exams] if photos else (),
        )

    @cached_property
    def shares(self) -> Floats:
        """Of the patients, by class."""
        return np.bincount(self.truth, minlength=self.by_patient.shape[1]) / len(self.truth)

    @cached_property
    def by_patient(self) -> Floats:
        return np.stack([_by_run(exam).mean(0) for exam in self.exams])

    def decisions(self, manifest: Manifest, calibration: Calibration) -> list[Decision]:
        trial = replace(manifest, calibration=calibration, image_only=None)
        return [decide(trial, exam) for exam in self.exams]


def _by_run(exam: Evidence) -> Floats:
    return average(softmax(exam.logits), exam.weights)


def _by_picture(scores: ScoredDataset, rows: Sequence[int]) -> list[Evidence]:
    return [scores.evidence(list(boxes)) for _, boxes in groupby(rows, scores.dataset.cases.__getitem__)]


def calibrated(manifest: Manifest, trials: Trials) -> Manifest:
    """Where the clinical values are optional, `trials` has its rows both ways, and each way gets its own numbers."""
    if trials.given.dataset.image_only.all():
        raise CasesError("No calibration patient has all the clinical values. Add patients who do.")
    image_only = fit_calibration(manifest, Sample.of(trials, True)) if manifest.image_only else None
    return replace(manifest, calibration=fit_calibration(manifest, Sample.of(trials, False)), image_only=image_only)


def fit_calibration(manifest: Manifest, sample: Sample) -> Calibration:
    check_usable(sample, manifest.classes)
    scaled = _kept_scaling(manifest) or fit_scaling(sample, neutral(len(manifest.classes)))
    return fit_thresholds(manifest, sample, scaled, np.ones(len(sample.exams)))


def _kept_scaling(manifest: Manifest) -> Calibration | None:
    """The owner's own. Offsets move their cutoff to one half, where the likeliest class changes."""
    targets, offsets = manifest.targets, [0.0] * len(manifest.classes)
    if targets.temperature is None and targets.cutoff is None:
        return None
    if targets.cutoff is not None and manifest.positive_index is not None:
        offsets[manifest.positive_index] = math.log((1 - targets.cutoff) / targets.cutoff)
    return Calibration(targets.temperature or 1.0, offsets, max_uncertainty=1.0, clear_below=1.0)


def check_can_answer(manifest: Manifest) -> None:
    """Under a threshold of 0 every outcome is "uncertain", so the gate could not see one change."""
    if manifest.calibration.max_uncertainty > 0:
        return
    targets, temperature = manifest.targets, manifest.calibration.temperature_single
    capped = ", its cap, so the scores say next to nothing" * (temperature > 0.99 * TEMPERATURE_RANGE[1])
    raise GateError(
        "Nothing was written, as this bundle could never be confident. No uncertainty threshold up to "
        f"{targets.max_uncertainty:g} keeps calibration patients of whom {targets.accuracy:.0%} are called rightly "
        f"(the temperature is {temperature:.3g}{capped}). Check the weights, preprocessing, class order and labels. "
        "If the model is truly this weak, change accuracy or max_uncertainty under [decision]."
    )


def neutral(classes: int) -> Calibration:
    return Calibration(1.0, [0.0] * classes, max_uncertainty=1.0, clear_below=1.0)


def check_usable(sample: Sample, classes: Sequence[str]) -> None:
    if absent := [name for index, name in enumerate(classes) if index not in sample.truth]:
        raise CasesError(
            f"No calibration patient who is labelled {absent[0]!r} has a usable image. Add patients of every class, "
            "and check that their boxes hold the organ."
        )
    for index, name in enumerate(classes):
        scores, own = sample.by_patient[:, index], sample.truth == index
        if stats.mannwhitneyu(scores[own], scores[~own], alternative="less").pvalue < INVERTED_BELOW_P:
            raise CasesError(
                f"The model scores {name!r} lowest for the patients labelled so. List classes in the order of "
                "the network's outputs (a single output is the second class), and check the labels."
            )


def fit_scaling(sample: Sample, start: Calibration) -> Calibration:
    """The temperature and offsets, which stay near those of `start` until the patients say otherwise.

    They serve any number of images, so each patient counts half by their mean and half by their images one by one.
    """
    counts = np.array([len(exam.logits) for exam in sample.exams])
    pooled = np.concatenate([sample.by_patient, *map(_by_run, sample.exams)])
    labels = np.append(sample.truth, sample.truth.repeat(counts))
    weights = np.append(np.ones(len(counts)), (1 / counts).repeat(counts)) / 2

    def changed(changes: Floats) -> tuple[float, list[float]]:
        temperature = np.clip(start.temperature_single * np.exp(changes[0]), *TEMPERATURE_RANGE)
        offsets = changes[1:] + start.offsets
        return float(temperature), (offsets - offsets.mean()).tolist()

    def loss(changes: Floats) -> float:
        given = calibrate(pooled, *changed(changes))[np.arange(len(labels)), labels]
        return float(np.square(changes / PRIOR_SPREAD).sum() / 2 - weights @ np.log(given + SMALLEST_PROBABILITY))

    bounds = [np.log(np.divide(TEMPERATURE_RANGE, start.temperature_single)), *[(None, None)] * len(start.offsets)]
    best = optimize.minimize(loss, np.zeros(len(bounds)), bounds=bounds).x
    return Calibration(*changed(best), max_uncertainty=1.0, clear_below=1.0)


def fit_thresholds(manifest: Manifest, sample: Sample, scaled: Calibration, weights: Floats) -> Calibration:
    """`weights` says how much each patient counts towards the entropy threshold."""
    if (positive := manifest.positive_index) is not None:
        boxed = any(view.region == "box" for view in manifest.views.values())
        scaled = replace(scaled, box_moves=boxed and bool(sample.exams[0].moved))
        ill = list(compress(sample.exams, sample.truth == positive))
        scaled = fit_clearance(scaled, positive, manifest.targets.sensitivity, ill, sample.located, sample.photos)

    trial, decisions = replace(manifest, calibration=scaled, image_only=None), sample.decisions(manifest, scaled)
    spans = [_span(trial, exam, each) for exam, each in zip(sample.exams, decisions, strict=True)]
    right = sample.truth == [decision.top for decision in decisions]
    return replace(scaled, max_uncertainty=max_uncertainty(np.array(spans), right, weights, manifest.targets))


def _span(manifest: Manifest, exam: Evidence, loosest: Decision) -> tuple[float, float]:
    """The entropy thresholds under which a patient is confident, given their decision under the loosest.

    Too loose a threshold also withholds a negative, by making one of its images a confident positive.
    """
    if loosest.codes != ("positive_image",):
        return loosest.uncertainty, 0.0 if loosest.codes else math.inf
    alone = (decide(manifest, exam.of_run(run)) for run in range(len(exam.logits)))
    return loosest.uncertainty, min(each.uncertainty for each in alone if each.top == manifest.positive_index)
