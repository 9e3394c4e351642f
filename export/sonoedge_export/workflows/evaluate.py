"""All that the `evaluate` command measures: one bundle in full, and how others and people compare with it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from sonoedge.errors import InputError
from sonoedge.files import normalise_name
from sonoedge.manifest import Manifest
from sonoedge.model import Model
from sonoedge_export.console import say
from sonoedge_export.console.tables import Report, TextTable
from sonoedge_export.data.cases import Case, cases_in, in_split, split_meant
from sonoedge_export.data.dataset import load_dataset
from sonoedge_export.data.layouts import rows_of
from sonoedge_export.data.loader import CaseLoader
from sonoedge_export.data.scores import score
from sonoedge_export.evaluation.answers import Answers, by_patient
from sonoedge_export.evaluation.calls import judge_reader, read_calls
from sonoedge_export.evaluation.columns import subgroups
from sonoedge_export.evaluation.comparison import compare
from sonoedge_export.evaluation.measure import Evaluation, choose_split, evaluate
from sonoedge_export.evaluation.shapley import rank_values
from sonoedge_export.evaluation.summary import Summary, summarise
from sonoedge_export.evaluation.tables import tables
from sonoedge_export.evaluation.values import Baseline, forest_baseline
from sonoedge_export.recipe import DataSection


@dataclass(frozen=True)
class EvaluationReport(Report):
    evaluation: Evaluation

    def parts(self) -> list[TextTable | str]:
        return [*filter(None, [self.evaluation.caution]), *tables(self.evaluation)]

    def to_dict(self) -> dict[str, Any]:
        return self.evaluation.to_dict()


def evaluate_models(
    models: Mapping[str, Model],
    table: Path,
    split: str | None = None,
    *,
    shifts: bool = False,
    photos: bool = False,
    readers: Sequence[str] = (),
    by: Sequence[str] = (),
    **layout: Any,
) -> Evaluation:
    """The first model is measured in full. `readers` and `by` name columns. `layout` is as a recipe's [data]."""
    (name, model), *others = models.items()
    manifest, loader = model.manifest, CaseLoader.of_model(model)
    _check_comparable(models)
    clinical = [value for each in models.values() for value in each.manifest.clinical]
    data = DataSection.at(table, layout, [*clinical, *readers, *by])
    every = _read(data, manifest, models)
    split = split_meant(every, split)
    chosen, cases = choose_split(every, split)
    # Before the slow work, so that a misspelt column or call is refused at once.
    calls = {column: read_calls(cases, column, manifest) for column in readers}
    groups = {column: subgroups(cases, column) for column in by}

    say(f"{manifest.name} on {model.backend}: {len(cases)} images, split: {chosen}.")
    if cases[0].roi is None and loader.roi(cases[0]) == "full":
        say(f"There is no roi or mask, so each image is taken to be the crop of the {cases[0].view}.")
    found = evaluate(manifest, model.backend, model.run, loader, cases, chosen, shifts, photos)
    patients = found.answers["patient"]
    rivals = {
        label: _answers(other, choose_split(_read(data, other.manifest, models), split)[1], manifest)
        for label, other in others
    }
    return replace(
        found,
        shap=rank_values(manifest, model.run, found.scores) if manifest.clinical else None,
        baseline=_baseline(found, loader, every, cases) if manifest.clinical else None,
        readers={column: judge_reader(patients, read, manifest) for column, read in calls.items()},
        subgroups={
            column: {value: _within(found, group) for value, group in parts.items()} for column, parts in groups.items()
        },
        models=compare({name: patients, **rivals}, manifest.positive_index) if rivals else None,
    )


def _read(data: DataSection, manifest: Manifest, models: Mapping[str, Model]) -> list[Case]:
    """The rows of this manifest's views, labelled by the first model's classes. Other models may read other views."""
    views, classes = list(manifest.views), next(iter(models.values())).manifest.classes
    if any(row.get("view") for _, row in rows_of(data)):
        views = list(dict.fromkeys([*views, *(view for each in models.values() for view in each.manifest.views)]))
    return [case for case in cases_in(data, classes, views) if case.view in manifest.views]


def _answers(model: Model, cases: Sequence[Case], first: Manifest) -> Answers:
    """By patient, with the classes in the first model's order."""
    order = [_normalised(model.manifest.classes).index(name) for name in _normalised(first.classes)]
    dataset = load_dataset(cases, CaseLoader.of_model(model))
    answers = by_patient(score(dataset, model.run, model.manifest), model.manifest)
    return replace(answers, raw=answers.raw[:, order], probabilities=answers.probabilities[:, order])


def _check_comparable(models: Mapping[str, Model]) -> None:
    (first, wanted), *others = ((name, model.manifest.classes) for name, model in models.items())
    for name, classes in others:
        if set(_normalised(classes)) != set(_normalised(wanted)):
            raise InputError(
                f"{name} tells apart {', '.join(classes)}, but {first} tells apart {', '.join(wanted)}. "
                "Compare models with the same classes."
            )


def _normalised(names: Collection[str]) -> list[str]:
    return list(map(normalise_name, names))


def _baseline(found: Evaluation, loader: CaseLoader, every: Sequence[Case], cases: Sequence[Case]) -> Baseline | None:
    training = [] if in_split(cases, "train") else in_split(every, "train")
    baseline = forest_baseline(found.manifest, loader, training, cases, found.answers["patient"])
    if baseline is None:
        say(
            "There is no baseline from the clinical values alone. It needs patients who have them all: "
            "of every class in a train split, and others to judge."
        )
    return baseline


def _within(found: Evaluation, group: Sequence[Case]) -> Summary | None:
    """None if no patient in the group could be judged."""
    dataset, members = found.scores.dataset, {case.where for case in group}
    rows = np.flatnonzero([case.where in members for case in dataset.cases])
    part, unusable = found.scores.take(rows), [case for case in dataset.unusable if case.where in members]
    answers = by_patient(replace(part, dataset=replace(part.dataset, unusable=unusable)), found.manifest)
    return summarise(answers, found.manifest.positive_index) if answers.cases else None
