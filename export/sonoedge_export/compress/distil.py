"""One small network in place of the ensemble, with a head that imitates each member."""

import hashlib
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from sonoedge_export.networks.build import build_network, describe
from sonoedge_export.networks.ensemble import Ensemble
from sonoedge_export.recipe import Recipe
from sonoedge_export.regions import Regions
from sonoedge_export.training.loop import best_device, fingerprint, fit

SOFTENING = 2.0  # lets the student learn how a teacher ranks the cases that it is sure of
LABEL_WEIGHT = 0.25  # a teacher may be wrong on augmented images unlike its own training's


def distil(teachers: Ensemble, regions: Regions, recipe: Recipe, work: Path | None) -> Ensemble:
    """With a `work` folder, a stopped run resumes and a finished one is reused."""
    settings, heads = recipe.compact, len(teachers.members)
    if settings.enlarge is None and settings.timm:
        settings = settings.model_copy(update={"enlarge": recipe.network.enlarge})
    torch.manual_seed(settings.seed)
    network = build_network(settings, len(recipe.view.mean), heads * len(recipe.classes), settings.pretrained)
    student = Ensemble([network], recipe, settings, heads)

    def loss(levels: Tensor, labels: Tensor) -> Tensor:
        levels, labels = _blend(levels, functional.one_hot(labels, len(recipe.classes)).float(), settings.blend)
        # Each image goes to one teacher only. Views stay fresh, at a fifth of the cost of asking five.
        asked = (torch.arange(len(levels)) + torch.randint(heads, ())) % heads
        logits = student.logits(levels).float()
        wanted = torch.empty_like(logits[:, 0])
        with torch.no_grad():
            for head in asked.unique().tolist():
                images = teachers.normalise(levels[asked == head])
                wanted[asked == head] = teachers.members[head].logits(images)[:, 0].float()
        given = logits[torch.arange(len(levels)), asked]
        imitation = functional.kl_div(
            (given / SOFTENING).log_softmax(1), (wanted / SOFTENING).softmax(1), reduction="batchmean"
        )
        # The label pulls on the heads' mean alone, which leaves them free to disagree.
        return imitation * SOFTENING**2 + LABEL_WEIGHT * functional.cross_entropy(logits.mean(1), labels)

    run = fingerprint(regions, describe(settings), describe(recipe.network), recipe.view, _digest(recipe))
    teachers.to(best_device(), memory_format=torch.channels_last)  # type: ignore[call-overload]
    fit(student, loss, regions, settings, "Student", work and work / f"student-{run}.progress")
    teachers.cpu()
    return student.requires_grad_(False)


def _blend(levels: Tensor, labels: Tensor, share: float) -> tuple[Tensor, Tensor]:
    """Mixup: a teacher's answer on a blend of two patients shows the student what lies between them."""
    amount = torch.rand_like(labels[:, :1]) / 2 * (torch.rand_like(labels[:, :1]) < share)
    return levels.lerp(levels.roll(1, 0), amount[..., None, None]), labels.lerp(labels.roll(1, 0), amount)


def _digest(recipe: Recipe) -> list[str]:
    return [hashlib.sha256(path.read_bytes()).hexdigest() for path in recipe.network.checkpoints]
