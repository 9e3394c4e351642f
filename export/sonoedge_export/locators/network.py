"""A U-Net on the first three stages of a ResNet-18. The fourth alone would be twice the size of all this."""

from itertools import pairwise
from typing import Any

from torch import Tensor, nn

from sonoedge.regions.organ import OUTPUT
from sonoedge_export.locators.unet import Residual, Rise, activated
from sonoedge_export.networks.build import build_network
from sonoedge_export.networks.normalise import to_levels
from sonoedge_export.recipe import Architecture, NetworkIO

ENCODER = Architecture(timm="resnet18.a1_in1k", blocks=[2, 2, 2])
STAGES = (64, 128, 256)
WIDTHS = (24, 48, 96, 96)  # at a quarter of the image's size, then each half of the one before
STRIDE = 4
MEAN, STD = 0.35, 0.225
PRIOR = -2.5  # as a logit: most of a scan is not the organ


class Segmenter(nn.Module):
    def __init__(self, pretrained: bool = False) -> None:
        super().__init__()
        encoder: Any = build_network(ENCODER, NetworkIO([1], 0), pretrained)
        self.early = nn.Sequential(encoder.conv1, encoder.bn1, encoder.act1, encoder.maxpool, encoder.layer1)
        self.later = nn.ModuleList([encoder.layer2, encoder.layer3])
        self.context = activated(STAGES[-1], WIDTHS[-1], stride=2).append(Residual(WIDTHS[-1]))
        self.sideways = nn.ModuleList(activated(stage, width, 1) for stage, width in zip(STAGES, WIDTHS, strict=False))
        self.ascent = nn.ModuleList(Rise(coarse, fine) for coarse, fine in pairwise(WIDTHS[::-1]))
        self.head = nn.Conv2d(WIDTHS[0], 1, 1)
        nn.init.constant_(self.head.get_parameter("bias"), PRIOR)
        # Edges and textures carry over from photographs, and these layers are the dearest to train.
        self.early.requires_grad_(not pretrained)

    def forward(self, image: Tensor) -> dict[str, Tensor]:
        return {OUTPUT: self.head(self.features(to_levels(image)))}

    def features(self, levels: Tensor) -> Tensor:
        pyramid = [self.early((levels - MEAN) * (1 / STD))]
        for stage in self.later:
            pyramid.append(stage(pyramid[-1]))
        features: Tensor = self.context(pyramid[-1])
        for rise, sideways, level in zip(self.ascent, self.sideways[::-1], pyramid[::-1], strict=True):
            features = rise(features, sideways(level))
        return features
