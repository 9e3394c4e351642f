"""Which tensors are INT8. One scheme serves all three formats."""

from collections.abc import Collection

import torch
from torch.fx import GraphModule, Node
from torchao.quantization.pt2e import MinMaxObserver, PerChannelMinMaxObserver
from torchao.quantization.pt2e.quantizer import (
    QuantizationAnnotation,
    QuantizationSpec,
    Quantizer,
    SharedQuantizationSpec,
)

from sonoedge_export.compress.layers import aten, find_layers

TINY_SCALE = 2**-20
ACTIVATION = QuantizationSpec(torch.int8, MinMaxObserver.with_args(eps=TINY_SCALE), -128, 127, torch.per_tensor_affine)
WEIGHT = QuantizationSpec(
    torch.int8, PerChannelMinMaxObserver.with_args(eps=TINY_SCALE), -127, 127, torch.per_channel_symmetric, 0
)

RELUS = (aten.relu.default, aten.relu_.default, aten.relu6.default, aten.relu6_.default)
CLAMPS = (aten.hardtanh.default, aten.hardtanh_.default)
JOINS = (aten.add.Tensor, aten.add_.Tensor, aten.cat.default)
# These only move or pick values, so they keep their input's scale.
MOVES = (aten.max_pool2d.default, aten.flatten.using_ints, aten.view.default, aten.reshape.default, aten.pad.default)


class Int8Quantizer(Quantizer):  # type: ignore[misc]
    """Weights are symmetric by channel; activations span their true minimum to maximum."""

    def __init__(self, keep_float: Collection[str]) -> None:
        super().__init__()
        self.keep_float = keep_float

    def annotate(self, model: GraphModule) -> GraphModule:
        layers = {layer.node: layer for layer in find_layers(model) if layer.name not in self.keep_float}
        quantized: set[Node] = set()
        for node in model.graph.nodes:
            inputs = node.all_input_nodes
            follows_int8 = bool(inputs) and quantized.issuperset(inputs)
            if node in layers:
                quantized.add(_mark(node, {node.args[0]: ACTIVATION, layers[node].weight: WEIGHT}))
            elif node.target in JOINS and follows_int8 and len(inputs) > 1:
                quantized.add(_mark(node, dict.fromkeys(inputs, ACTIVATION)))
            elif node.target in MOVES and follows_int8:
                shared = SharedQuantizationSpec((inputs[0], node))
                _annotate(node, {inputs[0]: ACTIVATION}, shared)
                quantized.add(node)
        return model

    def validate(self, model: GraphModule) -> None:
        """Nothing to do: the gate checks the saved files."""


def _mark(node: Node, inputs: dict[Node, QuantizationSpec]) -> Node:
    """Quantize after the ReLU if one follows, so that runtimes fuse it and no level is spent below zero."""
    follower = next(iter(node.users))
    is_relu = follower.target in RELUS or (follower.target in CLAMPS and follower.args[1:] == (0, 6))
    if len(node.users) == 1 and is_relu:
        _annotate(node, inputs, None)
        _annotate(follower, {}, ACTIVATION)
        return follower
    _annotate(node, inputs, ACTIVATION)
    return node


def _annotate(node: Node, inputs: dict[Node, QuantizationSpec], output: object) -> None:
    node.meta["quantization_annotation"] = QuantizationAnnotation(inputs, output, _annotated=True)
