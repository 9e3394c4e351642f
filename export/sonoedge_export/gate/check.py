"""The gate: every saved graph must decide real cases as PyTorch does."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from sonoedge.arrays import Feeds, Flags, Floats
from sonoedge.backends import Runner, run_each
from sonoedge.cli.timing import milliseconds
from sonoedge.decision import softmax
from sonoedge.manifest import Manifest
from sonoedge.manifest.tensors import HEATMAP, LOGITS, WRONG_INPUT
from sonoedge.regions import quality
from sonoedge_export import formats
from sonoedge_export.calibration.fit import calibrated
from sonoedge_export.calibration.trials import Trials
from sonoedge_export.console import track
from sonoedge_export.console.tables import TextTable
from sonoedge_export.data.dataset import Dataset
from sonoedge_export.data.scores import Scores
from sonoedge_export.errors import GateError
from sonoedge_export.evaluation.answers import by_image
from sonoedge_export.evaluation.metrics import auc, calibration_error
from sonoedge_export.networks.ensemble import Ensemble
from sonoedge_export.recipe import Recipe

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
class GateReport:
    precision: str
    images: int
    manifest: Manifest  # calibrated, with no graphs yet
    reference: Fidelity
    files: list[Checked]
    repair: str = ""

    @property
    def failures(self) -> list[str]:
        return [f"{file.name}: {failure}" for file in self.files for failure in file.failures]

    def table(self) -> TextTable:
        def cells(fidelity: Fidelity) -> list[str]:
            changes = [f"{fidelity.drift:.4f}", f"{fidelity.outcomes_changed:.1%}"]
            return [*changes, f"{fidelity.auc:.4f}", f"{fidelity.calibration_error:.3f}"]

        rows = [["PyTorch", "", "", "", "", *cells(self.reference)[2:], ""]]
        for file in self.files:
            size, speed = (f"{len(file.saved) / 1e6:.2f}", f"{file.milliseconds:.2f}" if file.milliseconds else "n/a")
            rows.append([file.name, size, speed, *cells(file.fidelity), "FAIL" if file.failures else "pass"])
        header = ["Format", "MB", "ms", "Drift", "Outcomes changed", "AUC", "ECE", "Gate"]
        return TextTable(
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

    @staticmethod
    def of(teachers: "Gate", student: "Gate") -> "Distillation":
        """With or without the clinical values, whichever lost more. Taken together, one would hide the other."""
        image_only = teachers.dataset.image_only
        ways = (Distillation(teachers.auc(rows), student.auc(rows)) for rows in (~image_only, image_only) if rows.any())
        return max(ways, key=lambda way: way.lost)

    @property
    def lost(self) -> float:
        return self.teachers - self.student


class Gate:
    def __init__(self, ensemble: Ensemble, dataset: Dataset, recipe: Recipe) -> None:
        self.dataset, self.recipe = dataset, recipe
        self.reference = ensemble.score(*dataset.feeds)
        if not np.isfinite(self.reference).all():
            raise GateError("The PyTorch ensemble itself gives NaN or infinity. Check its weights, mean and std.")
        # Now, so that cases which cannot calibrate are refused before the slow steps.
        self.manifest = calibrated(
            recipe.manifest_for(self.reference.shape[1]), Trials(Scores(dataset, self.reference))
        )
        self.ensemble = ensemble

    def auc(self, rows: Flags | slice = EVERY_ROW) -> float:
        """PyTorch's."""
        return auc(softmax(self.reference[rows]).mean(1), self.dataset.labels[rows], self.recipe.positive_index)

    def check(self, name: str, saved: bytes, manifest: Manifest | None) -> tuple[Checked, Manifest]:
        """Run a saved file on every case. Without a manifest, one is calibrated on this file."""
        runner, dataset = formats.start(name, saved), self.dataset
        outputs = list(track(run_each(runner, dataset.feeds), f"Checking {name}", len(dataset.cases)))
        logits = np.concatenate([each[LOGITS] for each in outputs])
        finite = all("invalid_output" not in quality.output_codes(each) for each in outputs)
        logits = np.nan_to_num(logits, posinf=0, neginf=0)
        # A graph that fails anyway may be too wrong to calibrate.
        sound = finite and self._drift(logits) <= self.recipe.gate.drift
        manifest = manifest or (calibrated(self.manifest, Trials(Scores(dataset, logits))) if sound else self.manifest)
        fidelity = self.compare(logits, manifest)
        failures = (self._failures(fidelity) or self._side_failures(runner)) if finite else ["it gives NaN or infinity"]
        taken = None if formats.is_emulated(name) else self._time(runner)
        return Checked(name, saved, runner, taken, fidelity, failures), manifest

    def compare(self, logits: Floats, manifest: Manifest) -> Fidelity:
        wanted, given = (by_image(Scores(self.dataset, each), manifest) for each in (self.reference, logits))
        return Fidelity(
            drift=self._drift(logits),
            outcomes_changed=float((given.outcomes != wanted.outcomes).mean()),
            auc=auc(given.raw, given.labels, self.recipe.positive_index),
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

    def _time(self, runner: Runner) -> float:
        example = [feed[:1] for feed in self.dataset.feeds]
        return milliseconds({"run": lambda: runner(*example)}, TIMED_RUNS)["run"]
