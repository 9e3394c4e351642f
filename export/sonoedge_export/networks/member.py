"""Anyone's network, made to give logits and a class activation map."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from sonoedge_export.errors import RecipeError

LOG_FLOOR = 1e-7  # about the least that FP16 holds
# What a network may still do to a probability: reshape it, pick it, or average several.
PASSING_STEP = re.compile("(View|Squeeze|Unsqueeze|Select|Slice|Stack|Cat|Mean|Sum|Add|Mul|Div|Clamp)Backward")


class Member(nn.Module):
    """Wraps one network. A compact student is a single `Member` with a head for each teacher."""

    channel_weights: Tensor | None

    def __init__(self, network: nn.Module, probe: Tensor, classes: int, heads: int = 1) -> None:
        """`probe` is a few normalised images, from which the network's last step is told."""
        super().__init__()
        self.network = network
        self.classes, self.heads = classes, heads
        self.features = ""
        self.register_buffer("channel_weights", None)
        self.ending = _find_ending(self._try(probe))

    def logits(self, images: Tensor) -> Tensor:
        """[batch, head, class], whatever the network ends in."""
        output = self.network(images).reshape(len(images), self.heads, -1)
        if self.ending == "softmax":
            output = output.clamp(min=LOG_FLOOR).log()
        elif self.ending == "sigmoid":
            output = output.clamp(min=LOG_FLOOR).log() - (1 - output).clamp(min=LOG_FLOOR).log()
        logits: Tensor = torch.cat([output * -0.5, output * 0.5], 2) if output.shape[2] == 1 else output
        return logits

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Logits, and a [batch, class, rows, columns] map that is 1x1 if there is no feature map."""
        if self.channel_weights is None:
            logits = self.logits(images)
            return logits, logits.mean(1)[:, :, None, None]
        with self._watching([self.features]) as maps:
            logits = self.logits(images)
        return logits, nn.functional.conv2d(maps[-1][1], self.channel_weights)

    def fit_heatmap(self, images: Tensor, features: str | None) -> None:
        """Fix Grad-CAM's channel weights at their mean over `images`, so that no gradient runs on the device.

        Where the network ends in average pooling and a linear layer they never vary, and this is exact.
        """
        names = [name for name, _ in self.network.named_modules()]
        if features is not None and features not in names:
            children = ", ".join(name for name, _ in self.network.named_children())
            raise RecipeError(f"network.features names {features!r}, which is no module. Some are: {children}.")
        with torch.enable_grad(), self._watching([features] if features else names) as maps:
            logits = self.logits(images.clone().requires_grad_()).mean(1)
            if not maps and features:
                raise RecipeError(f"network.features: {features} gives no [batch, channel, row, column] map.")
            for name, feature_map in reversed(maps):
                if not (feature_map.requires_grad and logits.requires_grad):  # made under no_grad
                    continue
                gradients = [
                    torch.autograd.grad(logit.sum(), feature_map, retain_graph=True, allow_unused=True)[0]
                    for logit in logits.T
                ]
                if gradients[0] is not None:  # an auxiliary branch does not reach the logits
                    self.features = name
                    self.channel_weights = torch.stack(gradients).sum((3, 4)).mean(1)[:, :, None, None]
                    return

    def _try(self, probe: Tensor) -> Tensor:
        try:
            with torch.enable_grad():
                output = self.network.eval()(probe.clone().requires_grad_())
        except Exception as error:  # the user's own code can fail in any way
            raise RecipeError(
                f"The network cannot take {tuple(probe.shape[1:])} images: {error}. "
                "Check the view's size, and that mean and std have a number for each channel."
            ) from error
        if not isinstance(output, Tensor):
            raise RecipeError(f"The network returns a {type(output).__name__}. Make it return the logits alone.")
        width = output.numel() // (len(probe) * self.heads)
        if width != self.classes and (width, self.classes) != (1, 2):
            raise RecipeError(f"The network has {width} outputs, but the recipe lists {self.classes} classes.")
        return output

    @contextmanager
    def _watching(self, names: Sequence[str]) -> Iterator[list[tuple[str, Tensor]]]:
        """Collect, in the order they are made, the feature maps that these modules give."""
        maps: list[tuple[str, Tensor]] = []

        def watch(name: str) -> torch.utils.hooks.RemovableHandle:
            def note(module: nn.Module, inputs: object, output: object) -> None:
                if isinstance(output, Tensor) and output.ndim == 4 and min(output.shape[2:]) > 1:
                    maps.append((name, output))

            return self.network.get_submodule(name).register_forward_hook(note)

        hooks = [watch(name) for name in names]
        try:
            yield maps
        finally:
            for hook in hooks:
                hook.remove()


def _find_ending(output: Tensor) -> str:
    rows = output.detach().reshape(len(output), -1)
    if not ((rows >= 0) & (rows <= 1)).all():
        return "logits"
    if rows.shape[1] > 1 and ((rows.sum(1) - 1).abs() < 1e-4).all():
        return "softmax"
    return "sigmoid" if _is_squashed(output.grad_fn) else "logits"


def _is_squashed(step: Any) -> bool:
    """Whether every path back from this autograd step meets a sigmoid or softmax before it meets a layer."""
    name = step.name() if step else ""
    if PASSING_STEP.match(name):
        return all(_is_squashed(source) for source, _ in step.next_functions if source)
    return name.startswith(("Sigmoid", "Softmax"))
