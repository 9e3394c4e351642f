"""Running a bundle on labelled cases."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, is_dataclass, replace
from typing import Any

from sonoedge.backends import Runner
from sonoedge.manifest import Manifest
from sonoedge_export.data.cases import Case
from sonoedge_export.data.dataset import load_dataset
from sonoedge_export.data.loader import CaseLoader
from sonoedge_export.data.photos import photographed, with_rims
from sonoedge_export.data.scores import ScoredDataset, score
from sonoedge_export.evaluation.answers import Answers, Rules, by_image, by_patient
from sonoedge_export.evaluation.calls import Calls, WithReader, judge_votes
from sonoedge_export.evaluation.columns import pick_split
from sonoedge_export.evaluation.comparison import Comparison
from sonoedge_export.evaluation.located import OnLocator, with_locator
from sonoedge_export.evaluation.photos import OnPhotos, compare
from sonoedge_export.evaluation.shapley import Ranking
from sonoedge_export.evaluation.shifts import SHIFTS
from sonoedge_export.evaluation.summary import Summary, summarise
from sonoedge_export.evaluation.values import Baseline, OnValues, without_values


@dataclass(frozen=True)
class Evaluation:
    """Beyond `levels`, the figures are by patient."""

    manifest: Manifest = field(repr=False)
    scores: ScoredDataset = field(repr=False)
    answers: dict[str, Answers] = field(repr=False)  # by level: "patient", "image"
    levels: dict[str, Summary] = field(repr=False)
    backend: str
    split: str
    vote: dict[str, Calls]  # "stills", "clips"
    shifts: dict[str, Summary] = field(default_factory=dict)
    photos: OnPhotos | None = None
    locator: OnLocator | None = None
    image_only: OnValues | None = None
    # The rest need more than a bundle and its cases, or more time than export has: see workflows/evaluate.py.
    shap: Ranking | None = None
    baseline: Baseline | None = None
    readers: dict[str, WithReader] = field(default_factory=dict)  # by column
    subgroups: dict[str, dict[str, Summary | None]] = field(default_factory=dict)  # by column, then value
    models: Comparison | None = None

    @property
    def caution(self) -> str:
        if self.split == "test" and self.manifest.targets.fit_on_test:
            return "This model was calibrated on a test split too. If it was this one, the model is flattered."
        if self.split == "test":
            return ""
        return "This is not a test split. If the model was trained or calibrated on these patients, it is flattered."

    def to_dict(self) -> dict[str, Any]:
        manifest = self.manifest
        about = {"model": manifest.name, "version": manifest.version, "classes": manifest.classes}
        return {**about, "positive": manifest.positive, **_plain(self.levels), **_plain(self)}


def choose_split(cases: list[Case], split: str | None) -> tuple[str, list[Case]]:
    """By default the test split, where there is one: training patients would flatter the model."""
    return pick_split(cases, split, "test", never={"train"})


def evaluate(
    manifest: Manifest,
    backend: str,
    run: Runner,
    loader: CaseLoader,
    cases: Sequence[Case],
    split: str,
    shifts: bool = False,
    photos: bool = False,
    rules: Rules | None = None,
) -> Evaluation:
    """`rules` takes the place of the manifest's numbers, for figures by cross-fitting."""
    rules, positive = rules or manifest, manifest.positive_index
    scores = score(load_dataset(cases, loader), run, manifest)
    scores.check_any_usable()
    patients = by_patient(scores, rules)
    answers = {"patient": patients, "image": by_image(scores, rules)}
    levels = {level: summarise(given, positive) for level, given in answers.items()}
    evaluation = replace(
        Evaluation(manifest, scores, answers, levels, backend, split, judge_votes(patients, positive)),
        locator=with_locator(manifest, run, loader, cases, patients, rules),
        image_only=without_values(manifest, run, scores.dataset, patients, rules) if manifest.image_only else None,
    )
    for name, cut in SHIFTS.items() if shifts else ():
        changed = score(load_dataset(cases, loader, cut), run, manifest, name)
        evaluation.shifts[name] = summarise(by_patient(changed, rules), positive)
    if not photos:
        return evaluation
    taken = score(photographed(cases, loader), run, manifest)
    rimmed = score(with_rims(scores.dataset), run, manifest)
    return replace(evaluation, photos=compare(rules, positive, scores, taken, rimmed))


def _plain(value: Any) -> Any:
    """For JSON. A field that is kept out of the repr holds working data, and no figures."""
    if is_dataclass(value):
        return {each.name: _plain(getattr(value, each.name)) for each in fields(value) if each.repr}
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return list(map(_plain, value)) if isinstance(value, list) else value
