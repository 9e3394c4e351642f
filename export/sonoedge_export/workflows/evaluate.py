"""All that the `evaluate` command measures: one bundle in full, and how others and people compare with it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from sonoedge.cases.rows import read_table
from sonoedge.errors import InputError
from sonoedge.files import normalise_name
from sonoedge.manifest import Manifest
from sonoedge.model import Model
from sonoedge_export.console import say
from sonoedge_export.data.cases import Case, in_split, read_cases
from sonoedge_export.data.dataset import load_dataset
from sonoedge_export.data.loader import CaseLoader
from sonoedge_export.data.scores import score
from sonoedge_export.evaluation.answers import Answers, by_patient
from sonoedge_export.evaluation.calls import judge_reader, read_calls
from sonoedge_export.evaluation.columns import subgroups
from sonoedge_export.evaluation.comparison import compare
from sonoedge_export.evaluation.measure import Evaluation, choose_split, evaluate
from sonoedge_export.evaluation.shapley import rank_values
from sonoedge_export.evaluation.summary import Summary, summarise
from sonoedge_export.evaluation.values import Baseline, forest_baseline


@dataclass(frozen=True)
class Study:
    table: Path
    split: str | None = None
    labels_per_image: bool = False
    shifts: bool = False
    photos: bool = False
    readers: Sequence[str] = ()  # columns
    by: Sequence[str] = ()

    def run(self, models: Mapping[str, Model]) -> Evaluation:
        """The first model is the one that is measured in full."""
        (name, model), *others = models.items()
        manifest, loader = model.manifest, CaseLoader.of_model(model)
        _check_comparable(models)
        every = self._read(manifest, manifest.classes, models)
        split, cases = choose_split(every, self.split)
        # Before the slow work, so that a misspelt column or call is refused at once.
        calls = {column: read_calls(cases, column, manifest) for column in self.readers}
        groups = {column: subgroups(cases, column) for column in self.by}

        say(f"{manifest.name} on {model.backend}: {len(cases)} images, split: {split}.")
        if cases[0].roi is None and loader.roi(cases[0]) == "full":
            say(f"There is no roi or mask, so each image is taken to be the crop of the {cases[0].view}.")
        found = evaluate(manifest, model.backend, model.run, loader, cases, split, self.shifts, self.photos)
        patients = found.answers["patient"]
        rivals = {label: self._answers(other, manifest.classes, models) for label, other in others}
        return replace(
            found,
            shap=rank_values(manifest, model.run, found.scores) if manifest.clinical else None,
            baseline=_baseline(found, loader, every, cases) if manifest.clinical else None,
            readers={column: judge_reader(patients, read, manifest) for column, read in calls.items()},
            subgroups={
                column: {value: _within(found, group) for value, group in parts.items()}
                for column, parts in groups.items()
            },
            models=compare({name: patients, **rivals}, manifest.positive_index) if rivals else None,
        )

    def _read(self, manifest: Manifest, classes: Sequence[str], models: Mapping[str, Model]) -> list[Case]:
        """The rows of this model's views. The table may also hold those that only another model reads."""
        views = list(manifest.views)
        if any(row.get("view") for _, row in read_table(self.table, ["label"])):
            views = list(dict.fromkeys([*views, *(view for each in models.values() for view in each.manifest.views)]))
        cases = read_cases(self.table, classes, views, self.labels_per_image)
        return [case for case in cases if case.view in manifest.views]

    def _answers(self, model: Model, classes: Sequence[str], models: Mapping[str, Model]) -> Answers:
        """By patient, with the classes in the given order."""
        own = _folded(model.manifest.classes)
        order = [own.index(name) for name in _folded(classes)]
        cases = choose_split(self._read(model.manifest, classes, models), self.split)[1]
        dataset = load_dataset(cases, CaseLoader.of_model(model))
        answers = by_patient(score(dataset, model.run, model.manifest), model.manifest)
        return replace(answers, raw=answers.raw[:, order], probabilities=answers.probabilities[:, order])


def _check_comparable(models: Mapping[str, Model]) -> None:
    (first, wanted), *others = ((name, model.manifest.classes) for name, model in models.items())
    for name, classes in others:
        if set(_folded(classes)) != set(_folded(wanted)):
            raise InputError(
                f"{name} tells apart {', '.join(classes)}, but {first} tells apart {', '.join(wanted)}. "
                "Compare models with the same classes."
            )


def _folded(names: Collection[str]) -> list[str]:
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
