"""Which tensors are INT8. One scheme serves all three formats."""

from dataclasses import dataclass

import torch
from torch.fx import GraphModule, Node
from torchao.quantization.pt2e import MinMaxObserver, PerChannelMinMaxObserver
from torchao.quantization.pt2e.quantizer import (
    QuantizationAnnotation,
    QuantizationSpec,
    Quantizer,
    SharedQuantizationSpec,
)

from sonoedge_export.compress.gating import gating, is_gate_map
from sonoedge_export.compress.layers import aten, averages_a_map, find_layers, fused_end, is_map

TINY_SCALE = 2**-20
ACTIVATION = QuantizationSpec(torch.int8, MinMaxObserver.with_args(eps=TINY_SCALE), -128, 127, torch.per_tensor_affine)
WEIGHT = QuantizationSpec(
    torch.int8, PerChannelMinMaxObserver.with_args(eps=TINY_SCALE), -127, 127, torch.per_channel_symmetric, 0
)

JOINS = (aten.add.Tensor, aten.add_.Tensor, aten.cat.default)
# These only move or pick values, so they keep their input's scale.
MOVES = (aten.max_pool2d.default, aten.flatten.using_ints, aten.view.default, aten.reshape.default, aten.pad.default)


@dataclass(frozen=True)
class Exemptions:
    """Layers by name. Computing in float costs time; storing the weights in float costs bytes as well."""

    computed_in_float: frozenset[str] = frozenset()
    stored_in_float: frozenset[str] = frozenset()  # these are computed in float too


NO_EXEMPTIONS = Exemptions()
Annotations = dict[Node, QuantizationAnnotation]


class Int8Quantizer(Quantizer):  # type: ignore[misc]
    """Weights are symmetric by channel; activations have one scale and zero point each."""

    def __init__(self, exemptions: Exemptions) -> None:
        super().__init__()
        self.exemptions = exemptions

    def annotate(self, model: GraphModule) -> GraphModule:
        for node, annotation in _annotations(model, self.exemptions).items():
            node.meta["quantization_annotation"] = annotation
        return model

    def validate(self, model: GraphModule) -> None:
        """Nothing to do: the gate checks the saved files."""


def int8_activations(graph: GraphModule, exemptions: Exemptions = NO_EXEMPTIONS) -> dict[Node, bool]:
    """Each activation that is rounded, and whether it is written so, rather than rounded for its readers."""
    activations: dict[Node, bool] = {}
    for node, annotation in _annotations(graph, exemptions).items():
        for source, spec in annotation.input_qspec_map.items():
            if spec is ACTIVATION:
                activations.setdefault(source, False)
        if annotation.output_qspec is not None:
            activations[node] = True
    return activations


def _annotations(graph: GraphModule, exemptions: Exemptions) -> Annotations:
    every = {layer.node: layer for layer in find_layers(graph)}
    layers = {node: layer for node, layer in every.items() if layer.name not in exemptions.stored_in_float}
    annotations: Annotations = {}

    def in_int8(node: Node) -> bool:
        return node in annotations and annotations[node].output_qspec is not None

    def keeps_int8(node: Node) -> bool:
        """Gating and pooling between layers. In float, they would take longer than the layers do."""
        if gating(node):
            return all(map(in_int8, filter(is_map, node.all_input_nodes)))
        pools_for_layers = averages_a_map(node) and node.users.keys() <= every.keys()
        return (is_gate_map(node) or pools_for_layers) and in_int8(node.all_input_nodes[0])

    for node in graph.graph.nodes:
        inputs = node.all_input_nodes
        follows_int8 = bool(inputs) and all(map(in_int8, inputs))
        if node in layers and layers[node].name in exemptions.computed_in_float:
            annotations[node] = _annotation({layers[node].weight: WEIGHT}, None)
        elif node in layers:
            annotations |= _in_int8(node, {node.args[0]: ACTIVATION, layers[node].weight: WEIGHT})
        elif node.target in JOINS and follows_int8 and len(inputs) > 1:
            annotations |= _in_int8(node, dict.fromkeys(inputs, ACTIVATION))
        elif node in annotations:  # a ReLU that is fused into the step before
            continue
        elif keeps_int8(node):
            annotations |= _in_int8(node, dict.fromkeys(inputs, ACTIVATION))
        elif node.target in MOVES and follows_int8:
            annotations[node] = _annotation({inputs[0]: ACTIVATION}, SharedQuantizationSpec((inputs[0], node)))
    return annotations


def _in_int8(node: Node, inputs: dict[Node, QuantizationSpec]) -> Annotations:
    """Quantize after the ReLU if one follows, so that runtimes fuse it and no level is spent below zero."""
    end = fused_end(node)
    if end is node:
        return {node: _annotation(inputs, ACTIVATION)}
    return {node: _annotation(inputs, None), end: _annotation({}, ACTIVATION)}


def _annotation(inputs: dict[Node, QuantizationSpec], output: object) -> QuantizationAnnotation:
    return QuantizationAnnotation(inputs, output, _annotated=True)
