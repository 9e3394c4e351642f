"""Maps that are multiplied by a gate from 0 to 1, as in hard-swish, SiLU and squeeze-and-excitation.

A phone network's channels differ a hundredfold in size, and hard-swish and SiLU stop `equalise` from evening them out.
So each becomes `x * gate(depthwise(x))`. The product is linear in `x`, the depthwise weights undo any channel's scale
on the way to the gate, and every runtime has an integer kernel for each step.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.fx import GraphModule, Node

from sonoedge_export.compress.layers import (
    GATE_LAYER,
    PLAIN,
    Layer,
    add_constant,
    add_step,
    aten,
    has_stored_weights,
    is_map,
    shape_of,
    stored,
)

HARD_SWISHES = (aten.hardswish.default, aten.hardswish_.default)
SILUS = (aten.silu.default, aten.silu_.default)
SIGMOIDS = (aten.sigmoid.default, aten.sigmoid_.default)
HARD_SIGMOIDS = (aten.hardsigmoid.default, aten.hardsigmoid_.default)
# Beyond these inputs a gate is 0 or 1, to within half of an INT8 level, even once they are rounded.
SATURATION = dict.fromkeys(SIGMOIDS, 6.5) | dict.fromkeys(HARD_SIGMOIDS, 3.15)


@torch.no_grad()
def split_activations(graph: GraphModule) -> None:
    """Rewrite in place, with the same results. Batch normalisation must be folded already."""
    for node in list(graph.graph.nodes):
        if node.target in (*HARD_SWISHES, *SILUS) and is_map(node):
            writer = node.args[0]
            if has_stored_weights(writer) and len(writer.users) == 1:
                _split(graph, node, writer)
    graph.recompile()


def _split(graph: GraphModule, activation: Node, writer: Node) -> None:
    """Hard-swish is `x / 6 * relu6(x + 3)`, and runtimes fuse that ReLU into its layer."""
    divisor, shift, squash = (6.0, 3.0, aten.relu6) if activation.target in HARD_SWISHES else (1.0, 0.0, aten.sigmoid)
    for source in writer.all_input_nodes[1:]:
        stored(graph, str(source.target)).div_(divisor)
    channels, name = shape_of(writer)[1], activation.name
    with graph.graph.inserting_before(activation):
        weight = add_constant(graph, f"{name}_{GATE_LAYER}", torch.full((channels, 1, 1, 1), divisor), writer)
        bias = add_constant(graph, f"{name}_gate_bias", torch.full((channels,), shift), writer)
        unscaled = add_step(graph, aten.conv2d.default, writer, weight, bias, *PLAIN, channels)
        gate = add_step(graph, squash.default, unscaled)
        activation.replace_all_uses_with(add_step(graph, aten.mul.Tensor, writer, gate))
    graph.graph.erase_node(activation)


class Gating(NamedTuple):
    values: Node  # a map
    gate: Node  # another map, or in squeeze-and-excitation one number for each channel


def gating(node: Any) -> Gating | None:
    """What this step multiplies, if it multiplies a map by a gate."""
    if node.target is aten.mul.Tensor and len(node.all_input_nodes) == 2 and is_map(node):
        for values, gate in (node.args, node.args[::-1]):
            if _squashes(gate) and not _squashes(values) and shape_of(values) == shape_of(node):
                return Gating(values, gate)
    return None


def is_gate_map(node: Node) -> bool:
    return _squashes(node) and is_map(node) and all(map(gating, node.users))


def _squashes(node: Any) -> bool:
    if node.target is aten.mul.Tensor:  # as `equalise` leaves it
        return getattr(node.args[1], "op", "") == "get_attr" and node.args[0].target in SATURATION
    return node.target in SATURATION or (node.target is aten.relu6.default and _is_gate_layer(node.args[0]))


def _is_gate_layer(node: Node) -> bool:
    return has_stored_weights(node) and Layer(node).is_gate


def saturates(node: Node) -> bool:
    """Whether it is read by a gate, whose gradient is blind to a saturated value that is clipped too far."""
    return any(reader.target in SATURATION or _is_gate_layer(reader) for reader in node.users)


def without_saturated(graph: GraphModule, node: Node, values: Tensor) -> Tensor:
    """Clipped where their readers cannot tell, so that no level is spent there."""
    readers: list[Any] = list(node.users)
    if len(readers) == 1 and (limit := SATURATION.get(readers[0].target)):
        return values.clamp(-limit, limit)
    if layer := next(filter(_is_gate_layer, readers), None):
        limit = SATURATION.get(next(iter(layer.users)).target, SATURATION[aten.hardsigmoid.default])
        return values.maximum(-limit / stored(graph, Layer(layer).name).view(-1, 1, 1))
    return values
