"""What each channel of a tensor holds, and how much the decision rests on it."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor
from torch.fx import GraphModule, Node

from sonoedge_export.compress.gating import without_saturated
from sonoedge_export.compress.gradients import with_gradients
from sonoedge_export.compress.layers import Example, watch
from sonoedge_export.console import track

GRADIENT_IMAGES = 24
# Of the median channel's. A channel that did not matter on these images may on the next.
LEAST_SENSITIVITY = 0.05


@dataclass(frozen=True)
class Channels:
    least: Tensor
    most: Tensor
    mean: Tensor
    variance: Tensor
    sensitivity: Tensor  # the sum of its squared gradients; the same for all, where no decision rests on the tensor

    def centred(self) -> "Channels":
        return replace(self, least=self.least - self.mean, most=self.most - self.mean, mean=0 * self.mean)

    def divided(self, by: Tensor) -> "Channels":
        return Channels(
            self.least / by, self.most / by, self.mean / by, self.variance / by**2, self.sensitivity * by**2
        )


def measure_channels(graph: GraphModule, images: Sequence[Example], nodes: Collection[Node]) -> dict[Node, Channels]:
    """Each of `nodes` has its channels on axis 1."""
    seen: dict[Node, list[Tensor]] = {node: [] for node in nodes}

    def see(node: Node, values: Any) -> None:
        if node in seen:
            heeded, rows = _rows(without_saturated(graph, node, values)), _rows(values)
            seen[node].append(torch.stack([heeded.amin(1), heeded.amax(1), rows.mean(1), rows.square().mean(1)]))

    watch(graph, images, see, "Measuring channels")
    squares: dict[Node, Tensor] = defaultdict(lambda: torch.zeros(1))
    for image in track(images[:GRADIENT_IMAGES], "Weighing channels"):
        for node, (values, gradient) in with_gradients(graph, image, seen).items():
            squares[node] = squares[node] + _rows(gradient * values.sign()).square().sum(1)  # zero is never rounded
    return {node: _summary(torch.stack(each, 2), squares[node]) for node, each in seen.items()}


def _summary(seen: Tensor, squares: Tensor) -> Channels:
    least, most, mean, square = seen[0].amin(1), seen[1].amax(1), seen[2].mean(1), seen[3].mean(1)
    sensitivity = (squares + LEAST_SENSITIVITY * squares.median() + 1e-20).expand_as(mean)
    return Channels(least, most, mean, (square - mean**2).clamp(min=0), sensitivity)


def _rows(values: Tensor) -> Tensor:
    return values.transpose(0, 1).reshape(values.shape[1], -1)
