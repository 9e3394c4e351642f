"""From checkpoints to a bundle: distil, quantize, convert, gate, calibrate, measure, write."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import nn

from sonoedge.arrays import Ints
from sonoedge.bundle import Bundle
from sonoedge.manifest import Manifest
from sonoedge.preprocess import own_picture
from sonoedge_export.calibration.clearance import SensitivityBound
from sonoedge_export.calibration.cross_fit import cross_fitted
from sonoedge_export.calibration.fit import Sample, calibrated, check_can_answer
from sonoedge_export.calibration.trials import run_trials
from sonoedge_export.console import say
from sonoedge_export.console.tables import Report, TextTable
from sonoedge_export.data.cases import Case
from sonoedge_export.data.dataset import Dataset, load_dataset
from sonoedge_export.data.loader import CaseLoader
from sonoedge_export.data.unlabelled import check_no_twins
from sonoedge_export.errors import GateError
from sonoedge_export.evaluation.measure import Evaluation, evaluate
from sonoedge_export.gate.check import Distillation, Gate, GateReport
from sonoedge_export.gate.repair import save_through_gate
from sonoedge_export.locators.shipping import Locators, save_locators
from sonoedge_export.member import Member
from sonoedge_export.packaging.card import UNVOUCHED, members_table, write_card
from sonoedge_export.packaging.known_answers import known_inputs, record_answers
from sonoedge_export.recipe import Recipe
from sonoedge_export.training.distil import distil
from sonoedge_export.workflows.prepare import prepare, prove_on_test, proven_gate
from sonoedge_export.workflows.reuse import kept_check, kept_variants, student_folder

RANGE_IMAGES, CHECK_IMAGES = 200, 2000


@dataclass(frozen=True)
class ExportReport(Report):
    bundle: Bundle
    members: TextTable
    gate: GateReport
    locators: Locators
    distillation: Distillation | None
    evaluation: Evaluation  # the card's figures
    vouched: bool  # the owner said that no member trained on the calibration patients

    def parts(self) -> list[TextTable | str]:
        """To print."""
        tables = [each.table for each in self.locators.reports.values()]
        student = [str(self.distillation)] if self.distillation else []
        caution = [] if self.vouched else [UNVOUCHED]
        return [self.members, *tables, *student, self.gate.table(), *self.gate.notes(), *caution]


@torch.inference_mode(False)  # a notebook may have gradients off, and heatmaps and students need them
def export_bundle(
    recipe: Recipe,
    formats: Sequence[str],
    precision: str,
    compact: bool = False,
    work: Path | None = None,
    members: Sequence[Member] = (),
) -> ExportReport:
    """Nothing is written but the files in `work`, which let a stopped run resume. `members` replace the recipe's."""
    ensemble, recipe, roles = prepare(recipe, precision, compact, members)
    # Now, so that a bad file is refused before the slow steps.
    test = load_dataset(roles.test, CaseLoader.of_recipe(recipe)) if roles.test else None
    on_test = prove_on_test(ensemble, test, recipe)
    locators = save_locators(recipe, roles, formats, precision, work)
    loader = locators.added_to(CaseLoader.of_recipe(recipe))
    calibration = load_dataset(roles.calibration, loader)
    gate, distillation = proven_gate(ensemble, calibration, recipe, loader, on_test), None
    check_can_answer(gate.manifest)
    held_out = [calibration, *filter(None, [test])]
    if compact:
        learning = load_dataset([*roles.learning, *roles.unlabelled], loader)
        check_no_twins(learning, held_out, ensemble.views[0])
        gate, distillation = _compact(gate, learning, loader, work)
        recipe, loader = gate.recipe, locators.added_to(CaseLoader.of_recipe(gate.recipe))
        del learning

    learnt = ranging = sample(roles.learning, recipe, loader) if roles.learning else None
    if roles.unlabelled:  # nothing says that they show the organ, so the wrong-input check does not learn from them
        ranging = sample([*roles.learning, *roles.unlabelled], recipe, loader, RANGE_IMAGES)
        if not compact:
            check_no_twins(ranging, held_out, ensemble.views[0])
    gate.ensemble.checks.extend(_wrong_input_checks(learnt, calibration, recipe, work))
    samples = tuple(feed[:RANGE_IMAGES] for feed in ranging.feeds) if ranging else None
    known = known_inputs(gate.manifest)
    gate.ensemble.fit_heatmaps(*(samples or known))
    samples = samples if precision == "int8" else None
    report = save_through_gate(
        gate, formats, precision, samples, partial(kept_variants, work, gate, precision, samples)
    )

    first, manifest = report.conversion.files[0], report.conversion.measures[0].manifest
    views = {name: extractor.view for name, extractor in loader.extractors.items()}
    manifest = replace(manifest, views=views, graphs=record_answers(report, gate.ensemble, known))
    # Only now is there a graph to choose frames, move boxes and read photos with, as the device will.
    loader, cross_fit = loader.checked_by(first.runner, manifest), recipe.decision.fit_on_test
    fitting = [*roles.calibration, *roles.test] if cross_fit else roles.calibration
    trials = run_trials(manifest, first.runner, loader, fitting)
    manifest = calibrated(manifest, trials)
    check_can_answer(manifest)
    if not roles.vouched:
        manifest = _clearing_nobody(manifest)
    rules = cross_fitted(manifest, trials, recipe.training.seed) if cross_fit else None
    split, measured = ("test", roles.test) if roles.test and not cross_fit else ("calibration", fitting)
    evaluation = evaluate(manifest, first.name, first.runner, loader, measured, split, photos=True, rules=rules)
    patients = Sample.of(trials, image_only=False).truth
    table = members_table(ensemble, drawn=not compact)
    digests = [source.sha256 for source in ensemble.sources]
    card = write_card(
        recipe,
        evaluation,
        table,
        digests,
        report,
        roles,
        len(patients),
        _clearance(patients, recipe) if roles.vouched else None,
        distillation,
    )
    graphs = {file.name: file.saved for file in report.conversion.files}
    bundle = Bundle(manifest, graphs, known, card + locators.card, locators.files)
    return ExportReport(bundle, table, report, locators, distillation, evaluation, roles.vouched)


def _clearing_nobody(manifest: Manifest) -> Manifest:
    """Members are surer of patients that they trained on, so a threshold fitted on those would clear the ill."""
    return replace(manifest, calibration=replace(manifest.calibration, clear_below=0.0, clear_photos_below=0.0))


def _wrong_input_checks(
    learnt: Dataset | None, calibration: Dataset, recipe: Recipe, work: Path | None
) -> Iterator[nn.Module]:
    by_view = zip(recipe.views.values(), calibration.take(np.concatenate(calibration.exams)).images, strict=True)
    for index, (view, held_out) in enumerate(by_view):
        learning = learnt.images[index] if learnt else held_out[:0]
        learning, own = (own_picture(each, view.on_device) for each in (learning, held_out))
        yield kept_check(work, learning, own, recipe.training.seed, boxed=view.region == "box")


def _compact(teachers: Gate, learning: Dataset, loader: CaseLoader, work: Path | None) -> tuple[Gate, Distillation]:
    """A student is a new model, so it answers to the labels and not to its teachers' every number."""
    recipe, calibration = teachers.recipe, teachers.dataset
    work = student_folder(work, teachers.ensemble, learning)
    if (mixed := teachers.ensemble.views[0]).others:  # it reads only the view's own picture
        recipe = recipe.with_one_picture()
        loader = CaseLoader(
            {name: replace(each, view=replace(each.view, others=[])) for name, each in loader.extractors.items()}
        )
        learning, calibration = (
            replace(each, feeds=(own_picture(each.feeds[0], mixed).copy(),)) for each in (learning, calibration)
        )
    gate = Gate(distil(teachers.ensemble, learning, loader, recipe, work), calibration, recipe)
    gate.proof = replace(teachers.proof, probabilities=None)
    aucs = Distillation.of(teachers, gate)
    if aucs.lost > recipe.gate.compact_auc_lost:
        raise GateError(
            f"Nothing was written, as the student lost more than {recipe.gate.compact_auc_lost:g}. {aucs} "
            "Give [compact] more epochs or blocks, or export without --compact."
        )
    return gate, aucs


def sample(
    cases: Sequence[Case], recipe: Recipe, loader: CaseLoader | None = None, most: int = CHECK_IMAGES
) -> Dataset:
    """In random order, for the wrong-input check. The first also set the INT8 ranges."""
    random = np.random.default_rng(recipe.training.seed)
    patients = list(dict.fromkeys(cases[row].patient for row in random.permutation(len(cases))))
    chosen = set(patients[: max(most * len(patients) // len(cases), 1)])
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
