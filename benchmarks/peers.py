"""The same checkpoints through other toolchains, each at its best settings. Built files are kept for the next run."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

# No peer may report home. Without this module, OpenVINO and NNCF use stubs.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

import litert_torch
import nncf
import numpy as np
import onnxruntime
import openvino
import torch
from ai_edge_litert.interpreter import Interpreter
from ai_edge_quantizer import quantizer, recipe
from onnxruntime import quantization
from torch import Tensor, nn

from sonoedge.arrays import Floats
from sonoedge.files import write_whole
from sonoedge_export.console import say
from sonoedge_export.console.quiet import quiet

# Takes a normalised [1, channel, height, width] image, and gives [1, member, class] logits.
Peer = Callable[[Floats], Floats]


class Stack(nn.Module):
    def __init__(self, networks: Sequence[nn.Module]) -> None:
        super().__init__()
        self.networks = nn.ModuleList(networks)
        self.eval()

    def forward(self, image: Tensor) -> Tensor:
        return torch.stack([network(image) for network in self.networks], 1)


class Peers:
    def __init__(self, networks: Sequence[nn.Module], samples: Floats, folder: Path) -> None:
        """`samples` set the INT8 ranges."""
        self.stack, self.samples, self.folder = Stack(networks), samples[:, None], folder
        self.example = (torch.from_numpy(samples[:1]),)
        self.fp32 = self._built("fp32.onnx", self._to_onnx)
        self.files = {
            "PyTorch FP32": self.fp32,
            "ONNX Runtime FP32": self.fp32,
            "ONNX Runtime INT8": self._built("int8.onnx", self._quantize_onnx),
            "OpenVINO NNCF INT8": self._built("nncf.xml", self._quantize_openvino).with_suffix(".bin"),
            "LiteRT INT8": self._built("int8.tflite", self._quantize_litert),
        }

    def start(self, threads: int) -> dict[str, Peer]:
        torch.set_num_threads(threads)
        starters = self._torch, _onnx_runtime, _onnx_runtime, _openvino, _litert
        return {name: start(path, threads) for (name, path), start in zip(self.files.items(), starters, strict=True)}

    def _built(self, name: str, build: Callable[[Path], object]) -> Path:
        if not (self.folder / name).exists():
            say(f"Building {name}")
            with quiet():
                build(self.folder / name)
        return self.folder / name

    def _to_onnx(self, path: Path) -> None:
        torch.onnx.export(self.stack, self.example, path, input_names=["image"], external_data=False, verbose=False)

    def _quantize_onnx(self, path: Path) -> None:
        class Reader:
            feeds: Iterator[dict[str, Floats]] = ({"image": sample} for sample in self.samples)

            def get_next(self) -> dict[str, Floats] | None:
                return next(self.feeds, None)

        kinds = {"activation_type": quantization.QuantType.QUInt8, "weight_type": quantization.QuantType.QInt8}
        quantization.quantize_static(self.fp32, path, Reader(), per_channel=True, **kinds)

    def _quantize_openvino(self, path: Path) -> None:
        model = nncf.quantize(openvino.Core().read_model(self.fp32), nncf.Dataset(list(self.samples)))
        openvino.save_model(model, path, compress_to_fp16=False)

    def _quantize_litert(self, path: Path) -> None:
        converted = litert_torch.convert(litert_torch.to_channel_last_io(self.stack, args=[0]).eval(), self._last())
        job = quantizer.Quantizer(bytearray(converted.model_content()), recipe.static_wi8_ai8())
        feeds = [{"args_0": np.ascontiguousarray(sample.transpose(0, 2, 3, 1))} for sample in self.samples]
        with write_whole(path) as file:
            file.write(job.quantize(job.calibrate({"serving_default": feeds})).quantized_model)

    def _last(self) -> tuple[Tensor]:
        return (self.example[0].permute(0, 2, 3, 1).contiguous(),)

    def _torch(self, path: Path, threads: int) -> Peer:
        with torch.no_grad(), quiet():
            frozen = torch.jit.optimize_for_inference(torch.jit.trace(self.stack, self.example))
        return torch.inference_mode()(lambda image: frozen(torch.from_numpy(image)).numpy())


def _onnx_runtime(path: Path, threads: int) -> Peer:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.force_spinning_stop", "1")  # or it would slow whoever runs next
    session = onnxruntime.InferenceSession(path, options)
    return lambda image: session.run(None, {"image": image})[0]


def _openvino(path: Path, threads: int) -> Peer:
    settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": threads, "ENABLE_CPU_PINNING": False}
    request = openvino.Core().compile_model(path.with_suffix(".xml"), "CPU", settings).create_infer_request()
    return lambda image: request.infer(image)[0]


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

    return run
