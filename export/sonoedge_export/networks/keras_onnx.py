"""A Keras model as ONNX, through its PyTorch back end. A process keeps one back end, so this also runs as a script.

python keras_onnx.py MODEL.keras FOLDER [trusted]
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch

GRAPH, IMAGES, ANSWERS, FAILURE = "model.onnx", "images.npy", "answers.npz", "failure.txt"
BY_NAME = "by-name"  # this file says that the outputs are a dictionary


class _Inference(torch.nn.Module):
    """Keras's own `export` leaves its augmentation layers switched on."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, images: torch.Tensor) -> Any:
        import keras

        return keras.tree.flatten(self.model(images, training=False))


def write_graph(model: Any, folder: Path) -> None:
    """For one image like those in the folder."""
    image = torch.from_numpy(np.load(folder / IMAGES)[:1])
    outputs = model(image, training=False)
    names = getattr(model, "output_names", None)
    if isinstance(outputs, dict):
        names = sorted(outputs)
        (folder / BY_NAME).touch()
    # The newer exporter takes several times as long over Keras's layers.
    torch.onnx.export(
        _Inference(model).train(model.training), (image,), folder / GRAPH, output_names=names, dynamo=False
    )


def write_answers(model: Any, folder: Path) -> None:
    """Each of its outputs, for the images in the folder."""
    import keras

    outputs = model(np.load(folder / IMAGES), training=False)
    np.savez(folder / ANSWERS, *map(keras.ops.convert_to_numpy, keras.tree.flatten(outputs)))


def _in_float32(layer: Any) -> None:
    """Mixed precision is for training. The weights are float32 all along."""
    layer.dtype_policy = "float32"
    for inner in getattr(layer, "layers", ()):
        _in_float32(inner)


def _main(file: Path, folder: Path, trusted: bool) -> None:
    import keras

    model = keras.saving.load_model(file, compile=False, safe_mode=not trusted)
    _in_float32(model)
    write_answers(model, folder)
    write_graph(model, folder)


if __name__ == "__main__":
    try:
        _main(Path(sys.argv[1]), Path(sys.argv[2]), "trusted" in sys.argv[3:])
    except Exception as error:  # Keras, and the owner's layers, can fail in any way
        Path(sys.argv[2], FAILURE).write_text(f"{type(error).__name__}: {error}", "utf-8")
        sys.exit(1)
