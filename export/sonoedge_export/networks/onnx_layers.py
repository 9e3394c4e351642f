"""Restating an ONNX graph's arithmetic as convolutions and linear layers, which are what INT8 can speed up.

Keras writes a 1x1 convolution as a product, and batch normalisation as a subtraction, a product and a sum.
"""

from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper


class _Weights:
    def __init__(self, graph: Any) -> None:
        self.graph, self.stored = graph, {each.name: each for each in graph.initializer}

    def of(self, node: Any) -> NDArray[Any] | None:
        """Its second input, if that alone is stored."""
        if len(node.input) < 2 or node.input[0] in self.stored or node.input[1] not in self.stored:
            return None
        return numpy_helper.to_array(self.stored[node.input[1]])

    def replace(self, node: Any, values: NDArray[Any]) -> None:
        """Under a new name, since another node may read the old."""
        node.input[1] = f"{node.output[0]}.weights{len(self.graph.initializer)}"
        self.graph.initializer.append(numpy_helper.from_array(np.array(values, order="C"), node.input[1]))


def with_convolutions(model: Any) -> Any:
    """In a form from which ONNX Runtime removes the transposes, and folds each normalisation into its convolution."""
    model = onnx.shape_inference.infer_shapes(model)
    graph, nodes = model.graph, []
    weights = _Weights(graph)
    ranks = {each.name: len(each.type.tensor_type.shape.dim) for each in (*graph.input, *graph.value_info)}
    for node in graph.node:
        stored = weights.of(node) if node.op_type in ("Sub", "MatMul") else None
        if stored is not None and node.op_type == "Sub" and stored.dtype.kind == "f":
            node.op_type = "Add"
            weights.replace(node, -stored)
        elif stored is not None and node.op_type == "MatMul" and stored.ndim == 2 and ranks.get(node.input[0]) == 4:
            weights.replace(node, stored.T[:, :, None, None])
            before, after = f"{node.output[0]}.before", f"{node.output[0]}.after"
            nodes += [
                helper.make_node("Transpose", node.input[:1], [before], perm=[0, 3, 1, 2]),
                helper.make_node("Conv", [before, node.input[1]], [after]),
                helper.make_node("Transpose", [after], node.output, perm=[0, 2, 3, 1]),
            ]
            continue
        nodes.append(node)
    graph.ClearField("node")
    graph.node.extend(nodes)
    return model


def store_as_linear(graph: Any) -> None:
    """Each product with a stored matrix becomes a Gemm whose matrix lies as PyTorch's does. It may have any rank."""
    weights = _Weights(graph)
    for node in graph.node:
        transposed = any(each.name == "transB" and each.i for each in node.attribute)
        stored = weights.of(node) if node.op_type in ("MatMul", "Gemm") and not transposed else None
        if stored is not None and stored.ndim == 2:
            weights.replace(node, stored.T)
            others = [each for each in node.attribute if each.name != "transB"]
            node.op_type = "Gemm"
            node.ClearField("attribute")
            node.attribute.extend([*others, helper.make_attribute("transB", 1)])
