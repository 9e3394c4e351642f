"""A ResNet for each view. Clinical values gate the channels of every residual stage, and the joint features."""

from typing import cast

import torch
from timm.models import ResNet
from torch import Tensor, nn

from sonoedge_export.recipe import NetworkIO

STAGES = ("layer1", "layer2", "layer3", "layer4")


class ChannelGate(nn.Module):
    """Weighs a map's channels by the clinical values. It starts out neutral, so pretrained features survive."""

    def __init__(self, values: int, hidden: int, channels: int) -> None:
        super().__init__()
        self.hidden, self.weigh = nn.Linear(values, hidden), nn.Linear(hidden, channels)
        nn.init.zeros_(self.weigh.weight)
        nn.init.zeros_(self.weigh.bias)

    def forward(self, maps: Tensor, values: Tensor) -> Tensor:
        weights: Tensor = 2 * self.weigh(self.hidden(values).relu()).sigmoid()
        return maps * weights[:, :, None, None]


class Encoder(nn.Module):
    def __init__(self, resnet: nn.Module, values: int, hidden: int) -> None:
        super().__init__()
        if not isinstance(resnet, ResNet):
            raise ValueError(f"the multimodal design takes a timm ResNet, not a {type(resnet).__name__}")
        self.stem = nn.Sequential(resnet.conv1, resnet.bn1, resnet.act1, resnet.maxpool)
        self.stages = nn.ModuleList(stage for name in STAGES if len(stage := getattr(resnet, name)))
        widths = [cast(int, stage["num_chs"]) for stage in resnet.feature_info[1 : len(self.stages) + 1]]
        self.width = widths[-1]
        # The last is this view's share of the joint gate. Before pooling it is the same, and the heatmap shows it.
        self.gates = nn.ModuleList(ChannelGate(values, hidden, width) for width in [*widths, self.width] if values)

    def forward(self, images: Tensor, *values: Tensor) -> Tensor:
        maps: Tensor = self.stem(images)
        for index, stage in enumerate(self.stages):
            maps = self.gates[index](stage(maps), *values) if values else stage(maps)
        if values:
            maps = self.gates[-1](maps, *values)
        return maps.mean((2, 3))


class Multimodal(nn.Module):
    def __init__(self, io: NetworkIO, *resnets: nn.Module, hidden: int = 64, dropout: float = 0.2) -> None:
        super().__init__()
        encoders = [Encoder(resnet, io.clinical + io.optional, hidden) for resnet in resnets]
        self.encoders, self.dropout = nn.ModuleList(encoders), nn.Dropout(dropout)
        self.classifier = nn.Linear(sum(encoder.width for encoder in encoders), io.outputs)

    def forward(self, *inputs: Tensor) -> Tensor:
        values = inputs[len(self.encoders) :]
        joint = torch.cat([encoder(images, *values) for encoder, images in zip(self.encoders, inputs, strict=False)], 1)
        logits: Tensor = self.classifier(self.dropout(joint))
        return logits
