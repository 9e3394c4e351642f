"""The gate: every saved graph must decide real cases as PyTorch does."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sonoedge.arrays import Feeds, Flags, Floats
from sonoedge.backends import Runner, run_each
from sonoedge.cli.timing import milliseconds
from sonoedge.decision import average, softmax
from sonoedge.manifest import Manifest
from sonoedge.manifest.tensors import HEATMAP, LOGITS, WRONG_INPUT
from sonoedge_export import formats
from sonoedge_export.calibration.fit import calibrated
from sonoedge_export.calibration.trials import Trials
from sonoedge_export.console.tables import TextTable
from sonoedge_export.data.dataset import Dataset
from sonoedge_export.data.loader import CaseLoader
from sonoedge_export.data.scores import ScoredDataset
from sonoedge_export.errors import GateError
from sonoedge_export.evaluation.answers import by_image
from sonoedge_export.evaluation.metrics import auc, calibration_error
from sonoedge_export.gate.convert import Conversion, SavedGraph
from sonoedge_export.gate.proof import Proof, prove
from sonoedge_export.networks.ensemble import Ensemble
from sonoedge_export.recipe import GateSection, Recipe

TIMED_RUNS = 9
SIDE_IMAGES = 24
MIN_HEATMAP_CORRELATION = 0.9
MAX_CHECKS_CHANGED = 0.05
EVERY_ROW = slice(None)


@dataclass(frozen=True)
class Fidelity:
    drift: float
    outcomes_changed: float
    auc: float
    calibration_error: float
    confident: float  # the share of images
    worst: float  # the largest change in probability
    worst_image: str  # its row of the table, as a file name may name the patient


@dataclass(frozen=True)
class FileMeasures:
    fidelity: Fidelity
    manifest: Manifest  # calibrated on the first file, with no graphs yet
    milliseconds: float | None  # None where the runtime is emulated


@dataclass(frozen=True)
class GateReport:
    precision: str
    images: int
    reference: Fidelity
    conversion: Conversion[FileMeasures]
    proof: Proof
    limits: GateSection
    fp32: tuple[float, float]  # PyTorch's megabytes and milliseconds
    int8_share: float | None  # of the multiply-adds

    def table(self) -> TextTable:
        def cells(fidelity: Fidelity) -> list[str]:
            changes = [f"{fidelity.drift:.4f}", f"{fidelity.outcomes_changed:.1%}"]
            return [*changes, f"{fidelity.auc:.4f}", f"{fidelity.calibration_error:.3f}"]

        verdict = "pass" if self.proof.proven else "unproven"
        files, rows = (
            self.conversion.files,
            [["PyTorch", *(f"{each:.2f}" for each in self.fp32), "", "", *cells(self.reference)[2:], ""]],
        )
        for file, each in zip(files, self.conversion.measures, strict=True):
            size, speed = (f"{len(file.saved) / 1e6:.2f}", f"{each.milliseconds:.2f}" if each.milliseconds else "n/a")
            failed = self.conversion.failures and file is files[-1]
            rows.append([file.name, size, speed, *cells(each.fidelity), "FAIL" if failed else verdict])
        header = ["Format", "MB", "ms", "Drift", "Outcomes changed", "AUC", "ECE", "Gate"]
        return TextTable(
            f"{self.precision.upper()} against PyTorch FP32, on {self.images} calibration images", header, rows
        )

    def notes(self) -> list[str]:
        emulated = any(each.milliseconds is None for each in self.conversion.measures)
        core_ml = "Core ML was checked by evaluating the saved program; it has not run on Apple's runtime."
        limits, fidelities = self.limits, [each.fidelity for each in self.conversion.measures]
        worst = max(fidelities, key=lambda each: each.worst)
        notes = (
            self.proof.note,
            f"Limits: drift {limits.drift:g}, outcomes changed {limits.outcomes_changed:.1%}, "
            f"AUC lost {limits.auc_lost:g}. The worst image moved by {worst.worst:.4f} ({worst.worst_image}).",
            f"Confident answers: {fidelities[0].confident:.0%} of images (PyTorch: {self.reference.confident:.0%}).",
            "" if self.int8_share is None else f"INT8 does {self.int8_share:.0%} of the multiply-adds.",
            self.conversion.repair,
            core_ml if emulated else "",
        )
        return [note for note in notes if note]


class FailedGateError(GateError):
    """It carries the figures of the last attempt."""

    def __init__(self, message: str, report: GateReport) -> None:
        super().__init__(message)
        self.report, self.shown = report, [report.table()]


@dataclass(frozen=True)
class Distillation:
    """AUCs on the same calibration images."""

    teachers: float
    student: float

    @staticmethod
    def of(teachers: "Gate", student: "Gate") -> "Distillation":
        """With or without the clinical values, whichever lost more. Taken together, one would hide the other."""
        image_only = teachers.dataset.image_only
        ways = (Distillation(teachers.auc(rows), student.auc(rows)) for rows in (~image_only, image_only) if rows.any())
        return max(ways, key=lambda way: way.lost)

    @property
    def lost(self) -> float:
        return self.teachers - self.student

    def __str__(self) -> str:
        return f"AUC on the calibration images: ensemble {self.teachers:.4f}, compact student {self.student:.4f}."


class Gate:
    def __init__(self, ensemble: Ensemble, dataset: Dataset, recipe: Recipe, loader: CaseLoader | None = None) -> None:
        """With the `loader` of the dataset, the ensemble is first held to its owner's own numbers."""
        self.ensemble = ensemble
        self.dataset, self.recipe = dataset, recipe
        self.reference = ensemble.score(*dataset.feeds)
        if not np.isfinite(self.reference).all():
            raise GateError("The PyTorch ensemble itself gives NaN or infinity. Check its weights, mean and std.")
        self.proof = prove(ensemble, dataset, self.reference, loader, recipe) if loader else Proof()
        # Now, so that cases which cannot calibrate are refused before the slow steps.
        manifest = replace(recipe.manifest_for(self.reference.shape[1]), weights=ensemble.weights)
        self.manifest = calibrated(manifest, Trials(self._scored(self.reference)))

    def auc(self, rows: Flags | slice = EVERY_ROW) -> float:
        """PyTorch's."""
        return auc(self._pooled(self.reference[rows]), self.dataset.labels[rows], self.recipe.positive_index)

    def check(self, file: SavedGraph, earlier: Sequence[FileMeasures]) -> tuple[FileMeasures, list[str]]:
        """Every format is judged by the calibration of the first, as the bundle holds only one."""
        logits, manifest = file.outputs[LOGITS], earlier[0].manifest if earlier else self.manifest
        if not earlier and self._drift(logits) <= self.recipe.gate.drift:  # else it may be too wrong to calibrate
            manifest = calibrated(manifest, Trials(self._scored(logits)))
        fidelity = self.compare(logits, manifest)
        taken = None if formats.is_emulated(file.name) else self._time(file.runner)
        return FileMeasures(fidelity, manifest, taken), self._failures(fidelity, logits) or self._side_failures(
            file.runner
        )

    def compare(self, logits: Floats, manifest: Manifest) -> Fidelity:
        wanted, given = (by_image(self._scored(each), manifest) for each in (self.reference, logits))
        changes = self._changes(logits)
        return Fidelity(
            drift=self._drift(logits),
            outcomes_changed=float((given.outcomes != wanted.outcomes).mean()),
            auc=auc(given.raw, given.labels, self.recipe.positive_index),
            calibration_error=calibration_error(given.probabilities, given.labels),
            confident=float(given.confident.mean()),
            worst=float(changes.max()),
            worst_image=self.dataset.cases[int(changes.argmax())].place,
        )

    def _drift(self, logits: Floats) -> float:
        return float(self._changes(logits).mean())

    def _changes(self, logits: Floats) -> Floats:
        """Each image's change in the ensemble's probability, for the class that moved most."""
        changes: Floats = np.abs(self._pooled(logits) - self._pooled(self.reference)).max(1)
        return changes

    def _pooled(self, logits: Floats) -> Floats:
        return average(softmax(logits), self.ensemble.weights)

    def _scored(self, logits: Floats) -> ScoredDataset:
        return ScoredDataset(self.dataset, logits, weights=self.ensemble.weights)

    def _failures(self, fidelity: Fidelity, logits: Floats) -> list[str]:
        limits = self.recipe.gate
        measures = {
            "drift": (fidelity.drift, limits.drift),
            "drift from the owner's probabilities": (self.proof.drift(self._pooled(logits)) or 0, limits.drift),
            "outcomes changed": (fidelity.outcomes_changed, limits.outcomes_changed),
            "AUC lost": (self.auc() - fidelity.auc, limits.auc_lost),
        }
        return [f"{name} {value:.4g} is over {limit:g}" for name, (value, limit) in measures.items() if value > limit]

    def _side_failures(self, runner: Runner) -> list[str]:
        """Of the heatmaps and the wrong-input checks."""
        feeds, wanted = self._side_cases
        outputs, failures = list(run_each(runner, feeds)), []
        for name, reference in wanted.items():
            given = np.concatenate([each[name] for each in outputs])
            if name.startswith(HEATMAP):
                ours, theirs = (each[: len(each) // 2].ravel() for each in (given, reference))
                alike = ours @ theirs >= MIN_HEATMAP_CORRELATION * np.linalg.norm(ours) * np.linalg.norm(theirs)
                if not alike or ours.any() != theirs.any():  # a blank map correlates with any other
                    failures.append("its heatmap is not PyTorch's")
            elif (
                name.startswith(WRONG_INPUT)
                and ((given > 0).any(1) != (reference > 0).any(1)).mean() > MAX_CHECKS_CHANGED
            ):
                failures.append("its wrong-input check is not PyTorch's")
        return failures

    @cached_property
    def _side_cases(self) -> tuple[Feeds, dict[str, Floats]]:
        """Real cases, then the same with their rows of pixels shuffled, which are no organ; and PyTorch's outputs."""
        shuffle = np.random.default_rng(0).permutation
        real = (feed[:SIDE_IMAGES] for feed in self.dataset.feeds)
        feeds = tuple(np.concatenate([feed, shuffle(feed, axis=1) if feed.ndim == 4 else feed]) for feed in real)
        return feeds, self.ensemble.outputs(*feeds)

    def fp32(self) -> tuple[float, float]:
        """PyTorch's megabytes, and milliseconds for one image."""
        size = sum(tensor.nbytes for tensor in self.ensemble.state_dict().values())
        return size / 1e6, self._time(self.ensemble.outputs)

    def _time(self, runner: Callable[..., object]) -> float:
        example = [feed[:1] for feed in self.dataset.feeds]
        return milliseconds({"run": lambda: runner(*example)}, TIMED_RUNS)["run"]
