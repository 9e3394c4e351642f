"""The same anatomy, as another scanner and another hand would show it."""

import torch
from torch import Tensor
from torch.nn import functional

# Each range is the most that a strength of 1 gives, as a logarithm where the change multiplies.
ZOOM, STRETCH, TURN, SHIFT = 0.2, 0.15, 0.25, 0.12
SHARPNESS, GAMMA, SHADING, SPECKLE, CONTRAST, GAIN = 0.8, 0.5, 0.12, 0.1, 0.35, 0.35
RIM, RIMMED_SHARE = 0.22, 0.5


def augment(levels: Tensor, strength: float, mirror: bool) -> Tensor:
    """Change each of [batch, channel, height, width] images at random."""

    def draw(most: float) -> Tensor:
        return (torch.rand(len(levels), 1, 1, 1, device=levels.device) * 2 - 1) * most * strength

    def noise(rows: int, columns: int) -> Tensor:
        coarse = torch.randn(len(levels), 1, rows, columns, device=levels.device)
        return functional.interpolate(coarse, levels.shape[2:], mode="bicubic", align_corners=True)

    height, width = levels.shape[2:]
    side = torch.where(torch.rand_like(draw(1)) < 0.5, -1.0, 1.0) if mirror else 1.0
    zoom, stretch, turn = draw(ZOOM).exp(), draw(STRETCH).exp(), draw(TURN)
    across, down = zoom * stretch * side, zoom / stretch
    box = [across * turn.cos(), -down * turn.sin(), draw(SHIFT), across * turn.sin(), down * turn.cos(), draw(SHIFT)]
    grid = functional.affine_grid(torch.cat(box, 1).view(-1, 2, 3), list(levels.shape), align_corners=False)
    levels = functional.grid_sample(levels, grid, "bicubic", "reflection", align_corners=False).clamp(0, 1)

    levels = levels + draw(SHARPNESS) * (levels - _soften(levels))
    levels = levels.clamp(1e-4, 1) ** draw(GAMMA).exp()
    levels = levels * (noise(3, 3) * SHADING * strength).exp()  # depth gain and shadows
    levels = levels * (1 + noise(height, max(width * 2 // 3, 1)) * draw(SPECKLE).clamp(min=0) * 0.7)
    mean = levels.mean((1, 2, 3), keepdim=True)
    return (((levels - mean) * draw(CONTRAST).exp() + mean) * draw(GAIN).exp()).clamp(0, 1)


def add_rims(levels: Tensor) -> Tensor:
    """In some images the box passes the scan's edge. Untaught, a network reads that dark line as a finding."""

    def draw(count: int = 1) -> Tensor:
        return torch.rand(len(levels), count, 1, 1, device=levels.device)

    rimmed = draw() < RIMMED_SHARE
    margins = RIM * draw() * draw(4) * (draw(4) < 0.7) * rimmed  # left, top, right, bottom
    spans, shifts = 1 + margins[:, :2] + margins[:, 2:], margins[:, 2:] - margins[:, :2]
    turn = (draw() - 0.5) * margins.amax(1, keepdim=True) * (draw() < 0.5)
    box = torch.cat([spans[:, :1], -turn, shifts[:, :1], turn, spans[:, 1:], shifts[:, 1:]], 1).view(-1, 2, 3)
    grid = functional.affine_grid(box, list(levels.shape), align_corners=False)
    outside = draw() * torch.where(draw() < 0.7, 0.08, 0.7)
    framed = functional.grid_sample(levels - outside, grid, "bicubic", align_corners=False) + outside
    return torch.where(rimmed, framed.clamp(0, 1), levels)


def _soften(levels: Tensor) -> Tensor:
    """Two 2x2 means, twice over: close to a Gaussian of one pixel."""
    levels = functional.pad(levels, (2, 2, 2, 2), "replicate")
    for _ in range(4):
        levels = functional.avg_pool2d(levels, 2, 1)
    return levels
