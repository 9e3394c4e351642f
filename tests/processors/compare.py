"""The SDK under qemu, against a native run. The file's name keeps it out of plain pytest: `make test-processors`."""

import json
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import sonoedge
from sonoedge import SAMPLE
from sonoedge.cli.commands import SAMPLE_BOX

HERE = Path(__file__).resolve().parent
EMULATORS = HERE.parents[1] / ".emulators"
MACHINES = {"cortex-a72": "aarch64", "Haswell": "x86_64"}  # neither has an INT8 dot product instruction

# Float steps differ in their last bit, which now and then tips one value into the next INT8 level. On 40 real
# crops that moved a probability by up to 0.014 and a heatmap by 0.036. The limits are two to three times that.
LIMITS = {"probabilities": 0.03, "heatmaps": 0.1}
FLOAT_NOISE = 1e-5  # in a member's probability, when nothing tips: under 1e-7 on the generated crops
CORNER_PIXELS = 3  # the two runtimes differ by 1.1, and saturated sums by 12 or more


def emulated_python(processor):
    root = EMULATORS / MACHINES[processor]
    assert (root / "qemu").exists(), "Run `make test-processors`, which fetches the emulators."
    path = f"PYTHONPATH={Path(sonoedge.__file__).parents[1]}:{root / 'wheels'}"
    return root / "qemu", "-cpu", processor, "-L", root, "-E", path, root / "usr/bin/python3", "-S"


@cache
def answers(backend, *python):
    line = [*python, HERE / "answers.py", backend, SAMPLE, ",".join(map(str, SAMPLE_BOX))]
    return json.loads(subprocess.run(line, stdout=subprocess.PIPE, check=True, timeout=600).stdout)


@pytest.fixture(scope="module", params=["onnx", "tflite"])
def backend(request):
    return request.param


@pytest.fixture(scope="module")
def native(backend):
    return answers(backend, sys.executable)


@pytest.fixture(scope="module", params=MACHINES)
def emulated(request, backend):
    return answers(backend, *emulated_python(request.param))


def test_the_predictions_are_the_same(native, emulated):
    assert native["results"]["photo"]["probabilities"], "An unusable photo leaves nothing to compare."
    for name, expected in native["results"].items():
        result = emulated["results"][name]
        assert result["decision"] == expected["decision"], name
        for key, limit in LIMITS.items():
            np.testing.assert_allclose(result[key], expected[key], rtol=0, atol=limit, err_msg=f"{key} of {name}")


def test_the_arithmetic_is_the_same(native, emulated):
    """Saturated sums can stay within LIMITS and pass the known answers. But they move most images, not a few."""
    changes = [
        np.abs(np.subtract(emulated["results"][name]["members"], expected["members"])).max()
        for name, expected in native["results"].items()
        if expected["members"]
    ]
    assert sum(change < FLOAT_NOISE for change in changes) >= len(changes) / 2, changes


def test_the_scan_is_found_in_the_same_place(native, emulated):
    for key in ("source", "basis", "reasons"):
        assert emulated["scan"][key] == native["scan"][key]
    for key in ("display", "area"):
        np.testing.assert_allclose(emulated["scan"][key], native["scan"][key], rtol=0, atol=CORNER_PIXELS, err_msg=key)
