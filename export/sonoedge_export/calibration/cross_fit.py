"""Honest figures where the test split helped to calibrate: each patient is judged by numbers fitted without them."""

from collections import defaultdict

from sonoedge.manifest import Manifest
from sonoedge_export.calibration.fit import calibrated
from sonoedge_export.calibration.trials import Trials
from sonoedge_export.data.folds import stratified_folds

CROSS_FITTING_FOLDS = 10  # many, so that each fit has nearly all the positives


def cross_fitted(manifest: Manifest, trials: Trials, seed: int) -> dict[str, Manifest]:
    """For each patient, a manifest whose numbers were fitted without them."""
    folds = stratified_folds(trials.given.dataset.cases, CROSS_FITTING_FOLDS, seed)
    fitted = {
        fold: calibrated(manifest, trials.without({patient for patient in folds if folds[patient] == fold}))
        for fold in set(folds.values())
    }
    return defaultdict(lambda: manifest, {patient: fitted[fold] for patient, fold in folds.items()})
