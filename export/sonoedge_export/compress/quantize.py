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
from sonoedge_export.compress.annotate import Int8Quantizer
from sonoedge_export.compress.layers import WEIGHTED, aten, find_layers, stored
from sonoedge_export.console import track

SENSITIVITY_IMAGES = 24


def quantize(graph: GraphModule, samples: Pixels, keep_float: Collection[str] = ()) -> GraphModule:
    """Return `graph` with quantize and dequantize steps around its weights and activations."""
    observed, mean_inputs = _observe(graph, samples, keep_float)
    for node, mean_input in mean_inputs.items():
        _correct_bias(observed, node, mean_input)
    converted: GraphModule = convert_pt2e(observed, fold_quantize=False)
    return converted


def rank_layers(graph: GraphModule, samples: Pixels) -> list[str]:
    """Name the layers, first the one whose rounding moves the probabilities most.

    A rounding error's effect is about its product with the gradient, so one backward pass rates them all.
    """
    observed, _ = _observe(graph, samples, ())
    harm: dict[Node, float] = defaultdict(float)
    for image in track(_each(samples[:SENSITIVITY_IMAGES]), "Finding sensitive layers"):
        run = _RoundingErrors(observed)
        logits, _ = run.run(image)
        top = logits.log_softmax(-1).mean(1).argmax()
        margin = (logits[..., top] - logits.mean(-1)).sum()
        gradients = torch.autograd.grad(margin, list(run.probes.values()), materialize_grads=True)
        for node, gradient in zip(run.probes, gradients, strict=True):
            harm[node] += float(gradient) ** 2

    def total(node: Node) -> float:
        after = [*node.users, *(later for user in node.users for later in user.users if user not in harm)]
        return sum(harm.get(neighbour, 0.0) for neighbour in [*node.all_input_nodes, *after])

    layers = [node for node in observed.graph.nodes if _is_quantized_layer(node)]
    return [str(node.args[1].args[0].target) for node in sorted(layers, key=total, reverse=True)]


def float_share(graph: GraphModule, keep_float: Collection[str]) -> float:
    sizes = {layer.name: stored(graph, layer.weight).numel() for layer in find_layers(graph)}
    return sum(sizes[name] for name in keep_float) / (sum(sizes.values()) or 1)


def _each(samples: Pixels) -> tuple[Tensor, ...]:
    return torch.from_numpy(samples).float().chunk(len(samples))


def _is_quantized_layer(node: Any) -> bool:
    return node.target in WEIGHTED and node.args[1].op == "call_module"


@torch.no_grad()
def _observe(
    graph: GraphModule, samples: Pixels, keep_float: Collection[str]
) -> tuple[GraphModule, dict[Node, Tensor]]:
    observed = prepare_pt2e(copy.deepcopy(graph), Int8Quantizer(keep_float))
    run = _InputSums(observed)
    for image in track(_each(samples), "Measuring ranges"):
        run.run(image)
    return observed, {node: total / len(samples) for node, total in run.sums.items()}


@torch.no_grad()
def _correct_bias(graph: GraphModule, node: Any, mean_input: Tensor) -> None:
    """Rounded weights shift each channel's mean output; take that shift out of the bias."""
    if len(node.args) < 3 or node.args[2] is None or len(node.args[2].users) > 1:
        return
    observer = graph.get_submodule(node.args[1].target)
    weight = stored(graph, node.args[1].args[0])
    shift = node.target(mean_input, _rounded(weight, observer) - weight, None, *node.args[3:], **node.kwargs)
    by_channel = shift.movedim(-1 if node.target is aten.linear.default else 1, 0).flatten(1)
    stored(graph, node.args[2]).sub_(by_channel.mean(1))


def _rounded(values: Tensor, observer: Any) -> Tensor:
    scale, zero = (number.view(-1, *[1] * (values.ndim - 1)) for number in observer.calculate_qparams())
    levels: Tensor = ((values / scale).round() + zero).clamp(observer.quant_min, observer.quant_max)
    return (levels - zero) * scale  # type: ignore[no-any-return]


class _InputSums(Interpreter):
    """Feeds the observers, and adds up each layer's input."""

    def __init__(self, graph: GraphModule) -> None:
        super().__init__(graph)
        self.sums: dict[Node, Tensor] = {}

    def run_node(self, node: Any) -> Any:
        if _is_quantized_layer(node):
            self.sums[node] = self.sums.get(node, 0) + self.env[node.args[0]]
        elif _observes_weight(node) and next(iter(node.users)) in self.sums:
            return self.env[node.args[0]]  # weights do not change, so once is enough
        return super().run_node(node)


class _RoundingErrors(Interpreter):
    """Adds each rounding error times a zero, whose gradient is then that error's effect."""

    def __init__(self, graph: GraphModule) -> None:
        super().__init__(graph)
        self.probes: dict[Node, Tensor] = {}

    def run_node(self, node: Any) -> Any:
        if node.op != "call_module":
            return super().run_node(node)
        observer, values = self.module.get_submodule(node.target), self.env[node.args[0]]
        self.probes[node] = torch.zeros((), requires_grad=True)
        return values + self.probes[node] * (_rounded(values, observer) - values).detach()


def _observes_weight(node: Any) -> bool:
    return bool(node.op == "call_module" and node.args[0].op == "get_attr")
