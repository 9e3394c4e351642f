"""OpenVINO, which runs a bundle's ONNX graph."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

from sonoedge.arrays import Floats, Pixels
from sonoedge.backends import Runner
from sonoedge.backends.self_test import SATURATION_PROBE
from sonoedge.errors import BackendError, needs_extra
from sonoedge.manifest.tensors import in_order

TELEMETRY = "openvino_telemetry"
SETTINGS = {
    "PERFORMANCE_HINT": "LATENCY",
    "ENABLE_CPU_PINNING": False,  # the cores are the host program's too
    # Either would coarsen the layers that export left in float on purpose.
    "INFERENCE_PRECISION_HINT": "f32",
    "DYNAMIC_QUANTIZATION_GROUP_SIZE": 0,
}


@contextmanager
def _without_telemetry() -> Iterator[None]:
    """Importing OpenVINO reports to its makers, unless their package for that is missing. It then binds a stub."""
    modules: dict[str, Any] = sys.modules
    hosts, modules[TELEMETRY] = modules.get(TELEMETRY, ...), None
    try:
        yield
    finally:
        del modules[TELEMETRY]
        modules.update({} if hosts is ... else {TELEMETRY: hosts})


with _without_telemetry(), needs_extra("openvino"):
    import openvino


def start(graph: bytes, threads: int) -> Runner:
    if _sums_saturate():  # the known answers show this only in part, and OpenVINO has no way round it
        raise BackendError("OpenVINO gets INT8 sums wrong on this processor, which lacks VNNI. Use the onnx back end.")
    compiled = _compiled(graph, threads)
    request = compiled.create_infer_request()
    sources = [request.get_tensor(name).data for name in in_order(each.any_name for each in compiled.inputs)]
    outputs = {each.any_name: each for each in compiled.outputs}
    turn = threading.Lock()  # a request has one set of buffers

    def run(*tensors: Pixels | Floats) -> dict[str, Floats]:
        with turn:
            for source, tensor in zip(sources, tensors, strict=True):
                np.copyto(source, tensor, "no")
            request.infer(share_outputs=True)
            return {name: request.get_tensor(port).data.copy() for name, port in outputs.items()}

    return run


def _compiled(graph: bytes, threads: int) -> Any:
    core = openvino.Core()
    return core.compile_model(core.read_model(graph), "CPU", SETTINGS | {"INFERENCE_NUM_THREADS": threads})


@cache
def _sums_saturate() -> bool:
    probe = _compiled(SATURATION_PROBE.read_bytes(), 1)
    return bool(probe(np.full(tuple(probe.input().shape), 255, np.uint8))[0].min() < 255)
