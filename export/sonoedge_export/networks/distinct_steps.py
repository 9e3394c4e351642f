"""A traced graph cut down to one step of each kind, on which a converter shows in seconds whether it knows them all."""

from collections.abc import Hashable
from typing import Any

import torch
from torch import Tensor
from torch.fx import GraphModule, Node
from torch.fx.node import map_arg

aten = torch.ops.aten
LAYERS = (aten.conv2d.default, aten.conv2d.padding, aten.linear.default)


def keep_distinct_steps(module: GraphModule) -> None:
    """Each step reads the earliest map of the right shape, so repeated blocks drop out. The outputs mean nothing."""
    graph = module.graph
    stand_ins: dict[Node, Node] = {}
    earliest: dict[Hashable, Node] = {}
    kinds: dict[str, Node] = {}
    # Steps before the first layer are left alone: one that works in place must not come to write into the image.
    after_a_layer: set[Node] = set()
    for node in graph.nodes:
        if node.target not in LAYERS and after_a_layer.isdisjoint(node.all_input_nodes):
            continue
        after_a_layer.add(node)
        node.args, node.kwargs = map_arg((node.args, node.kwargs), lambda each: stand_ins.get(each, each))
        if node.op == "call_function" and _is_float(value := node.meta.get("val")):
            stand_ins[node] = earliest.setdefault((value.shape, value.stride(), value.dtype), node)
            kinds.setdefault(_kind(node), node)
    output: Any = graph.output_node()
    first, *others = output.args[0]
    with graph.inserting_before(output):
        for node in kinds.values():  # or else a converter would skip it as unused
            first = graph.call_function(aten.add.Tensor, (first, graph.call_function(aten.mean.default, (node,))))
    output.args = ((first, *others),)
    # Not `eliminate_dead_code`, which keeps every step that works in place.
    for node in reversed(graph.nodes):
        if not node.users and (node.op == "get_attr" or (node.op == "call_function" and node in after_a_layer)):
            graph.erase_node(node)
    module.recompile()


def _kind(node: Node) -> str:
    def described(source: Any) -> Any:
        value = source.meta.get("val")
        return value.ndim if _is_float(value) else str(source.target)

    # Whether a converter can do a pooling or a resize depends on the sizes too.
    sized = any(word in str(node.target) for word in ("pool", "upsample"))
    sizes = [each.meta["val"].shape for each in node.all_input_nodes[:1]] if sized else None
    return repr((node.target, map_arg((node.args, node.kwargs), described), sizes))


def _is_float(value: Any) -> bool:
    return isinstance(value, Tensor) and value.is_floating_point()
