"""The whole ensemble as one module, which is the graph that ships."""

from collections.abc import Sequence
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from sonoedge.arrays import Floats, Pixels
from sonoedge.backends import HEATMAP, LOGITS, WRONG_INPUT
from sonoedge_export.console import track
from sonoedge_export.errors import RecipeError
from sonoedge_export.networks.build import build_network
from sonoedge_export.networks.checkpoint import load_weights, read_weights
from sonoedge_export.networks.member import Member
from sonoedge_export.networks.normalise import Normalise, to_levels
from sonoedge_export.recipe import Architecture, Recipe

BATCH = 16


class Ensemble(nn.Module):
    def __init__(
        self, networks: Sequence[nn.Module], recipe: Recipe, architecture: Architecture, heads: int = 1
    ) -> None:
        super().__init__()
        self.normalise = Normalise(recipe.view, architecture.enlarge)
        noise = torch.rand(2, len(recipe.view.mean), *recipe.view.size, generator=torch.Generator().manual_seed(0))
        members = (Member(network, self.normalise(noise), len(recipe.classes), heads) for network in networks)
        self.members = cast(Sequence[Member], nn.ModuleList(members))
        self.features = architecture.features
        self.check: nn.Module | None = None  # for wrong input
        self.eval()

    def forward(self, image: Tensor) -> dict[str, Tensor]:
        """[batch, height, width, channel] pixels to the members' logits, their mean heatmap and the check's score."""
        levels = to_levels(image)
        normalised = self.normalise(levels)
        logits, maps = zip(*(member(normalised) for member in self.members), strict=True)
        checked = {} if self.check is None else {WRONG_INPUT: self.check(levels)}
        if len(self.members) == 1:
            return {LOGITS: logits[0], HEATMAP: maps[0], **checked}
        return {LOGITS: torch.cat(logits, 1), HEATMAP: sum(maps[1:], maps[0]) * (1 / len(maps)), **checked}

    def logits(self, levels: Tensor) -> Tensor:
        normalised = self.normalise(levels)
        return torch.cat([member.logits(normalised) for member in self.members], 1)

    @torch.no_grad()
    def score(self, tensors: Pixels, description: str = "Running PyTorch") -> Floats:
        """[case, member, class] logits, in FP32."""
        device = self.normalise.scale.device
        batches = track(torch.from_numpy(tensors).split(BATCH), description)
        return np.concatenate([self.logits(to_levels(batch.to(device))).cpu().numpy() for batch in batches])

    @torch.no_grad()
    def heatmaps(self, tensors: Pixels) -> Floats:
        maps: Floats = self(torch.from_numpy(tensors))[HEATMAP].numpy()
        return maps

    @torch.no_grad()
    def strangeness(self, tensors: Pixels) -> Floats:
        """[case, 1], above 0 for wrong input."""
        assert self.check is not None
        scores: Floats = self.check(to_levels(torch.from_numpy(tensors))).numpy()
        return scores

    def fit_heatmaps(self, tensors: Pixels) -> None:
        images = self.normalise(to_levels(torch.from_numpy(tensors[:BATCH])))
        for member in self.members:
            member.fit_heatmap(images, self.features)


def load_ensemble(recipe: Recipe) -> Ensemble:
    if not recipe.network.checkpoints:
        raise RecipeError(
            "The recipe lists no network.checkpoints. List yours, or run `sonoedge train` and export the "
            "recipe.toml that it writes."
        )
    networks = []
    for path in recipe.network.checkpoints:
        weights = read_weights(path)
        single_logit = len(recipe.classes) == 2 and _ends_in_one_output(weights)
        network = build_network(recipe.network, len(recipe.view.mean), 1 if single_logit else len(recipe.classes))
        load_weights(network, weights, path)
        networks.append(network)
    return Ensemble(networks, recipe, recipe.network).requires_grad_(False)


def _ends_in_one_output(weights: dict[str, Tensor]) -> bool:
    """timm must be told the width of its classifier before the weights can go in."""
    classifier = ("fc.weight", "classifier.weight", "head.weight", "last_linear.weight")
    return any(name.endswith(classifier) and len(tensor) == 1 for name, tensor in weights.items())
