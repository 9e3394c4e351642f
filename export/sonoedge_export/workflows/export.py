"""From checkpoints to a bundle: distil, quantize, convert, gate, calibrate, measure, write."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np
from torch import nn

from sonoedge.arrays import Ints
from sonoedge.bundle import Bundle
from sonoedge.preprocess import own_picture
from sonoedge_export.calibration.clearance import SensitivityBound
from sonoedge_export.calibration.cross_fit import cross_fitted
from sonoedge_export.calibration.fit import Sample, calibrated, check_can_answer
from sonoedge_export.calibration.trials import run_trials
from sonoedge_export.console import say
from sonoedge_export.console.tables import Report, TextTable
from sonoedge_export.data.cases import Case, cases_of
from sonoedge_export.data.dataset import Dataset, load_dataset
from sonoedge_export.data.loader import CaseLoader
from sonoedge_export.data.runs import check_unseen
from sonoedge_export.data.splits import Roles, assign_roles
from sonoedge_export.errors import GateError, RecipeError
from sonoedge_export.evaluation.measure import Evaluation, evaluate
from sonoedge_export.gate.check import Distillation, Gate, GateReport
from sonoedge_export.gate.proof import prove
from sonoedge_export.gate.repair import save_through_gate
from sonoedge_export.locators.shipping import Locators, save_locators
from sonoedge_export.member import Member
from sonoedge_export.networks.ensemble import Ensemble, load_ensemble, load_members
from sonoedge_export.packaging.card import members_table, write_card
from sonoedge_export.packaging.known_answers import known_inputs, record_answers
from sonoedge_export.recipe import Recipe
from sonoedge_export.training.distil import distil
from sonoedge_export.wrong_input import fit_check

RANGE_IMAGES, CHECK_IMAGES = 200, 2000
TRANSFORM_CROPS = 6


@dataclass(frozen=True)
class ExportReport(Report):
    bundle: Bundle
    members: TextTable
    gate: GateReport
    locators: Locators
    distillation: Distillation | None
    evaluation: Evaluation  # the card's figures

    def parts(self) -> list[TextTable | str]:
        """To print."""
        tables = [each.table for each in self.locators.reports.values()]
        student = [str(self.distillation)] if self.distillation else []
        return [self.members, *tables, *student, self.gate.table(), *self.gate.notes()]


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
    locators = save_locators(recipe, roles, formats, precision, work)
    loader = locators.added_to(CaseLoader.of_recipe(recipe))
    calibration = load_dataset(roles.calibration, loader)
    learnt = sample(roles.learning, recipe, loader) if roles.learning else None

    gate, distillation = Gate(ensemble, calibration.both_ways(), recipe, loader), None
    check_can_answer(gate.manifest)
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
    check_can_answer(manifest)
    rules = cross_fitted(manifest, trials, recipe.training.seed) if cross_fit else None
    split, measured = ("test", roles.test) if roles.test and not cross_fit else ("calibration", fitting)
    evaluation = evaluate(manifest, first.name, first.runner, loader, measured, split, photos=True, rules=rules)
    patients = Sample.of(trials, image_only=False).truth
    table = members_table(ensemble, drawn=not compact)
    digests = [source.sha256 for source in ensemble.sources]
    card = write_card(
        recipe, evaluation, table, digests, report, len(patients), _clearance(patients, recipe), distillation
    )
    graphs = {file.name: file.saved for file in report.conversion.files}
    bundle = Bundle(manifest, graphs, known, card + locators.card, locators.files)
    return ExportReport(bundle, table, report, locators, distillation, evaluation)


def prepare(recipe: Recipe, precision: str, compact: bool, members: Sequence[Member]) -> tuple[Ensemble, Recipe, Roles]:
    """The members, the recipe with their preprocessing, and what each patient is for."""
    _check_scales(recipe)
    roles = assign_roles(cases_of(recipe), recipe, quantizing=precision == "int8", distilling=compact)
    check_unseen([*roles.calibration, *roles.test], [*recipe.network.checkpoints, *recipe.training.start_from])
    ensemble, recipe = _load(recipe, members, roles, compact)
    loader = CaseLoader.of_recipe(recipe)
    if roles.test:
        test = load_dataset(roles.test, loader)  # a bad file is refused before the slow steps
        if any(name.startswith("reference_") for name in roles.test[0].cells):  # the owner's numbers may be only here
            prove(ensemble, test, ensemble.score(*test.feeds), loader, recipe)
    return ensemble, recipe, roles


def _load(recipe: Recipe, members: Sequence[Member], roles: Roles, compact: bool) -> tuple[Ensemble, Recipe]:
    if not recipe.members:
        return load_ensemble(recipe), recipe
    # In colour, whatever the members turn out to take.
    views = {name: view.model_copy(update={"grey": False, "mean": [0] * 3}) for name, view in recipe.views.items()}
    loader = CaseLoader.of_recipe(recipe.model_copy(update={"views": views}))
    usable = (crop.image for case in roles.calibration for crop in loader.crops(case) if not crop.codes)
    crops = list(islice(usable, TRANSFORM_CROPS))
    if not crops:
        load_dataset(roles.calibration, loader)  # says why none is usable
    ensemble, recipe = load_members(recipe, members, crops)
    if compact and ensemble.views[0].others:
        raise RecipeError("compact needs members that all resize a crop in one way. Export these without it.")
    return ensemble, recipe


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
        learning, own = (own_picture(each, view.on_device) for each in (learning, held_out))
        yield fit_check(learning, own, recipe.training.seed, boxed=view.region == "box")


def _compact(
    teachers: Gate, learning: Sequence[Case], loader: CaseLoader, work: Path | None
) -> tuple[Gate, Distillation]:
    """A student is a new model, so it answers to the labels and not to its teachers' every number."""
    recipe = teachers.recipe
    student = distil(teachers.ensemble, load_dataset(learning, loader), loader, recipe, work)
    gate = Gate(student, teachers.dataset, recipe)
    gate.proof = replace(teachers.proof, probabilities=None)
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
