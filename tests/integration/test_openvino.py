"""The OpenVINO back end. OpenVINO is imported only through it, since a plain import would send telemetry."""

import os
import platform
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pytest

import sonoedge
from sonoedge import SAMPLE, Bundle
from sonoedge.cli.commands import SAMPLE_BOX

pytestmark = pytest.mark.skipif(not find_spec("openvino"), reason="OpenVINO is not installed.")

STAND_IN = """
class Telemetry:
    def __init__(self, **_): pass
    def send_event(self, *_): print("reported")
"""
# The stand-in hides the real package. Even so, no socket can be made.
NO_SOCKETS = """
import sys
def refuse(event, _):
    if event.startswith("socket."):
        print(event)
        raise PermissionError
sys.addaudithook(refuse)
"""


@pytest.fixture(scope="module")
def model():
    try:
        return sonoedge.load(backend="openvino", threads=1)
    except sonoedge.BackendError as error:
        if "VNNI" not in str(error):
            raise
        pytest.skip(str(error))


@pytest.fixture
def output_of(tmp_path):
    (package := tmp_path / "path/openvino_telemetry").mkdir(parents=True)
    (package / "__init__.py").write_text(STAND_IN)
    (package / "backend.py").write_text("backend_ga4 = None")
    (home := tmp_path / "home").mkdir()
    path = os.pathsep.join([str(package.parent), *filter(None, sys.path)])

    def run(script, **settings):
        environment = os.environ | {"PYTHONPATH": path, "HOME": str(home), "TMPDIR": str(home), **settings}
        done = subprocess.run(
            [sys.executable, "-c", NO_SOCKETS + script], capture_output=True, text=True, env=environment, cwd=home
        )
        assert (done.returncode, list(home.iterdir())) == (0, []), done.stderr
        return done.stdout.strip()

    return run


def test_it_answers_as_onnx_runtime_does_and_only_when_named(model):
    usual = sonoedge.load(threads=1)
    ours, wanted = (each.predict(SAMPLE, SAMPLE_BOX) for each in (model, usual))
    assert (model.backend, usual.backend, ours.label) == ("openvino", "onnx", wanted.label)
    assert ours.probabilities == pytest.approx(wanted.probabilities, abs=0.03)


def test_it_is_held_to_the_known_answers(model):
    bundle = Bundle.read(sonoedge.EMBEDDED)
    graph = bundle.manifest.graphs["onnx"]
    graphs = {"onnx": replace(graph, known_logits=np.add(graph.known_logits, 1).tolist())}
    with pytest.raises(sonoedge.BackendError, match="openvino runtime gets this bundle's known answers wrong"):
        sonoedge.Model(replace(bundle, manifest=replace(bundle.manifest, graphs=graphs)), "openvino")
    with pytest.raises(sonoedge.BackendError, match="no onnx graph"):
        sonoedge.Model(replace(bundle, graphs={"tflite": b""}), "openvino")


def test_threads_that_share_it_get_their_own_outputs(model):
    (view,) = model.manifest.views.values()
    tensors = np.random.default_rng(0).integers(0, 256, (32, 1, *view.shape), np.uint8)
    with ThreadPoolExecutor(8) as pool:
        together = [outputs["logits"].tobytes() for outputs in list(pool.map(model.run, tensors))]
    assert together == [model.run(tensor)["logits"].tobytes() for tensor in tensors]
    assert len(set(together)) > 16


def test_float_layers_stay_in_32_bits(model):
    from sonoedge.backends.openvino import start

    onnx = pytest.importorskip("onnx")
    text = "g (float[1, 64] image) => (float[1, 64] y) { y = MatMul(image, w) }"
    graph = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> {text}')
    values = np.random.default_rng(0).random((65, 64), np.float32)
    graph.graph.initializer.append(onnx.numpy_helper.from_array(values[1:], "w"))
    assert start(graph.SerializeToString(), 1)(values[:1])["y"] == pytest.approx(values[:1] @ values[1:], rel=1e-5)


def test_it_reports_nothing_writes_nothing_and_idles(model, output_of):
    assert output_of("import openvino") == "reported"
    script = f"""
import time, sonoedge
model = sonoedge.load(backend="openvino", threads=2)
model.predict(sonoedge.SAMPLE, {SAMPLE_BOX})
before = time.process_time()
time.sleep(0.3)
print(time.process_time() - before < 0.03, "openvino_telemetry" in sys.modules)
"""
    assert output_of(script) == "True False"


@pytest.mark.skipif(platform.machine() != "x86_64", reason="Only x86 saturates.")
def test_a_processor_without_vnni_is_refused(output_of):
    script = """
import sonoedge
try:
    sonoedge.load(backend="openvino")
except sonoedge.BackendError as error:
    print(error)
"""
    assert "lacks VNNI" in output_of(script, ONEDNN_MAX_CPU_ISA="AVX2")
