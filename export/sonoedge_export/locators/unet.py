"""A small U-Net of plain convolutions, which every runtime has fast integer kernels for."""

from itertools import pairwise

from torch import Tensor, nn

from sonoedge.screen.locator import MAPS, OUTPUT
from sonoedge_export.networks.normalise import to_levels

STEM = 16
WIDTHS = (32, 48, 80, 112, 112)  # at a quarter of the thumbnail's size, then each half of the one before
RESIDUALS = (1, 1, 1, 2, 0)


def _convolution(inputs: int, outputs: int, side: int = 3, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, side, stride, side // 2, bias=False), nn.BatchNorm2d(outputs))


def activated(inputs: int, outputs: int, side: int = 3, stride: int = 1) -> nn.Sequential:
    return _convolution(inputs, outputs, side, stride).append(nn.ReLU())


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.branch = activated(width, width).extend(_convolution(width, width))

    def forward(self, features: Tensor) -> Tensor:
        joined: Tensor = features + self.branch(features)
        return joined.relu()


class Rise(nn.Module):
    """Brings what a coarse level knows to the next finer one."""

    def __init__(self, coarse: int, fine: int) -> None:
        super().__init__()
        self.narrow, self.blend = _convolution(coarse, fine, 1), activated(fine, fine)

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        blended: Tensor = self.blend(
            fine + nn.functional.interpolate(self.narrow(coarse), scale_factor=2, mode="bilinear")
        )
        return blended


class ScanLocator(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = activated(3, STEM, stride=2)
        self.descent = nn.ModuleList(
            activated(inputs, width, stride=2).extend(nn.Sequential(*(Residual(width) for _ in range(count))))
            for (inputs, width), count in zip(pairwise((STEM, *WIDTHS)), RESIDUALS, strict=True)
        )
        self.ascent = nn.ModuleList(Rise(coarse, fine) for coarse, fine in pairwise(WIDTHS[::-1]))
        self.head = nn.Conv2d(WIDTHS[0], len(MAPS), 1)

    def forward(self, image: Tensor) -> dict[str, Tensor]:
        return {OUTPUT: self.head(self.features(to_levels(image)))}

    def features(self, levels: Tensor) -> Tensor:
        # The root spends INT8's levels on the dark greys, where a screen meets its bezel.
        pyramid = [self.stem(levels.sqrt() * 4 - 2)]
        for level in self.descent:
            pyramid.append(level(pyramid[-1]))
        features: Tensor = pyramid.pop()
        for rise in self.ascent:
            features = rise(features, pyramid.pop())
        return features
