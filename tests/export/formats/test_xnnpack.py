"""XNNPACK is LiteRT's fast path. Each step that it refuses splits the graph, and runs on a slow kernel."""

import runpy
from pathlib import Path

import numpy as np
import pytest
import torch
from ai_edge_litert.interpreter import Interpreter
from ai_edge_litert.tools import flatbuffer_utils
from torch import nn

from sonoedge_export import formats
from sonoedge_export.compress.annotate import NO_EXEMPTIONS
from sonoedge_export.compress.layers import trace
from sonoedge_export.compress.quantize import Quantization
from sonoedge_export.compress.sensitivity import Sensitivity
from sonoedge_export.networks.build import build_network
from sonoedge_export.networks.ensemble import Ensemble
from sonoedge_export.recipe import Recipe
from sonoedge_export.wrong_input import fit_check

SCAN_NETWORK = Path(__file__).parents[3] / "calibration_data/scan_locator/scan_network.py"
# Versions that LiteRT 1.4 is known to load. Raise one only after checking that it still does.
NEWEST_VERSIONS = {
    "ADD": 2,
    "CONCATENATION": 2,
    "CONV_2D": 3,
    "DEPTHWISE_CONV_2D": 3,
    "DEQUANTIZE": 5,
    "FULLY_CONNECTED": 5,
    "MAX_POOL_2D": 2,
    "MEAN": 2,
    "PAD": 2,
    "RESIZE_BILINEAR": 3,
    "TRANSPOSE": 2,
}


def noise(side, channels):
    return np.random.default_rng(0).integers(0, 256, (4, side, side, channels), np.uint8)


def resnets(members, channels, enlarge=None, standardise=False):
    network = {"timm": "resnet18", "blocks": [1, 1], "enlarge": enlarge, "options": {"zero_init_last": False}}
    view = {"size": [60, 60], "mean": [0.4] * channels, "std": [0.2] * channels, "standardise": standardise}
    recipe = Recipe.model_validate(
        {"name": "n", "classes": ["a", "b"], "network": network, "views": {"organ": view}, "data": {"cases": "unused"}}
    )
    networks = [build_network(recipe.network, recipe.network_io(2)) for _ in range(members)]
    ensemble, images = Ensemble(networks, recipe, recipe.network), noise(60, channels)
    ensemble.checks.append(fit_check(images, images))
    ensemble.fit_heatmaps(images)
    return ensemble, images


NETWORKS = {
    "ensemble": lambda: resnets(2, 3),
    "embedded": lambda: resnets(1, 1, enlarge=[112, 112], standardise=True),
    "locator": lambda: (runpy.run_path(str(SCAN_NETWORK))["ScanLocator"]().eval(), noise(256, 3)),
}


def steps_left_to_litert(saved):
    """The interpreter lists the steps that a delegate replaced as well, so walk back from the outputs."""
    interpreter = Interpreter(model_content=saved)
    interpreter.allocate_tensors()
    writers = {tensor: step for step in interpreter._get_ops_details() for tensor in step["outputs"]}
    steps, waiting = {}, [output["index"] for output in interpreter.get_output_details()]
    while waiting:
        step = writers.get(waiting.pop())
        if step and step["index"] not in steps:
            steps[step["index"]] = step["op_name"]
            waiting += list(step["inputs"])
    return list(steps.values())


@pytest.mark.parametrize(
    ("kind", "precision", "repaired"),
    [*((kind, "int8", False) for kind in NETWORKS), ("embedded", "int8", True), ("embedded", "fp16", False)],
)
def test_xnnpack_takes_the_whole_graph(kind, precision, repaired):
    torch.manual_seed(0)
    network, images = NETWORKS[kind]()
    image = torch.from_numpy(images[:1]).float()
    graph = trace(network.requires_grad_(False), image)
    if precision == "int8":
        quantization = Quantization(graph, images)
        graph = quantization.build(Sensitivity(quantization).exempt(0) if repaired else NO_EXEMPTIONS)
    saved = formats.convert("tflite", graph, precision)
    assert steps_left_to_litert(saved) == ["DELEGATE"]
    model = flatbuffer_utils.read_model_from_bytearray(bytearray(saved))
    for index, code in enumerate(model.operatorCodes):
        assert code.version <= NEWEST_VERSIONS.get(flatbuffer_utils.opcode_to_name(model, index), 1)


@pytest.mark.parametrize("pool", [nn.MaxPool2d(3, 2, ceil_mode=True), nn.MaxPool2d((2, 3), 2, 1, ceil_mode=True)])
@pytest.mark.parametrize("activation", [nn.ReLU(), nn.Identity()])
@pytest.mark.parametrize("precision", ["fp32", "int8"])
def test_a_padded_pool_keeps_its_values(pool, activation, precision):
    class Pooled(nn.Sequential):
        def forward(self, image):
            return {"pooled": super().forward(image.permute(0, 3, 1, 2) / 255 - 0.8)}

    torch.manual_seed(0)
    network = Pooled(nn.Conv2d(3, 8, 1), activation, pool, nn.Conv2d(8, 2, 1)).requires_grad_(False)
    pixels = noise(8, 3)[:1, :7]
    image = torch.from_numpy(pixels).float()
    graph = trace(network, image)
    graph = Quantization(graph, pixels).build() if precision == "int8" else graph
    run = formats.start("tflite", formats.convert("tflite", graph, precision))
    assert run(pixels)["pooled"] == pytest.approx(network(image)["pooled"].numpy(), abs=0.01)
