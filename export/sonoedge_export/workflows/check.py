"""The quick part of an export, to find what would stop the slow part."""

from collections.abc import Sequence
from dataclasses import dataclass

from sonoedge_export import formats
from sonoedge_export.calibration.fit import check_can_answer
from sonoedge_export.compress.layers import examples, trace
from sonoedge_export.console import say
from sonoedge_export.console.tables import Report, TextTable
from sonoedge_export.data.dataset import load_dataset
from sonoedge_export.data.loader import CaseLoader
from sonoedge_export.gate.check import Gate
from sonoedge_export.gate.proof import Proof
from sonoedge_export.member import Member
from sonoedge_export.packaging.card import members_table
from sonoedge_export.recipe import Recipe
from sonoedge_export.workflows.export import prepare


@dataclass(frozen=True)
class CheckReport(Report):
    members: TextTable
    proof: Proof

    def parts(self) -> list[TextTable | str]:
        done = "The check found nothing that would stop an export. It did not compress the model or run the gate."
        return [self.members, self.proof.note, done]


def check_export(
    recipe: Recipe, names: Sequence[str], precision: str, compact: bool = False, members: Sequence[Member] = ()
) -> CheckReport:
    """Reads the members and the held-out cases, proves the preprocessing, calibrates, and tries each converter."""
    ensemble, recipe, roles = prepare(recipe, precision, compact, members)
    loader = CaseLoader.of_recipe(recipe)
    gate = Gate(ensemble, load_dataset(roles.calibration, loader).both_ways(), recipe, loader)
    check_can_answer(gate.manifest)
    ensemble.fit_heatmaps(*(feeds := gate.dataset.take([0]).feeds))
    graph = trace(ensemble, *examples(feeds)[0])
    for name in () if compact else names:  # a student is converted, and never its teachers
        say(f"Converting to {name}")
        formats.start(name, formats.convert(name, graph, "fp32"))
    return CheckReport(members_table(ensemble, drawn=not compact), gate.proof)
