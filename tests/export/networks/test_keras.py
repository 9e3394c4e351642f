"""Keras models. This process keeps to the PyTorch back end; a script stands for a notebook on another."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from PIL import Image

import sonoedge
from sonoedge.spreadsheet import write_rows
from sonoedge_export import Member, export
from sonoedge_export.errors import RecipeError
from sonoedge_export.networks.keras_models import KerasModel
from sonoedge_export.networks.outputs import MULTI_LABEL, REGRESSION
from sonoedge_export.networks.sources import from_member

os.environ["KERAS_BACKEND"] = "torch"
keras = pytest.importorskip("keras")
layers = keras.layers
pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")
CLASSES, RANDOM = ["dark", "bright"], np.random.default_rng(0)
CROPS = [
    Image.fromarray((RANDOM.normal(100 + 30 * (row % 2), 35, (50, 60, 3)) * [1, 0.9, 0.7]).clip(0, 255).astype("u1"))
    for row in range(30)
]


def transform(crop):
    return np.asarray(crop.resize((32, 24), Image.Resampling.BICUBIC))


def separating():
    """As Keras's tutorials build one. Its head is set so that it tells the classes apart."""
    keras.utils.set_random_seed(0)
    body = keras.Sequential(
        [
            keras.Input((24, 32, 3)),
            layers.RandomFlip(),
            layers.Rescaling(1 / 255),
            layers.Conv2D(8, 3, 2, "same", activation="relu"),
            layers.SeparableConv2D(8, 3, padding="same"),
            norm := layers.BatchNormalization(),
            layers.ReLU(6),
            layers.MaxPooling2D(),
            layers.Conv2D(8, 1, activation="relu"),
            layers.GlobalAveragePooling2D(),
            layers.Dropout(0.5),
        ]
    )
    norm.set_weights([np.full(8, 2), np.full(8, 0.2), np.full(8, 0.01), np.full(8, 0.5)])
    features = body.predict(np.stack([*map(transform, CROPS)]), verbose=0)
    gap = features[1::2].mean(0) - features[::2].mean(0)
    kernel = np.stack([-gap, gap], 1) * 4 / (gap @ gap)
    model = keras.Sequential([keras.Input((24, 32, 3)), body, head := layers.Dense(2, activation="softmax")])
    head.set_weights([kernel, -features.mean(0) @ kernel])
    return model


@pytest.mark.usefixtures("perfect_camera", "no_wrong_input_check")
def test_a_file_mixed_with_other_members_reaches_every_format_in_int8(tmp_path):
    (model := separating()).save(tmp_path / "model.keras")
    wanted = model.predict(np.stack([*map(transform, CROPS)]), verbose=0)[:, 1]
    for row, crop in enumerate(CROPS):
        crop.save(tmp_path / f"{row}.png")
    rows = [{"patient": f"p{row}", "image": f"{row}.png", "label": CLASSES[row % 2]} for row in range(len(CROPS))]
    write_rows(tmp_path / "cases.csv", rows)
    members = [Member(tmp_path / "model.keras", transform, weight=3), Member(model, interpolation="opencv_area")]
    settings = {"classes": CLASSES, "held_out": True, "gate": {"outcomes_changed": 0.1}}
    report = export(members, tmp_path / "cases.csv", tmp_path / "model.sono", **settings)

    assert list(report.bundle.graphs) == ["onnx", "tflite", "coreml"]
    assert report.gate.int8_share > 0.5
    for backend in ("onnx", "tflite"):
        results = [sonoedge.load(tmp_path / "model.sono", backend).predict(crop, "full") for crop in CROPS]
        assert np.abs([result.members[0][1] for result in results] - wanted).mean() < 0.01
    assert results[0].images[0].evidence.shape == (6, 8)


def test_a_live_model_may_have_the_owners_own_layers_and_is_left_as_it_was():
    class Halved(layers.Layer):
        def call(self, maps):
            return maps / 2

    parts = [layers.Conv2D(4, 3), Halved(), layers.Flatten(), layers.Dense(4), layers.Dense(1, activation="sigmoid")]
    model = keras.Sequential([keras.Input((8, 8, 1)), *parts])
    network, source = from_member(Member(model, mean=0.5, std=0.5), CLASSES, CROPS[:2])
    images = torch.randn(2, 1, 8, 8)
    assert torch.allclose(network(images)[0], model(images.permute(0, 2, 3, 1)), atol=1e-5)
    assert source.views[0].summary == "8x8, stretch, bilinear, grey, mean 0.5, std 0.5"
    assert model.training
    assert all(each.requires_grad for each in model.parameters())


def test_a_subclass_with_a_dictionary_of_outputs_needs_one_named():
    class Both(keras.Model):
        def __init__(self, inner):
            super().__init__()
            self.inner = inner

        def call(self, images):
            return {"main": self.inner(images), "aux": self.inner(images) / 3}

    model = Both(keras.Sequential([keras.Input((24, 32, 3)), layers.GlobalAveragePooling2D(), layers.Dense(2)]))
    with pytest.raises(RecipeError, match="returns aux, main"):  # Keras would give aux as the first
        from_member(Member(model, transform, output=0), CLASSES, CROPS[:2])
    network, _ = from_member(Member(model, transform, output="main"), CLASSES, CROPS[:2])
    images = torch.randn(2, 3, 24, 32)
    assert torch.allclose(network(images)[0], model(images.permute(0, 2, 3, 1))["main"], atol=1e-5)


def test_its_loss_tells_what_a_model_was_trained_for():
    model = keras.Sequential([keras.Input((8, 8, 3)), layers.GlobalAveragePooling2D(), layers.Dense(2)])
    losses = {"mse": REGRESSION, keras.losses.BinaryCrossentropy(True): MULTI_LABEL, "categorical_crossentropy": ""}
    for loss, task in losses.items():
        model.compile(loss=loss)
        assert KerasModel(model).task == task


def test_levels_that_would_be_scaled_twice_are_refused():
    with pytest.raises(RecipeError, match="scale them twice"):
        from_member(Member(separating(), mean=0, std=1), CLASSES, CROPS[:2])


def test_a_file_that_holds_code_is_refused_unopened(tmp_path):
    parts = [layers.Lambda(lambda maps: maps / 2), layers.GlobalAveragePooling2D(), layers.Dense(2)]
    keras.Sequential([keras.Input((8, 8, 3)), *parts]).save(tmp_path / "model.keras")
    with pytest.raises(RecipeError, match=r"Lambda layer.*safe_mode=False"):
        from_member(Member(tmp_path / "model.keras", mean=0, std=1), CLASSES, CROPS[:2])


def test_the_line_that_converts_an_h5_file_works(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    keras.Sequential([keras.Input((8, 8, 3)), layers.GlobalAveragePooling2D(), layers.Dense(2)]).save("best.h5")
    with pytest.raises(RecipeError, match="HDF5") as refusal:
        from_member(Member("best.h5"), CLASSES, CROPS[:2])
    exec(str(refusal.value).partition("convert it: ")[2].partition(", and give")[0], {"keras": keras})
    with pytest.raises(RecipeError, match="no mean"):  # it was opened, and its size read
        from_member(Member("model.keras"), CLASSES, CROPS[:2])


ON_JAX = """
import keras, numpy as np, torch
from PIL import Image
from sonoedge_export import Member
from sonoedge_export.networks.sources import from_member

keras.config.set_dtype_policy("mixed_float16")
layers = keras.layers
parts = [layers.Lambda(lambda maps: maps / 2), layers.Conv2D(4, 3, 2, "same"), layers.GlobalAveragePooling2D()]
model = keras.Sequential([keras.Input((8, 8, 3)), *parts, layers.Dense(2)])
network, _ = from_member(Member(model, mean=0, std=1), ["a", "b"], [Image.new("RGB", (9, 9), "red")])
images = torch.rand(2, 3, 8, 8)
np.testing.assert_allclose(network(images)[0], model(images.permute(0, 2, 3, 1).numpy()), atol=0.01)
assert keras.backend.backend() == "jax"
"""


def test_a_live_model_on_another_back_end_in_mixed_precision():
    settings = os.environ | {"KERAS_BACKEND": "jax"}
    done = subprocess.run([sys.executable, "-c", ON_JAX], env=settings, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
