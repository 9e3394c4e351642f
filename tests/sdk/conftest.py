import copy
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import sonoedge
from sonoedge.bundle import EMBEDDED, Bundle
from sonoedge.cli.commands import SAMPLE, SAMPLE_BOX
from sonoedge.manifest import Calibration
from sonoedge.preprocess import crop


@pytest.fixture(scope="session")
def model():
    return sonoedge.load()


@pytest.fixture(scope="session")
def bundle():
    return Bundle.read(EMBEDDED)


@pytest.fixture
def region():
    with Image.open(SAMPLE) as sample:
        return crop(sample, SAMPLE_BOX)


@pytest.fixture
def scripted(model):
    """A model whose graph gives these logits, image after image, under plain thresholds."""

    def make(*logits):
        answers = iter(logits)
        fake = copy.copy(model)
        fake.manifest = replace(model.manifest, calibration=Calibration(1.0, 1.0, [0.0, 0.0], 0.6, 0.05))
        fake.run = lambda _: (np.array([[next(answers)]], np.float32), np.eye(4, dtype=np.float32).reshape(1, 2, 2, 4))
        return fake

    return make
