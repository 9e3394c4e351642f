"""The back end's own code, with the evaluator standing in for Apple's runtime."""

import coremltools
import numpy as np
import pytest

import sonoedge
from sonoedge.backends import FILES, coreml
from sonoedge.bundle import EMBEDDED, Bundle
from sonoedge.cli.commands import SAMPLE, SAMPLE_BOX
from sonoedge.manifest.tensors import IMAGE
from sonoedge.screen.locator import FOLDER, SIDE
from sonoedge_export.formats.coreml_evaluator import Evaluator


def test_the_back_end_opens_the_package_and_feeds_what_it_declares(monkeypatch):
    graphs = {60: Bundle.read(EMBEDDED).graphs["coreml"], SIDE: (FOLDER / FILES["coreml"]).read_bytes()}

    def predict(model, inputs):
        (declared,) = model.get_spec().description.input
        assert list(inputs) == [declared.name]
        assert (inputs[IMAGE].dtype, inputs[IMAGE].shape) == (np.float32, tuple(declared.type.multiArrayType.shape))
        return Evaluator(graphs[inputs[IMAGE].shape[1]])(inputs[IMAGE])

    monkeypatch.setattr(coreml, "available", lambda: True)
    monkeypatch.setattr(coremltools.models.MLModel, "predict", predict)
    given, wanted = (sonoedge.load(backend=name).predict(SAMPLE, SAMPLE_BOX) for name in ("coreml", "onnx"))
    assert given.probabilities == pytest.approx(wanted.probabilities, abs=0.02)
