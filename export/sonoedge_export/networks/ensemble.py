"""The whole ensemble as one module, which is the graph that ships."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from sonoedge.arrays import Floats
from sonoedge.manifest.tensors import HEATMAP, LOGITS, WRONG_INPUT, numbered
from sonoedge_export.console import track
from sonoedge_export.errors import RecipeError
from sonoedge_export.networks.build import build_network
from sonoedge_export.networks.checkpoint import load_weights, read_weights
from sonoedge_export.networks.member import Member
from sonoedge_export.networks.normalise import Normalise, to_inputs
from sonoedge_export.recipe import Architecture, Recipe

BATCH, HEATMAP_IMAGES = 16, 8


class Ensemble(nn.Module):
    """Its methods take an image for each view, and then any clinical values."""

    def __init__(
        self, networks: Sequence[nn.Module], recipe: Recipe, architecture: Architecture, heads: int = 1
    ) -> None:
        super().__init__()
        views, random = recipe.views.values(), torch.Generator().manual_seed(0)
        self.normalisers = nn.ModuleList(Normalise(view, architecture.enlarge) for view in views)
        noise = [torch.rand(2, len(view.mean), *view.size, generator=random) for view in views]
        width = recipe.manifest_for(len(networks)).clinical_width
        probe = self.normalise([*noise, *([torch.ones(2, width)] if width else [])])
        members = (Member(network, probe, len(recipe.classes), heads) for network in networks)
        self.members = cast(Sequence[Member], nn.ModuleList(members))
        self.features = architecture.features
        self.checks = nn.ModuleList()  # for wrong input: none, or one for each view
        self.eval()

    def forward(self, *feeds: Tensor) -> dict[str, Tensor]:
        """[batch, height, width, channel] pixels to the members' logits, and each view's heatmap and check."""
        levels = to_inputs(feeds)
        normalised = self.normalise(levels)
        logits, maps = zip(*(member(normalised) for member in self.members), strict=True)
        outputs = {LOGITS: torch.cat(logits, 1) if len(logits) > 1 else logits[0]}
        for view, (first, *rest) in enumerate(zip(*maps, strict=True)):
            outputs[numbered(HEATMAP, view)] = sum(rest, first) * (1 / len(maps)) if rest else first
        return outputs | {numbered(WRONG_INPUT, view): check(levels[view]) for view, check in enumerate(self.checks)}

    def normalise(self, levels: Sequence[Tensor]) -> list[Tensor]:
        images = [normalise(image) for normalise, image in zip(self.normalisers, levels, strict=False)]
        return [*images, *levels[len(images) :]]

    def logits(self, levels: Sequence[Tensor]) -> Tensor:
        normalised = self.normalise(levels)
        return torch.cat([member.logits(normalised) for member in self.members], 1)

    @torch.no_grad()
    def score(self, *feeds: NDArray[Any], description: str = "Running PyTorch") -> Floats:
        """[case, member, class] logits, in FP32."""
        device = next(self.buffers()).device
        batches = list(zip(*(torch.from_numpy(feed).split(BATCH) for feed in feeds), strict=True))
        scores = (self.logits(to_inputs([each.to(device) for each in batch])) for batch in track(batches, description))
        return np.concatenate([logits.cpu().numpy() for logits in scores])

    @torch.no_grad()
    def outputs(self, *feeds: NDArray[Any]) -> dict[str, Floats]:
        return {name: output.numpy() for name, output in self(*map(torch.from_numpy, feeds)).items()}

    def fit_heatmaps(self, *feeds: NDArray[Any]) -> None:
        inputs = self.normalise(to_inputs([torch.from_numpy(feed[:HEATMAP_IMAGES]) for feed in feeds]))
        for member in self.members:
            member.fit_heatmaps(inputs, self.features)


def load_ensemble(recipe: Recipe) -> Ensemble:
    if not recipe.network.checkpoints:
        raise RecipeError(
            "The recipe lists no network.checkpoints. List yours, or run `sonoedge train` and export the "
            "recipe.toml that it writes."
        )
    networks = []
    for path in recipe.network.checkpoints:
        weights = read_weights(path, recipe.network.rename)
        single_logit = len(recipe.classes) == 2 and _ends_in_one_output(weights)
        network = build_network(recipe.network, recipe.network_io(1 if single_logit else len(recipe.classes)))
        load_weights(network, weights, path)
        networks.append(network)
    return Ensemble(networks, recipe, recipe.network).requires_grad_(False)


def _ends_in_one_output(weights: dict[str, Tensor]) -> bool:
    """timm must be told the width of its classifier before the weights can go in."""
    classifier = ("fc.weight", "classifier.weight", "head.weight", "last_linear.weight")
    return any(name.endswith(classifier) and len(tensor) == 1 for name, tensor in weights.items())
