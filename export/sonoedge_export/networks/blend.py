"""Joining the members' heatmaps, which may differ in grid, into one."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from sonoedge.manifest import View


class Part(NamedTuple):
    grid: tuple[int, ...]  # 1x1 if the member has no map
    view: View  # as the member reads the crop
    weight: float


class Blend(nn.Module):
    """The weighted mean of the maps that can be laid over the view's picture. With none of those, it is 1x1."""

    def __init__(self, view: View | None = None, parts: Sequence[Part] = ()) -> None:
        super().__init__()
        scales = {at: _scales(view, part.view) for at, part in enumerate(parts) if view and min(part.grid) > 1}
        placed = {at: scale for at, scale in scales.items() if scale}
        self.shares = {at: parts[at].weight / sum(parts[each].weight for each in placed) for at in placed}
        self.grid = tuple(map(max, zip(*(parts[at].grid for at in placed), strict=True)))
        for at, scale in placed.items():
            if parts[at].grid != self.grid or scale != (1, 1):
                down, across = map(_placing, parts[at].grid, self.grid, scale)
                self.register_buffer(f"placing{at}", torch.kron(down, across).T.contiguous())

    def forward(self, maps: Sequence[Tensor]) -> Tensor:
        if not self.shares:
            return maps[0].mean((2, 3), keepdim=True)
        first, *rest = (self._placed(at, maps[at]) for at in self.shares)
        return sum(rest, first)

    def _placed(self, at: int, values: Tensor) -> Tensor:
        if (placing := getattr(self, f"placing{at}", None)) is not None:
            values = (values.flatten(2) @ placing).reshape(*values.shape[:2], *self.grid)
        return values if self.shares[at] == 1 else values * self.shares[at]


def _scales(view: View, own: View) -> tuple[float, ...] | None:
    """How much taller and wider the view's picture is than the member's. None if that depends on the crop's shape."""
    rules = {each.resize.replace("stretch_crop", "stretch") for each in (view, own)}
    if len(rules) > 1 or (rules == {"pad"} and view.width * own.height != view.height * own.width):
        return None
    whole, part = ([side / (each.short_side or side) for side in (each.height, each.width)] for each in (view, own))
    return whole[0] / part[0], whole[1] / part[1]


def _placing(size: int, count: int, scale: float) -> Tensor:
    """[count, size]: spreads a map's cells over a finer grid, whose side is `scale` times the side of the map."""
    middles = ((torch.arange(count) + 0.5) / count - 0.5) * scale + 0.5
    nearness = 1 - ((middles * size - 0.5).clamp(0, size - 1)[:, None] - torch.arange(size)).abs()
    return nearness.clamp(min=0) * ((middles >= 0) & (middles <= 1))[:, None]
