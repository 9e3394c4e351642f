"""TFLite, for LiteRT."""

import math
from typing import Any

import litert_torch
from ai_edge_quantizer import qtyping, quantizer
from litert_torch.quantize.pt2e_quantizer import PT2EQuantizer, get_symmetric_quantization_config
from litert_torch.quantize.quant_config import QuantConfig
from torch import Tensor, nn
from torch.fx import GraphModule

from sonoedge.manifest.tensors import in_order
from sonoedge_export.compress.layers import WEIGHTED, Layer, aten, is_relu, replace_stored, stored
from sonoedge_export.formats.rewrites import PER_TENSOR, named_inputs, quantized, taking_bytes, with_plain_float_layers
from sonoedge_export.formats.tflite_edits import edit


class _Named(nn.Module):
    """The signature takes its names from keyword arguments and dictionary keys."""

    def __init__(self, graph: GraphModule) -> None:
        super().__init__()
        self.inner = graph
        self.training = False

    def forward(self, **inputs: Tensor) -> dict[str, Tensor]:
        return dict(self.inner(*(inputs[name] for name in in_order(inputs))))


def convert(graph: GraphModule, precision: str) -> bytes:
    # The graph is quantized already: this only tells the converter to turn its steps into integer kernels.
    static = QuantConfig(PT2EQuantizer().set_global(get_symmetric_quantization_config(is_per_channel=True)))
    inputs, graph = named_inputs(graph), taking_bytes(with_plain_float_layers(graph))
    _pad_ceil_mode_pools(graph)
    _unshare_dequantizing(graph)
    _vary_uniform_biases(graph)
    model = litert_torch.convert(
        _Named(graph),
        sample_kwargs=inputs,
        quant_config=static if precision == "int8" else None,
    )
    saved = bytes(model.model_content())
    return edit(_halve_weights(saved) if precision == "fp16" else saved, pack_weights=precision == "int8")


def _pad_ceil_mode_pools(graph: GraphModule) -> None:
    """The converter gets the size of some `ceil_mode` pools wrong. XNNPACK pads only with zeros."""
    for pool in graph.graph.find_nodes(op="call_function", target=aten.max_pool2d.default):
        given, source = Layer(pool).arguments, _before_rounding(pool.args[0])
        if not given["ceil_mode"] or set(_pair(given["dilation"])) != {1}:
            continue
        kernel, stride = _pair(given["kernel_size"]), _pair(given["stride"] or given["kernel_size"])
        sizes = (node.meta["val"].shape[-2:] for node in (source, pool))
        margins: list[int] = []
        for span, step, start, before, after in zip(kernel, stride, _pair(given["padding"]), *sizes, strict=True):
            margins = [start, max((after - 1) * step + span - before - start, 0), *margins]
        if any(margins):
            filling = 0.0 if is_relu(source) else -math.inf
            with graph.graph.inserting_before(pool):
                padded = graph.graph.call_function(aten.pad.default, (pool.args[0], margins, "constant", filling))
            pool.args, pool.kwargs = (padded, kernel, stride), {}
    graph.recompile()


def _unshare_dequantizing(graph: GraphModule) -> None:
    """The converter fails where one such step has readers that want its axes in different orders."""
    for step in graph.graph.find_nodes(op="call_function", target=quantized.dequantize_per_tensor.default):
        for reader in list(step.users)[1:]:
            with graph.graph.inserting_before(reader):
                reader.replace_input_with(step, graph.graph.node_copy(step))
    graph.recompile()


def _vary_uniform_biases(graph: GraphModule) -> None:
    """The converter rounds a bias that is one number throughout at its first channel's scale, with no error."""
    for layer in graph.graph.nodes:
        for source in layer.all_input_nodes[2:] if layer.target in WEIGHTED else ():
            if source.op == "get_attr" and (bias := stored(graph, source.target))[0] != 0 and (bias == bias[0]).all():
                bias = bias.clone()
                bias[0] = bias[0].nextafter(2 * bias[0])
                replace_stored(graph, source.target, bias)


def _before_rounding(node: Any) -> Any:
    return _before_rounding(node.args[0]) if node.target in PER_TENSOR else node


def _pair(sizes: Any) -> list[int]:
    return [sizes] * 2 if isinstance(sizes, int) else [sizes[0], sizes[-1]]


def _halve_weights(saved: bytes) -> bytes:
    halver = quantizer.Quantizer(bytearray(saved))
    halver.add_weight_only_config(
        ".*", qtyping.TFLOperationName.ALL_SUPPORTED, num_bits=16, algorithm_key="float_casting"
    )
    return bytes(halver.quantize().quantized_model)
