"""HTNet: a ResNet beside a branch for serology, joined before one classifier."""

from typing import Any

import torch
from torch import Tensor, nn

from sonoedge_export.recipe import NetworkIO


class HTNet(nn.Module):
    def __init__(
        self, io: NetworkIO, image: Any, fusion: str = "sum", hidden: int = 1024, dropout: float = 0.1
    ) -> None:
        super().__init__()
        if fusion not in ("sum", "concatenate"):
            raise ValueError(f'fusion is {fusion!r}; give "sum" or "concatenate"')
        self.image, self.fusion, self.io = image, fusion, io
        self.dropout = nn.Dropout(dropout)
        self.serology = nn.Sequential(
            nn.Linear(io.clinical, hidden), nn.LayerNorm(hidden), nn.ReLU(), nn.Linear(hidden, image.num_features)
        )
        self.classifier = nn.Linear(image.num_features * (1 if fusion == "sum" else 2), io.outputs)

    def forward(self, images: Tensor, values: Tensor) -> Tensor:
        seen, measured = self.image(images), self.serology(self.dropout(values[:, : self.io.clinical]))
        if self.io.optional:  # without markers, their branch adds nothing
            measured = measured * values[:, -1:]
        logits: Tensor = self.classifier(seen + measured if self.fusion == "sum" else torch.cat([seen, measured], 1))
        return logits
