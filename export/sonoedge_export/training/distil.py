"""One small network in place of the ensemble, with a head that imitates each member."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from sonoedge.decision import average, softmax
from sonoedge_export.data.dataset import Dataset
from sonoedge_export.data.loader import CaseLoader
from sonoedge_export.data.photos import with_photos
from sonoedge_export.networks.build import build_network, describe
from sonoedge_export.networks.ensemble import Ensemble
from sonoedge_export.recipe import Compact, Recipe
from sonoedge_export.training.classifier import (
    UNLABELLED,
    divergence,
    fingerprint,
    fit_classifier,
    merged,
    unsteadiness,
)
from sonoedge_export.training.loop import best_device, is_finished

LABEL_WEIGHT = 0.25  # a teacher may be wrong on augmented images unlike its own training's
SHRINK, STRIDE, LEAST_SHRUNK_SIDE = 5 / 7, 16, 112


def distil(teachers: Ensemble, dataset: Dataset, loader: CaseLoader, recipe: Recipe, work: Path | None) -> Ensemble:
    """With a `work` folder, a stopped run resumes and a finished one is reused."""
    settings, heads = recipe.compact, len(teachers.members)
    if settings.enlarge is None and settings.timm:
        settings = settings.model_copy(update={"enlarge": recipe.network.enlarge or _smaller(recipe)})
    if settings.timm and not settings.design and len(dataset.feeds) > 1:
        settings = settings.model_copy(update={"design": "multimodal"})
    torch.manual_seed(settings.seed)
    network = build_network(settings, recipe.network_io(heads * len(recipe.classes)), settings.pretrained)
    student = Ensemble([network], recipe, settings, heads)
    student.weights = teachers.weights

    def loss(levels: list[Tensor], labels: Tensor) -> Tensor:
        # A row with no label has a share of 0 in every class, so only its teacher pulls on it.
        shares = functional.one_hot(labels.clamp(min=0), len(recipe.classes)) * (labels != UNLABELLED)[:, None]
        levels, labels = _blend(levels, shares.float(), settings.blend)
        logits = student.logits(merged(levels)).float().unflatten(0, levels[0].shape[:2])
        # Each image goes to one teacher only. Views stay fresh, at a fifth of the cost of asking five.
        first, imitation = int(torch.randint(heads, ())), 0.0
        for offset in range(min(heads, len(labels))):
            head, rows = (first + offset) % heads, slice(offset, None, heads)
            with torch.no_grad():
                wanted = teachers.members[head].logits(teachers.normalise([each[0, rows] for each in levels], head))[
                    :, 0
                ]
            imitation += divergence(logits[:, rows, head], wanted) * len(wanted) / len(labels)  # type: ignore[assignment]
        # The label pulls on the heads' mean alone, which leaves them free to disagree.
        pooled = logits.mean(2)
        truth = functional.cross_entropy(pooled.flatten(0, 1), labels.repeat(len(logits), 1))
        return imitation + LABEL_WEIGHT * truth + unsteadiness(pooled)

    digests = [source.sha256 for source in teachers.sources]
    unlabelled = [f"unlabelled {row}" for row in np.flatnonzero(~dataset.labelled)]

    def progress(schedule: Compact) -> Path | None:
        run = fingerprint(dataset, describe(schedule), describe(recipe.network), recipe.views, digests + unlabelled)
        return work and work / f"student-{run}.progress"

    teachers.to(best_device(), memory_format=torch.channels_last)  # type: ignore[call-overload]
    dataset = _with_guesses(dataset, teachers)
    # Photos come last, since each costs a second pass and teaches little until the clean answers are right.
    clean = settings.model_copy(update={"photos": 0, "photo_epochs": 0})
    fit_classifier(student, loss, dataset, clean, "Student", progress(clean))
    if settings.photos:
        later = settings.model_copy(
            update={"epochs": settings.photo_epochs, "learning_rate": settings.learning_rate / 2}
        )
        if not is_finished(progress(settings), later.epochs):
            dataset = with_photos(dataset, loader, settings.photos)
        fit_classifier(student, loss, dataset, later, "Student on photos", progress(settings))
    teachers.cpu()
    return student.requires_grad_(False)


def _with_guesses(dataset: Dataset, teachers: Ensemble) -> Dataset:
    """An unlabelled row gets the teachers' class, which only balances the batches."""
    cases, rows = list(dataset.cases), np.flatnonzero(~dataset.labelled)
    if not len(rows):
        return dataset
    logits = teachers.score(*dataset.take(rows).feeds, description="Labelling images")
    for row, guess in zip(rows, average(softmax(logits), teachers.weights).argmax(1), strict=True):
        cases[row] = replace(cases[row], label=int(guess))
    return replace(dataset, cases=cases)


def _smaller(recipe: Recipe) -> tuple[int, int] | None:
    """The size at which a student reads a large view. Five sevenths of each side is half the work."""
    (height, width), *others = {view.size for view in recipe.views.values()}
    if others or min(height, width) < LEAST_SHRUNK_SIDE:
        return None
    return round(height * SHRINK / STRIDE) * STRIDE, round(width * SHRINK / STRIDE) * STRIDE


def _blend(levels: list[Tensor], labels: Tensor, share: float) -> tuple[list[Tensor], Tensor]:
    """Mixup: a teacher's answer on a blend of two patients shows the student what lies between them."""
    amount = torch.rand_like(labels[:, :1]) / 2 * (torch.rand_like(labels[:, :1]) < share)
    blended = [each.lerp(each.roll(1, 1), amount.view(-1, *[1] * (each.ndim - 2))) for each in levels]
    return blended, labels.lerp(labels.roll(1, 0), amount)
