"""What a bundle's clinical values add to its images, and what they do alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sonoedge.arrays import Floats
from sonoedge.backends import Runner
from sonoedge.manifest import Manifest
from sonoedge_export.data.cases import Case
from sonoedge_export.data.dataset import Dataset
from sonoedge_export.data.loader import CaseLoader
from sonoedge_export.data.scores import score
from sonoedge_export.evaluation.answers import Answers, Rules, by_patient, exam_of
from sonoedge_export.evaluation.comparison import Comparison, compare

WITH, WITHOUT = "With the values", "Images alone"
MODEL, FOREST = "Model", "Forest, values alone"
TREES = 500


@dataclass(frozen=True)
class OnValues:
    lacking: int  # patients, whom the main figures judge from their images alone
    comparison: Comparison  # on the rest


@dataclass(frozen=True)
class Baseline:
    trained_on: int
    comparison: Comparison


def without_values(manifest: Manifest, run: Runner, dataset: Dataset, patients: Answers, rules: Rules) -> OnValues:
    complete = dataset.take(np.flatnonzero(~dataset.image_only)).without_values()
    named = {WITH: patients.take([])}
    if complete.cases:
        alone = by_patient(score(complete, run, manifest, "Predicting without the values"), rules)
        named = {WITH: replace(patients, unusable=alone.unusable), WITHOUT: alone}
    return OnValues(len(dataset.exams) - len(complete.exams), compare(named, manifest.positive_index))


def forest_baseline(
    manifest: Manifest, loader: CaseLoader, training: Sequence[Case], cases: Sequence[Case], patients: Answers
) -> Baseline | None:
    """None unless training patients of every class have all the values, and some of those to judge do."""
    from sklearn.ensemble import RandomForestClassifier  # takes a second to import

    learnt = _complete_values(training, loader)
    exams = sorted({exam_of(case) for case in training if case.patient in learnt})
    known = _complete_values(cases, loader)
    judged = patients.of_exams([exam for exam in patients.exams if exam[0] in known])
    if len({label for _, label in exams}) < len(manifest.classes) or not judged.cases:
        return None
    forest = RandomForestClassifier(TREES, random_state=0)
    forest.fit([learnt[patient] for patient, _ in exams], [label for _, label in exams])
    scores = forest.predict_proba([known[case.patient] for case in judged.cases])
    return Baseline(len(exams), compare({MODEL: judged, FOREST: judged.replaced_by(scores)}, manifest.positive_index))


def _complete_values(cases: Sequence[Case], loader: CaseLoader) -> dict[str, Floats]:
    """By patient, for those who have them all."""
    vectors = replace(loader, optional=True).clinical_vectors(cases)
    return {patient: vector[:-1] for patient, vector in vectors.items() if vector[-1]}
