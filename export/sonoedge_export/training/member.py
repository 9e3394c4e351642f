"""Training one member: where it starts, what is frozen, and its loss."""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from sonoedge_export.console import say
from sonoedge_export.data.dataset import Dataset
from sonoedge_export.errors import RecipeError
from sonoedge_export.networks.build import build_network
from sonoedge_export.networks.checkpoint import load_weights, read_weights, save_weights
from sonoedge_export.networks.ensemble import Ensemble
from sonoedge_export.recipe import Focal, Recipe, Training
from sonoedge_export.training.classifier import class_weights, fit_classifier, merged, unsteadiness
from sonoedge_export.training.loop import Stopping

LABEL_SMOOTHING = 0.05


def train_member(recipe: Recipe, fold: int, learning: Dataset, held_out: Dataset, checkpoint: Path) -> Ensemble:
    settings, finished = recipe.training, checkpoint.exists()
    torch.manual_seed(settings.seed * settings.folds + fold)
    pretrained = recipe.network.pretrained and not (finished or settings.start_from)
    network = build_network(recipe.network, recipe.network_io(len(recipe.classes)), pretrained)
    member = Ensemble([network], recipe, recipe.network)
    if finished:
        say(f"Fold {fold}: already trained")
        load_weights(network, read_weights(checkpoint), checkpoint)
        return member
    if settings.start_from:
        start = settings.start_from[fold % len(settings.start_from)]
        load_weights(network, read_weights(start, recipe.network.rename, recipe.network.entry), start)
    frozen = _to_freeze(network, settings.freeze)

    def loss(levels: list[Tensor], labels: Tensor) -> Tensor:
        logits, truth = member.logits(merged(levels))[:, 0], labels.repeat(len(levels[0]))
        if settings.focal:
            total = focal_loss(logits, truth, settings.focal, recipe.positive_index or 0)
        else:
            total = functional.cross_entropy(logits, truth, label_smoothing=LABEL_SMOOTHING)
        if callable(own_loss := getattr(network, "own_loss", None)):
            total = total + own_loss(truth)
        return total + unsteadiness(logits.unflatten(0, levels[0].shape[:2]))

    def learn(name: str, schedule: Training, rows: Dataset, checking: Dataset, progress: Path) -> None:
        def held_out_loss() -> float:
            logits = torch.from_numpy(member.score(*checking.feeds, description="Validating"))[:, 0]
            each = functional.cross_entropy(logits, torch.from_numpy(checking.labels), reduction="none")
            return float(each @ class_weights(checking))

        fit_classifier(member, loss, rows, schedule, name, progress, Stopping(held_out_loss, schedule.patience))

    on_images, progress = checkpoint.with_suffix(".images.progress"), checkpoint.with_suffix(".progress")
    if settings.image_epochs:
        schedule = settings.model_copy(update={"epochs": settings.image_epochs})
        learn(f"Fold {fold}, images alone", schedule, learning.without_values(), held_out.without_values(), on_images)
    for module in frozen:
        module.requires_grad_(False)
    learn(f"Fold {fold}", settings, learning, held_out, progress)
    save_weights(network, checkpoint, recipe.preprocessing)
    for path in (on_images, progress):
        path.unlink(missing_ok=True)
    return member


def focal_loss(logits: Tensor, labels: Tensor, focal: Focal, positive: int) -> Tensor:
    """Cross-entropy that fades for cases which are already right (Lin et al., 2017)."""
    surprise = functional.cross_entropy(logits.float(), labels, reduction="none")
    weights = torch.where(labels == positive, focal.alpha, 1 - focal.alpha)
    loss: Tensor = (weights * (-torch.expm1(-surprise)).clamp(min=1e-12) ** focal.gamma * surprise).mean()
    return loss


def _to_freeze(network: nn.Module, names: list[str]) -> list[nn.Module]:
    modules = dict(network.named_modules(remove_duplicate=False))
    if unknown := [name for name in names if name not in modules]:
        children = ", ".join(name for name, _ in network.named_children())
        raise RecipeError(f"training.freeze names {unknown[0]!r}, which is no module. Some are: {children}.")
    if {each for name in names for each in modules[name].parameters()} >= set(network.parameters()):
        raise RecipeError("training.freeze leaves nothing to learn. Take the classifier out of it.")
    return [modules[name] for name in names]
