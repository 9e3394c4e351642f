"""The training loop of the scan locator and the organ locators, which learn from endless streams of examples."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path

import torch
from torch import Tensor, nn

from sonoedge.files import write_whole
from sonoedge_export.console import say
from sonoedge_export.errors import RecipeError
from sonoedge_export.training.loop import MAX_GRADIENT_NORM, best_device, rate

WEIGHT_DECAY, WARM_UP_SHARE = 0.05, 0.02
SAVING_EVERY = 30  # seconds

Losses = Callable[[int], Iterator[Tensor]]  # one for each step, from this step on
Clock = Callable[[int, float], float]  # the share of the run that so many steps and seconds make


def learn(
    network: nn.Module, losses: Losses, clock: Clock, learning_rate: float, name: str, progress: Path | None
) -> None:
    """Train in place. A stopped run resumes from `progress`. It ends on the CPU, in eval mode."""
    network.train().to(best_device(), memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimizer, steps, seconds = _Optimizer(network), 0, 0.0
    if progress and progress.exists():
        saved = torch.load(progress, map_location="cpu", weights_only=True)
        network.load_state_dict(saved["network"])
        for part, state in zip(optimizer.parts, saved["optimizers"], strict=True):
            part.load_state_dict(state)
        steps, seconds = saved["steps"], saved["seconds"]
        say(f"{name}: resuming after step {steps}")

    start, saved_at, recent, stream = time.monotonic() - seconds, seconds, [], losses(steps)
    while (done := clock(steps, seconds)) < 1:
        loss = next(stream)
        optimizer.step(loss, learning_rate * rate(done, WARM_UP_SHARE))
        recent.append(loss.detach())
        steps, seconds = steps + 1, time.monotonic() - start
        if clock(steps, seconds) >= 1 or seconds > saved_at + SAVING_EVERY:
            mean_loss, saved_at, recent = torch.stack(recent).mean(), seconds, []
            if not mean_loss.isfinite():
                raise RecipeError(f"{name}: the loss became {mean_loss}. Lower its learning_rate.")
            if progress:
                state = {"network": network.state_dict(), "optimizers": [part.state_dict() for part in optimizer.parts]}
                with write_whole(progress) as file:
                    torch.save(state | {"steps": steps, "seconds": seconds}, file)
            say(f"{name}, {min(clock(steps, seconds), 1):.0%}: step {steps}, loss {mean_loss:.3f}")
    network.eval().to("cpu", memory_format=torch.contiguous_format)  # type: ignore[call-overload]


class _Optimizer:
    """Muon learns in far fewer steps than AdamW. It takes matrices, so it is given views of the inner kernels."""

    def __init__(self, network: nn.Module) -> None:
        self.network = network
        inner = [weights for weights in network.parameters() if weights.ndim == 4][1:-1]
        self.kernels = [kernel for kernel in inner if kernel.requires_grad]
        self.matrices = [_as_matrix(kernel.detach()) for kernel in self.kernels]
        others = [weights for weights in network.parameters() if all(weights is not kernel for kernel in inner)]
        self.parts = [
            torch.optim.Muon(self.matrices, weight_decay=WEIGHT_DECAY, adjust_lr_fn="match_rms_adamw"),
            torch.optim.AdamW(others, weight_decay=0, fused=True),
        ]

    def step(self, loss: Tensor, learning_rate: float) -> None:
        self.network.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(self.network.parameters(), MAX_GRADIENT_NORM)
        for matrix, kernel in zip(self.matrices, self.kernels, strict=True):
            matrix.grad = _as_matrix(kernel.grad)  # type: ignore[arg-type]
        for part in self.parts:
            part.param_groups[0]["lr"] = learning_rate
            part.step()


def _as_matrix(kernel: Tensor) -> Tensor:
    return kernel.permute(0, 2, 3, 1).flatten(1)
