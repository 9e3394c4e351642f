"""The report's plots, as SVG."""

import io
from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from sonoedge_export.evaluation import metrics
from sonoedge_export.evaluation.measure import Evaluation
from sonoedge_export.evaluation.summary import coverage_curve

COLOURS = {"patient": "#0b6e8a", "image": "#d9822b"}
GUIDE = "#a9b4bf"


def draw_plots(evaluation: Evaluation) -> dict[str, bytes]:
    plots = {
        "ROC": _roc,
        "Reliability, by patient": _reliability,
        "Risk against coverage": _risk_coverage,
        "Confusion matrix, by patient": _confusion,
    }
    return {title: _render(plot, evaluation) for title, plot in plots.items()}


def _render(plot: Callable[[Axes, Evaluation], None], evaluation: Evaluation) -> bytes:
    figure = Figure(figsize=(4.6, 4), layout="constrained")
    axes = figure.subplots()
    axes.spines[["top", "right"]].set_visible(False)
    plot(axes, evaluation)
    if axes.get_legend_handles_labels()[0]:
        axes.legend(frameon=False)
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", metadata={"Date": None})
    return svg.getvalue()


def _roc(axes: Axes, evaluation: Evaluation) -> None:
    classes = metrics.scored_classes(len(evaluation.manifest.classes), evaluation.manifest.positive_index)
    for level, answers in evaluation.answers.items():
        area = evaluation.levels[level].metrics["auc"]
        for k in classes if area else ():
            weights = np.ones((1, len(answers.labels)))
            (hits,), (alarms,) = metrics.operating_points(answers.probabilities[:, k], answers.labels == k, weights)
            label = f"By {level}: AUC {area.value:.3f}" if area and k == classes[0] else None
            axes.plot(alarms / alarms[-1], hits / hits[-1], color=COLOURS[level], label=label)
    axes.plot([0, 1], [0, 1], color=GUIDE, linestyle=":")
    axes.set(xlabel="1 - specificity", ylabel="Sensitivity")


def _reliability(axes: Axes, evaluation: Evaluation) -> None:
    answers, errors = evaluation.answers["patient"], evaluation.levels["patient"].calibration
    for when, given, colour in (("before", answers.raw, GUIDE), ("after", answers.probabilities, COLOURS["patient"])):
        confidence, accuracy, counts = metrics.reliability(given, answers.labels)
        axes.plot(confidence, accuracy, color=colour, label=f"{when.title()}: ECE {errors[f'ece_{when}']:.3f}")
        axes.scatter(confidence, accuracy, 12 + 240 * counts / counts.sum(), color=colour, clip_on=False)
    chance = 1 / answers.raw.shape[1]
    axes.plot([chance, 1], [chance, 1], color=GUIDE, linestyle=":")
    axes.set(xlabel="Stated probability (larger dots hold more patients)", ylabel="Share right", ylim=(0, 1.03))


def _risk_coverage(axes: Axes, evaluation: Evaluation) -> None:
    for level, answers in evaluation.answers.items():
        coverage, accuracy = coverage_curve(answers)
        axes.plot(coverage, 1 - accuracy, color=COLOURS[level], label=f"By {level}")
        chosen, right = (evaluation.levels[level].metrics[name] for name in ("coverage", "confident_accuracy"))
        if chosen and right:
            axes.plot(chosen.value, 1 - right.value, "D", color=COLOURS[level], label="at the bundle's thresholds")
    axes.set(xlabel="Share answered, least uncertain first", ylabel="Share of answers wrong", xlim=(0, 1.02))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))


def _confusion(axes: Axes, evaluation: Evaluation) -> None:
    counts, classes = np.array(evaluation.levels["patient"].confusion), evaluation.manifest.classes
    shares = counts / np.maximum(counts.sum(1, keepdims=True), 1)
    axes.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1, edgecolor="white")
    for (row, column), count in np.ndenumerate(counts):
        colour = "white" if shares[row, column] > 0.6 else "black"
        axes.text(column + 0.5, row + 0.5, str(count), ha="center", va="center", color=colour, size=13)
    slant = 45 if len(classes) > 3 else 0
    axes.set_xticks(np.arange(len(classes) + 1) + 0.5, [*classes, "uncertain"], parse_math=False, rotation=slant)
    axes.set_yticks(np.arange(len(classes)) + 0.5, classes, parse_math=False)
    axes.set(xlabel="Answer", ylabel="Truth", ylim=(len(classes), 0))
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
