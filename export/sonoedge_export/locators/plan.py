"""The training plan of the scan locator and the organ locators."""

from functools import partial

from torch import Tensor, nn
from torch.optim import AdamW, Muon, Optimizer

from sonoedge_export.training.loop import Plan

WEIGHT_DECAY, WARM_UP_SHARE = 0.05, 0.02
EPOCH_STEPS = 100


def locator_plan(name: str, steps: int, learning_rate: float, seed: int) -> Plan:
    return Plan(name, steps, EPOCH_STEPS, partial(_optimizers, learning_rate), WARM_UP_SHARE, seed)


def _optimizers(learning_rate: float, network: nn.Module) -> list[Optimizer]:
    """Muon learns in far fewer steps than AdamW. It takes matrices, so it is given views of the inner kernels."""
    inner = [weights for weights in network.parameters() if weights.ndim == 4][1:-1]
    others = [weights for weights in network.parameters() if all(weights is not kernel for kernel in inner)]
    matrices = {kernel: _as_matrix(kernel.detach()) for kernel in inner if kernel.requires_grad}

    def take_gradients(*_: object) -> None:
        for kernel, matrix in matrices.items():
            matrix.grad = _as_matrix(kernel.grad)  # type: ignore[arg-type]

    muon = Muon(matrices.values(), learning_rate, WEIGHT_DECAY, adjust_lr_fn="match_rms_adamw")
    muon.register_step_pre_hook(take_gradients)
    return [muon, AdamW(others, learning_rate, weight_decay=0, fused=True)]


def _as_matrix(kernel: Tensor) -> Tensor:
    return kernel.permute(0, 2, 3, 1).flatten(1)
