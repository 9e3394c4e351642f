"""Refitting a bundle's calibration on a new site's patients. The graphs stay as they are."""

from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from sonoedge.arrays import Floats
from sonoedge.errors import InputError
from sonoedge.manifest import Calibration, Manifest
from sonoedge_export.calibration.clearance import SensitivityBound
from sonoedge_export.calibration.fit import Sample, check_usable, fit_scaling, fit_thresholds, neutral
from sonoedge_export.calibration.trials import Trials
from sonoedge_export.errors import CasesError
from sonoedge_export.evaluation.metrics import auc, log_loss, sole_class

PATIENTS_FOR_THRESHOLDS = 24


@dataclass(frozen=True)
class Refit:
    """What became of one of a bundle's calibrations."""

    calibration: Calibration
    patients: int = 0  # 0 if it was left as it was
    thresholds: bool = False  # whether they were refitted too
    clearance: SensitivityBound | None = None


@dataclass(frozen=True)
class Site:
    manifest: Manifest
    main: Refit
    image_only: Refit | None


def read_prevalence(text: str, manifest: Manifest) -> float:
    if sole_class(len(manifest.classes), manifest.positive_index) is None:
        raise InputError("This model has many classes and no positive one, so no one prevalence. Leave it out.")
    typed = text.strip().replace(",", ".")
    try:
        share = float(typed.removesuffix("%")) / (100 if typed.endswith("%") else 1)
    except ValueError:
        share = np.nan
    if not 0 < share < 1:
        raise InputError(f"The prevalence is {text[:40]!r}. Give a share between 0 and 1, such as 0.05 or 5%.")
    return share


def refit(manifest: Manifest, trials: Trials, prevalence: float | None = None) -> Site:
    dataset, usable = trials.given.dataset, trials.given.usable

    def fit(before: Calibration, image_only: bool) -> Refit:
        patients = len({case.patient for case in compress(dataset.cases, usable & (dataset.image_only == image_only))})
        return _refit(manifest, before, Sample.of(trials, image_only), patients, prevalence)

    image_only = fit(manifest.image_only, True) if manifest.image_only else None
    # A site with no laboratory can still refit the answer that it will use.
    spared = image_only and len(set(dataset.labels[usable & ~dataset.image_only])) < len(manifest.classes)
    main = Refit(manifest.calibration) if spared else fit(manifest.calibration, False)

    done = [each for each in (main, image_only) if each]
    patients = max(each.patients for each in done)
    what = "recalibrated" if all(each.thresholds for each in done) else "rescaled"
    targets = replace(manifest.targets, temperature=None, cutoff=None)  # the site has its own now
    changed = replace(
        manifest,
        version=f"{manifest.version}+{what}-on-{patients}",
        calibration=main.calibration,
        image_only=image_only.calibration if image_only else None,
        targets=replace(targets, fit_on_test=False) if what == "recalibrated" else targets,
    )
    return Site(changed, main, image_only)


def _refit(manifest: Manifest, before: Calibration, sample: Sample, patients: int, prevalence: float | None) -> Refit:
    check_usable(sample, manifest.classes)
    positive = manifest.positive_index
    if (area := auc(sample.by_patient, sample.truth, positive)) <= 0.5:
        raise CasesError(
            f"The model's AUC on these {patients} patients is {area:.2f}, which is no better than chance, and "
            "calibration cannot mend that. Check the labels and boxes, add patients, or fine-tune the model."
        )
    scaled = _rescale(manifest, sample, before)
    odds = _wanted_shares(sample.shares, prevalence, positive) / sample.shares
    offsets = scaled.offsets + np.log(odds)  # Bayes' rule
    scaled = replace(scaled, offsets=(offsets - offsets.mean()).tolist())

    positives = int((sample.truth == positive).sum())
    clearance = None if positive is None else SensitivityBound(positives, manifest.targets.sensitivity)
    if patients >= PATIENTS_FOR_THRESHOLDS and not (clearance and clearance.missing):
        return Refit(fit_thresholds(manifest, sample, scaled, odds[sample.truth]), patients, True, clearance)
    kept = replace(before, temperature_single=scaled.temperature_single, offsets=scaled.offsets)
    return Refit(replace(kept, inherited=before if clearance else None), patients, False, clearance)


def _rescale(manifest: Manifest, sample: Sample, before: Calibration) -> Calibration:
    """Starting from the bundle's numbers, unless they hold the fit back to worse than no calibration at all."""

    def loss(calibration: Calibration) -> float:
        decisions = sample.decisions(manifest, calibration)
        return log_loss(np.array([each.probabilities for each in decisions]), sample.truth)

    none, fitted = neutral(len(manifest.classes)), fit_scaling(sample, before)
    return fitted if loss(fitted) <= loss(none) else min(fit_scaling(sample, none), none, key=loss)


def _wanted_shares(shares: Floats, prevalence: float | None, positive: int | None) -> Floats:
    """The other classes keep their proportions."""
    if prevalence is None:
        return shares
    own = np.arange(len(shares)) == sole_class(len(shares), positive)
    return np.where(own, prevalence, shares / shares[~own].sum() * (1 - prevalence))
