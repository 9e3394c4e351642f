"""The one training loop, for members and students. A killed run resumes to the same weights."""

import copy
import hashlib
import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from sonoedge.files import write_whole
from sonoedge_export.console import say, track
from sonoedge_export.data.dataset import Dataset
from sonoedge_export.errors import RecipeError
from sonoedge_export.networks.normalise import to_levels
from sonoedge_export.recipe import Schedule
from sonoedge_export.training.augment import add_rims, augment

WARM_UP_SHARE = 0.15
MAX_GRADIENT_NORM = 2.0
SOFTENING = 2.0
STEADINESS_WEIGHT = 1.0
HIDDEN_SHARE = 0.25  # of patients learn without their clinical values, where those are optional

# Takes each augmented input as [version, row, ...], and labels. The first version is the clean one, and a second is
# a photo of it.
Loss = Callable[[list[Tensor], Tensor], Tensor]


@dataclass(frozen=True)
class Stopping:
    """Keep the epoch with the lowest `loss()`, and stop once `patience` epochs have not beaten it."""

    loss: Callable[[], float]
    patience: int


@dataclass
class _State:
    epoch: int = 0
    best_epoch: int = 0
    best_loss: float = math.inf
    best_weights: dict[str, Any] = field(default_factory=dict)


def best_device() -> torch.device:
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


def fingerprint(dataset: Dataset, *settings: object) -> str:
    """Differs whenever the run would, so that stale work is never resumed."""
    digest = hashlib.sha256()
    for feed in dataset.feeds:
        digest.update(feed.data)
    digest.update(repr(([(case.patient, case.label) for case in dataset.cases], settings)).encode())
    return digest.hexdigest()[:16]


def fit(
    model: nn.Module,
    loss: Loss,
    dataset: Dataset,
    schedule: Schedule,
    name: str,
    progress: Path | None,
    stopping: Stopping | None = None,
) -> None:
    """Train `model` in place, saving to `progress` after each epoch. It ends on the CPU, in eval mode."""
    model.to(best_device(), memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=schedule.weight_decay, fused=True)
    state = _State()
    if progress and progress.exists():
        saved = torch.load(progress, map_location="cpu", weights_only=True)
        model.load_state_dict(saved["model"])
        optimizer.load_state_dict(saved["optimizer"])
        state = _State(**saved["state"])
        say(f"{name}: resuming after epoch {state.epoch}")

    patience = stopping.patience if stopping else math.inf
    while state.epoch < schedule.epochs and state.epoch - state.best_epoch < patience:
        mean_loss = _run_epoch(_learning(model), loss, optimizer, dataset, schedule, state.epoch, name)
        if not math.isfinite(mean_loss):
            raise RecipeError(f"{name}: the loss became {mean_loss}. Lower the recipe's learning_rate.")
        state.epoch += 1
        line = f"{name}, epoch {state.epoch}/{schedule.epochs}: loss {mean_loss:.3f}"
        if stopping:
            model.eval()
            held_out = stopping.loss()
            line += f", held-out loss {held_out:.3f}"
            if held_out < state.best_loss:
                state = _State(state.epoch, state.epoch, held_out, copy.deepcopy(model.state_dict()))
        if progress:
            with write_whole(progress) as file:
                torch.save(
                    {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "state": vars(state)}, file
                )
        say(line)
    if state.best_weights:
        model.load_state_dict(state.best_weights)
    model.eval().to("cpu", memory_format=torch.contiguous_format)  # type: ignore[call-overload]


def is_finished(progress: Path | None, schedule: Schedule) -> bool:
    if progress is None or not progress.exists():
        return False
    return bool(torch.load(progress, map_location="cpu", weights_only=True)["state"]["epoch"] >= schedule.epochs)


def divergence(logits: Tensor, wanted: Tensor) -> Tensor:
    """How far [..., class] logits are from those wanted. Softening keeps in view how sure cases rank."""
    given, target = ((each.float() / SOFTENING).log_softmax(-1) for each in (logits, wanted))
    return (target.exp() * (target - given)).sum(-1).mean() * SOFTENING**2


def unsteadiness(logits: Tensor) -> Tensor | float:
    """Of [version, ...] logits: the clean image's answer is the target for its photo."""
    return STEADINESS_WEIGHT * divergence(logits[1], logits[0].detach()) if len(logits) > 1 else 0.0


def class_weights(dataset: Dataset) -> Tensor:
    """Weights for the images under which the classes are equal, and no much-scanned patient dominates."""
    images = Counter(case.patient for case in dataset.cases)
    weights = np.array([images[case.patient] ** -0.5 for case in dataset.cases])
    weights /= np.bincount(dataset.labels, weights)[dataset.labels]
    return torch.from_numpy(weights / weights.sum()).float()


def _learning(model: nn.Module) -> nn.Module:
    """In training mode, but for frozen layers: their batch statistics must not move either."""
    for module in model.train().modules():
        if (own := list(module.parameters(recurse=False))) and not any(each.requires_grad for each in own):
            module.training = False
    return model


def _run_epoch(
    model: nn.Module,
    loss: Loss,
    optimizer: torch.optim.Optimizer,
    dataset: Dataset,
    schedule: Schedule,
    epoch: int,
    name: str,
) -> float:
    # Each epoch has its own seed, so that no random state needs saving.
    torch.manual_seed(int.from_bytes(hashlib.sha256(f"{schedule.seed} {name} {epoch}".encode()).digest()[:7]))
    device = best_device()
    labels = torch.from_numpy(dataset.labels)
    steps = math.ceil(len(labels) / schedule.batch_size)
    batches = class_weights(dataset).multinomial(steps * schedule.batch_size, replacement=True).view(steps, -1)
    total = 0.0
    for step, rows in enumerate(track(batches, f"{name}, epoch {epoch + 1}/{schedule.epochs}")):
        done = (epoch + (step + 0.5) / steps) / schedule.epochs
        optimizer.param_groups[0]["lr"] = schedule.learning_rate * rate(done)
        levels = _draw_batch(dataset, rows, schedule, device)
        with half_precision(device):
            batch_loss = loss(levels, labels[rows].to(device))
        optimizer.zero_grad()
        batch_loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), MAX_GRADIENT_NORM)
        optimizer.step()
        total += batch_loss.item()
    return total / steps


def _draw_batch(dataset: Dataset, rows: Tensor, schedule: Schedule, device: torch.device) -> list[Tensor]:
    batch: list[Tensor] = []
    for feed in (torch.from_numpy(feed)[rows] for feed in dataset.feeds):
        if feed.ndim == 2:
            shown = torch.rand(len(rows), 1) >= HIDDEN_SHARE * dataset.optional
            batch.append((feed * shown).to(device).expand(len(batch[0]), -1, -1))
            continue
        versions = [feed]
        if dataset.photos is not None:
            versions.append(torch.from_numpy(dataset.photos)[rows, torch.randint(dataset.photos.shape[1], rows.shape)])
        # As channels of one image, an image and its photo are changed alike.
        stacked = augment(to_levels(torch.cat(versions, 3).to(device)), schedule.augmentation, schedule.mirror)
        clean, *photographed = stacked.chunk(len(versions), 1)
        batch.append(torch.stack([clean, *map(add_rims, photographed)]))
    return batch


def merged(levels: Sequence[Tensor]) -> list[Tensor]:
    """The versions of a batch, as one batch."""
    return [each.flatten(0, 1) for each in levels]


def rate(done: float, warm_up: float = WARM_UP_SHARE) -> float:
    """A straight warm-up, then a cosine down to nothing."""
    if done < warm_up:
        return done / warm_up
    return (1 + math.cos(math.pi * (done - warm_up) / (1 - warm_up))) / 2


def half_precision(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=_has_bfloat16(device))


def _has_bfloat16(device: torch.device) -> bool:
    """Where the hardware only emulates it, it is far slower than FP32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
