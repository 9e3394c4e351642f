"""Proving the preprocessing: our PyTorch ensemble must give the probabilities that its owner's own code gives."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

import numpy as np
import torch

from sonoedge.arrays import Floats
from sonoedge.cases.rows import row_context
from sonoedge.decision import average, softmax
from sonoedge.files import normalise_name
from sonoedge_export.console import track
from sonoedge_export.data.cases import Case
from sonoedge_export.data.dataset import Dataset
from sonoedge_export.data.loader import CaseLoader
from sonoedge_export.errors import CasesError, GateError, RecipeError
from sonoedge_export.networks.ensemble import Ensemble, naming_member
from sonoedge_export.networks.member import ONLY_CLASSIFIERS
from sonoedge_export.networks.outputs import REGRESSION
from sonoedge_export.networks.transforms import check_alike, transformed
from sonoedge_export.recipe import Recipe

WORST = 5  # times the limit on drift, for any one image
ROUNDING = 0.02  # by which a table's probabilities may miss a sum of 1
LEAST_REFERENCES = 10
REFERENCE, NUMBER = re.compile(r"reference[\W_]"), re.compile(r"[\d.,e%+-]+")
SAY_OUTPUT = "Say which output to ship, by its name or as in output = 0 for the first."
UNPROVEN = (
    "Preprocessing is unproven: nothing shows that a crop is resized and normalised as it was in training. "
    "Give each member's transform, or a reference_<class> column in the cases."
)


@dataclass(frozen=True)
class Proof:
    proven: bool = False
    note: str = UNPROVEN
    probabilities: Floats | None = field(default=None, repr=False)  # the owner's, [row, class], NaN where unknown
    by_reference: bool = False

    def joined(self, on_test: "Proof") -> "Proof":
        """With the proof on the test split, whose probabilities are for other rows."""
        if self.by_reference or not on_test.by_reference:
            return self
        return replace(on_test, probabilities=self.probabilities)

    def drift(self, given: Floats) -> float | None:
        return None if self.probabilities is None else float(np.nanmean(_gaps(given, self.probabilities)))


def prove(ensemble: Ensemble, dataset: Dataset, logits: Floats, loader: CaseLoader, recipe: Recipe) -> Proof:
    """`logits` are the ensemble's on the dataset. A difference is refused, and having nothing to compare is not."""
    ours, proof = average(softmax(logits), ensemble.weights), Proof()
    if all(source.trained_here for source in ensemble.sources):
        proof = Proof(True, "The members were trained with the preprocessing that the device uses.")
    if any(source.transform for source in ensemble.sources):
        theirs = average(softmax(_with_transforms(ensemble, dataset, logits, loader)), ensemble.weights)
        remedy = "The pixels agree to within rounding, so the model is unusually sensitive to it."
        compared = _compare(ours, theirs, dataset, recipe, "the members' own transforms", remedy)
        proof = compared if all(source.transform for source in ensemble.sources) else proof
    references = _references(dataset, recipe)
    if known := int(np.isfinite(references).any(1).sum()):
        remedy = (
            "Check each member's size, resize, interpolation, mean, std, channel order and weight, the boxes and the "
            "order of the classes. Or give each member's transform, from which export works out its preprocessing."
        )
        if any(member.guessed for member in ensemble.members):
            remedy = f"A network has several outputs that could be its scores, and the first was tried. {SAY_OUTPUT}"
        sigmoids = average(np.exp(-np.logaddexp(0, -logits)), ensemble.weights)
        if np.nanmean(_gaps(sigmoids, references)) <= recipe.gate.drift:
            remedy = f"They are a sigmoid of each output, so the model is multi-label. {ONLY_CLASSIFIERS}"
        compared = _compare(ours, references, dataset, recipe, "the reference probabilities in the cases", remedy)
        proof = replace(compared, by_reference=True) if known >= min(LEAST_REFERENCES, len(ours)) else proof
    return proof


def has_reference(case: Case, recipe: Recipe) -> bool:
    return bool(np.isfinite(_stated(case, recipe.classes)).any())


def check_reference_columns(cases: Sequence[Case], recipe: Recipe) -> None:
    """A misspelt one would prove nothing, in silence. One of words, such as reference_standard, is no probability."""
    wanted = [f"reference_{name}" for name in recipe.classes]
    known = set(map(normalise_name, [*wanted, *recipe.clinical]))
    for column in (name for name in cases[0].cells if REFERENCE.match(name) and normalise_name(name) not in known):
        cells = [cell for case in cases if (cell := normalise_name(case.cells[column]))]
        if 2 * sum(bool(NUMBER.fullmatch(cell)) for cell in cells) > len(cells):
            raise CasesError(
                f"{recipe.data.cases} has a column {column}, which is for no class. Name it {' or '.join(wanted)}, "
                "or if it holds no probabilities, something else."
            )


def check_outputs_known(ensemble: Ensemble, proof: Proof) -> None:
    """A transform cannot show which output is right or what it means, as both sides of that proof read it alike."""
    for index, (member, source) in enumerate(zip(ensemble.members, ensemble.sources, strict=True)):
        if proof.by_reference or source.trained_here:
            continue
        with naming_member(index, len(ensemble.members)):
            if member.guessed:
                raise RecipeError(
                    f"Several of the network's outputs could be its scores, and they disagree. {SAY_OUTPUT} "
                    "Or prove the first with a reference_<class> column in the cases."
                )
            if member.ending == "logits" and source.task and (source.task == REGRESSION or member.width > 1):
                raise RecipeError(
                    f"The model says that it was trained for {source.task}. {ONLY_CLASSIFIERS} If its outputs are "
                    "such a classifier's logits, prove that with a reference_<class> column in the cases."
                )


def _compare(ours: Floats, theirs: Floats, dataset: Dataset, recipe: Recipe, what: str, remedy: str) -> Proof:
    gaps, limit = _gaps(ours, theirs), recipe.gate.drift
    mean, worst, count = float(np.nanmean(gaps)), int(np.nanargmax(gaps)), int(np.isfinite(gaps).sum())
    figures = f"on {count} images, the probabilities differ by {mean:.4f} on average and {gaps[worst]:.4f} at most"
    if mean <= limit and gaps[worst] <= WORST * limit:
        return Proof(True, f"Preprocessing is proven against {what}: {figures}.", theirs)
    whole = np.isfinite(theirs).all(1)
    flipped = int((ours[whole].argmax(1) != theirs[whole].argmax(1)).sum())
    raise GateError(
        f"Nothing was written, as the model with this preprocessing does not match {what}: {figures} "
        f"({dataset.cases[worst].where}), and {flipped} calls flip. The limits are {limit:g} and {WORST * limit:g}. "
        f"{remedy}"
    )


def _gaps(ours: Floats, theirs: Floats) -> Floats:
    """For each row, in the class that differs most. NaN where the owner gave none."""
    gaps: Floats = np.fmax.reduce(np.abs(ours - theirs), 1)
    return gaps


@torch.no_grad()
def _with_transforms(ensemble: Ensemble, dataset: Dataset, logits: Floats, loader: CaseLoader) -> Floats:
    """The logits again, with each transform in place of our preprocessing."""
    theirs = logits.copy()
    crops = ((case, crop) for case, _ in groupby(dataset.cases) for crop in loader.crops(case) if not crop.codes)
    for row, (case, crop) in enumerate(track(crops, "Running the transforms", len(logits))):
        for index, (member, source) in enumerate(zip(ensemble.members, ensemble.sources, strict=True)):
            if source.transform:
                with row_context(case):
                    tensor = transformed(source.transform, crop.image)
                check_alike(source.views[0], crop.image, tensor)
                theirs[row, index] = member.logits([torch.from_numpy(tensor)[None]])[0, 0].numpy()
    return theirs


def _references(dataset: Dataset, recipe: Recipe) -> Floats:
    """A probability stands for one run of the graph, so a clip's, or one for several runs, is left out."""
    runs = Counter(case for case, bare in zip(dataset.cases, dataset.image_only, strict=True) if not bare)
    references = np.array([_stated(case, recipe.classes) for case in dataset.cases])
    references[dataset.from_clip | dataset.image_only | [runs[case] != 1 for case in dataset.cases]] = np.nan
    return references


def _stated(case: Case, classes: list[str]) -> list[float]:
    cells, shares = {normalise_name(name): cell for name, cell in case.cells.items()}, []
    for name in classes:
        cell = cells.get(normalise_name(f"reference_{name}"), "")
        try:
            share = float(cell.replace(",", ".")) if cell else np.nan
        except ValueError:
            share = -1
        if cell and not 0 <= share <= 1:
            raise CasesError(f"{case.where}: reference_{name} is {cell!r}. Give a probability from 0 to 1.")
        shares.append(share)
    total, lacking = float(np.nansum(shares)), int(np.isnan(shares).sum())
    if total > 1 + ROUNDING or (not lacking and total < 1 - ROUNDING):
        raise CasesError(
            f"{case.where}: the reference probabilities add up to {total:.2f}, as a multi-label model's do. "
            f"{ONLY_CLASSIFIERS}"
        )
    return np.nan_to_num(shares, nan=1 - total).tolist() if lacking == 1 else shares
