import multiprocessing
import os

import numpy as np
import pytest
import torch
from torch import nn

from sonoedge_export import formats
from sonoedge_export.compress.layers import trace
from sonoedge_export.compress.quantize import Quantization
from sonoedge_export.errors import GateError
from sonoedge_export.gate import aside
from sonoedge_export.gate.convert import Variant, convert_and_compare

PIXELS = np.random.default_rng(0).integers(0, 256, (4, 8, 8, 3), np.uint8)


class Network(nn.Sequential):
    def forward(self, image):
        return {"logits": super().forward(image.permute(0, 3, 1, 2) / 64 - 2).reshape(1, 1, 2)}


@pytest.fixture(scope="module")
def graph():
    layers = (
        nn.Conv2d(3, 8, 1),
        nn.Hardswish(),
        nn.Conv2d(8, 8, 3),
        nn.MaxPool2d(3, 2, ceil_mode=True),
        nn.Conv2d(8, 2, 3),
    )
    return Quantization(trace(Network(*layers), torch.from_numpy(PIXELS[:1]).float()), PIXELS).build()


def converted(graph, monkeypatch, names, failures=(), convert=None):
    monkeypatch.setattr(aside, "is_worthwhile", lambda _: True)
    before = set(multiprocessing.active_children())
    try:
        return convert_and_compare([Variant(graph, "", convert)], names, "int8", (PIXELS,), lambda *_: (0, failures))
    finally:
        assert set(multiprocessing.active_children()) <= before


def test_another_process_writes_the_same_numbers_and_the_order_is_kept(graph, monkeypatch):
    files = converted(graph, monkeypatch, ["onnx", "tflite", "coreml"]).files
    assert [file.name for file in files] == ["onnx", "tflite", "coreml"]
    run = formats.start("tflite", formats.convert("tflite", graph, "int8"))
    assert np.array_equal(files[1].outputs["logits"][:1], run(PIXELS[:1])["logits"])


def test_a_first_file_that_fails_ends_the_other_process(graph, monkeypatch):
    assert converted(graph, monkeypatch, ["onnx", "tflite"], ["drift"]).failures == ["onnx: drift"]


def test_a_converter_that_dies_is_named(graph, monkeypatch):
    def dying(name, *given):
        return os._exit(1) if name == "tflite" else formats.convert(name, *given)

    with pytest.raises(GateError, match="converts to tflite died"):
        converted(graph, monkeypatch, ["onnx", "tflite"], convert=dying)
