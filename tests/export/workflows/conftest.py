"""A bundle whose every answer is known: its log odds are its image's brightness plus a sum of its clinical values."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

from sonoedge.backends import run_each, start
from sonoedge.bundle import Bundle
from sonoedge.manifest import Calibration, Clinical, Graph, Manifest, Text, View
from sonoedge.spreadsheet import write_rows

SIDE, MIDDLE, LEVELS_PER_ODDS = 16, 128, 12
NEUTRAL = Calibration(1.0, [0.0, 0.0], 0.8, 0.1)


def graph(weights, sign, slope):
    """`weights` are those of the clinical vector, if any."""
    constants = {"middle": MIDDLE, "slope": slope / LEVELS_PER_ODDS, "classes": [[[0, 1][::sign]]], "weights": weights}
    inputs = [helper.make_tensor_value_info("image", TensorProto.UINT8, [1, SIDE, SIDE, 1])]
    nodes = [
        helper.make_node("Cast", ["image"], ["levels"], to=TensorProto.FLOAT),
        helper.make_node("ReduceMean", ["levels"], ["mean"], keepdims=0),
        helper.make_node("Sub", ["mean", "middle"], ["centred"]),
        helper.make_node("Mul", ["centred", "slope"], ["seen" if weights else "odds"]),
    ]
    if weights:
        inputs.append(helper.make_tensor_value_info("clinical", TensorProto.FLOAT, [1, len(weights)]))
        nodes += [
            helper.make_node("MatMul", ["clinical", "weights"], ["told"]),
            helper.make_node("Add", ["seen", "told"], ["odds"]),
        ]
    nodes.append(helper.make_node("Mul", ["odds", "classes"], ["logits"]))
    nodes.append(helper.make_node("Transpose", ["logits"], ["heatmap"], perm=[0, 2, 1]))
    outputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in ("logits", "heatmap")]
    stored = [numpy_helper.from_array(np.array(value, np.float32), name) for name, value in constants.items()]
    made = helper.make_graph(nodes, "known", inputs, outputs, stored)
    return helper.make_model(made, ir_version=8, opset_imports=[helper.make_opsetid("", 13)]).SerializeToString()


@pytest.fixture
def bundle(tmp_path):
    def write(name="model", values=None, optional=False, sign=1, slope=1.0, **settings):
        """`values` has the weight of each clinical value. A `sign` of -1 lists the classes the other way round."""
        weights = [*(values or {}).values(), *[0] * optional]
        saved = graph(weights, sign, slope)
        known = (np.zeros((1, SIDE, SIDE, 1), np.uint8), *[np.ones((1, len(weights)), np.float32)] * bool(weights))
        answers = [outputs["logits"][0].tolist() for outputs in run_each(start("onnx", saved, 1), known)]
        defaults = {
            "classes": ["well", "ill"][::sign],
            "positive": "ill",
            "views": {"organ": View(SIDE, SIDE, 1)},
            "calibration": NEUTRAL,
            "graphs": {"onnx": Graph("model.onnx", "fp32", answers, 0.01)},
            "clinical": {value: Clinical(low=-10, high=10) for value in values or {}},
            "image_only": NEUTRAL if optional else None,
        }
        manifest = Manifest(name=name, version="1", members=1, text=Text(), **defaults | settings)
        Bundle(manifest, {"onnx": saved}, known, "# Known\n\n## Measurements\n\nAUC 0.99\n").write(
            path := tmp_path / f"{name}.sono"
        )
        return path

    return write


@pytest.fixture
def table(tmp_path):
    def write(odds, labels, name="cases.csv", **columns):
        """A row for each of `odds`, with an image that the bundle reads so. NaN gives a blank, unusable one."""
        rows = []
        for row, (value, label) in enumerate(zip(odds, labels, strict=True)):
            level = 0 if np.isnan(value) else int(np.clip(round(MIDDLE + LEVELS_PER_ODDS * value), 8, 247))
            if not (image := tmp_path / f"{level}.png").exists():
                stripes = np.resize([-8, 8], (SIDE, SIDE)) * bool(level)
                Image.fromarray((level + stripes).astype(np.uint8)).save(image)
            cells = {"patient": f"p{row}", "image": image.name, "label": ["well", "ill"][label]}
            rows.append(cells | {column: str(values[row]) for column, values in columns.items()})
        write_rows(tmp_path / name, rows)
        return tmp_path / name

    return write
