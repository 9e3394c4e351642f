"""What an export and its check both start from: the members, the patients' roles and the proof."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from sonoedge_export.data.cases import cases_of
from sonoedge_export.data.dataset import Dataset, load_dataset
from sonoedge_export.data.loader import CaseLoader
from sonoedge_export.data.runs import check_unseen
from sonoedge_export.data.splits import Roles, assign_roles
from sonoedge_export.errors import RecipeError
from sonoedge_export.gate.check import Gate
from sonoedge_export.gate.proof import Proof, check_outputs_known, check_reference_columns, has_reference, prove
from sonoedge_export.member import Member
from sonoedge_export.networks.ensemble import Ensemble, load_ensemble, load_members
from sonoedge_export.recipe import Recipe

TRANSFORM_CROPS = 6


def prepare(recipe: Recipe, precision: str, compact: bool, members: Sequence[Member]) -> tuple[Ensemble, Recipe, Roles]:
    """The members, the recipe with their preprocessing, and what each patient is for."""
    _check_scales(recipe)
    cases = cases_of(recipe)
    check_reference_columns(cases, recipe)
    roles = assign_roles(cases, recipe, quantizing=precision == "int8", distilling=compact)
    own = [Path(each.checkpoint) for each in members or recipe.members if each.checkpoint]
    check_unseen([*roles.calibration, *roles.test], [*own, *recipe.network.checkpoints, *recipe.training.start_from])
    if not recipe.members:
        return load_ensemble(recipe), recipe, roles
    # In colour, whatever the members turn out to take.
    views = {name: view.model_copy(update={"grey": False, "mean": [0] * 3}) for name, view in recipe.views.items()}
    loader = CaseLoader.of_recipe(recipe.model_copy(update={"views": views}))
    usable = (crop.image for case in roles.calibration for crop in loader.crops(case) if not crop.codes)
    crops = list(islice(usable, TRANSFORM_CROPS))
    if not crops:
        load_dataset(roles.calibration, loader)  # says why none is usable
    return *load_members(recipe, members, crops), roles


def prove_on_test(ensemble: Ensemble, test: Dataset | None, recipe: Recipe) -> Proof:
    """The owner's numbers may be only there."""
    if test is None or not any(has_reference(case, recipe) for case in test.cases):
        return Proof()
    return prove(ensemble, test, ensemble.score(*test.feeds), CaseLoader.of_recipe(recipe), recipe)


def proven_gate(ensemble: Ensemble, calibration: Dataset, recipe: Recipe, loader: CaseLoader, on_test: Proof) -> Gate:
    gate = Gate(ensemble, calibration.both_ways(), recipe, loader)
    gate.proof = gate.proof.joined(on_test)
    check_outputs_known(ensemble, gate.proof)
    return gate


def _check_scales(recipe: Recipe) -> None:
    if lacking := [name for name, value in recipe.clinical.items() if value.lacks_scale]:
        raise RecipeError(
            f"clinical.{lacking[0]} has no mean and std, and a checkpoint does not hold them. "
            "Give those that the network was trained with (0 and 1 if it took the raw value)."
        )
