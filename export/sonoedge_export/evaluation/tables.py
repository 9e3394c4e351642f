"""An evaluation, laid out as tables."""

from collections.abc import Callable

from sonoedge_export.evaluation.measure import Evaluation
from sonoedge_export.evaluation.photos import OnPhotos
from sonoedge_export.evaluation.summary import COVERAGES, Estimate, Summary
from sonoedge_export.tables import Table

NEVER_ABSTAINING = {
    "auc": "AUC",
    "aupr": "AUPR",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "ppv": "PPV",
    "npv": "NPV",
    "f1": "F1",
    "accuracy": "Accuracy",
}

Cell = Callable[[Summary], str]


def tables(evaluation: Evaluation) -> list[Table]:
    def by_level(title: str, rows: dict[str, Cell]) -> Table:
        header = ["", *(f"By {level}" for level in evaluation.levels)]
        return Table(title, header, [[name, *map(cell, evaluation.levels.values())] for name, cell in rows.items()])

    cleared = {"Positives cleared": _cleared} if evaluation.manifest.positive else {}
    made = [
        by_level(
            "Decisions, with 95% intervals",
            {
                "Cases": lambda summary: str(summary.count),
                "Unusable": lambda summary: str(summary.unusable),
                "Confident": _metric("coverage"),
                "Right, among confident": _metric("confident_accuracy"),
                **cleared,
            },
        ),
        by_level("If it never abstained", {title: _metric(name) for name, title in NEVER_ABSTAINING.items()}),
        by_level("Calibration, before → after", {"ECE": _change("ece"), "NLL": _change("nll")}),
        by_level(
            "Accuracy against coverage",
            {f"Least uncertain {share:.0%}": _accuracy_at(index) for index, share in enumerate(COVERAGES)},
        ),
    ]
    if evaluation.shifts:
        made.append(_shifts(evaluation))
    if evaluation.photos:
        made.append(_photos(evaluation, evaluation.photos))
    return made


def _photos(evaluation: Evaluation, photos: OnPhotos) -> Table:
    def row(title: str, level: str, cell: Cell) -> list[str]:
        return [title, cell(evaluation.levels[level]), cell(getattr(photos, level))]

    def plain(name: str) -> Cell:
        return lambda summary: _value(summary.metrics[name])

    change = photos.probability_change
    rows = [
        row("Usable images", "image", lambda summary: f"{1 - summary.unusable / summary.count:.3f}"),
        row("AUC, by image", "image", plain("auc")),
        row("AUC, by patient", "patient", plain("auc")),
        row("Confident, by patient", "patient", plain("coverage")),
        row("Right, among confident", "patient", plain("confident_accuracy")),
        *([row("Positives cleared", "patient", _cleared)] if evaluation.manifest.positive else []),
        ["Mean change in an image's probability", "", "n/a" if change is None else f"{change:.3f}"],
        *([f"Unusable: {code.replace('_', ' ')}", "", str(count)] for code, count in photos.reasons.items()),
    ]
    return Table("Simulated photos of a screen", ["", "Clean", "Simulated photo"], rows)


def _shifts(evaluation: Evaluation) -> Table:
    rows = [
        [
            name,
            *(_value(summary.metrics[metric]) for metric in ("auc", "coverage", "confident_accuracy")),
            _cleared(summary),
            f"{summary.calibration['ece_after']:.3f}",
        ]
        for name, summary in {"unchanged": evaluation.levels["patient"], **evaluation.shifts}.items()
    ]
    return Table("Shifted copies, by patient", ["", "AUC", "Confident", "Right", "Positives cleared", "ECE"], rows)


def _metric(name: str) -> Cell:
    def cell(summary: Summary) -> str:
        estimate = summary.metrics[name]
        return _value(estimate) + (f" ({estimate.low:.3f} to {estimate.high:.3f})" if estimate else "")

    return cell


def _value(estimate: Estimate | None) -> str:
    return f"{estimate.value:.3f}" if estimate else "n/a"


def _cleared(summary: Summary) -> str:
    return "n/a" if summary.positives is None else f"{summary.positives_cleared} of {summary.positives}"


def _change(name: str) -> Cell:
    return lambda summary: " → ".join(f"{summary.calibration[f'{name}_{when}']:.3f}" for when in ("before", "after"))


def _accuracy_at(index: int) -> Cell:
    return lambda summary: f"{summary.accuracy_by_coverage[index]['accuracy']:.3f}"
