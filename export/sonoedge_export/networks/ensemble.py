"""The whole ensemble as one module, which is the graph that ships."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, cast

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor, nn

from sonoedge.arrays import Floats
from sonoedge.manifest import View
from sonoedge.manifest.tensors import HEATMAP, LOGITS, WRONG_INPUT, numbered
from sonoedge_export.console import track
from sonoedge_export.errors import RecipeError
from sonoedge_export.member import Member
from sonoedge_export.networks.blend import Blend, Part
from sonoedge_export.networks.member import MemberNetwork
from sonoedge_export.networks.normalise import Normalise, to_inputs
from sonoedge_export.networks.sources import Source, as_member, from_checkpoint, from_member
from sonoedge_export.recipe import PREPROCESSING, Architecture, MixedView, Recipe

BATCH, HEATMAP_IMAGES = 16, 8


class Ensemble(nn.Module):
    """Its methods take a tensor for each view, and then any clinical values."""

    def __init__(
        self,
        networks: Sequence[nn.Module],
        recipe: Recipe,
        architecture: Architecture,
        heads: int = 1,
        sources: Sequence[Source] = (),
    ) -> None:
        """Without `sources`, every network takes the recipe's views."""
        super().__init__()
        views, random = list(recipe.views.values()), torch.Generator().manual_seed(0)
        self.sources = sources or [
            Source("", "", views, features=architecture.features, output=architecture.output)
        ] * len(networks)
        weights = [source.weight for source in self.sources]
        self.weights = weights if len(set(weights)) > 1 else []
        self.views = [view.on_device for view in views]
        # Members that read alike share one copy of the work.
        self.readings = [each.views for at, each in enumerate(self.sources) if self._first_alike(at) == at]
        self.reading_of = [self.readings.index(source.views) for source in self.sources]
        self.normalisers = nn.ModuleList(Normalise(view, architecture.enlarge) for way in self.readings for view in way)
        noise = [torch.rand(2, view.channels, *view.shape[:2], generator=random) for view in self.views]
        width = recipe.manifest_for(len(networks)).clinical_width
        probe, members = [*noise, *([torch.ones(2, width)] if width else [])], []
        for index, (network, source) in enumerate(zip(networks, self.sources, strict=True)):
            with naming_member(index, len(networks)):
                inputs = self.normalise(probe, index)
                members.append(MemberNetwork(network, inputs, len(recipe.classes), heads, source.output))
        self.members = cast(Sequence[MemberNetwork], nn.ModuleList(members))
        self.checks = nn.ModuleList()  # for wrong input: none, or one for each view
        self.blends = nn.ModuleList(Blend() for _ in views)
        self.eval()

    def forward(self, *feeds: Tensor) -> dict[str, Tensor]:
        """[batch, height, width, channel] pixels to the members' logits, and each view's heatmap and check."""
        levels = to_inputs(feeds)
        logits, maps = zip(*(member(inputs) for member, inputs in self._with_inputs(levels)), strict=True)
        outputs = {LOGITS: torch.cat(logits, 1) if len(logits) > 1 else logits[0]}
        for view, (blend, each) in enumerate(zip(self.blends, zip(*maps, strict=True), strict=True)):
            outputs[numbered(HEATMAP, view)] = blend(each)
        for view, check in enumerate(self.checks):
            outputs[numbered(WRONG_INPUT, view)] = check(_picture(levels[view], self.views[view], self.views[view]))
        return outputs

    def normalise(self, levels: Sequence[Tensor], member: int = 0) -> list[Tensor]:
        """That member's inputs."""
        reading, count = self.reading_of[member], len(self.views)
        images = [
            self.normalisers[reading * count + at](_picture(levels[at], self.views[at], wanted.on_device))
            for at, wanted in enumerate(self.readings[reading])
        ]
        return [*images, *levels[count:]]

    def logits(self, levels: Sequence[Tensor]) -> Tensor:
        return torch.cat([member.logits(inputs) for member, inputs in self._with_inputs(levels)], 1)

    @torch.no_grad()
    def score(self, *feeds: NDArray[Any], description: str = "Running PyTorch") -> Floats:
        """[case, member, class] logits, in FP32."""
        device = next(self.buffers()).device
        batches = list(zip(*(torch.from_numpy(feed).split(BATCH) for feed in feeds), strict=True))
        scores = (self.logits(to_inputs([each.to(device) for each in batch])) for batch in track(batches, description))
        return np.concatenate([logits.cpu().numpy() for logits in scores])

    @torch.no_grad()
    def outputs(self, *feeds: NDArray[Any]) -> dict[str, Floats]:
        rows = [self(*row) for row in zip(*(torch.from_numpy(feed).split(1) for feed in feeds), strict=True)]
        return {name: np.concatenate([row[name].numpy() for row in rows]) for name in rows[0]}

    def fit_heatmaps(self, *feeds: NDArray[Any]) -> None:
        levels, maps = to_inputs([torch.from_numpy(feed[:HEATMAP_IMAGES]) for feed in feeds]), []
        for (member, inputs), source in zip(self._with_inputs(levels), self.sources, strict=True):
            member.fit_heatmaps(inputs, source.features)
            with torch.no_grad():
                maps.append(member([each[:1] for each in inputs])[1])
        for at, view in enumerate(self.views):
            parts = [
                Part(tuple(each[at].shape[2:]), source.views[at].on_device, source.weight)
                for each, source in zip(maps, self.sources, strict=True)
            ]
            self.blends[at] = Blend(view, parts)

    def _with_inputs(self, levels: Sequence[Tensor]) -> list[tuple[MemberNetwork, list[Tensor]]]:
        made = [self.normalise(levels, self.reading_of.index(reading)) for reading in range(len(self.readings))]
        return [(member, made[reading]) for member, reading in zip(self.members, self.reading_of, strict=True)]

    def _first_alike(self, member: int) -> int:
        return [source.views for source in self.sources].index(self.sources[member].views)


def _picture(levels: Tensor, view: View, wanted: View) -> Tensor:
    """The part of a view's tensor that was resized as `wanted` says."""
    if not view.others:
        return levels
    if levels.shape[2:] == (view.height, view.width):
        return _resized_again(levels, view, wanted)
    rows, columns = view.windows[[*map(_resizing, (view, *view.others))].index(_resizing(wanted))]
    return levels[:, : wanted.channels, rows, columns]


def _resized_again(levels: Tensor, view: View, wanted: View) -> Tensor:
    """A student's augmented batch has only the view's own picture. From it, about what a teacher would be given."""
    for axis, own, theirs in ((2, view.height, wanted.height), (3, view.width, wanted.width)):
        share = (theirs / (wanted.short_side or theirs)) / (own / (view.short_side or own))  # of the picture's side
        length = round(own * min(share, 1))
        levels = levels.narrow(axis, (own - length) // 2, length)
    levels = nn.functional.interpolate(levels.float(), (wanted.height, wanted.width), mode="bilinear", antialias=True)
    return levels if wanted.channels == view.channels else levels.mean(1, keepdim=True)


def _resizing(view: View) -> View:
    return View(view.height, view.width, view.channels, view.resize, view.short_side, interpolation=view.interpolation)


@contextmanager
def naming_member(index: int, count: int) -> Iterator[None]:
    try:
        yield
    except RecipeError as error:
        raise RecipeError(f"Member {index + 1}: {error}" if count > 1 else str(error)) from error


def load_ensemble(recipe: Recipe) -> Ensemble:
    if not recipe.network.checkpoints:
        raise RecipeError(
            "The recipe lists no network.checkpoints. List yours, or run `sonoedge train` and export the "
            "recipe.toml that it writes."
        )
    networks, sources = zip(*(from_checkpoint(recipe, path) for path in recipe.network.checkpoints), strict=True)
    return Ensemble(networks, recipe, recipe.network, sources=sources).requires_grad_(False)


def load_members(recipe: Recipe, members: Sequence[Member], crops: Sequence[Image.Image]) -> tuple[Ensemble, Recipe]:
    """The `members`, or else the recipe's. The recipe comes back with a view that gives each one its own input."""
    ((name, view),), networks, sources = recipe.views.items(), [], []
    members = members or [as_member(section, view) for section in recipe.members]
    for index, member in enumerate(members):
        with naming_member(index, len(members)):
            network, source = from_member(member, recipe.classes, crops)
        standardise = view.standardise and not source.transform
        networks.append(network)
        sources.append(replace(source, views=[source.views[0].model_copy(update={"standardise": standardise})]))
    # The view's own picture is the one that is checked, and that the heatmap is laid over.
    readings = [source.views[0] for source in sources]
    main = max(readings, key=lambda each: (each.on_device.channels, each.resize == "stretch", math.prod(each.size)))
    others = [*dict.fromkeys(_resizing(each.on_device) for each in (main, *readings))][1:]
    own = {setting: getattr(main, setting) for setting in (*PREPROCESSING, "standardise")}
    recipe = recipe.model_copy(update={"views": {name: MixedView.of(dict(view) | own | {"others": others})}})
    return Ensemble(networks, recipe, recipe.network, sources=sources).requires_grad_(False), recipe
