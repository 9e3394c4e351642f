"""From a bundle and a new site's cases to that site's bundle. Nothing here needs torch."""

from collections.abc import Sequence
from dataclasses import replace

from sonoedge.bundle import Bundle
from sonoedge.model import Model
from sonoedge_export.cases import Case
from sonoedge_export.evaluation.answers import by_patient
from sonoedge_export.evaluation.summary import summarise
from sonoedge_export.intake import Intake
from sonoedge_export.site_card import Account
from sonoedge_export.site_fit import refit
from sonoedge_export.trials import run_trials


def recalibrate(
    bundle: Bundle, cases: Sequence[Case], prevalence: float | None = None, backend: str | None = None
) -> tuple[Bundle, Account]:
    model = Model(bundle, backend)
    trials = run_trials(bundle.manifest, model.run, Intake.of_model(model), cases)
    site = refit(bundle.manifest, trials, prevalence)
    before, after = (
        summarise(by_patient(trials.as_given, manifest), manifest.positive_index)
        for manifest in (bundle.manifest, site.manifest)
    )
    account = Account(bundle.manifest, site, cases, prevalence, before, after)
    return replace(bundle, manifest=site.manifest, card=account.card(bundle.card)), account
