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
FAINT = 0.1  # of a channel's peak
LEAST_ROOM = 0.02  # of the median channel's peak
# Of the mean channel's, for its size. A channel that did not matter on these images may on the next.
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
    """`seen` is [statistic, channel, image]."""
    mean, square, peaks = seen[2].mean(1), seen[3].mean(1), seen[1].maximum(-seen[0])
    peak = peaks.amax(1)
    # A channel that seldom fires has not shown its size yet, so it keeps the room of a typical one.
    silent = (peaks <= FAINT * peak[:, None]).float().mean(1)
    room = (silent + LEAST_ROOM) * peak.where(peak > 0, torch.nan).nanmedian().nan_to_num(1)
    size = peak.maximum(room)
    sensitivity = squares + LEAST_SENSITIVITY * (squares * size**2).mean() / size**2 + 1e-20
    least, most = seen[0].amin(1), seen[1].amax(1)
    most = most.where(peak > room, room)
    return Channels(least, most, mean, (square - mean**2).clamp(min=0), sensitivity)


def _rows(values: Tensor) -> Tensor:
    return values.transpose(0, 1).reshape(values.shape[1], -1)
