"""From pixels to what a network expects."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from sonoedge_export.recipe import ViewSection

SPREAD_FLOOR = 0.02  # keeps a nearly flat image from being amplified into noise


class Normalise(nn.Module):
    """Takes [batch, channel, height, width] levels from 0 to 1."""

    scale: Tensor
    shift: Tensor

    def __init__(self, view: ViewSection, enlarge: tuple[int, int] | None) -> None:
        super().__init__()
        mean, std = (torch.tensor(values).view(1, -1, 1, 1) for values in (view.mean, view.std))
        self.register_buffer("scale", 1 / std)
        self.register_buffer("shift", -mean / std)
        self.standardise = view.standardise
        self.enlarge, self.bgr = enlarge, view.bgr and view.on_device.channels == 3

    def forward(self, levels: Tensor) -> Tensor:
        levels = torch.cat(levels.split(1, 1)[::-1], 1) if self.bgr else levels
        # Enlarging comes before the arithmetic. Were it last, TFLite would move it into INT8 and round twice.
        result = nn.functional.interpolate(levels, self.enlarge, mode="bilinear") if self.enlarge else levels
        if self.standardise:
            mean = levels.mean((2, 3), keepdim=True)
            centred = levels - mean
            result = (result - mean) / ((centred * centred).mean((2, 3), keepdim=True).sqrt() + SPREAD_FLOOR)
        return result * self.scale + self.shift


def to_inputs(feeds: Sequence[Tensor]) -> list[Tensor]:
    """Images become levels, and clinical values stay as they are."""
    return [to_levels(feed) if feed.ndim == 4 else feed for feed in feeds]


def to_levels(pixels: Tensor) -> Tensor:
    """[batch, height, width, channel] from 0 to 255, as [batch, channel, height, width] from 0 to 1."""
    return pixels.float().permute(0, 3, 1, 2) * (1 / 255)
