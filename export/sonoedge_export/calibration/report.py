"""What a refitted bundle says of its refit, in the terminal and at the top of its card."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from sonoedge.bundle import Bundle
from sonoedge.manifest import Manifest
from sonoedge_export.calibration.site import PATIENTS_FOR_THRESHOLDS, Refit, Site
from sonoedge_export.console.tables import Report, TextTable, as_markdown_text
from sonoedge_export.data.cases import Case
from sonoedge_export.evaluation.cells import TITLES, Cell, cleared, metric, number
from sonoedge_export.evaluation.metrics import sole_class
from sonoedge_export.evaluation.summary import Summary

HEADING = "Refitted for a new site"
OUTDATED = re.compile(rf"^## ({HEADING}|When it answers|Measurements)$", re.MULTILINE)


@dataclass(frozen=True)
class RefitReport(Report):
    original: Bundle
    site: Site
    cases: Sequence[Case]
    prevalence: float | None
    before: Summary
    after: Summary

    @cached_property
    def bundle(self) -> Bundle:
        return replace(self.original, manifest=self.site.manifest, card=self._card())

    def parts(self) -> list[TextTable | str]:
        """To print."""
        return [self.table(), *self.lines()]

    def lines(self) -> Iterator[str]:
        site, manifest = self.site, self.site.manifest
        if site.image_only:
            yield f"With the clinical values: {_describe(site.main, manifest)}"
            yield f"From the images alone: {_describe(site.image_only, manifest)}"
        else:
            yield _describe(site.main, manifest)
        if (index := sole_class(len(manifest.classes), manifest.positive_index)) is not None:
            share = sum(self.after.confusion[index]) / (self.after.count - self.after.unusable)
            source = "as among these patients" if self.prevalence is None else f"as given (here it was {share:.1%})"
            percent = 100 * (self.prevalence or share)
            yield f"Probabilities are for a prevalence of {manifest.classes[index]} of {percent:.3g}%, {source}."
        if self.after.unusable:
            yield f"Patients left out, as no image of theirs could be judged: {self.after.unusable}."
        if self.original.archive and self.original.archive.signature():
            yield "The new bundle is not signed, since its numbers have changed. Sign it with `sonoedge sign`."
        splits = {case.split for case in self.cases}
        if "train" in splits:
            yield "The fit used the table's train split. If the model learnt from it, the fit is too confident."
        if "test" in splits:
            yield "The fit used the table's test split, which can no longer test this bundle."
        if self.after.positives_cleared and not site.main.thresholds:
            yield (
                f"It still clears {cleared(self.after)} of this site's positive patients. "
                "Do not rely on its negatives here until more positives have refitted the thresholds."
            )

    def table(self) -> TextTable:
        rows: dict[str, Cell] = {
            **{TITLES[name]: metric(name) for name in ("auc", "coverage", "confident_accuracy")},
            **({"Positives cleared": cleared} if self.site.manifest.positive else {}),
            "ECE": lambda summary: number(summary.calibration["ece_after"]),
            "NLL": lambda summary: number(summary.calibration["nll_after"]),
        }
        return TextTable(
            "On the patients of the refit",
            ["", "Before", "After"],
            [[name, cell(self.before), cell(self.after)] for name, cell in rows.items()],
            "These patients set the new numbers, which flatters them: measure on others with sonoedge evaluate."
            + (" ECE and NLL are at this table's prevalence, not at the given one." if self.prevalence else ""),
        )

    def _card(self) -> str:
        """The old card, with this report as its first section."""
        was, now = (as_markdown_text(each.version) for each in (self.original.manifest, self.site.manifest))
        opening, mark, rest = OUTDATED.sub(r"## \1, before the refit", self.original.card).partition("\n## ")
        paragraphs = [
            opening.replace(f"version {was}.", f"version {now}.", 1).rstrip(),
            f"## {HEADING}",
            f"Version {now} is version {was} with new calibration numbers. The network is the same. "
            "Every figure in the sections below this one was measured elsewhere, with the old numbers.",
            "\n".join(f"- {as_markdown_text(line)}" for line in self.lines()),
            f"### {self.table().title}",
            self.table().markdown(),
        ]
        return "\n\n".join(paragraphs) + f"\n{mark}{rest}"


def _describe(refit: Refit, manifest: Manifest) -> str:
    if not refit.patients:
        return "Nothing was refitted, as some class has no patient with all the values."
    numbers, clearance = refit.calibration, refit.clearance
    temperature = f"Temperature: {numbers.temperature_single:.2f}."
    if not refit.thresholds:
        need = f"{PATIENTS_FOR_THRESHOLDS} patients"
        if clearance and clearance.missing:
            need = (
                f"{clearance.missing} more {manifest.positive} patients than these {clearance.positives}, "
                f"for the sensitivity target of {clearance.target:.1%}"
            )
        guard = " It clears nobody whom the bundle that it came from would not clear." if clearance else ""
        return (
            f"Only temperature and offset were refitted, on {refit.patients} patients. {temperature} "
            f"The thresholds are the old ones: new ones need {need}.{guard}"
        )
    text = (
        f"Temperature, offset and thresholds were refitted on {refit.patients} patients. {temperature} "
        f"A confident answer needs an uncertainty of at most {numbers.max_uncertainty:.2f}."
    )
    if clearance:
        text += (
            f" A confident negative also needs the probability of {manifest.positive} under "
            f"{numbers.clear_below:.3g}, or {numbers.limit(True):.3g} from a photo, set by {clearance.positives} "
            "positives. The sensitivity target is "
            f"{clearance.target:.1%}; its 95% lower bound, for patients like those, is {clearance.lower_bound:.1%}."
        )
    return text
