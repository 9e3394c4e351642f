"""The one training loop, for members, students and locators. A killed run resumes to the same weights."""

import copy
import hashlib
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.optim.lr_scheduler import CosineAnnealingLR, LinearLR, SequentialLR

from sonoedge.files import write_whole
from sonoedge_export.console import say, track
from sonoedge_export.errors import RecipeError

MAX_GRADIENT_NORM = 2.0

Losses = Callable[[int], Iterator[Tensor]]  # the loss of each step, from this step on


@dataclass(frozen=True)
class Plan:
    name: str
    steps: int
    epoch_steps: int  # progress is saved after each epoch
    optimizers: Callable[[nn.Module], list[Optimizer]]
    warm_up: float  # the share of the steps in which the learning rate rises. It then falls along a cosine
    seed: int

    @property
    def epochs(self) -> int:
        return math.ceil(self.steps / self.epoch_steps)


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


def fit(model: nn.Module, losses: Losses, plan: Plan, progress: Path | None, stopping: Stopping | None = None) -> None:
    """Train `model` in place, saving to `progress` after each epoch. It ends on the CPU, in eval mode."""
    model.to(best_device(), memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimizers = plan.optimizers(model)
    schedulers = [_scheduler(optimizer, plan) for optimizer in optimizers]
    parts: list[Any] = [model, *optimizers, *schedulers]
    state = _State()
    if progress and progress.exists():
        saved = torch.load(progress, map_location="cpu", weights_only=True)
        for part, values in zip(parts, saved["parts"], strict=True):
            part.load_state_dict(values)
        state = _State(**saved["state"])
        say(f"{plan.name}: resuming after epoch {state.epoch}")

    def step(loss: Tensor) -> float:
        model.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), MAX_GRADIENT_NORM)
        for part in parts[1:]:
            part.step()
        return loss.item()

    patience, stream = stopping.patience if stopping else math.inf, losses(state.epoch * plan.epoch_steps)
    while state.epoch < plan.epochs and state.epoch - state.best_epoch < patience:
        # Each epoch has its own seed, so that no random state needs saving.
        torch.manual_seed(
            int.from_bytes(hashlib.sha256(f"{plan.seed} {plan.name} {state.epoch}".encode()).digest()[:7])
        )
        steps = min(plan.epoch_steps, plan.steps - state.epoch * plan.epoch_steps)
        state.epoch += 1
        line = f"{plan.name}, epoch {state.epoch}/{plan.epochs}"
        _set_training(model)
        mean_loss = fmean(map(step, track(islice(stream, steps), line, steps)))
        if not math.isfinite(mean_loss):
            raise RecipeError(f"{plan.name}: the loss became {mean_loss}. Lower its learning_rate.")
        line += f": loss {mean_loss:.3f}"
        if stopping:
            model.eval()
            held_out = stopping.loss()
            line += f", held-out loss {held_out:.3f}"
            if held_out < state.best_loss:
                state = _State(state.epoch, state.epoch, held_out, copy.deepcopy(model.state_dict()))
        if progress:
            with write_whole(progress) as file:
                torch.save({"parts": [part.state_dict() for part in parts], "state": vars(state)}, file)
        say(line)
    if state.best_weights:
        model.load_state_dict(state.best_weights)
    model.eval().to("cpu", memory_format=torch.contiguous_format)  # type: ignore[call-overload]


def is_finished(progress: Path | None, epochs: int) -> bool:
    if progress is None or not progress.exists():
        return False
    return bool(torch.load(progress, map_location="cpu", weights_only=True)["state"]["epoch"] >= epochs)


def _scheduler(optimizer: Optimizer, plan: Plan) -> SequentialLR:
    rising = math.ceil(plan.warm_up * plan.steps)
    rise = LinearLR(optimizer, 0.5 / rising, total_iters=rising)
    return SequentialLR(optimizer, [rise, CosineAnnealingLR(optimizer, max(plan.steps - rising, 1))], [rising])


def _set_training(model: nn.Module) -> None:
    """Frozen layers stay in eval mode, as their batch statistics must not move either."""
    for module in model.train().modules():
        if (own := list(module.parameters(recurse=False))) and not any(each.requires_grad for each in own):
            module.training = False


def half_precision(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=_has_bfloat16(device))


def _has_bfloat16(device: torch.device) -> bool:
    """Where the hardware only emulates it, it is far slower than FP32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
