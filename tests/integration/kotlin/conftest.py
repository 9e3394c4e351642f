"""The Kotlin library in a JVM, whose graphs this process runs. `make test-kotlin` builds it and runs these files."""

import base64
import json
import os
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest
from ai_edge_litert.interpreter import Interpreter
from onnx import helper

import sonoedge
from sonoedge import backends
from sonoedge.bundle import ASSETS
from sonoedge.manifest import Calibration, Graph, KnownOutput, View, Vote
from sonoedge.manifest.tensors import in_order, numbered

ROOT = Path(__file__).parents[3]


class Kotlin:
    """Raises the SDK's own error where the library refuses."""

    def __init__(self, process):
        self.process, self.runners, self.open = process, [], set()
        self.in_place_of = {}  # by graph, a runner that stands in for it
        self.models = {}

    def call(self, call, **fields):
        self.send({"call": call, **fields})
        while not {"answer", "refused"} & (message := json.loads(self.process.stdout.readline())).keys():
            try:
                self.send(self.serve(message))
            except Exception as error:
                self.send({"failed": repr(error)})
        if "refused" in message:
            raise getattr(sonoedge, message["refused"].replace("Exception", "Error"))(message["message"])
        return message["answer"]

    def send(self, message):
        print(json.dumps(message, default=lambda data: base64.b64encode(data).decode()), file=self.process.stdin)
        self.process.stdin.flush()

    def serve(self, message):
        if "start" in message:
            graph, shapes = base64.b64decode(message["graph"]), {}
            run = runner = backends.start(message["start"], graph, 1)
            if message["start"] == "tflite":  # LiteRT's Java class takes bare buffers, and knows the shapes itself
                signature = Interpreter(model_content=graph).get_signature_runner()
                shapes = {name: each["shape"].tolist() for name, each in signature.get_output_details().items()}
                (layout,) = signature.get_input_details().values()
                runner = lambda image: run(image.reshape(layout["shape"]))  # noqa: E731
            self.runners.append((graph, runner))
            self.open.add(len(self.runners) - 1)
            return {"session": len(self.runners) - 1, "shapes": shapes}
        if "close" in message:
            self.open.remove(message["close"])
            return {}
        (graph, runner), inputs = self.runners[message["run"]], message["inputs"]
        outputs = self.in_place_of.get(graph, runner)(*(self.tensor(name, inputs[name]) for name in in_order(inputs)))
        return {name: {"shape": each.shape, "bytes": each.astype("f4").tobytes()} for name, each in outputs.items()}

    @staticmethod
    def tensor(name, given):
        numbers = np.frombuffer(base64.b64decode(given["bytes"]), "f4" if name == "clinical" else "u1")
        return numbers.reshape(given["shape"] or -1)

    def load(self, path, backend="onnx", **options):
        return self.call("load", path=str(path), backend=backend, **options)

    def shared(self, path, backend="onnx"):
        if (path, backend) not in self.models:
            self.models[path, backend] = self.load(path, backend)
        return self.models[path, backend]

    @staticmethod
    def frame(pixels):
        height, width, channels = np.atleast_3d(pixels).shape
        layout = {"format": "rgb" if channels == 3 else "gray8", "stride": width * channels}
        return {"bytes": pixels.tobytes(), "width": width, "height": height, **layout}

    def predict(self, model, images, values=None, call="predict"):
        """Each image has its `pixels` and a `box`, and perhaps a `view`, a `name` and a `clip_frame`."""
        sent = [{**each, "pixels": None, "frame": self.frame(each["pixels"])} for each in images]
        return self.call(call, model=model, images=sent, values=values)


@pytest.fixture(scope="session")
def jar():
    return ROOT / "build/kotlin/driver.jar"


@pytest.fixture(scope="session")
def jvm(jar):
    path = os.pathsep.join(map(str, [jar, os.environ["ANDROID_JSON"], ASSETS]))
    line = [os.environ["JAVA"], "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", path, "sonoedge.test.DriverKt"]
    with subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        yield Kotlin(process)


@pytest.fixture
def kotlin(jvm):
    yield jvm
    jvm.in_place_of.clear()


@pytest.fixture(scope="session")
def same():
    """Asserts that two JSON values are equal, but for the last digits of their numbers."""

    def check(given, wanted, where="", tolerance=1e-5):
        if isinstance(wanted, dict) and isinstance(given, dict):
            assert given.keys() == wanted.keys(), where
            for key in wanted:
                check(given[key], wanted[key], f"{where}: {key}", tolerance)
        elif isinstance(wanted, list) and isinstance(given, list):
            assert len(given) == len(wanted), f"{where}: {given} is not {wanted}"
            for pair in zip(given, wanted, strict=True):
                check(*pair, where, tolerance)
        else:
            assert given == (pytest.approx(wanted, abs=tolerance) if isinstance(wanted, float) else wanted), where

    return check


def with_linear_graph(manifest, path):
    """Each output is a random sum over every input, so one wrong pixel shows. Brighter leans to the later classes."""
    random, classes = np.random.default_rng(0), len(manifest.classes)
    inputs = {numbered("image", at): view.shape for at, view in enumerate(manifest.views.values())}
    known = [random.integers(0, 256, (3, *shape), np.uint8) for shape in inputs.values()]
    if manifest.clinical:
        inputs["clinical"] = (manifest.clinical_width,)
        known.append(random.uniform(-1, 1, (3, manifest.clinical_width)).astype("f4"))
    outputs = {"logits": (manifest.members, classes)}
    for at in range(len(manifest.views)):
        outputs |= {numbered("heatmap", at): (classes, 3, 4), numbered("wrong_input", at): (4,)}
    size, numbers, nodes = sum(np.prod(shape) for shape in inputs.values()), {}, []
    for name in inputs:
        nodes.append(helper.make_node("Cast", [name], [f"{name} floats"], to=onnx.TensorProto.FLOAT))
        nodes.append(helper.make_node("Flatten", [f"{name} floats"], [f"{name} flat"]))
    nodes.append(helper.make_node("Concat", [f"{name} flat" for name in inputs], ["all"], axis=1))
    for name, shape in outputs.items():
        noise = random.normal(0, 0.01 / size**0.5, (size, *shape))
        weights = noise - noise.mean(0) + (name == "logits") * np.linspace(-0.06, 0.06, shape[-1]) / size
        bias = -110 * weights.sum(0) - 0.4 * name.startswith("wrong")
        numbers |= {f"{name} w": weights.reshape(size, -1).astype("f4"), f"{name} b": bias.ravel().astype("f4")}
        numbers[f"{name} shape"] = np.array([1, *shape])
        nodes.append(helper.make_node("Gemm", ["all", f"{name} w", f"{name} b"], [f"{name} flat"]))
        nodes.append(helper.make_node("Reshape", [f"{name} flat", f"{name} shape"], [name]))

    def described(shapes):
        kinds = {name: onnx.TensorProto.UINT8 if "image" in name else onnx.TensorProto.FLOAT for name in shapes}
        return [helper.make_tensor_value_info(name, kinds[name], [1, *shape]) for name, shape in shapes.items()]

    constants = [onnx.numpy_helper.from_array(values, name) for name, values in numbers.items()]
    body = helper.make_graph(nodes, "linear", described(inputs), described(outputs), constants)
    graph = helper.make_model(body, ir_version=9, opset_imports=[helper.make_opsetid("", 17)]).SerializeToString()
    rows = list(backends.run_each(backends.start("onnx", graph, 1), known))
    others = {
        name: KnownOutput([1, *shape], 5, [row[name].ravel()[::5].tolist() for row in rows], 0.002)
        for name, shape in outputs.items()
        if name != "logits"
    }
    graphs = {"onnx": Graph("model.onnx", "fp32", [row["logits"][0].tolist() for row in rows], 0.002, others)}
    sonoedge.Bundle(replace(manifest, graphs=graphs), {"onnx": graph}, tuple(known), "# Linear").write(path)
    return path


@pytest.fixture(scope="session")
def bundles(model, with_locator, tmp_path_factory):
    """Paths by name."""
    others = [View(20, 30, 1, "pad", interpolation="opencv_area"), View(18, 18, 3, "crop", 20, interpolation="lanczos")]
    mixed = View(24, 28, 3, "stretch_crop", 32, margin=0.15, others=others)
    changes = {
        "mixed members": {"views": {"lesion": mixed}, "members": 3, "weights": [3, 1, 0.5], "vote": Vote(None, 0.3)},
        "two views": {},
        "three classes": {
            "views": {"organ": View(20, 20, 1, interpolation="opencv_cubic")},
            "classes": ["normal", "ba", "cyst"],
            "calibration": Calibration(0.8, [0.1, -0.3, 0.2], 0.7, 0.2, box_moves=True),
            "image_only": None,
        },
        "no positive": {"views": {"organ": View(20, 20, 3)}, "positive": None, "clinical": {}, "image_only": None},
    }
    folder = tmp_path_factory.mktemp("bundles")
    return {
        "embedded": sonoedge.EMBEDDED,
        "locator": with_locator,
        **{path.stem: path for path in (ROOT / "tests/sdk/stored").glob("*.sono")},
        **{name: with_linear_graph(replace(model.manifest, **each), folder / name) for name, each in changes.items()},
    }
