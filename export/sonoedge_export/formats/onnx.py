"""ONNX, with INT8 in the quantize-dequantize form."""

from typing import Any

import numpy as np
import onnx_ir as ir
import torch
from onnx_ir.passes import common as passes
from onnxscript import opset18 as op
from torch.fx import GraphModule

from sonoedge_export.formats.onnx_stem import fold_stems
from sonoedge_export.formats.packing import pack
from sonoedge_export.formats.rewrites import (
    PER_TENSOR,
    named_inputs,
    output_names,
    quantized,
    taking_bytes,
    with_integer_weights,
    with_plain_float_layers,
)

OPSET = 18
MIN_HALVED_WEIGHTS = 64


def convert(graph: GraphModule, precision: str) -> bytes:
    inputs, outputs = named_inputs(graph), output_names(graph)
    graph = taking_bytes(with_integer_weights(with_plain_float_layers(graph)))
    _make_activations_unsigned(graph)
    program = torch.onnx.export(
        torch.export.export(graph, tuple(inputs.values())),
        input_names=list(inputs),
        output_names=outputs,
        opset_version=OPSET,
        custom_translation_table={quantized.dequantize_per_channel.default: _dequantize_per_channel},
    )
    assert program is not None
    model = program.model
    _unshare_zero_points(model.graph)
    _pool_globally(model.graph)
    _quantize_biases(model.graph)
    fold_stems(model.graph)
    if precision == "fp16":
        _halve_weights(model.graph)
    if precision == "int8":
        _pack_weights(model.graph)
        _widen_normalising(model.graph)
    passes.RemoveUnusedNodesPass()(model)
    _strip_metadata(model)
    saved: bytes = ir.to_proto(model).SerializeToString()
    return saved


def _dequantize_per_channel(
    levels: Any, scales: Any, zeros: Any, axis: int, least: int, most: int, dtype: int, out_dtype: int = -1
) -> Any:
    return op.DequantizeLinear(levels, scales, op.CastLike(zeros, levels), axis=axis)


def _make_activations_unsigned(graph: GraphModule) -> None:
    """The same levels as uint8. With int8, ONNX Runtime leaves half the convolutions in float."""
    for node in graph.graph.nodes:
        if node.target in PER_TENSOR:
            values, scale, zero, *_ = node.args
            node.args = (values, scale, zero + 128, 0, 255, torch.uint8)
    graph.recompile()


def _unshare_zero_points(graph: ir.Graph) -> None:
    """To avoid saturation ONNX Runtime rewrites each weight's zero point, and fails on a shared one."""
    for node in graph:
        if node.op_type == "DequantizeLinear" and _stored(node.inputs[0]):
            node.replace_input_with(2, _store(graph, f"{node.name}_zero", _constant(node.inputs[2])))


def _pool_globally(graph: ir.Graph) -> None:
    """ONNX Runtime has an integer kernel for a map's mean only under this name."""
    for mean in graph:
        if mean.op_type != "ReduceMean" or not mean.attributes.get_int("keepdims", 1):
            continue
        values: Any = mean.inputs[0]
        rounded = values.producer() and values.producer().op_type == "DequantizeLinear"
        if rounded and len(values.shape) == 4 and {axis % 4 for axis in _constant(mean.inputs[1])} == {2, 3}:
            mean.op_type = "GlobalAveragePool"
            mean.resize_inputs(1)
            mean.attributes.clear()


def _quantize_biases(graph: ir.Graph) -> None:
    """An integer kernel is chosen only for a layer whose bias is int32, at the scale of its sums."""
    for layer in list(graph):
        if layer.op_type not in ("Conv", "Gemm") or len(layer.inputs) < 3:
            continue
        sources: list[Any] = [value and value.producer() for value in layer.inputs[:2]]
        if not all(source and source.op_type == "DequantizeLinear" for source in sources):
            continue
        scale = _constant(sources[0].inputs[1]) * _constant(sources[1].inputs[1])
        levels = np.clip(np.rint(_constant(layer.inputs[2]) / scale.astype(np.float64)), -(2**31), 2**31 - 1)
        inputs = [
            _store(graph, f"{layer.name}_bias", levels.astype(np.int32)),
            _store(graph, f"{layer.name}_bias_scale", scale),
        ]
        bias = ir.node("DequantizeLinear", inputs, {"axis": 0})
        graph.insert_before(layer, bias)
        layer.replace_input_with(2, bias.outputs[0])


def _widen_normalising(graph: ir.Graph) -> None:
    """Repeat each colour's mean and std along a row. With channels last, they would be applied a pixel at a time."""
    for step in graph:
        if (
            step.op_type in ("Mul", "Add")
            and _stored(step.inputs[1])
            and _constant(step.inputs[1]).shape == (1, 3, 1, 1)
        ):
            shape: Any = step.outputs[0].shape
            step.replace_input_with(1, _store(graph, f"{step.name}_row", _constant(step.inputs[1]).repeat(shape[3], 3)))


def _halve_weights(graph: ir.Graph) -> None:
    """Store weights as FP16. Processors compute in FP32 either way, so they are cast back at load."""
    for name, weights in list(graph.initializers.items()):
        values = _constant(weights)
        if values.dtype == np.float32 and values.size >= MIN_HALVED_WEIGHTS:
            halved = _store(graph, f"{name}_fp16", values.astype(np.float16))
            cast = ir.node("Cast", [halved], {"to": ir.DataType.FLOAT})
            graph.insert_before(graph[0], cast)
            weights.replace_all_uses_with(cast.outputs[0])


def _pack_weights(graph: ir.Graph) -> None:
    """A cast and a product are worked out once at load, which a DequantizeLinear is not."""
    for name, weights in list(graph.initializers.items()):
        if packed := pack(_constant(weights)):
            cast = ir.node("Cast", [_store(graph, f"{name}_levels", packed.levels)], {"to": ir.DataType.FLOAT})
            product = ir.node("Mul", [cast.outputs[0], _store(graph, f"{name}_scales", packed.scales)])
            graph.insert_before(graph[0], [cast, product])
            weights.replace_all_uses_with(product.outputs[0])


def _strip_metadata(model: ir.Model) -> None:
    """The exporter records stack traces, with the paths of the machine that it ran on."""
    graph = model.graph
    values = [*graph.inputs, *graph.initializers.values(), *(value for node in graph for value in node.outputs)]
    parts: list[Any] = [model, graph, *graph, *values]
    for part in parts:
        part.metadata_props.clear()
        part.doc_string = None


def _stored(value: Any) -> bool:
    return value.const_value is not None


def _constant(value: Any) -> Any:
    return value.const_value.numpy()


def _store(graph: ir.Graph, name: str, array: Any) -> ir.Value:
    value = ir.val(name, const_value=ir.tensor(array, name=name))
    graph.register_initializer(value)
    return value
