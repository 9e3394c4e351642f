"""Results in words, for the terminal and the picture."""

from sonoedge.manifest import Text
from sonoedge.result import Result
from sonoedge.screen.scan import Scan

BASES = {
    "corners": "A photo, with the display marked by hand",
    "display": "A photo, with the whole display in view",
    "edges": "A photo, with part of the display in view",
    "scan": "A photo, in which only the scan was found",
    "export": "A file from the scanner",
    None: "No display and no scan",
}


def finding(scan: Scan) -> str:
    return BASES[scan.basis]


def headline(result: Result, text: Text) -> str:
    if result.label is None:
        return result.outcome.capitalize()
    return f"Confident: {text.findings.get(result.label, result.label)}"


def notes(result: Result) -> list[str]:
    lines = []
    if result.probabilities is not None:
        shares = ", ".join(f"{name} {_percent(share)}" for name, share in result.probabilities.items())
        lines.append(f"Probability: {shares}. Uncertainty: {result.uncertainty:.2f} of 1.")
    lines += [reason.advice for reason in result.reasons]
    if result.advice:
        lines.append(result.advice)
    return lines


def left_out(result: Result) -> list[str]:
    """Name the images of a patient that took no part."""
    if len(result.images) == 1:
        return []
    return [f"Left out {image.name}: {reason.advice}" for image in result.images for reason in image.reasons]


def timings(times: dict[str, dict[str, float]]) -> list[str]:
    """A row for each stage, and a column for each back end."""
    rows = {"Median, ms": list(times)}
    for stage in next(iter(times.values())):
        rows[stage.capitalize()] = [f"{stages[stage]:.2f}" for stages in times.values()]
    return [f"{name:<18}" + "".join(f"{cell:>9}" for cell in cells) for name, cells in rows.items()]


def _percent(share: float) -> str:
    """Never round to a certainty that the model does not have."""
    return "<0.1%" if share < 0.001 else ">99.9%" if share > 0.999 else f"{share:.1%}"
