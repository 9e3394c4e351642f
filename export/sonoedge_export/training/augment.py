"""The same anatomy, as another scanner and another hand would show it. Images are [batch, channel, row, column]."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

# Each range is the most that a strength of 1 gives, as a logarithm where the change multiplies.
ZOOM, STRETCH, TURN, SHIFT = 0.2, 0.15, 0.25, 0.12
SHARPNESS, GAMMA, SHADING, SPECKLE, CONTRAST, GAIN = 0.8, 0.5, 0.12, 0.1, 0.35, 0.35
RIM, RIMMED_SHARE = 0.22, 0.5


def augment(levels: Tensor, strength: float, mirror: bool) -> Tensor:
    """Another box and other settings, for each image."""
    zoom, stretch, turn = (jitter(levels, most * strength) for most in (ZOOM, STRETCH, TURN))
    across, down = (zoom + stretch).exp() * mirroring(levels, mirror), (zoom - stretch).exp()
    x, y = jitter(levels, SHIFT * strength, 2).chunk(2, 1)
    window = [across * turn.cos(), -down * turn.sin(), x, across * turn.sin(), down * turn.cos(), y]
    return retune(reframe(levels, window, "bicubic", "reflection").clamp(0, 1), strength)


def reframe(images: Tensor, window: Sequence[Tensor], mode: str, padding: str, bend: float = 0.0) -> Tensor:
    """`window` is the six numbers of an affine map from the new image to the old. Each spans -1 to 1."""
    grid = functional.affine_grid(torch.cat([*window], 1).view(-1, 2, 3), list(images.shape), align_corners=False)
    if bend:
        grid = grid + bend * torch.stack([_field(images, 5, 5)[:, 0] for _ in "xy"], -1)
    return functional.grid_sample(images, grid, mode, padding, align_corners=False)


def retune(levels: Tensor, strength: float = 1.0) -> Tensor:
    """Another scanner's sharpness, dynamic range, speckle and gain."""

    def draw(most: float) -> Tensor:
        return jitter(levels, most * strength)

    height, width = levels.shape[2:]
    levels = levels + draw(SHARPNESS) * (levels - _soften(levels))
    levels = levels.clamp(1e-4, 1) ** draw(GAMMA).exp()
    levels = levels * (_field(levels, 3, 3) * SHADING * strength).exp()  # depth gain and shadows
    levels = levels * (1 + _field(levels, height, max(width * 2 // 3, 1)) * draw(SPECKLE).clamp(min=0) * 0.7)
    mean = levels.mean((1, 2, 3), keepdim=True)
    return (((levels - mean) * draw(CONTRAST).exp() + mean) * draw(GAIN).exp()).clamp(0, 1)


def add_rims(levels: Tensor) -> Tensor:
    """In some images the box passes the scan's edge. Untaught, a network reads that dark line as a finding."""
    draw = partial(uniform, levels, 0, 1)
    rimmed = draw() < RIMMED_SHARE
    margins = RIM * draw() * draw(4) * (draw(4) < 0.7) * rimmed  # left, top, right, bottom
    spans, shifts = 1 + margins[:, :2] + margins[:, 2:], margins[:, 2:] - margins[:, :2]
    turn = (draw() - 0.5) * margins.amax(1, keepdim=True) * (draw() < 0.5)
    window = [spans[:, :1], -turn, shifts[:, :1], turn, spans[:, 1:], shifts[:, 1:]]
    outside = draw() * torch.where(draw() < 0.7, 0.08, 0.7)
    framed = reframe(levels - outside, window, "bicubic", "zeros") + outside
    return torch.where(rimmed, framed.clamp(0, 1), levels)


def uniform(images: Tensor, low: float, high: float, count: int = 1) -> Tensor:
    """[batch, count, 1, 1] random numbers."""
    return torch.empty(len(images), count, 1, 1, device=images.device).uniform_(low, high)


def jitter(images: Tensor, most: float, count: int = 1) -> Tensor:
    return uniform(images, -most, most, count)


def mirroring(images: Tensor, mirror: bool = True) -> Tensor:
    """-1 for each image that is to be mirrored, and 1 for the rest."""
    return torch.where(uniform(images, 0, 1) < 0.5 * mirror, -1.0, 1.0)


def _field(images: Tensor, rows: int, columns: int) -> Tensor:
    """Smooth noise over each image."""
    coarse = torch.randn(len(images), 1, rows, columns, device=images.device)
    return functional.interpolate(coarse, images.shape[2:], mode="bicubic", align_corners=True)


def _soften(levels: Tensor) -> Tensor:
    """Two 2x2 means, twice over: close to a Gaussian of one pixel."""
    levels = functional.pad(levels, (2, 2, 2, 2), "replicate")
    for _ in range(4):
        levels = functional.avg_pool2d(levels, 2, 1)
    return levels
