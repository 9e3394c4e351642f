"""The quick part of an export, to find what would stop the slow part."""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np
import torch

from sonoedge.arrays import Feeds
from sonoedge_export import formats
from sonoedge_export.calibration.fit import check_can_answer
from sonoedge_export.compress.layers import examples, trace
from sonoedge_export.console import say
from sonoedge_export.console.tables import Report, TextTable
from sonoedge_export.data.cases import Case
from sonoedge_export.data.dataset import Dataset, load_dataset
from sonoedge_export.data.loader import CaseLoader
from sonoedge_export.data.splits import Roles, patients_by_label
from sonoedge_export.data.unlabelled import check_no_twins
from sonoedge_export.gate.proof import LEAST_REFERENCES, Proof, has_reference
from sonoedge_export.member import Member
from sonoedge_export.networks.build import build_network
from sonoedge_export.networks.distinct_steps import keep_distinct_steps
from sonoedge_export.networks.ensemble import Ensemble
from sonoedge_export.packaging.card import UNVOUCHED, members_table
from sonoedge_export.recipe import Recipe
from sonoedge_export.workflows.prepare import prepare, prove_on_test, proven_gate

# Of this thread's processor time, so that a busy machine checks as much as an idle one.
SCORING_SECONDS, READING_SECONDS = 5.0, 2.0
LEAST_EACH = 3  # patients of each class, so that a few unusable ones do not leave a class out


@dataclass(frozen=True)
class CheckReport(Report):
    members: TextTable
    proof: Proof
    notes: Sequence[str]

    def parts(self) -> list[TextTable | str]:
        done = "The check found nothing that would stop an export. It did not compress the model or run the gate."
        return [self.members, self.proof.note, *self.notes, done]


@torch.inference_mode(False)
def check_export(
    recipe: Recipe, names: Sequence[str], precision: str, compact: bool = False, members: Sequence[Member] = ()
) -> CheckReport:
    """Reads the members and cases, proves the preprocessing, calibrates, and tries each converter.

    Where the cases are many or the members slow, it takes as many cases as a few seconds allow.
    """
    ensemble, recipe, roles = prepare(recipe, precision, compact, members)
    loader, notes = CaseLoader.of_recipe(recipe), [] if roles.vouched else [UNVOUCHED]
    read, count = _read_files(roles, loader)
    if read < count:
        notes.append(f"All {count} images exist, and {read} of them were read.")
    referenced = [case for case in roles.test if has_reference(case, recipe)]
    most = _affordable(ensemble, load_dataset(_some(roles.calibration, 0, recipe), loader)) // (2 if referenced else 1)
    test = load_dataset(_some(roles.test, most, recipe), loader) if referenced else None
    cases = _some(roles.calibration, most, recipe)
    gate = proven_gate(ensemble, load_dataset(cases, loader), recipe, loader, prove_on_test(ensemble, test, recipe))
    if roles.unlabelled:
        some = load_dataset(_some(roles.unlabelled, read, recipe), loader)
        check_no_twins(some, [gate.dataset, *filter(None, [test])], ensemble.views[0])
    if len(cases) == len(roles.calibration):
        check_can_answer(gate.manifest)
    else:
        notes.append(
            f"The members ran on {len(cases)} of the {len(roles.calibration)} calibration images, which cannot tell "
            "whether the bundle will ever be confident."
        )
    ensemble.fit_heatmaps(*(feeds := gate.dataset.take([0]).feeds))
    table = members_table(ensemble, drawn=not compact)
    if not compact or recipe.compact.factory:  # a student is converted, and never its teachers
        shipped = _untrained_student(ensemble, recipe, feeds) if compact else _distinct_members(ensemble, recipe, feeds)
        keep_distinct_steps(graph := trace(shipped, *examples(feeds)[0]))
        for name in names:
            say(f"Converting to {name}")
            formats.start(name, formats.convert(name, graph, "fp32"))(*feeds)
    return CheckReport(table, gate.proof, notes)


def _untrained_student(teachers: Ensemble, recipe: Recipe, feeds: Feeds) -> Ensemble:
    heads = len(teachers.members)
    network = build_network(recipe.compact, recipe.network_io(heads * len(recipe.classes)))
    student = Ensemble([network], recipe, recipe.compact, heads).requires_grad_(False)
    student.fit_heatmaps(*feeds)
    return student


def _distinct_members(ensemble: Ensemble, recipe: Recipe, feeds: Feeds) -> Ensemble:
    """Members that differ only in their weights convert alike."""
    distinct = {}
    for member, source in zip(ensemble.members, ensemble.sources, strict=True):
        shapes = [tensor.shape for tensor in member.state_dict().values()]
        distinct[repr((source.architecture, source.views, member, shapes))] = member.network, source
    if len(distinct) == len(ensemble.members):
        return ensemble
    networks, sources = zip(*distinct.values(), strict=True)
    fewer = Ensemble(networks, recipe, recipe.network, sources=sources)
    fewer.fit_heatmaps(*feeds)
    return fewer


def _read_files(roles: Roles, loader: CaseLoader) -> tuple[int, int]:
    """How many were read, and of how many. A missing one comes first, and then each role in turn."""
    turns = zip_longest(roles.calibration, roles.test, roles.learning, roles.unlabelled)
    cases = [case for turn in turns for case in turn if case]
    loader.clinical_vectors(cases)
    cases.sort(key=lambda case: all(path.exists() for path in (case.image, case.mask) if path))
    end = time.thread_time() + READING_SECONDS
    for read, case in enumerate(cases, 1):
        loader.crops(case)
        if time.thread_time() > end:
            return read, len(cases)
    return len(cases), len(cases)


def _affordable(ensemble: Ensemble, dataset: Dataset) -> int:
    """How many images the members can score in the time. With a transform, each is scored twice."""
    start = time.thread_time()
    ensemble.score(*dataset.take([0]).feeds)
    passes = 2 if any(source.transform for source in ensemble.sources) else 1
    return int(SCORING_SECONDS / passes / max(time.thread_time() - start, SCORING_SECONDS / 1000))


def _some(cases: Sequence[Case], most: int, recipe: Recipe) -> list[Case]:
    """About `most` images, of whole patients and of each class in turn. Those with the owner's numbers come first."""
    if len(cases) <= most:
        return list(cases)
    own, random = defaultdict[str, list[Case]](list), np.random.default_rng(0)
    for case in cases:
        own[case.patient].append(case)
    referenced = {case.patient for case in cases if has_reference(case, recipe)}
    groups = [
        sorted(random.permutation(patients).tolist(), key=lambda patient: patient not in referenced)
        for patients in patients_by_label(cases).values()
    ]
    taken: list[Case] = []
    for turn, patients in enumerate(zip_longest(*groups)):
        proofs = sum(has_reference(case, recipe) for case in taken)
        lacks_proof = proofs < LEAST_REFERENCES and not referenced.isdisjoint(patients)
        if turn >= LEAST_EACH and len(taken) >= most and not lacks_proof:
            break
        taken += [case for patient in patients if patient for case in own[patient]]
    return taken
