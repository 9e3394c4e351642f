"""The same checkpoints through other toolchains, each at its best settings. Built files are kept for the next run."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import runtimes  # before the peers, as it switches their telemetry off
import torch
from runtimes import Peer
from torch import Tensor, nn

from sonoedge.arrays import Floats
from sonoedge.files import write_whole
from sonoedge_export.console import say
from sonoedge_export.console.quiet import quiet

TORCH = "PyTorch FP32"


class Stack(nn.Module):
    def __init__(self, networks: Sequence[nn.Module]) -> None:
        super().__init__()
        self.networks = nn.ModuleList(networks)
        self.eval()

    def forward(self, image: Tensor) -> Tensor:
        return torch.stack([network(image) for network in self.networks], 1)


class Peers:
    def __init__(self, networks: Sequence[nn.Module], samples: Floats, folder: Path, wanted: Sequence[str]) -> None:
        """`samples` set the INT8 ranges."""
        self.stack, self.samples, self.folder = Stack(networks), samples[:, None], folder
        self.example = (torch.from_numpy(samples[:1]),)
        self.fp32 = self._built("fp32.onnx", self._to_onnx)
        known = {
            "torch": (TORCH, "fp32.onnx", self._to_onnx),  # for its size
            "onnx-fp32": ("ONNX Runtime FP32", "fp32.onnx", self._to_onnx),
            "onnx": ("ONNX Runtime INT8", "int8.onnx", self._quantize_onnx),
            "openvino": ("OpenVINO NNCF INT8", "nncf.xml", self._quantize_openvino),
            "litert": ("LiteRT INT8", "int8.tflite", self._quantize_litert),
        }
        self.files = {name: self._built(file, build) for name, file, build in map(known.__getitem__, wanted)}
        self.sizes = {
            name: (path.with_suffix(".bin") if path.suffix == ".xml" else path).stat().st_size
            for name, path in self.files.items()
        }

    def start(self, threads: int) -> dict[str, Peer]:
        torch.set_num_threads(threads)
        return {
            name: self._torch() if name == TORCH else runtimes.start(path, threads) for name, path in self.files.items()
        }

    def reference(self, images: Floats) -> Floats:
        """PyTorch's logits for the test images, which drift is measured from."""

        def build(path: Path) -> None:
            with torch.inference_mode():
                np.save(path, torch.cat([self.stack(batch) for batch in torch.from_numpy(images).split(16)]).numpy())

        logits: Floats = np.load(self._built("reference.npy", build))
        return logits

    def _built(self, name: str, build: Callable[[Path], object]) -> Path:
        if not (self.folder / name).exists():
            say(f"Building {name}")
            self.folder.mkdir(parents=True, exist_ok=True)
            with quiet():
                build(self.folder / name)
        return self.folder / name

    def _to_onnx(self, path: Path) -> None:
        torch.onnx.export(self.stack, self.example, path, input_names=["image"], external_data=False, verbose=False)

    def _quantize_onnx(self, path: Path) -> None:
        from onnxruntime import quantization

        class Reader:
            feeds: Iterator[dict[str, Floats]] = ({"image": sample} for sample in self.samples)

            def get_next(self) -> dict[str, Floats] | None:
                return next(self.feeds, None)

        kinds = {"activation_type": quantization.QuantType.QUInt8, "weight_type": quantization.QuantType.QInt8}
        quantization.quantize_static(self.fp32, path, Reader(), per_channel=True, **kinds)

    def _quantize_openvino(self, path: Path) -> None:
        import nncf
        import openvino

        model = nncf.quantize(openvino.Core().read_model(self.fp32), nncf.Dataset(list(self.samples)))
        openvino.save_model(model, path, compress_to_fp16=False)

    def _quantize_litert(self, path: Path) -> None:
        import litert_torch
        from ai_edge_quantizer import quantizer, recipe

        converted = litert_torch.convert(litert_torch.to_channel_last_io(self.stack, args=[0]).eval(), self._last())
        job = quantizer.Quantizer(bytearray(converted.model_content()), recipe.static_wi8_ai8())
        feeds = [{"args_0": np.ascontiguousarray(sample.transpose(0, 2, 3, 1))} for sample in self.samples]
        with write_whole(path) as file:
            file.write(job.quantize(job.calibrate({"serving_default": feeds})).quantized_model)

    def _last(self) -> tuple[Tensor]:
        return (self.example[0].permute(0, 2, 3, 1).contiguous(),)

    def _torch(self) -> Peer:
        with torch.no_grad(), quiet():
            frozen = torch.jit.optimize_for_inference(torch.jit.trace(self.stack, self.example))
        run = torch.inference_mode()(lambda image: frozen(torch.from_numpy(image)).numpy())
        return Peer(run, tuple(self.example[0].shape))
