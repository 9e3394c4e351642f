import copy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import sonoedge
from sonoedge import EMBEDDED, Bundle
from sonoedge.decision import Evidence, decide
from sonoedge.manifest import Calibration, Vote
from sonoedge.preprocess import crop


@pytest.fixture(scope="session")
def model():
    return sonoedge.load()


@pytest.fixture(scope="session")
def bundle():
    return Bundle.read(EMBEDDED)


@pytest.fixture
def phantom():
    """A drawn scan, as a scanner would export it."""
    with Image.open(Path(__file__).with_name("stored") / "phantom.png") as image:
        return image.copy()


@pytest.fixture
def region(phantom):
    return crop(phantom, (107, 113, 397, 267))


@pytest.fixture(scope="session")
def judge(bundle):
    """The decision on these logits, under this calibration."""

    def judge(logits, calibration, positive, share=None, **evidence):
        classes = ["a", "b", "c"][: len(calibration.offsets)]
        rules = {"calibration": calibration, "classes": classes, "vote": Vote(share), "protocol": None}
        manifest = replace(bundle.manifest, positive=None if positive is None else classes[positive], **rules)
        return decide(manifest, Evidence(logits, **evidence))

    return judge


@pytest.fixture
def scripted(model):
    """A model whose graph gives these logits, image after image, under plain thresholds."""

    def make(*logits, wrong_input=-1.0):
        answers = iter(logits)
        fake = copy.copy(model)
        fake.manifest = replace(model.manifest, calibration=Calibration(1.0, [0.0, 0.0], 0.6, 0.05))
        fake.run = lambda _: {
            "logits": np.array([[next(answers)]], np.float32),
            "heatmap": np.eye(4, dtype=np.float32).reshape(1, 2, 2, 4),
            "wrong_input": np.array(wrong_input, ndmin=2),
        }
        return fake

    return make
