"""Which layers to exempt from INT8, so as to remove the most error for the least time and size.

A rounding error's effect is about its product with the gradient, so one backward pass rates them all.
Harm is that effect squared, which makes the harms of separate tensors add up.
"""

from collections import defaultdict
from typing import Any

from torch.fx import Node

from sonoedge_export.compress.annotate import Exemptions, int8_activations
from sonoedge_export.compress.gradients import with_gradients
from sonoedge_export.compress.layers import find_layers, stored
from sonoedge_export.compress.quantize import Quantization
from sonoedge_export.compress.ranges import rounding_errors
from sonoedge_export.console import track

IMAGES = 24
# A fifth at four bytes and the rest at one make 40% of the FP32 size. Scales and the graph take some of the rest.
MAX_STORED_IN_FLOAT = 0.2


class Sensitivity:
    def __init__(self, quantization: Quantization) -> None:
        self.graph = graph = quantization.folded
        self.layers = {layer.node: layer.name for layer in find_layers(graph)}
        self.sizes = {name: stored(graph, name).numel() for name in self.layers.values()}
        self.activation_harm: dict[Node, float] = defaultdict(float)
        self.weight_harm: dict[str, float] = defaultdict(float)
        for image in track(quantization.images[:IMAGES], "Finding sensitive layers"):
            self._measure(quantization, image)

    def harm(self, exemptions: Exemptions) -> float:
        """What is left with these exemptions."""
        activations = sum(self.activation_harm[node] for node in int8_activations(self.graph, exemptions))
        return activations + sum(self.weight_harm[name] for name in self.sizes.keys() - exemptions.stored_in_float)

    def exempt(self, allowed_harm: float) -> Exemptions:
        """With no harm allowed, every layer computes in float, and the file is still under half its FP32 size."""
        stored_in_float = self._worst_weights(allowed_harm / 2)
        computed = set(stored_in_float if allowed_harm else self.sizes)
        written_in_int8 = int8_activations(self.graph)
        exemptions = Exemptions(frozenset(computed), stored_in_float)
        for node in sorted(self.activation_harm, key=self.activation_harm.__getitem__, reverse=True):
            touching = [*node.users, self._writer(node) if written_in_int8[node] else None]
            names = {self.layers[each] for each in touching if each in self.layers}
            if not names <= computed:
                if self.harm(exemptions) <= allowed_harm:
                    break
                computed |= names
                exemptions = Exemptions(frozenset(computed), stored_in_float)
        return exemptions

    def describe(self, exemptions: Exemptions) -> str:
        share = sum(self.sizes[name] for name in exemptions.stored_in_float) / sum(self.sizes.values())
        return (
            f"{len(exemptions.computed_in_float)} of {len(self.sizes)} layers compute in float, "
            f"and {share:.1%} of the weights are stored in float."
        )

    def _worst_weights(self, allowed_harm: float) -> frozenset[str]:
        """By harm per byte."""
        chosen = set()
        harm, room = sum(self.weight_harm.values()), MAX_STORED_IN_FLOAT * sum(self.sizes.values())
        for name in sorted(self.sizes, key=lambda name: self.weight_harm[name] / self.sizes[name], reverse=True):
            if harm > allowed_harm and self.sizes[name] <= room:
                chosen.add(name)
                harm, room = harm - self.weight_harm[name], room - self.sizes[name]
        return frozenset(chosen)

    def _writer(self, node: Node) -> Node:
        """The last layer on the way to an INT8 tensor. With that in float, so are the sums and pools after it."""
        while node not in self.layers:
            node = max(node.all_input_nodes)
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
                errors = rounding_errors(values.flatten(), quantization.ranges[node][None])
                self.activation_harm[node] += float(errors @ gradient.flatten()) ** 2
        for name, effect in effects.items():
            self.weight_harm[name] += effect**2
