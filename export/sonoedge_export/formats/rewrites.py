"""Changes to a traced graph that more than one format needs. Each returns a copy."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.fx import GraphModule, Node
from torchao.quantization.pt2e.constant_fold import constant_fold

from sonoedge.manifest.tensors import CLINICAL, IMAGE, numbered
from sonoedge_export.compress.layers import (
    GATE_LAYER,
    WEIGHTED,
    Layer,
    Tapped,
    aten,
    example_inputs,
    fused_end,
    sharing_weights,
)

quantized = torch.ops.quantized_decomposed
PER_TENSOR = (quantized.quantize_per_tensor.default, quantized.dequantize_per_tensor.default)


def named_inputs(graph: GraphModule, pixels: torch.dtype = torch.uint8) -> dict[str, Tensor]:
    """An example of each input, under the name that the saved file gives it."""
    return {
        numbered(IMAGE, view) if tensor.ndim == 4 else CLINICAL: tensor.to(pixels) if tensor.ndim == 4 else tensor
        for view, tensor in enumerate(example_inputs(graph))
    }


def output_names(graph: GraphModule) -> list[str]:
    return list(Tapped(graph).run(*example_inputs(graph)))


def taking_bytes(graph: GraphModule) -> GraphModule:
    """Take uint8 pixels, and cast them inside."""
    graph = sharing_weights(graph)
    for image in graph.graph.find_nodes(op="placeholder"):
        if image.meta["val"].ndim == 4:
            readers = list(image.users)
            with graph.graph.inserting_before(min(readers)):
                cast = graph.graph.call_function(torch.ops.aten._to_copy.default, (image,), {"dtype": torch.float32})
            image.replace_all_uses_with(cast, readers.__contains__)
    graph.recompile()
    return graph


def with_integer_weights(graph: GraphModule) -> GraphModule:
    """Store weights already rounded. TFLite alone wants them in float, to round them itself."""
    graph = sharing_weights(graph)
    constant_fold(graph, lambda node: node.target is quantized.quantize_per_channel.default)
    return graph


def with_rounded_weights(graph: GraphModule, chosen: Callable[[Node], bool] = lambda layer: True) -> GraphModule:
    """Give the chosen layers their rounded weights as plain floats."""
    graph = sharing_weights(graph)
    for weights in graph.graph.find_nodes(op="call_function", target=quantized.dequantize_per_channel.default):
        if all(map(chosen, weights.users)):
            weights.replace_all_uses_with(weights.args[0].args[0])  # they are stored on the grid already
    graph.graph.eliminate_dead_code()
    graph.recompile()
    return graph


def with_plain_float_layers(graph: GraphModule) -> GraphModule:
    """Hide that the layers which compute in float have INT8 weights. Those are packed again after conversion.

    Otherwise ONNX Runtime would dequantize them on every run.
    """
    return with_rounded_weights(graph, lambda layer: not _has_integer_kernel(layer))


@torch.no_grad()
def integer_share(graph: GraphModule) -> float:
    """Of the multiply-adds in its layers and matrix products, those that have INT8 on both sides."""
    counts = {True: 0, False: 0}

    def count(node: Any, output: Any) -> None:
        if node.target in WEIGHTED and not _is_gate(node):
            counts[_has_integer_kernel(node)] += output.numel() * run.env[node.args[1]][0].numel()
        elif node.target in (aten.matmul.default, aten.bmm.default, aten.mm.default):
            counts[False] += output.numel() * run.env[node.args[0]].shape[-1]

    run = Tapped(graph, count)
    run.run(*example_inputs(graph))
    return counts[True] / max(sum(counts.values()), 1)


def ceil_mode_hint(graph: GraphModule) -> str:
    """A sentence for a failed conversion, if the graph has the pooling that converters most often get wrong."""
    pools = graph.graph.find_nodes(op="call_function", target=aten.avg_pool2d.default)
    found = any(Layer(pool).arguments["ceil_mode"] for pool in pools)
    return " It has average pooling with ceil_mode=True, which converters get wrong: pad the map instead." * found


def _is_gate(layer: Any) -> bool:
    """Quantizing added it, so it is none of the network's own work."""
    weight = layer.args[1]
    while weight.op == "call_function" and weight.all_input_nodes:
        weight = weight.all_input_nodes[0]
    return str(weight.target).endswith(GATE_LAYER)


def _has_integer_kernel(layer: Any) -> bool:
    reads_int8 = layer.args[0].target is quantized.dequantize_per_tensor.default
    return reads_int8 and all(user.target is quantized.quantize_per_tensor.default for user in fused_end(layer).users)
