"""Loading holds a runtime to the known answers of every output."""

from dataclasses import replace

import numpy as np
import pytest

import sonoedge
from sonoedge import backends

FAULTS = {
    "it gives no wrong_input": lambda outputs: {name: outputs[name] for name in ("logits", "heatmap")},
    "wrong_input off by": lambda outputs: {**outputs, "wrong_input": np.zeros_like(outputs["wrong_input"])},
    "wrong_input has the shape": lambda outputs: {**outputs, "wrong_input": outputs["wrong_input"][:, :1]},
    "heatmap off by \\d": lambda outputs: {**outputs, "heatmap": outputs["heatmap"].swapaxes(2, 3)},
    "heatmap off by nan": lambda outputs: {**outputs, "heatmap": outputs["heatmap"] * np.nan},
    "it gives no logits": lambda outputs: {},
}


@pytest.mark.parametrize("problem", FAULTS)
def test_a_runtime_that_spoils_any_output_is_refused(problem, bundle, monkeypatch):
    run = backends.start("tflite", bundle.graphs["tflite"], 1)
    monkeypatch.setattr(backends, "start", lambda *_: lambda *tensors: FAULTS[problem](run(*tensors)))
    with pytest.raises(sonoedge.BackendError, match=problem):
        sonoedge.Model(bundle, "tflite")


@pytest.mark.parametrize("recorded_by", ["onnx", "tflite", "coreml"])
def test_one_runtime_passes_the_answers_that_another_recorded(recorded_by, bundle):
    graph = bundle.manifest.graphs[recorded_by]
    assert graph.known_outputs.keys() == {"heatmap", "wrong_input"}
    crossed = replace(bundle, manifest=replace(bundle.manifest, graphs={"tflite": graph}))
    assert sonoedge.Model(crossed, "tflite", 1).backend == "tflite"


def test_known_outputs_that_do_not_fit_are_refused(bundle):
    graph = bundle.manifest.graphs["tflite"]
    known = graph.known_outputs["heatmap"]
    with pytest.raises(ValueError, match="do not fit its shape"):
        replace(known, shape=[1, 1])
    with pytest.raises(ValueError, match="for each test image"):
        replace(graph, known_outputs={"heatmap": replace(known, values=known.values[1:])})
