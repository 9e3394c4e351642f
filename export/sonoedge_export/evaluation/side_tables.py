"""The tables that only some bundles and options give: votes, locators, clinical values, readers, groups, rivals."""

from collections.abc import Iterator, Mapping, Sequence

from sonoedge.manifest import Manifest
from sonoedge_export.console.tables import TextTable
from sonoedge_export.evaluation.calls import FIGURES, Calls, WithReader
from sonoedge_export.evaluation.cells import TITLES, Cell, cleared, interval, metric, number, p_value
from sonoedge_export.evaluation.comparison import Comparison
from sonoedge_export.evaluation.located import GOOD_IOU, OnLocator
from sonoedge_export.evaluation.measure import Evaluation
from sonoedge_export.evaluation.shapley import Ranking
from sonoedge_export.evaluation.summary import Summary

SCORING = ("auc", "sensitivity", "specificity")
ABSTAINING = ("coverage", "confident_accuracy")
READER_COLUMNS = {"reader": "Reader", "model": "Model", "either": "Positive if either is"}


def side_tables(evaluation: Evaluation) -> Iterator[TextTable]:
    manifest = evaluation.manifest
    if evaluation.vote:
        yield _vote(evaluation.vote, manifest)
    if evaluation.locator:
        yield from _locator(evaluation.locator, manifest)
    if values := evaluation.image_only:
        lacking = f"Patients who lacked a value: {values.lacking}. The main figures judge them from the images alone."
        title = "With and without the clinical values"
        yield _two(title, values.comparison, _rows(manifest), "AUC gained by the values", lacking)
    if baseline := evaluation.baseline:
        note = f"A random forest, fitted on the clinical values of {baseline.trained_on} patients in the train split."
        rows = _metrics(SCORING)
        yield _two("Against the clinical values alone", baseline.comparison, rows, "AUC gained by the model", note)
    if evaluation.shap:
        yield _shap(evaluation.shap)
    for column, reader in evaluation.readers.items():
        yield _reader(column, reader)
    for column, groups in evaluation.subgroups.items():
        yield from _listed(f"Patients by {column}", groups, manifest)
    if evaluation.models:
        yield from _models(evaluation.models, manifest)


def _metrics(names: Sequence[str]) -> dict[str, Cell]:
    return {TITLES[name]: metric(name) for name in names}


def _deciding(manifest: Manifest) -> dict[str, Cell]:
    return _metrics(ABSTAINING) | ({"Positives cleared": cleared} if manifest.positive else {})


def _rows(manifest: Manifest) -> dict[str, Cell]:
    return _metrics(SCORING) | _deciding(manifest)


def _calls(title: str, columns: Mapping[str, Calls], note: str) -> TextTable:
    rows = [["Patients", *(str(calls.count) for calls in columns.values())]]
    for name in (*FIGURES, "kappa"):
        rows.append([TITLES[name], *(interval(calls.metrics[name]) for calls in columns.values())])
    return TextTable(title, ["", *columns], rows if columns else [], note)


def _vote(votes: Mapping[str, Calls], manifest: Manifest) -> TextTable:
    stills, clips = manifest.vote.stills, manifest.vote.clips or manifest.vote.stills
    parts = {"stills": (stills, "a patient's images"), "clips": (clips, "the chosen frames")}
    rules = " or ".join(f"{100 * (share or 0):g}% of {what}" for share, what in map(parts.__getitem__, votes))
    note = f"Positive when at least {rules} are." if manifest.positive else "The class with the most images wins."
    return _calls("The vote, by patient", {kind.title(): calls for kind, calls in votes.items()}, note)


def _reader(column: str, reader: WithReader) -> TextTable:
    note = f"Kappa between the reader and the model: {interval(reader.kappa)}."
    if reader.left_out:
        note += f" Left out, as unread or unusable: {reader.left_out}."
    return _calls(f"Reader: {column}", {READER_COLUMNS[name]: calls for name, calls in reader.calls.items()}, note)


def _two(title: str, comparison: Comparison, cells: Mapping[str, Cell], difference: str, note: str) -> TextTable:
    figures = comparison.figures
    rows = [["Patients", *(str(summary.count) for summary in figures.values())]]
    rows += [[name, *map(cell, figures.values())] for name, cell in cells.items()]
    tests = [
        f"{difference}: {interval(pair.auc_difference)}; DeLong's p: {p_value(pair.p)}." for pair in comparison.pairs
    ]
    return TextTable(title, ["", *figures], rows if figures else [], " ".join([*tests, note]))


def _locator(locator: OnLocator, manifest: Manifest) -> Iterator[TextTable]:
    views = locator.views.values()
    rows = [
        ["Images", *(str(boxes.images) for boxes in views)],
        ["Not found", *(interval(boxes.not_found) for boxes in views)],
        ["Mean IoU, where found", *(number(boxes.mean_iou) for boxes in views)],
        ["Median IoU, where found", *(number(boxes.median_iou) for boxes in views)],
        [f"Found with IoU at least {GOOD_IOU}", *(interval(boxes.overlapping) for boxes in views)],
    ]
    yield TextTable("The organ locator, against the given boxes", ["", *locator.views], rows)
    note = f"The other tables use the given boxes. {_left_out(locator.comparison)}".strip()
    yield _two("With the locator's boxes", locator.comparison, _rows(manifest), "AUC lost", note)


def _shap(ranking: Ranking) -> TextTable:
    rows = [[name, f"{size:.4f}"] for name, size in ranking.mean_absolute.items()]
    method = "Exact" if ranking.exact else "Sampled"
    note = f"{method} Shapley values of the calibrated probability. Patients explained: {ranking.patients}."
    return TextTable("Clinical values, ranked by SHAP", ["", "Mean |SHAP|"], rows, note)


def _listed(
    title: str, figures: Mapping[str, Summary | None], manifest: Manifest, note: str = ""
) -> Iterator[TextTable]:
    """A row for each, as there may be many."""

    def rows(cells: Mapping[str, Cell]) -> list[list[str]]:
        return [
            [name, *(cell(each) if each else "unusable" for cell in cells.values())] for name, each in figures.items()
        ]

    scoring: dict[str, Cell] = {"Patients": lambda summary: str(summary.count), **_metrics(SCORING)}
    yield TextTable(f"{title}: if never abstaining", ["", *scoring], rows(scoring), note)
    yield TextTable(f"{title}: decisions", ["", *_deciding(manifest)], rows(_deciding(manifest)))


def _models(models: Comparison, manifest: Manifest) -> Iterator[TextTable]:
    yield from _listed("Models, on the same patients", models.figures, manifest, _left_out(models))
    rows = [
        [
            f"{pair.first} against {pair.second}",
            interval(pair.auc_difference),
            *map(p_value, (pair.p, pair.p_bonferroni)),
            interval(pair.kappa),
        ]
        for pair in models.pairs
    ]
    header = ["", "AUC difference", "DeLong's p", "Bonferroni p", "Kappa"]
    yield TextTable("Models, in pairs", header, rows, "The intervals are not corrected for the number of pairs.")


def _left_out(comparison: Comparison) -> str:
    counts = "; ".join(f"{name}, {count}" for name, count in comparison.unusable.items())
    return f"Patients left out as unusable: {counts}." if any(comparison.unusable.values()) else ""
