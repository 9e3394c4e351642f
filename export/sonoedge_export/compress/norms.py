"""Folding layer normalisation's gain and shift into the linear layers that read it.

TFLite's converter would do so after the weights are rounded. That moves them off their grid, so they take four bytes.
"""

import torch
from torch.fx import GraphModule, Node

from sonoedge_export.compress.layers import Layer, aten, stored


@torch.no_grad()
def fold_layer_norms(graph: GraphModule) -> None:
    """In place. No two layers may share their weights."""
    for norm in graph.graph.find_nodes(op="call_function", target=aten.layer_norm.default):
        given = Layer(norm).arguments
        affine = given["weight"], given["bias"]
        if (
            len(given["normalized_shape"]) != 1
            or not all(map(_is_stored, affine))
            or not all(map(_can_fold, norm.users))
        ):
            continue
        gain, shift = (stored(graph, each.target) for each in affine)
        for reader in norm.users:
            weight, bias = (stored(graph, each.target) for each in reader.all_input_nodes[1:])
            bias += weight @ shift
            weight *= gain
        norm.args, norm.kwargs = (given["input"], given["normalized_shape"], None, None, given["eps"]), {}
    graph.graph.eliminate_dead_code()
    graph.recompile()


def _can_fold(reader: Node) -> bool:
    return reader.target is aten.linear.default and len(reader.args) == 3 and all(map(_is_stored, reader.args[1:]))


def _is_stored(given: object) -> bool:
    return isinstance(given, Node) and given.op == "get_attr"
