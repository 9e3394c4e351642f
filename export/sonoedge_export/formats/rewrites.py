"""Changes to a traced graph that more than one format needs. Each returns a copy."""

import copy

import torch
from torch.fx import GraphModule
from torchao.quantization.pt2e.constant_fold import constant_fold

quantized = torch.ops.quantized_decomposed


def taking_bytes(graph: GraphModule) -> GraphModule:
    """Take uint8 pixels, and cast them inside."""
    graph = copy.deepcopy(graph)
    (image,) = graph.graph.find_nodes(op="placeholder")
    with graph.graph.inserting_after(image):
        cast = graph.graph.call_function(torch.ops.aten._to_copy.default, (image,), {"dtype": torch.float32})
    image.replace_all_uses_with(cast, lambda user: user is not cast)
    graph.recompile()
    return graph


def with_integer_weights(graph: GraphModule) -> GraphModule:
    """Store weights already rounded. TFLite alone wants them in float, to round them itself."""
    graph = copy.deepcopy(graph)
    constant_fold(graph, lambda node: node.target is quantized.quantize_per_channel.default)
    return graph
