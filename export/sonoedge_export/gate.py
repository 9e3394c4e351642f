"""The gate: every saved graph must decide real cases as PyTorch does."""

import time
from dataclasses import dataclass, field

import numpy as np

from sonoedge import quality
from sonoedge.arrays import Floats
from sonoedge.backends import HEATMAP, LOGITS, WRONG_INPUT, Runner
from sonoedge.decision import softmax
from sonoedge.manifest import Calibration
from sonoedge_export import formats
from sonoedge_export.calibration import fit_calibration
from sonoedge_export.console import track
from sonoedge_export.errors import GateError
from sonoedge_export.evaluation.answers import by_image
from sonoedge_export.evaluation.metrics import auc, calibration_error
from sonoedge_export.networks.ensemble import Ensemble
from sonoedge_export.recipe import Recipe
from sonoedge_export.regions import Regions
from sonoedge_export.tables import Table

TIMED_RUNS = 9
HEATMAP_IMAGES = 16
MIN_HEATMAP_CORRELATION = 0.9
CHECK_IMAGES = 32
MAX_CHECKS_CHANGED = 0.05


@dataclass(frozen=True)
class Fidelity:
    drift: float
    outcomes_changed: float
    auc: float
    calibration_error: float


@dataclass(frozen=True)
class Checked:
    """One saved file, and how it did."""

    name: str
    saved: bytes = field(repr=False)
    runner: Runner
    milliseconds: float | None
    fidelity: Fidelity
    failures: list[str]


@dataclass(frozen=True)
class Verdict:
    precision: str
    images: int
    calibration: Calibration
    reference: Fidelity
    files: list[Checked]
    repair: str = ""

    @property
    def failures(self) -> list[str]:
        return [f"{file.name}: {failure}" for file in self.files for failure in file.failures]

    def table(self) -> Table:
        def cells(fidelity: Fidelity) -> list[str]:
            changes = [f"{fidelity.drift:.4f}", f"{fidelity.outcomes_changed:.1%}"]
            return [*changes, f"{fidelity.auc:.4f}", f"{fidelity.calibration_error:.3f}"]

        rows = [["PyTorch", "", "", "", "", *cells(self.reference)[2:], ""]]
        for file in self.files:
            size, speed = (f"{len(file.saved) / 1e6:.2f}", f"{file.milliseconds:.2f}" if file.milliseconds else "n/a")
            rows.append([file.name, size, speed, *cells(file.fidelity), "FAIL" if file.failures else "pass"])
        header = ["Format", "MB", "ms", "Drift", "Outcomes changed", "AUC", "ECE", "Gate"]
        return Table(
            f"{self.precision.upper()} against PyTorch FP32, on {self.images} calibration images", header, rows
        )

    def notes(self) -> list[str]:
        emulated = any(file.milliseconds is None for file in self.files)
        core_ml = "Core ML was checked by evaluating the saved program; it has not run on Apple's runtime."
        return [note for note in (self.repair, core_ml if emulated else "") if note]


@dataclass(frozen=True)
class Distillation:
    """AUCs on the same calibration images."""

    teachers: float
    student: float


class Gate:
    def __init__(self, ensemble: Ensemble, regions: Regions, recipe: Recipe) -> None:
        self.regions, self.recipe = regions, recipe
        self.reference = ensemble.score(regions.tensors)
        if not np.isfinite(self.reference).all():
            raise GateError("The PyTorch ensemble itself gives NaN or infinity. Check its weights, mean and std.")
        self.calibrate(self.reference)  # cases that cannot calibrate are refused before the slow steps
        self.auc = auc(softmax(self.reference).mean(1), regions.labels, recipe.positive_index)
        self.ensemble = ensemble

    def calibrate(self, logits: Floats) -> Calibration:
        regions, recipe = self.regions, self.recipe
        return fit_calibration(
            logits, regions.labels, regions.exams, recipe.classes, recipe.positive_index, recipe.decision
        )

    def check(self, name: str, saved: bytes, calibration: Calibration | None) -> tuple[Checked, Calibration]:
        """Run a saved file on every case. Without a calibration, one is fitted on this file."""
        runner = formats.start(name, saved)
        outputs = [runner(tensor[None]) for tensor in track(self.regions.tensors, f"Checking {name}")]
        logits = np.concatenate([each[LOGITS] for each in outputs])
        finite = all("invalid_output" not in quality.output_faults(each) for each in outputs)
        logits = np.nan_to_num(logits, posinf=0, neginf=0)
        drifted = self._drift(logits) > self.recipe.gate.drift
        # A graph that fails anyway may be too wrong to calibrate.
        calibration = calibration or self.calibrate(logits if finite and not drifted else self.reference)
        fidelity = self.compare(logits, calibration)
        failures = self._failures(fidelity) if finite else ["it gives NaN or infinity"]
        if not failures and not self._heatmaps_agree(runner):
            failures = ["its heatmap is not PyTorch's"]
        if not failures and not self._checks_agree(runner):
            failures = ["its wrong-input check is not PyTorch's"]
        milliseconds = None if formats.is_emulated(name) else self._time(runner)
        return Checked(name, saved, runner, milliseconds, fidelity, failures), calibration

    def compare(self, logits: Floats, calibration: Calibration) -> Fidelity:
        positive = self.recipe.positive_index
        wanted, given = (by_image(each, self.regions, calibration, positive) for each in (self.reference, logits))
        return Fidelity(
            drift=self._drift(logits),
            outcomes_changed=float((given.outcomes != wanted.outcomes).mean()),
            auc=auc(given.raw, given.labels, positive),
            calibration_error=calibration_error(given.probabilities, given.labels),
        )

    def _drift(self, logits: Floats) -> float:
        """The mean change in the ensemble's probability, for the class that moved most."""
        return float(np.abs(softmax(logits).mean(1) - softmax(self.reference).mean(1)).max(1).mean())

    def _failures(self, fidelity: Fidelity) -> list[str]:
        limits = self.recipe.gate
        measures = {
            "drift": (fidelity.drift, limits.drift),
            "outcomes changed": (fidelity.outcomes_changed, limits.outcomes_changed),
            "AUC lost": (self.auc - fidelity.auc, limits.auc_lost),
        }
        return [f"{name} {value:.4g} is over {limit:g}" for name, (value, limit) in measures.items() if value > limit]

    def _heatmaps_agree(self, runner: Runner) -> bool:
        images = self.regions.tensors[:HEATMAP_IMAGES]
        wanted = self.ensemble.heatmaps(images).ravel()
        given = np.concatenate([runner(image[None])[HEATMAP] for image in images]).ravel()
        return bool(wanted @ given >= MIN_HEATMAP_CORRELATION * np.linalg.norm(wanted) * np.linalg.norm(given))

    def _checks_agree(self, runner: Runner) -> bool:
        """On real cases, and on the same cases with their rows shuffled, which are no organ at all."""
        if self.ensemble.check is None:
            return True
        real = self.regions.tensors[:CHECK_IMAGES]
        images = np.concatenate([real, np.random.default_rng(0).permutation(real, axis=1)])
        wanted = self.ensemble.strangeness(images) > 0
        given = np.concatenate([runner(image[None])[WRONG_INPUT] for image in images]) > 0
        return bool((given != wanted).mean() <= MAX_CHECKS_CHANGED)

    def _time(self, runner: Runner) -> float:
        marks = [time.perf_counter()]
        for _ in range(TIMED_RUNS):
            runner(self.regions.tensors[:1])
            marks.append(time.perf_counter())
        return float(np.median(np.diff(marks))) * 1000
