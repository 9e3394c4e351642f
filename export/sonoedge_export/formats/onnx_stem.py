"""An exact rewrite that speeds up a network's first convolution in ONNX Runtime.

Its INT8 kernels are slow on one or three channels. So each 2x2 block of pixels becomes channels of its own, and the
convolution of stride 2 becomes one of stride 1 with a quarter of the taps.
"""

from typing import Any

import numpy as np
import onnx_ir as ir

BLOCK = 2
FEW_CHANNELS, LEAST_SIDE = 3, 5


def fold_stems(graph: ir.Graph) -> None:
    folded: dict[Any, ir.Value] = {}  # members share their input
    for layer in filter(_is_stem, list(graph)):
        image, weights = (_source(layer, index) for index in (0, 1))
        rounding = _source(image, 0)
        if rounding not in folded:
            blocks = ir.node("SpaceToDepth", rounding.inputs[:1], {"blocksize": BLOCK})
            quantize = ir.node("QuantizeLinear", [*blocks.outputs, *rounding.inputs[1:]])
            graph.insert_before(rounding, [blocks, quantize])
            folded[rounding] = quantize.outputs[0]
        dequantize = ir.node("DequantizeLinear", [folded[rounding], *image.inputs[1:]])
        graph.insert_before(layer, dequantize)
        layer.replace_input_with(0, dequantize.outputs[0])

        kernel, pads = _fold_kernel(weights.inputs[0].const_value.numpy())
        stored = ir.val(f"{layer.name}_folded", const_value=ir.tensor(kernel, name=f"{layer.name}_folded"))
        graph.register_initializer(stored)
        weights.replace_input_with(0, stored)
        weights.outputs[0].shape = ir.Shape(kernel.shape)
        layer.attributes.clear()
        layer.attributes.add(ir.AttrInt64s("pads", pads))


def _source(node: Any, index: int) -> Any:
    return node.inputs[index].producer()


def _is_stem(layer: Any) -> bool:
    if layer.op_type != "Conv" or not all(
        (source := _source(layer, index)) and source.op_type == "DequantizeLinear" for index in (0, 1)
    ):
        return False
    rounding, kernel = _source(_source(layer, 0), 0), _source(layer, 1).inputs[0].const_value
    if not (rounding and rounding.op_type == "QuantizeLinear" and kernel and layer.inputs[0].shape):
        return False
    _, channels, side, other_side = kernel.shape
    wanted = {"strides": [BLOCK] * 2, "pads": [side // 2] * 4, "dilations": [1, 1]}
    return (
        channels == layer.inputs[0].shape[1] <= FEW_CHANNELS
        and side == other_side >= LEAST_SIDE
        and side % 2 == 1
        and not any(length % BLOCK for length in layer.inputs[0].shape[2:])
        and all(list(layer.attributes.get_ints(name, [1, 1])) == value for name, value in wanted.items())
    )


def _fold_kernel(kernel: Any) -> tuple[Any, list[int]]:
    """Zero taps bring it to whole blocks, with its middle at the start of one."""
    outputs, channels, side, _ = kernel.shape
    before = side // 2 % BLOCK
    taps = (side + 1) // BLOCK
    padded = np.pad(kernel, [(0, 0), (0, 0), (before, 1 - before), (before, 1 - before)])
    blocks = padded.reshape(outputs, channels, taps, BLOCK, taps, BLOCK).transpose(0, 3, 5, 1, 2, 4)
    lead = (side // 2 + before) // BLOCK
    return blocks.reshape(outputs, -1, taps, taps), [lead, lead, taps - 1 - lead, taps - 1 - lead]
