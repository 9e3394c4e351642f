"""Static INT8, done once in PyTorch for all three formats."""

import copy
from typing import Any

import torch
from numpy.typing import NDArray
from torch.fx import GraphModule
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

from sonoedge_export.compress.annotate import NO_EXEMPTIONS, Exemptions, Int8Quantizer
from sonoedge_export.compress.equalise import equalise
from sonoedge_export.compress.gating import split_activations
from sonoedge_export.compress.layers import (
    examples,
    find_layers,
    replace_stored,
    sharing_weights,
    stored,
    unshare_weights,
)
from sonoedge_export.compress.norms import fold_layer_norms
from sonoedge_export.compress.ranges import Extremes, choose_ranges, widen_ranges
from sonoedge_export.compress.rounding import round_weights


class Quantization:
    """Rounds a graph's weights and chooses its ranges once, then builds it with any of its layers exempt."""

    def __init__(self, graph: GraphModule, *samples: NDArray[Any]) -> None:
        graph = copy.deepcopy(graph)
        unshare_weights(graph)
        # With nothing to quantize, preparing only folds batch normalisation into the convolutions.
        everything = frozenset(layer.name for layer in find_layers(graph))
        self.folded = prepare_pt2e(graph, Int8Quantizer(Exemptions(everything, everything))).requires_grad_(False)
        fold_layer_norms(self.folded)
        split_activations(self.folded)
        self.images = examples(samples)
        equalise(self.folded, self.images)
        extremes = Extremes(self.folded)
        self.rounded = round_weights(self.folded, self.images, extremes.see)
        self.ranges = choose_ranges(extremes, self.images)

    def widened(self, factor: float) -> "Quantization":
        """A copy that clips less, and rounds more coarsely."""
        wider = copy.copy(self)
        wider.ranges = widen_ranges(self.folded, self.ranges, factor)
        return wider

    @torch.no_grad()
    def build(self, exemptions: Exemptions = NO_EXEMPTIONS) -> GraphModule:
        """The graph, with quantize and dequantize steps around its weights and activations."""
        graph = sharing_weights(self.folded)
        for layer in self.rounded.keys() - exemptions.stored_in_float:
            for name, tensor in self.rounded[layer].items():
                replace_stored(graph, name, tensor)
        twins = zip(graph.graph.nodes, self.folded.graph.nodes, strict=True)
        ranges = {twin: self.ranges[node] for twin, node in twins if node in self.ranges}
        observed = prepare_pt2e(graph, Int8Quantizer(exemptions))
        for node in observed.graph.find_nodes(op="call_module"):  # a traced graph's only modules are its observers
            source = node.args[0]
            while source.op == "call_module":
                source = source.args[0]
            observed.get_submodule(node.target)(ranges[source] if source in ranges else stored(graph, source.target))
        converted: GraphModule = convert_pt2e(observed, fold_quantize=False)
        return converted
