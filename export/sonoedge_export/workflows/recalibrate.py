"""From a bundle and a new site's cases to that site's bundle. Nothing here needs torch."""

from pathlib import Path
from typing import Any

from sonoedge.backends import Backend
from sonoedge.bundle import Bundle
from sonoedge.model import Model
from sonoedge_export.calibration.report import RefitReport
from sonoedge_export.calibration.site import refit
from sonoedge_export.calibration.trials import run_trials
from sonoedge_export.console import say
from sonoedge_export.data.cases import read_cases, split_meant
from sonoedge_export.data.loader import CaseLoader
from sonoedge_export.evaluation.answers import by_patient
from sonoedge_export.evaluation.columns import pick_split
from sonoedge_export.evaluation.summary import summarise


def recalibrate(
    bundle: Bundle,
    table: Path,
    split: str | None = None,
    *,
    prevalence: float | None = None,
    backend: Backend | None = None,
    **layout: Any,
) -> RefitReport:
    """The report holds the new bundle. By default it is fitted on the calibration split, where the table has one."""
    manifest = bundle.manifest
    every = read_cases(table, manifest.classes, manifest.views, manifest.clinical, **layout)
    split, cases = pick_split(every, split_meant(every, split), "calibration", never={"train", "test"})
    say(f"{manifest.name}: {len(cases)} images, split: {split}.")
    model = Model(bundle, backend)
    trials = run_trials(manifest, model.run, CaseLoader.of_model(model), cases)
    site = refit(manifest, trials, prevalence)
    before, after = (
        summarise(by_patient(trials.as_given, each), each.positive_index) for each in (manifest, site.manifest)
    )
    return RefitReport(bundle, site, cases, prevalence, before, after)
