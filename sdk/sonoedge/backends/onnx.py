"""ONNX Runtime."""

import os
from functools import cache

import numpy as np

from sonoedge.arrays import Floats, Pixels
from sonoedge.backends import Runner
from sonoedge.backends.self_test import SATURATION_PROBE
from sonoedge.errors import needs_extra
from sonoedge.manifest.tensors import IMAGE, in_order

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, at import
with needs_extra("onnx"):
    import onnxruntime

onnxruntime.disable_telemetry_events()  # in case the host program imported it first

PROVIDERS = ["CPUExecutionProvider"]


def start(graph: bytes, threads: int) -> Runner:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    if _sums_saturate():  # the workaround halves the speed, so only processors that need it get it
        options.add_session_config_entry("session.x64quantprecision", "1")
    # Otherwise the worker threads keep spinning, and drain the battery, between predictions.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(
        graph,
        options,
        providers=PROVIDERS,
        # It would quantize the layers that export left in float on purpose.
        disabled_optimizers=["WeightBiasQuantization"],
    )

    inputs = in_order(each.name for each in session.get_inputs())
    names = [output.name for output in session.get_outputs()]

    def run(*tensors: Pixels | Floats) -> dict[str, Floats]:
        return dict(zip(names, session.run(names, dict(zip(inputs, tensors, strict=True))), strict=True))

    return run


@cache
def _sums_saturate() -> bool:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    probe = onnxruntime.InferenceSession(SATURATION_PROBE.read_bytes(), options, providers=PROVIDERS)
    (output,) = probe.run(None, {IMAGE: np.full(probe.get_inputs()[0].shape, 255, np.uint8)})
    return bool(output.min() < 255)
