"""Results in words, for the terminal, the picture and the DICOM report."""

from collections.abc import Iterable, Mapping

from sonoedge.manifest import Text
from sonoedge.result import Reason, Result
from sonoedge.screen.scan import Scan

RESEARCH_ONLY = "Research software, not a medical device."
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
    basis = ", from the images alone" if result.image_only and result.outcome != "unusable" else ""
    finding = "" if result.label is None else f": {text.findings.get(result.label, result.label)}"
    return f"{result.outcome.capitalize()}{basis}{finding}"


def notes(result: Result, text: Text, detailed: bool = False) -> list[str]:
    lines = []
    if result.missing:
        missing = ", ".join(text.names.get(name, name) for name in result.missing)
        lines.append(f"No clinical value was used, as these are missing: {missing}.")
    if result.probabilities and result.uncalibrated:
        uncertainty = f" Uncertainty: {result.uncertainty:.2f} of 1." * detailed
        lines.append(f"Probability: {_shares(result.probabilities, text)}.{uncertainty}")
        lines += [f"Before calibration: {_shares(result.uncalibrated, text)}."] * detailed
    if result.vote is not None:
        vote = text.names.get(result.vote, result.vote)
        lines.append(f"Vote of the images: {vote}{'' if result.label else ', which alone is no answer'}.")
    lines += [reason.advice for reason in result.reasons]
    if result.advice:
        lines.append(result.advice)
    return lines


def images_used(result: Result) -> list[str]:
    """Name the frames that each clip gave, and whatever of a patient's took no part."""
    groups: dict[tuple[str, tuple[Reason, ...]], list[int]] = {}
    for image in result.images:
        groups.setdefault((image.name, image.reasons), []).extend([] if image.frame is None else [image.frame])
    lines = []
    for (name, reasons), frames in groups.items():
        what = f"frame{'s' * (len(frames) > 1)} {spans(frames)} of {name}" if frames else name
        if reasons and len(groups) > 1:
            lines.append(f"Left out {what}: {' '.join(reason.advice for reason in reasons)}")
        elif frames and not reasons and result.outcome != "unusable":
            lines.append(f"Used {what}.")
    return lines


def spans(numbers: Iterable[int]) -> str:
    """As in 3-7, 10, 14-19."""
    present = set(numbers)
    firsts, lasts = (sorted(number for number in present if number + step not in present) for step in (-1, 1))
    return ", ".join(
        f"{first}-{last}" if last > first else str(first) for first, last in zip(firsts, lasts, strict=True)
    )


def timings(times: dict[str, dict[str, float]]) -> list[str]:
    """A row for each stage, and a column for each back end."""
    rows = {"Median, ms": list(times)}
    for stage in next(iter(times.values())):
        rows[stage.capitalize()] = [f"{stages[stage]:.2f}" for stages in times.values()]
    return [f"{name:<18}" + "".join(f"{cell:>9}" for cell in cells) for name, cells in rows.items()]


def _shares(probabilities: Mapping[str, float], text: Text) -> str:
    return ", ".join(f"{text.names.get(name, name)} {percent(share)}" for name, share in probabilities.items())


def percent(share: float) -> str:
    """Never round to a certainty that the model does not have.

    >>> sonoedge.percent(0.99999)
    '>99.9%'
    """
    return "<0.1%" if share < 0.001 else ">99.9%" if share > 0.999 else f"{share:.1%}"
