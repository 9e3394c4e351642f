"""Static INT8, done once in PyTorch for all three formats."""

import copy
from collections import defaultdict
from collections.abc import Collection
from typing import Any

import torch
from torch import Tensor
from torch.fx import GraphModule, Interpreter, Node
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

from sonoedge.arrays import Pixels
from sonoedge.backends import LOGITS
from sonoedge_export.compress.annotate import Int8Quantizer
from sonoedge_export.compress.equalise import equalise
from sonoedge_export.compress.layers import WEIGHTED, find_layers, stored, unshare_weights
from sonoedge_export.compress.rounding import round_weights
from sonoedge_export.console import track

EQUALISING_IMAGES = 64
SENSITIVITY_IMAGES = 24


class Quantization:
    """Rounds a graph's weights once, then builds it with any of its layers left in float."""

    def __init__(self, graph: GraphModule, samples: Pixels) -> None:
        graph = copy.deepcopy(graph)
        unshare_weights(graph)
        # With nothing to quantize, preparing only folds batch normalisation into the convolutions.
        everything = [layer.name for layer in find_layers(graph)]
        self.folded = prepare_pt2e(graph, Int8Quantizer(keep_float=everything))
        self.images = torch.from_numpy(samples).float().chunk(len(samples))
        equalise(self.folded, self.images[:EQUALISING_IMAGES])
        self.rounded = round_weights(self.folded, self.images)

    def build(self, keep_float: Collection[str] = ()) -> GraphModule:
        """The graph, with quantize and dequantize steps around its weights and activations."""
        converted: GraphModule = convert_pt2e(self._observe(keep_float, len(self.images)), fold_quantize=False)
        return converted

    def float_share(self, keep_float: Collection[str]) -> float:
        sizes = {name: tensors[name].numel() for name, tensors in self.rounded.items()}
        return sum(sizes[name] for name in keep_float) / sum(sizes.values())

    def rank_layers(self) -> list[str]:
        """Name the layers, first the one whose rounding moves the logits most.

        A rounding error's effect is about its product with the gradient, so one backward pass rates them all.
        """
        observed = self._observe((), SENSITIVITY_IMAGES)
        harm: dict[Node, float] = defaultdict(float)
        for image in track(self.images[:SENSITIVITY_IMAGES], "Finding sensitive layers"):
            run = _RoundingErrors(observed, self.folded)
            logits = run.run(image)[LOGITS]
            margin = (logits[..., logits.mean(1).argmax()] - logits.mean(-1)).sum()
            gradients = torch.autograd.grad(margin, list(run.probes.values()), materialize_grads=True)
            for node, gradient in zip(run.probes, gradients, strict=True):
                harm[node] += float(gradient) ** 2

        def total(node: Node) -> float:
            after = [*node.users, *(later for user in node.users for later in user.users if user not in harm)]
            return sum(harm.get(neighbour, 0.0) for neighbour in [*node.all_input_nodes, *after])

        layers = [node for node in observed.graph.nodes if node.target in WEIGHTED and node.args[1] in harm]
        return [str(node.args[1].args[0].target) for node in sorted(layers, key=total, reverse=True)]

    @torch.no_grad()
    def _observe(self, keep_float: Collection[str], images: int) -> GraphModule:
        graph = copy.deepcopy(self.folded)
        for layer, tensors in self.rounded.items():
            for name, tensor in tensors.items() if layer not in keep_float else ():
                stored(graph, name).copy_(tensor)
        observed: GraphModule = prepare_pt2e(graph, Int8Quantizer(keep_float))
        for image in track(self.images[:images], "Measuring ranges"):
            observed(image)
        return observed


class _RoundingErrors(Interpreter):
    """Adds each rounding error times a zero, whose gradient is then that error's effect."""

    def __init__(self, graph: GraphModule, unrounded: GraphModule) -> None:
        super().__init__(graph)
        self.unrounded = unrounded
        self.probes: dict[Node, Tensor] = {}

    def run_node(self, node: Any) -> Any:
        if node.op != "call_module":  # the only modules in a traced graph are its observers
            return super().run_node(node)
        source, values = node.args[0], self.env[node.args[0]]
        if source.op == "get_attr":
            error = values - stored(self.unrounded, source.target)
        else:
            observer: Any = self.module.get_submodule(node.target)
            scale, _ = observer.calculate_qparams()
            error = (values / scale).round() * scale - values
        self.probes[node] = torch.zeros((), requires_grad=True)
        return values + self.probes[node] * error.detach()
