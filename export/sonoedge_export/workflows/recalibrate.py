"""From a bundle and a new site's cases to that site's bundle. Nothing here needs torch."""

from collections.abc import Sequence
from dataclasses import replace

from sonoedge.bundle import Bundle
from sonoedge.model import Model
from sonoedge_export.calibration.report import RefitReport
from sonoedge_export.calibration.site import refit
from sonoedge_export.calibration.trials import run_trials
from sonoedge_export.data.cases import Case
from sonoedge_export.data.loader import CaseLoader
from sonoedge_export.evaluation.answers import by_patient
from sonoedge_export.evaluation.summary import summarise


def recalibrate(
    bundle: Bundle, cases: Sequence[Case], prevalence: float | None = None, backend: str | None = None
) -> tuple[Bundle, RefitReport]:
    model = Model(bundle, backend)
    trials = run_trials(bundle.manifest, model.run, CaseLoader.of_model(model), cases)
    site = refit(bundle.manifest, trials, prevalence)
    before, after = (
        summarise(by_patient(trials.as_given, manifest), manifest.positive_index)
        for manifest in (bundle.manifest, site.manifest)
    )
    report = RefitReport(bundle.manifest, site, cases, prevalence, before, after)
    return replace(bundle, manifest=site.manifest, card=report.card(bundle.card)), report
