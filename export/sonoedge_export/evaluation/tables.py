"""An evaluation, laid out as tables."""

from sonoedge_export.console.tables import TextTable
from sonoedge_export.evaluation.cells import TITLES, Cell, cleared, metric, number, point
from sonoedge_export.evaluation.measure import Evaluation
from sonoedge_export.evaluation.photos import OnPhotos
from sonoedge_export.evaluation.side_tables import side_tables
from sonoedge_export.evaluation.summary import COVERAGES

NEVER_ABSTAINING = ("auc", "aupr", "sensitivity", "specificity", "ppv", "npv", "f1", "accuracy")


def tables(evaluation: Evaluation) -> list[TextTable]:
    def by_level(title: str, rows: dict[str, Cell]) -> TextTable:
        header = ["", *(f"By {level}" for level in evaluation.levels)]
        return TextTable(title, header, [[name, *map(cell, evaluation.levels.values())] for name, cell in rows.items()])

    guarded = {"Positives cleared": cleared} if evaluation.manifest.positive else {}
    made = [
        by_level(
            "Decisions, with 95% intervals",
            {
                "Cases": lambda summary: str(summary.count),
                "Unusable": lambda summary: str(summary.unusable),
                "Confident": metric("coverage"),
                "Right, among confident": metric("confident_accuracy"),
                **guarded,
            },
        ),
        by_level("If it never abstained", {TITLES[name]: metric(name) for name in NEVER_ABSTAINING}),
        by_level(
            "Calibration, before → after",
            {"Mean confidence": _change("confidence"), "ECE": _change("ece"), "NLL": _change("nll")},
        ),
        by_level(
            "Accuracy against coverage",
            {f"Least uncertain {share:.0%}": _accuracy_at(index) for index, share in enumerate(COVERAGES)},
        ),
        *side_tables(evaluation),
    ]
    if evaluation.shifts:
        made.append(_shifts(evaluation))
    if evaluation.photos:
        made.append(_photos(evaluation, evaluation.photos))
    return made


def _photos(evaluation: Evaluation, photos: OnPhotos) -> TextTable:
    def row(title: str, level: str, cell: Cell) -> list[str]:
        return [title, cell(evaluation.levels[level]), cell(getattr(photos, level))]

    def plain(name: str) -> Cell:
        return lambda summary: point(summary.metrics[name])

    rows = [
        row("Usable images", "image", lambda summary: f"{1 - summary.unusable / summary.count:.3f}"),
        row("AUC, by image", "image", plain("auc")),
        row("AUC, by patient", "patient", plain("auc")),
        row("Confident, by patient", "patient", plain("coverage")),
        row("Confident, by image", "image", plain("coverage")),
        row("Right, among confident", "patient", plain("confident_accuracy")),
        *([row("Positives cleared", "patient", cleared)] if evaluation.manifest.positive else []),
        ["Mean change in an image's probability", "", number(photos.probability_change)],
        ["Mean change from a thin black rim", number(photos.rim_change), ""],
        *([f"Unusable: {code.replace('_', ' ')}", "", str(count)] for code, count in photos.reasons.items()),
    ]
    return TextTable("Simulated photos of a screen", ["", "Clean", "Simulated photo"], rows)


def _shifts(evaluation: Evaluation) -> TextTable:
    rows = [
        [
            name,
            *(point(summary.metrics[figure]) for figure in ("auc", "coverage", "confident_accuracy")),
            cleared(summary),
            f"{summary.calibration['ece_after']:.3f}",
        ]
        for name, summary in {"unchanged": evaluation.levels["patient"], **evaluation.shifts}.items()
    ]
    return TextTable("Shifted copies, by patient", ["", "AUC", "Confident", "Right", "Positives cleared", "ECE"], rows)


def _change(name: str) -> Cell:
    return lambda summary: " → ".join(f"{summary.calibration[f'{name}_{when}']:.3f}" for when in ("before", "after"))


def _accuracy_at(index: int) -> Cell:
    return lambda summary: f"{summary.accuracy_by_coverage[index]['accuracy']:.3f}"
