"""From checkpoints to a bundle: distil, quantize, convert, gate, calibrate, measure, write."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from torch import nn

from sonoedge.arrays import Ints
from sonoedge.bundle import Bundle
from sonoedge_export.calibration.clearance import SensitivityBound
from sonoedge_export.calibration.cross_fit import cross_fitted
from sonoedge_export.calibration.fit import Sample, calibrated
from sonoedge_export.calibration.trials import run_trials
from sonoedge_export.console import say
from sonoedge_export.console.tables import TextTable
from sonoedge_export.data.cases import Case, cases_of
from sonoedge_export.data.dataset import Dataset, load_dataset
from sonoedge_export.data.loader import CaseLoader
from sonoedge_export.data.runs import check_unseen
from sonoedge_export.data.splits import assign_roles
from sonoedge_export.errors import GateError, RecipeError
from sonoedge_export.evaluation.measure import Evaluation, evaluate
from sonoedge_export.gate.check import Distillation, Gate, GateReport
from sonoedge_export.gate.repair import save_through_gate
from sonoedge_export.locators.shipping import Locators, save_locators
from sonoedge_export.networks.ensemble import load_ensemble
from sonoedge_export.packaging.card import write_card
from sonoedge_export.packaging.known_answers import known_inputs, record_answers
from sonoedge_export.recipe import Recipe
from sonoedge_export.training.distil import distil
from sonoedge_export.wrong_input import fit_check

RANGE_IMAGES, CHECK_IMAGES = 200, 2000


@dataclass(frozen=True)
class ExportReport:
    bundle: Bundle
    gate: GateReport
    locators: Locators
    distillation: Distillation | None
    evaluation: Evaluation  # the card's figures

    def parts(self) -> list[TextTable | str]:
        """To print."""
        tables = [each.table for each in self.locators.reports.values()]
        student = [str(self.distillation)] if self.distillation else []
        return [*tables, *student, self.gate.table(), *self.gate.notes()]


def export_bundle(
    recipe: Recipe, formats: Sequence[str], precision: str, compact: bool = False, work: Path | None = None
) -> ExportReport:
    """Nothing is written but the files in `work`, which let a stopped run resume."""
    _check_scales(recipe)
    loader = CaseLoader.of_recipe(recipe)
    roles = assign_roles(cases_of(recipe), recipe, quantizing=precision == "int8", distilling=compact)
    check_unseen([*roles.calibration, *roles.test], [*recipe.network.checkpoints, *recipe.training.start_from])
    if roles.test:
        load_dataset(roles.test, loader)  # a bad file is refused before the slow steps
    ensemble = load_ensemble(recipe)
    locators = save_locators(recipe, roles, formats, precision, work)
    loader = locators.added_to(loader)
    calibration = load_dataset(roles.calibration, loader)
    learnt = sample(roles.learning, recipe, loader) if roles.learning else None

    gate, distillation = Gate(ensemble, calibration.both_ways(), recipe), None
    if compact:
        gate, distillation = _compact(gate, roles.learning, loader, work)
    gate.ensemble.checks.extend(_wrong_input_checks(learnt, calibration, recipe))
    samples = tuple(feed[:RANGE_IMAGES] for feed in learnt.feeds) if learnt else None
    known = known_inputs(gate.manifest)
    gate.ensemble.fit_heatmaps(*(samples or known))
    report = save_through_gate(gate, formats, precision, samples if precision == "int8" else None)

    first, manifest = report.conversion.files[0], report.conversion.measures[0].manifest
    views = {name: extractor.view for name, extractor in loader.extractors.items()}
    manifest = replace(manifest, views=views, graphs=record_answers(report, gate.ensemble, known))
    # Only now is there a graph to choose frames, move boxes and read photos with, as the device will.
    loader, cross_fit = loader.checked_by(first.runner, manifest), recipe.decision.fit_on_test
    fitting = [*roles.calibration, *roles.test] if cross_fit else roles.calibration
    trials = run_trials(manifest, first.runner, loader, fitting)
    manifest = calibrated(manifest, trials)
    rules = cross_fitted(manifest, trials, recipe.training.seed) if cross_fit else None
    split, measured = ("test", roles.test) if roles.test and not cross_fit else ("calibration", fitting)
    evaluation = evaluate(manifest, first.name, first.runner, loader, measured, split, photos=True, rules=rules)
    patients = Sample.of(trials, image_only=False).truth
    card = write_card(recipe, evaluation, report, len(patients), _clearance(patients, recipe), distillation)
    graphs = {file.name: file.saved for file in report.conversion.files}
    bundle = Bundle(manifest, graphs, known, card + locators.card, locators.files)
    return ExportReport(bundle, report, locators, distillation, evaluation)


def _check_scales(recipe: Recipe) -> None:
    if lacking := [name for name, value in recipe.clinical.items() if value.lacks_scale]:
        raise RecipeError(
            f"clinical.{lacking[0]} has no mean and std, and a checkpoint does not hold them. "
            "Give those that the network was trained with (0 and 1 if it took the raw value)."
        )


def _wrong_input_checks(learnt: Dataset | None, calibration: Dataset, recipe: Recipe) -> Iterator[nn.Module]:
    say("Fitting the wrong-input check")
    by_view = zip(recipe.views.values(), calibration.take(np.concatenate(calibration.exams)).images, strict=True)
    for index, (view, held_out) in enumerate(by_view):
        learning = learnt.images[index] if learnt else held_out[:0]
        yield fit_check(learning, held_out, recipe.training.seed, boxed=view.region == "box")


def _compact(
    teachers: Gate, learning: Sequence[Case], loader: CaseLoader, work: Path | None
) -> tuple[Gate, Distillation]:
    """A student is a new model, so it answers to the labels and not to its teachers' every number."""
    recipe = teachers.recipe
    student = distil(teachers.ensemble, load_dataset(learning, loader), loader, recipe, work)
    gate = Gate(student, teachers.dataset, recipe)
    aucs = Distillation.of(teachers, gate)
    if aucs.lost > recipe.gate.compact_auc_lost:
        raise GateError(
            f"Nothing was written, as the student lost more than {recipe.gate.compact_auc_lost:g}. {aucs} "
            "Give [compact] more epochs or blocks, or export without --compact."
        )
    return gate, aucs


def sample(cases: Sequence[Case], recipe: Recipe, loader: CaseLoader | None = None) -> Dataset:
    """In random order, for the wrong-input check. The first also set the INT8 ranges."""
    random = np.random.default_rng(recipe.training.seed)
    patients = list(dict.fromkeys(cases[row].patient for row in random.permutation(len(cases))))
    chosen = set(patients[: max(CHECK_IMAGES * len(patients) // len(cases), 1)])
    some = [case for case in cases if case.patient in chosen]
    dataset = load_dataset(some, loader or CaseLoader.of_recipe(recipe)).both_ways()
    return dataset.take(random.permutation(len(dataset.cases)))


def _clearance(labels: Ints, recipe: Recipe) -> SensitivityBound | None:
    """`labels` are those of the calibration patients."""
    if recipe.positive is None:
        return None
    positives = int((labels == recipe.positive_index).sum())
    clearance = SensitivityBound(positives, recipe.decision.sensitivity)
    if clearance.missing:
        say(
            f"This bundle will give no confident negatives: a sensitivity of {clearance.target:g} needs "
            f"{clearance.missing} more calibration patients labelled {recipe.positive!r} (it has {positives})."
        )
    return clearance
