"""Running a peer's saved file, and all that a peer does around it."""

import os
import sys
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

# No peer may report home. Without this module, OpenVINO and NNCF use stubs.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

import numpy as np
import onnxruntime
from ai_edge_litert.interpreter import Interpreter
from PIL import Image

from sonoedge import Backend
from sonoedge.arrays import Floats, Pixels
from sonoedge.decision import softmax

BACKENDS: list[Backend] = ["onnx", "tflite"]  # sonoedge's, to be timed
if find_spec("openvino"):
    BACKENDS.append("openvino")


class Peer(NamedTuple):
    run: Callable[[Floats], Floats]  # from a normalised [1, channel, height, width] image to [1, member, class] logits
    shape: tuple[int, ...]  # of that image

    def judge(self, region: Pixels) -> Floats:
        """Resize, normalise, run and average. The numbers that it normalises by do not matter to the time."""
        _, channels, height, width = self.shape
        image = Image.fromarray(region).resize((width, height), Image.Resampling.BILINEAR)
        pixels = np.atleast_3d(np.asarray(image.convert("RGB" if channels == 3 else "L")))
        pooled: Floats = softmax(self.run(normalised(pixels[None], [0.45], [0.225]))).mean(1)
        return pooled


def normalised(tensors: Pixels, mean: Any, std: Any) -> Floats:
    scaled = (tensors.astype(np.float32) / 255 - np.array(mean, np.float32)) / np.array(std, np.float32)
    return np.ascontiguousarray(scaled.transpose(0, 3, 1, 2))


def start(path: Path, threads: int) -> Peer:
    return {".onnx": _onnx_runtime, ".xml": _openvino, ".tflite": _litert}[path.suffix](path, threads)


def _onnx_runtime(path: Path, threads: int) -> Peer:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.force_spinning_stop", "1")  # or it would slow whoever runs next
    session = onnxruntime.InferenceSession(path, options)
    (source,) = session.get_inputs()
    return Peer(lambda image: session.run(None, {source.name: image})[0], tuple(source.shape))


def _openvino(path: Path, threads: int) -> Peer:
    import openvino

    settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": threads, "ENABLE_CPU_PINNING": False}
    request = openvino.Core().compile_model(path, "CPU", settings).create_infer_request()
    return Peer(lambda image: request.infer(image)[0], tuple(request.get_input_tensor().shape))


def _litert(path: Path, threads: int) -> Peer:
    interpreter = Interpreter(str(path), num_threads=threads)
    interpreter.allocate_tensors()
    (source,), (output,) = interpreter.get_input_details(), interpreter.get_output_details()

    def run(image: Floats) -> Any:
        scale, zero = source["quantization"]
        levels = np.clip(np.rint(image.transpose(0, 2, 3, 1) / scale + zero), -128, 127)
        interpreter.set_tensor(source["index"], levels.astype(np.int8))
        interpreter.invoke()
        scale, zero = output["quantization"]
        return (interpreter.get_tensor(output["index"]).astype(np.float32) - zero) * scale

    return Peer(run, tuple(source["shape"][[0, 3, 1, 2]].tolist()))
