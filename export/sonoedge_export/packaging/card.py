"""The model card, written from what export measured."""

from importlib.metadata import version

from jinja2 import Environment, PackageLoader, StrictUndefined

from sonoedge.clinical import describe
from sonoedge_export.calibration.clearance import SensitivityBound
from sonoedge_export.console.tables import TextTable, as_markdown_text
from sonoedge_export.data.splits import Roles
from sonoedge_export.evaluation.measure import Evaluation
from sonoedge_export.evaluation.tables import tables
from sonoedge_export.gate.check import Distillation, GateReport
from sonoedge_export.networks.blend import Blend
from sonoedge_export.networks.ensemble import Ensemble
from sonoedge_export.recipe import Recipe

LIBRARIES = ["torch", "torchao"]
CONVERTERS = {"onnx": ["onnx", "onnxscript"], "tflite": ["litert-torch"], "coreml": ["coremltools"]}
UNVOUCHED = (
    "This bundle gives no confident negatives, as the cases have no split and the members may have trained on them. "
    "If they saw none of these patients, export again with held_out=True."
)


def members_table(ensemble: Ensemble, drawn: bool) -> TextTable:
    """`drawn` says that the heatmap is theirs, and not a student's."""
    total, blend = sum(source.weight for source in ensemble.sources), ensemble.blends[0]
    assert isinstance(blend, Blend)
    rows = [
        [
            f"{number}. {source.architecture}",
            f"{source.weight / total:.0%}",
            "; ".join(view.summary for view in source.views),
        ]
        for number, source in enumerate(ensemble.sources, 1)
    ]
    absent = [str(at + 1) for at in range(len(rows)) if drawn and at not in blend.shares]
    note = f"Not in the heatmap, for want of a map that can be laid over the crop: member {', '.join(absent)}."
    return TextTable("Members", ["Member", "Weight", "Preprocessing"], rows, note if absent else "")


def write_card(
    recipe: Recipe,
    evaluation: Evaluation,
    members: TextTable,
    digests: list[str],
    report: GateReport,
    roles: Roles,
    calibrated_on: int,
    clearance: SensitivityBound | None,
    distillation: Distillation | None,
) -> str:
    libraries = [name for file in report.conversion.files for name in CONVERTERS[file.name]]
    templates = Environment(loader=PackageLoader("sonoedge_export"), trim_blocks=True, undefined=StrictUndefined)
    templates.filters["text"] = as_markdown_text
    return templates.get_template("card.md").render(
        recipe=recipe,
        manifest=evaluation.manifest,
        clinical=describe(evaluation.manifest.clinical),
        evaluation=evaluation,
        tables=tables(evaluation),
        members=members,
        digests=digests,
        versions={name: version(name) for name in [*LIBRARIES, *libraries]},
        gate=report.table(),
        gate_notes=report.notes(),
        calibrated_on=calibrated_on,
        vouched=roles.vouched,
        unlabelled=len(roles.unlabelled),
        clearance=clearance,
        distillation=distillation,
    )
