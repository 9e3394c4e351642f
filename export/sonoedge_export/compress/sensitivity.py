"""Which layers to exempt from INT8, so as to remove the most error for the least time and size.

A rounding error's effect is about its product with the gradient, so one backward pass rates them all.
Harm is that effect squared, which makes the harms of separate tensors add up.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from torch.fx import Node

from sonoedge_export.compress.annotate import Exemptions, int8_activations
from sonoedge_export.compress.gating import gating, without_saturated
from sonoedge_export.compress.gradients import with_gradients
from sonoedge_export.compress.layers import Layer, find_layers, is_map, shape_of, stored
from sonoedge_export.compress.quantize import Quantization
from sonoedge_export.compress.ranges import rounding_errors
from sonoedge_export.console import track

IMAGES = 24
DELICATE = 4  # times the mean harm of a weight
OUTPUT_COST = 4  # in multiply-adds, of passing one number on in float
# Shares of the weights. At four bytes, with the rest at one, they make 31% and 40% of the FP32 size.
STORED_IN_FLOAT, MAX_STORED_IN_FLOAT = 0.08, 0.2


class Sensitivity:
    def __init__(self, quantization: Quantization) -> None:
        self.graph = graph = quantization.folded
        self.layers = {layer.node: layer.name for layer in find_layers(graph)}
        self.sizes = {name: stored(graph, name).numel() for name in self.layers.values()}
        self.costs = {
            name: Layer(node).multiply_adds + OUTPUT_COST * math.prod(shape_of(node))
            for node, name in self.layers.items()
        }
        self.rounders = defaultdict[Node, set[str]](set)
        self.rounders |= {node: self._rounders(node, written) for node, written in int8_activations(graph).items()}
        self.activation_harm: dict[Node, float] = defaultdict(float)
        self.weight_harm: dict[str, float] = defaultdict(float)
        for image in track(quantization.images[:IMAGES], "Finding sensitive layers"):
            self._measure(quantization, image)

    def harm(self, exemptions: Exemptions) -> float:
        """What is left with these exemptions."""
        activations = sum(self.activation_harm[node] for node in int8_activations(self.graph, exemptions))
        return activations + sum(self.weight_harm[name] for name in self.sizes.keys() - exemptions.stored_in_float)

    def exempt(self, allowed_harm: float, stored_share: float = STORED_IN_FLOAT) -> Exemptions:
        """By harm per multiply-add. With no harm allowed, every layer computes in float."""
        ranked = sorted(self.sizes, key=lambda name: self.weight_harm[name] / self.sizes[name], reverse=True)
        worst_weights = self._worst_weights(ranked, allowed_harm / 2, stored_share)
        computed = set(worst_weights if allowed_harm else self.sizes)
        # Once a layer computes in float, exact weights cost it no time. These repay their bytes.
        typical = sum(self.weight_harm.values()) / sum(self.sizes.values())
        delicate = [name for name in ranked if self.weight_harm[name] > DELICATE * typical * self.sizes[name]]

        def worth(node: Node) -> float:
            return self.activation_harm[node] / max(sum(self.costs[name] for name in self.rounders[node] - computed), 1)

        while True:
            wished = dict.fromkeys([*worst_weights, *(name for name in delicate if name in computed)])
            exemptions = Exemptions(frozenset(computed), self._worst_weights(wished, -1, stored_share))
            rounded = [node for node in int8_activations(self.graph, exemptions) if self.rounders[node] - computed]
            # Only half of the way at once, since each layer takes more tensors with it than the one it was chosen for.
            wanted = (self.harm(exemptions) - allowed_harm) / 2
            if not rounded or wanted <= 0:
                return exemptions
            while wanted > 0 and rounded:
                rounded.remove(worst := max(rounded, key=worth))
                computed |= self.rounders[worst]
                wanted -= self.activation_harm[worst]

    def describe(self, exemptions: Exemptions) -> str:
        share = sum(self.sizes[name] for name in exemptions.stored_in_float) / sum(self.sizes.values())
        own = {name for node, name in self.layers.items() if not Layer(node).is_gate}
        return (
            f"{len(exemptions.computed_in_float & own)} of {len(own)} layers compute in float, "
            f"and {share:.1%} of the weights are stored in float."
        )

    def _worst_weights(self, ranked: Iterable[str], allowed_harm: float, share: float) -> frozenset[str]:
        """The first of these that fit in that share of the weights, until little enough harm is left."""
        chosen = set()
        harm, room = sum(self.weight_harm.values()), share * sum(self.sizes.values())
        for name in ranked:
            if harm > allowed_harm and self.sizes[name] <= room:
                chosen.add(name)
                harm, room = harm - self.weight_harm[name], room - self.sizes[name]
        return frozenset(chosen)

    def _rounders(self, node: Node, written_in_int8: bool) -> set[str]:
        """The layers that must compute in float for this tensor not to be rounded."""
        readers = (user for user in node.users if user in self.layers or (gating(user) and not written_in_int8))
        return {self.layers[self._writer(each)] for each in (*readers, *[node] * written_in_int8)}

    def _writer(self, node: Node) -> Node:
        """The last layer on the way to an INT8 tensor. With that in float, so are the sums and pools after it."""
        while node not in self.layers:
            node = max(node.all_input_nodes, key=lambda source: (is_map(source), source))
        return node

    def _measure(self, quantization: Quantization, image: Any) -> None:
        replaced = {
            source: (name, quantization.rounded[name][str(source.target)])
            for layer, name in self.layers.items()
            for source in layer.all_input_nodes
            if source.op == "get_attr" and source.target in quantization.rounded[name]
        }
        effects: dict[str, float] = defaultdict(float)  # a corrected bias offsets some of its weights' error
        for node, (values, gradient) in with_gradients(self.graph, image, {*quantization.ranges, *replaced}).items():
            if node in replaced:
                name, rounded = replaced[node]
                effects[name] += float(((rounded - values) * gradient).sum())
            elif quantization.ranges[node].diff() > 0:
                errors = rounding_errors(
                    without_saturated(self.graph, node, values).flatten(), quantization.ranges[node][None]
                )
                self.activation_harm[node] += float(errors @ gradient.flatten()) ** 2
        for name, effect in effects.items():
            self.weight_harm[name] += effect**2
