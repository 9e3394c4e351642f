"""From checkpoints to a bundle: distil, quantize, convert, gate, calibrate, measure, write."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from torch import nn

from sonoedge.arrays import Ints
from sonoedge.bundle import Bundle
from sonoedge_export.calibration import Sample, calibrated, cross_fitted
from sonoedge_export.card import write_card
from sonoedge_export.cases import Case, cases_of
from sonoedge_export.clearance import Clearance
from sonoedge_export.compress.distil import distil
from sonoedge_export.console import results, say
from sonoedge_export.errors import GateError, RecipeError
from sonoedge_export.evaluation.measure import evaluate
from sonoedge_export.gate import Distillation, Gate
from sonoedge_export.intake import Intake
from sonoedge_export.known_answers import known_inputs, record_answers
from sonoedge_export.networks.ensemble import load_ensemble
from sonoedge_export.organ.shipping import save_locators
from sonoedge_export.recipe import Recipe
from sonoedge_export.regions import Regions, load_regions
from sonoedge_export.repair import save_through_gate
from sonoedge_export.runs import check_unseen
from sonoedge_export.splits import assign_roles
from sonoedge_export.trials import run_trials
from sonoedge_export.wrong_input import fit_check

RANGE_IMAGES, CHECK_IMAGES = 200, 2000


def export_bundle(
    recipe: Recipe, formats: Sequence[str], precision: str, compact: bool = False, work: Path | None = None
) -> Bundle:
    _check_scales(recipe)
    intake = Intake.of_recipe(recipe)
    roles = assign_roles(cases_of(recipe), recipe, quantizing=precision == "int8", distilling=compact)
    check_unseen([*roles.calibration, *roles.test], [*recipe.network.checkpoints, *recipe.training.start_from])
    ensemble = load_ensemble(recipe)
    if roles.test:
        load_regions(roles.test, intake)  # a bad file is refused before the slow steps
    locators = save_locators(recipe, roles, formats, precision, work)
    intake = locators.added_to(intake)
    calibration = load_regions(roles.calibration, intake)
    learnt = sample(roles.learning, recipe, intake) if roles.learning else None

    gate, distillation = Gate(ensemble, calibration.both_ways(), recipe), None
    if compact:
        gate, distillation = _compact(gate, roles.learning, intake, work)
    gate.ensemble.checks.extend(_wrong_input_checks(learnt, calibration, recipe.training.seed))
    samples = tuple(feed[:RANGE_IMAGES] for feed in learnt.feeds) if learnt else None
    known = known_inputs(gate.manifest)
    gate.ensemble.fit_heatmaps(*(samples or known))
    verdict = save_through_gate(gate, formats, precision, samples if precision == "int8" else None)
    verdict.table().print()
    for note in verdict.notes():
        results.print(note, soft_wrap=True)

    first, views = verdict.files[0], {name: reader.view for name, reader in intake.readers.items()}
    manifest = replace(verdict.manifest, views=views, graphs=record_answers(verdict, gate.ensemble, known))
    # Only now is there a graph to choose frames, move boxes and read photos with, as the device will.
    intake, cross_fit = intake.checked_by(first.runner, manifest), recipe.decision.fit_on_test
    fitting = [*roles.calibration, *roles.test] if cross_fit else roles.calibration
    trials = run_trials(manifest, first.runner, intake, fitting)
    manifest = calibrated(manifest, trials)
    rules = cross_fitted(manifest, trials, recipe.training.seed) if cross_fit else None
    split, measured = ("test", roles.test) if roles.test and not cross_fit else ("calibration", fitting)
    evaluation = evaluate(manifest, first.name, first.runner, intake, measured, split, photos=True, rules=rules)
    patients = Sample.of(trials, image_only=False).truth
    card = write_card(recipe, evaluation, verdict, len(patients), _clearance(patients, recipe), distillation)
    return Bundle(
        manifest, {file.name: file.saved for file in verdict.files}, known, card + locators.card, locators.files
    )


def _check_scales(recipe: Recipe) -> None:
    if lacking := [name for name, value in recipe.clinical.items() if value.lacks_scale]:
        raise RecipeError(
            f"clinical.{lacking[0]} has no mean and std, and a checkpoint does not hold them. "
            "Give those that the network was trained with (0 and 1 if it took the raw value)."
        )


def _wrong_input_checks(learnt: Regions | None, calibration: Regions, seed: int) -> Iterator[nn.Module]:
    say("Fitting the wrong-input check")
    for view, held_out in enumerate(calibration.take(np.concatenate(calibration.exams)).images):
        yield fit_check(learnt.images[view] if learnt else held_out[:0], held_out, seed)


def _compact(teachers: Gate, learning: Sequence[Case], intake: Intake, work: Path | None) -> tuple[Gate, Distillation]:
    """A student is a new model, so it answers to the labels and not to its teachers' every number."""
    recipe = teachers.recipe
    student = distil(teachers.ensemble, load_regions(learning, intake), intake, recipe, work)
    gate = Gate(student, teachers.regions, recipe)
    aucs = Distillation.of(teachers, gate)
    scores = f"AUC on the calibration images: ensemble {aucs.teachers:.4f}, compact student {aucs.student:.4f}."
    if aucs.lost > recipe.gate.compact_auc_lost:
        raise GateError(
            f"Nothing was written, as the student lost more than {recipe.gate.compact_auc_lost:g}. {scores} "
            "Give [compact] more epochs or blocks, or export without --compact."
        )
    results.print(scores, soft_wrap=True)
    return gate, aucs


def sample(cases: Sequence[Case], recipe: Recipe, intake: Intake | None = None) -> Regions:
    """In random order, for the wrong-input check. The first also set the INT8 ranges."""
    random = np.random.default_rng(recipe.training.seed)
    patients = list(dict.fromkeys(cases[row].patient for row in random.permutation(len(cases))))
    chosen = set(patients[: max(CHECK_IMAGES * len(patients) // len(cases), 1)])
    some = [case for case in cases if case.patient in chosen]
    regions = load_regions(some, intake or Intake.of_recipe(recipe)).both_ways()
    return regions.take(random.permutation(len(regions.cases)))


def _clearance(labels: Ints, recipe: Recipe) -> Clearance | None:
    """`labels` are those of the calibration patients."""
    if recipe.positive is None:
        return None
    positives = int((labels == recipe.positive_index).sum())
    clearance = Clearance(positives, recipe.decision.sensitivity)
    if clearance.missing:
        say(
            f"This bundle will give no confident negatives: a sensitivity of {clearance.target:g} needs "
            f"{clearance.missing} more calibration patients labelled {recipe.positive!r} (it has {positives})."
        )
    return clearance
