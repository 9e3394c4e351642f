"""A small pretrained network that describes what a box holds, whichever scanner or camera showed it."""

import numpy as np
import torch
from torch import Tensor, nn

from sonoedge.arrays import Pixels
from sonoedge_export.networks.normalise import to_levels

SIDE = 48
BATCH = 64
LAYERS = ((16, 2), (32, 1), (48, 2), (48, 1), (96, 2), (96, 1), (96, 1), (160, 2))  # channels and stride
# The last layer knows the organs that it was trained on. The earlier ones serve the rest better.
POOLED = (3, 5, 7)
FEATURES = sum(LAYERS[layer][0] for layer in POOLED)
LUMA = (0.299, 0.587, 0.114)
SPREAD_FLOOR = 0.01  # keeps a blank from being amplified into a texture


class Thumbnail(nn.Module):
    """[batch, channel, height, width] levels as a small grey square, with no mean and about unit spread."""

    luma: Tensor
    down: Tensor
    across: Tensor

    def __init__(self, height: int, width: int) -> None:
        super().__init__()
        self.register_buffer("luma", torch.tensor(LUMA).view(-1, 1))
        self.register_buffer("down", _resampling(height))
        self.register_buffer("across", _resampling(width))

    def forward(self, levels: Tensor) -> Tensor:
        # As a product, since ONNX Runtime is slow to sum over channels.
        grey = levels if levels.shape[1] == 1 else (levels.flatten(2).mT @ self.luma).view(-1, 1, *levels.shape[2:])
        # The matrices stay on the right: TFLite's FP16 conversion fails on a constant at the left.
        small = ((grey @ self.across).mT @ self.down).mT
        centred = small - small.mean((2, 3), keepdim=True)
        return centred / ((centred * centred).mean((2, 3), keepdim=True).sqrt() + SPREAD_FLOOR)


class Descriptor(nn.Module):
    """Thumbnails to [batch, feature]."""

    def __init__(self) -> None:
        super().__init__()
        self.layers, before = nn.ModuleList(), 1
        for after, stride in LAYERS:
            convolution = nn.Conv2d(before, after, 3, stride, 1, bias=False)
            self.layers.append(nn.Sequential(convolution, nn.BatchNorm2d(after), nn.ReLU()))
            before = after

    def forward(self, maps: Tensor) -> Tensor:
        pooled = []
        for index, layer in enumerate(self.layers):
            maps = layer(maps)
            if index in POOLED:
                pooled.append(maps.mean((2, 3)))
        return torch.cat(pooled, 1)

    @torch.no_grad()
    def describe(self, crops: Pixels) -> Tensor:
        """Takes [crop, height, width, channel] bytes."""
        thumbnail = Thumbnail(*crops.shape[1:3])
        return torch.cat(
            [
                self(thumbnail(to_levels(torch.tensor(batch))))
                for batch in np.split(crops, range(BATCH, len(crops), BATCH))
            ]
        )


def _resampling(length: int) -> Tensor:
    """An anti-aliased resize as a [length, SIDE] matrix: the formats' own resizes alias as they shrink."""
    return nn.functional.interpolate(torch.eye(length)[None, None], (length, SIDE), mode="bilinear", antialias=True)[
        0, 0
    ]
