"""From checkpoints to a bundle: distil, quantize, convert, gate, calibrate, measure, write."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sonoedge.arrays import Pixels
from sonoedge.bundle import Bundle
from sonoedge.manifest import Manifest
from sonoedge_export.calibration import Clearance
from sonoedge_export.card import write_card
from sonoedge_export.cases import Case, cases_of
from sonoedge_export.compress.distil import distil
from sonoedge_export.console import results, say
from sonoedge_export.errors import GateError
from sonoedge_export.evaluation.measure import evaluate
from sonoedge_export.gate import Distillation, Gate
from sonoedge_export.known_answers import known_images, record_answers
from sonoedge_export.networks.ensemble import load_ensemble
from sonoedge_export.recipe import Recipe
from sonoedge_export.regions import Regions, load_regions
from sonoedge_export.repair import save_through_gate
from sonoedge_export.splits import assign_roles
from sonoedge_export.wrong_input import fit_check

RANGE_IMAGES, CHECK_IMAGES = 200, 2000


def export_bundle(
    recipe: Recipe, formats: Sequence[str], precision: str, compact: bool = False, work: Path | None = None
) -> Bundle:
    view = recipe.view.on_device
    roles = assign_roles(cases_of(recipe), recipe, quantizing=precision == "int8", distilling=compact)
    ensemble = load_ensemble(recipe)
    calibration = load_regions(roles.calibration, view)
    load_regions(roles.test or roles.calibration[:1], view)  # a bad file is refused before the slow steps
    learnt = sample(roles.learning, recipe) if roles.learning else None
    clearance = _clearance(calibration, recipe)

    gate, distillation = Gate(ensemble, calibration, recipe), None
    if compact:
        gate, distillation = _compact(gate, load_regions(roles.learning, view), work)
    say("Fitting the wrong-input check")
    by_patient = calibration.tensors[np.concatenate(calibration.exams)]
    gate.ensemble.check = fit_check(by_patient[:0] if learnt is None else learnt, by_patient, recipe.training.seed)
    samples = None if learnt is None else learnt[:RANGE_IMAGES]
    images = known_images(view)
    gate.ensemble.fit_heatmaps(images if samples is None else samples)
    verdict = save_through_gate(gate, formats, precision, samples if precision == "int8" else None)
    verdict.table().print()
    for note in verdict.notes():
        results.print(note, soft_wrap=True)

    manifest = Manifest(
        name=recipe.name,
        version=recipe.version,
        classes=recipe.classes,
        positive=recipe.positive,
        members=len(ensemble.members),
        views={recipe.view_name: view},
        calibration=verdict.calibration,
        graphs=record_answers(verdict, gate.ensemble, images),
        text=recipe.text,
    )
    first = verdict.files[0]
    split = "test" if roles.test else "calibration"
    evaluation = evaluate(manifest, first.name, first.runner, roles.test or roles.calibration, split, photos=True)
    card = write_card(recipe, evaluation, verdict, len(calibration.exams), clearance, distillation)
    return Bundle(manifest, {file.name: file.saved for file in verdict.files}, images, card)


def _compact(teachers: Gate, learning: Regions, work: Path | None) -> tuple[Gate, Distillation]:
    """A student is a new model, so it answers to the labels and not to its teachers' every number."""
    recipe = teachers.recipe
    gate = Gate(distil(teachers.ensemble, learning, recipe, work), teachers.regions, recipe)
    scores = f"AUC on the calibration images: ensemble {teachers.auc:.4f}, compact student {gate.auc:.4f}."
    if teachers.auc - gate.auc > recipe.gate.compact_auc_lost:
        raise GateError(
            f"Nothing was written, as the student lost more than {recipe.gate.compact_auc_lost:g}. {scores} "
            "Give [compact] more epochs or blocks, or export without --compact."
        )
    results.print(scores, soft_wrap=True)
    return gate, Distillation(teachers.auc, gate.auc)


def sample(cases: Sequence[Case], recipe: Recipe) -> Pixels:
    """In random order, for the wrong-input check. The first also set the INT8 ranges."""
    rows = np.random.default_rng(recipe.training.seed).permutation(len(cases))[:CHECK_IMAGES]
    return load_regions([cases[row] for row in rows], recipe.view.on_device).tensors


def _clearance(calibration: Regions, recipe: Recipe) -> Clearance | None:
    if recipe.positive is None:
        return None
    positives = int((calibration.exam_labels == recipe.positive_index).sum())
    clearance = Clearance(positives, recipe.decision.sensitivity)
    if clearance.missing:
        say(
            f"This bundle will give no confident negatives: a sensitivity of {clearance.target:g} needs "
            f"{clearance.missing} more calibration patients labelled {recipe.positive!r} (it has {positives})."
        )
    return clearance
