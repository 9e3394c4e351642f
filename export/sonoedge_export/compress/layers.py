"""The convolutions and linear layers of a traced graph."""

from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from typing import Any

import torch
from torch import Tensor, nn
from torch.fx import GraphModule, Node

aten = torch.ops.aten
WEIGHTED = (aten.conv2d.default, aten.conv2d.padding, aten.linear.default)


@dataclass(frozen=True)
class Layer:
    node: Node
    weight: Node

    @property
    def name(self) -> str:
        return str(self.weight.target)

    @cached_property
    def arguments(self) -> dict[str, Any]:
        """By name, with the defaults filled in."""
        named: Any = self.node.normalized_arguments(nn.Module(), normalize_to_only_use_kwargs=True)
        return dict(named.kwargs)


def trace(module: nn.Module, image: Tensor) -> GraphModule:
    traced: GraphModule = torch.export.export(module, (image,)).module(check_guards=False)
    return traced


def find_layers(graph: GraphModule) -> list[Layer]:
    """Every layer with stored weights that feeds another. The last ones are tiny, and best left in float."""
    layers = []
    feeds_a_layer: set[Node] = set()
    for node in reversed(graph.graph.nodes):
        if node.target in WEIGHTED or node in feeds_a_layer:
            feeds_a_layer.update(node.all_input_nodes)
        if node.target in WEIGHTED and node in feeds_a_layer and node.args[1].op == "get_attr":
            layers.append(Layer(node, node.args[1]))
    return layers[::-1]


def stored(graph: GraphModule, name: str) -> Tensor:
    tensor: Tensor = attrgetter(name)(graph)
    return tensor
