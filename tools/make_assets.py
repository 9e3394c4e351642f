"""Regenerate the SDK's small assets: the demo's phantom and the saturation probe."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from sonoedge.backends import INPUT
from sonoedge.backends.onnx import SATURATION_PROBE
from sonoedge.cli.commands import SAMPLE
from sonoedge_export.simulate.phantom import make_phantom

CHANNELS = 16


def saturation_probe() -> bytes:
    """One INT8 convolution that takes the mean of its inputs, with every weight at the maximum."""
    one, zero = np.array(1, np.float32), np.array(0, np.uint8)
    constants = {
        "input_scale": one,
        "input_zero": zero,
        "weights": np.full((CHANNELS, CHANNELS, 1, 1), 127, np.int8),
        "weight_scale": np.array(1 / (127 * CHANNELS), np.float32),
        "weight_zero": np.array(0, np.int8),
        "output_scale": one,
        "output_zero": zero,
    }
    image, mean = (
        helper.make_tensor_value_info(name, TensorProto.UINT8, [1, CHANNELS, 2, 2]) for name in (INPUT, "mean")
    )
    node = helper.make_node("QLinearConv", [INPUT, *constants], ["mean"])
    stored = [numpy_helper.from_array(np.asarray(array), name) for name, array in constants.items()]
    graph = helper.make_graph([node], "saturation probe", [image], [mean], stored)
    saved: bytes = helper.make_model(
        graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)]
    ).SerializeToString()
    return saved


if __name__ == "__main__":
    SATURATION_PROBE.write_bytes(saturation_probe())
    phantom, box = make_phantom(seed=0, shrunken=False, height=480)
    phantom.save(SAMPLE, optimize=True)
    print(f"SAMPLE_BOX = {box}")
