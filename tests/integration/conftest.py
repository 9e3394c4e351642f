"""A bundle with every feature of the format, whose graph is simple enough to reason about."""

import signal
import sys
from dataclasses import replace
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import onnx.parser
import pytest
from PIL import Image

import sonoedge
from sonoedge import Bundle, backends, cli
from sonoedge.manifest import Calibration, Clinical, Graph, Locator, Manifest, Text, View, Vote

# The brighter either image, and the higher the first clinical value, the likelier the second class.
GRAPH = """
<ir_version: 9, opset_import: ["" : 17]>
exam (uint8[1, 32, 48, 1] image, uint8[1, 40, 40, 3] image2, float[1, 3] clinical)
    => (float[1, 2, 2] logits, float[1, 2, 4, 6] heatmap, float[1, 2, 5, 5] heatmap2)
<float grey = {256}, float gain = {0.05}, float[3, 1] weights = {1, 0, 0}, float[1, 2, 2] signs = {-1, 1, -0.5, 0.5}>
{
    first = Cast<to = 1>(image)
    second = Cast<to = 1>(image2)
    level = ReduceMean<keepdims = 0>(first)
    level2 = ReduceMean<keepdims = 0>(second)
    levels = Add(level, level2)
    centred = Sub(levels, grey)
    seen = Mul(centred, gain)
    told = MatMul(clinical, weights)
    score = Add(seen, told)
    logits = Mul(score, signs)
    planes = Transpose<perm = [0, 3, 1, 2]>(first)
    cells = AveragePool<kernel_shape = [8, 8], strides = [8, 8]>(planes)
    heatmap = Concat<axis = 1>(cells, cells)
    colours = Transpose<perm = [0, 3, 1, 2]>(second)
    planes2 = ReduceMean<axes = [1]>(colours)
    cells2 = AveragePool<kernel_shape = [8, 8], strides = [8, 8]>(planes2)
    heatmap2 = Concat<axis = 1>(cells2, cells2)
}
"""
LOCATOR = """
<ir_version: 9, opset_import: ["" : 17]>
darkest (uint8[1, 64, 64, 1] image) => (float[1, 1, 16, 16] organ) <float dark = {30}>
{
    levels = Cast<to = 1>(image)
    planes = Transpose<perm = [0, 3, 1, 2]>(levels)
    cells = AveragePool<kernel_shape = [4, 4], strides = [4, 4]>(planes)
    organ = Sub(dark, cells)
}
"""


@pytest.fixture(scope="session")
def two_views(tmp_path_factory):
    graph = onnx.parser.parse_model(GRAPH).SerializeToString()
    random = np.random.default_rng(0)
    known = (
        random.integers(0, 256, (3, 32, 48, 1), np.uint8),
        random.integers(0, 256, (3, 40, 40, 3), np.uint8),
        random.uniform(-1, 1, (3, 3)).astype(np.float32),
    )
    logits = [outputs["logits"][0].tolist() for outputs in backends.run_each(backends.start("onnx", graph, 1), known)]
    manifest = Manifest(
        name="two-views",
        version="1",
        classes=["non_ba", "ba"],
        positive="ba",
        members=2,
        views={"gallbladder": View(32, 48, 1, "pad", margin=0.1), "cord": View(40, 40, 3, "crop", 46, region="scan")},
        calibration=Calibration(1.3, [0, 0.2], 0.6, 0.1, Calibration(1, [0, 0.5], 0.5, 0.05), 0.06, box_moves=True),
        graphs={"onnx": Graph("model.onnx", "fp32", logits, 0.002)},
        text=Text(findings={"ba": "Suspected atresia", "non_ba": "Atresia unlikely"}, names={"ggt": "GGT"}),
        clinical={
            "ggt": Clinical("U/L", 1, 5000, log=True, mean=5, std=1.2),
            "sex": Clinical(choices={"female": 0, "male": 1}),
        },
        image_only=Calibration(2, [0, 0], 0.5, 0.04),
        vote=Vote(stills=0.5, clips=0.1),
    )
    path = tmp_path_factory.mktemp("bundle") / "two-views.sono"
    Bundle(manifest, {"onnx": graph}, known, "# Two views").write(path)
    return path


@pytest.fixture(scope="session")
def with_locator(two_views):
    """The same, but it finds the gallbladder itself."""
    bundle, path = Bundle.read(two_views), two_views.with_name("with-locator.sono")
    views = bundle.manifest.views
    located = replace(views["gallbladder"], locator=Locator(64, 64, {"onnx": "organ.onnx"}))
    graphs = {"gallbladder": {"onnx": onnx.parser.parse_model(LOCATOR).SerializeToString()}}
    manifest = replace(bundle.manifest, views={**views, "gallbladder": located})
    replace(bundle, manifest=manifest, locators=graphs).write(path)
    return path


@pytest.fixture(scope="session")
def model(two_views):
    return sonoedge.load(two_views, threads=1)


@pytest.fixture
def scans(tmp_path, monkeypatch):
    """The working folder, with speckle that the model finds negative, doubtful and positive."""
    monkeypatch.chdir(tmp_path)
    for name, level in {"dark": 60, "grey": 128, "bright": 200}.items():
        speckle = np.random.default_rng(level).integers(level - 40, level + 40, (90, 120), np.uint8)
        Image.fromarray(speckle).save(f"{name}.png")
    return tmp_path


@pytest.fixture
def run(monkeypatch, capsys):
    """Runs `sonoedge ...` in this process, which saves a start-up for each call."""

    def call(line, *more):
        monkeypatch.setattr(sys, "argv", ["sonoedge", *line.split(), *map(str, more)])
        monkeypatch.setattr(cli, "signal", Mock(signal))  # pytest keeps its own handlers
        with pytest.raises(SystemExit) as leaving:
            cli.main()
        return SimpleNamespace(error=leaving.value.code or "", **capsys.readouterr()._asdict())

    return call
