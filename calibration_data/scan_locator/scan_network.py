"""The scan locator: a small U-Net."""

from itertools import pairwise

from torch import Tensor, nn

from sonoedge.screen.locator import MAPS, OUTPUT
from sonoedge_export.locators.unet import Residual, Rise, activated
from sonoedge_export.networks.normalise import to_levels

STEM = 16
WIDTHS = (32, 48, 80, 112, 112)  # at a quarter of the thumbnail's size, then each half of the one before
RESIDUALS = (1, 1, 1, 2, 0)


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
