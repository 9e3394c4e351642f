"""The model card, written from what export measured."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from sonoedge.clinical import describe
from sonoedge_export.calibration.clearance import SensitivityBound
from sonoedge_export.console.tables import as_markdown_text
from sonoedge_export.evaluation.measure import Evaluation
from sonoedge_export.evaluation.tables import tables
from sonoedge_export.gate.check import Distillation, GateReport
from sonoedge_export.recipe import Recipe


def write_card(
    recipe: Recipe,
    evaluation: Evaluation,
    report: GateReport,
    calibrated_on: int,
    clearance: SensitivityBound | None,
    distillation: Distillation | None,
) -> str:
    templates = Environment(loader=PackageLoader("sonoedge_export"), trim_blocks=True, undefined=StrictUndefined)
    templates.filters["text"] = as_markdown_text
    return templates.get_template("card.md").render(
        recipe=recipe,
        manifest=evaluation.manifest,
        clinical=describe(evaluation.manifest.clinical),
        evaluation=evaluation,
        tables=tables(evaluation),
        gate=report.table(),
        gate_notes=report.notes(),
        calibrated_on=calibrated_on,
        clearance=clearance,
        distillation=distillation,
    )
