"""Saving a locator by the same route as a bundle's graph, and running what was saved."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import nn
from torch.fx import GraphModule

from sonoedge.arrays import Floats, Pixels
from sonoedge.backends import Runner, run_each
from sonoedge_export import formats
from sonoedge_export.compress.layers import trace


@dataclass(frozen=True)
class Converted:
    name: str
    saved: bytes = field(repr=False)
    runner: Runner
    maps: Floats = field(repr=False)  # [image, map, row, column]


def traced(network: nn.Module, images: Pixels) -> GraphModule:
    return trace(network.eval().requires_grad_(False), torch.from_numpy(images[:1]).float())


def converted(graph: GraphModule, names: Iterable[str], precision: str, images: Pixels) -> Iterator[Converted]:
    """The graph in each format, with its one output for these images."""
    for name in names:
        saved = formats.convert(name, graph, precision)
        runner = formats.start(name, saved)
        maps = [maps for outputs in run_each(runner, (images,)) for maps in outputs.values()]
        yield Converted(name, saved, runner, np.concatenate(maps))
