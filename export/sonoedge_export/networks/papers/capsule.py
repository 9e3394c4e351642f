"""A capsule network: convolutions, primary and class capsules, routing by agreement, and a GELU head."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from sonoedge_export.recipe import NetworkIO

GRID = 4  # primary capsules across and down
PRESENT, ABSENT, ABSENT_WEIGHT = 0.9, 0.1, 0.5  # the margin loss's, from Sabour et al., 2017
LENGTH_FLOOR = 1e-4  # FP16 holds it


class CapsuleNetwork(nn.Module):
    def __init__(
        self,
        io: NetworkIO,
        routing: int = 3,
        widths: tuple[int, ...] = (32, 64, 64, 128, 128),
        strides: tuple[int, ...] = (2, 2, 1, 2, 2),
        kinds: int = 16,
        primary_size: int = 8,
        class_size: int = 16,
        hidden: int = 64,
    ) -> None:
        """The default `strides` bring 64 pixels to the grid. A larger image's cells are averaged down to it."""
        super().__init__()
        if routing not in range(1, 6):
            raise ValueError(f"routing is {routing}; give 1 to 5 iterations")
        self.routing, self.classes, self.primary_size = routing, io.outputs, primary_size
        self.convolutions = nn.Sequential()
        for (before, after), stride in zip(pairwise((*io.channels, *widths)), strides, strict=True):
            convolution = nn.Conv2d(before, after, 3, stride, 1, bias=False)
            self.convolutions.append(nn.Sequential(convolution, nn.BatchNorm2d(after), nn.ReLU()))
        self.primary = nn.Conv2d(widths[-1], kinds * primary_size, 3, padding=1)
        self.poses = nn.Parameter(0.1 * torch.randn(GRID * GRID * kinds, primary_size, self.classes * class_size))
        self.head = nn.Sequential(
            nn.Linear(self.classes * class_size, hidden), nn.GELU(), nn.Linear(hidden, self.classes)
        )
        self.lengths = torch.empty(0)

    def forward(self, images: Tensor) -> Tensor:
        maps = to_grid(self.primary(self.convolutions(images)))
        primary = squash(maps.permute(0, 2, 3, 1).reshape(len(images), -1, self.primary_size).float())
        votes = (primary.transpose(0, 1) @ self.poses).transpose(0, 1)
        capsules = route(votes.unflatten(2, (self.classes, -1)).float(), self.routing)
        if self.training:
            self.lengths = capsules.norm(dim=2)
        logits: Tensor = self.head(capsules.flatten(1))
        return logits

    def own_loss(self, labels: Tensor) -> Tensor:
        """Of the batch just run. The trainer adds it to the head's loss."""
        return margin_loss(self.lengths, labels)


def to_grid(maps: Tensor) -> Tensor:
    """With equal windows, since adaptive pooling of other sizes does not convert to every format."""
    sides = maps.shape[2:]
    if min(sides) < GRID:
        raise ValueError(f"the capsules need {GRID} cells a side, and get {min(sides)} (try smaller options.strides)")
    if max(sides) == GRID:
        return maps
    return functional.avg_pool2d(maps, [side // GRID + side % GRID for side in sides], [side // GRID for side in sides])


def squash(vectors: Tensor) -> Tensor:
    """Keep each direction, and bring its length to under 1."""
    squared = (vectors * vectors).sum(-1, keepdim=True)
    return vectors * ((squared + LENGTH_FLOOR).sqrt() / (1 + squared))


def route(votes: Tensor, iterations: int) -> Tensor:
    """[batch, primary, class, size] to [batch, class, size]. A primary capsule favours the class it agrees with."""
    capsules = squash(votes.sum(1) * (1 / votes.shape[2]))
    agreement: Tensor | None = None
    for _ in range(iterations - 1):
        latest = (votes * capsules[:, None]).sum(3)
        agreement = latest if agreement is None else agreement + latest
        capsules = squash((votes * agreement.softmax(2)[..., None]).sum(1))
    return capsules


def margin_loss(lengths: Tensor, labels: Tensor) -> Tensor:
    present = functional.one_hot(labels, lengths.shape[1]).bool()
    too_short, too_long = (PRESENT - lengths).relu() ** 2, (lengths - ABSENT).relu() ** 2
    return torch.where(present, too_short, ABSENT_WEIGHT * too_long).sum(1).mean()
