"""A Keras 3 model, live or in a `.keras` file, read by way of ONNX and held to Keras's own answers."""

import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from sonoedge.errors import needs_extra
from sonoedge_export.console.quiet import quiet
from sonoedge_export.errors import RecipeError
from sonoedge_export.networks import keras_onnx
from sonoedge_export.networks.graphs import OnnxNetwork, channels_first, is_channels_last
from sonoedge_export.networks.outputs import MULTI_LABEL, REGRESSION, Output, name_one

TOLERANCE = 0.01  # of the largest output, or of 1. The owner's model may compute in half precision
BYTE_SCALE = 0.01  # a Rescaling layer that multiplies by less is meant for levels up to 255
TASKS = {
    MULTI_LABEL: "binary.*crossentropy",
    REGRESSION: "mse|mae|mean_?(squared|absolute).*|huber|log_?cosh",
}  # by loss


def is_keras(model: Any) -> bool:
    return any(kind.__module__.partition(".")[0] == "keras" for kind in type(model).__mro__)


class KerasModel:
    """Until `network` is called it reads only the model's description, which needs no Keras."""

    def __init__(self, model: Any) -> None:
        """`model` is a live one, or a path."""
        self.model = model
        if isinstance(model, Path):
            with zipfile.ZipFile(model) as archive:
                config = json.loads(archive.read("config.json"))
        else:
            try:
                config = json.loads(model.to_json())
            except NotImplementedError:  # a subclass with no get_config, which then says nothing of itself
                config = {"class_name": type(model).__name__, "config": {}}
        parts = list(_dictionaries(config))
        shapes = (part.get("batch_shape") or part.get("input_shape") for part in parts)
        self.sides = [side or 0 for side in next(filter(None, shapes), [0, 0, 0, 3])]  # 0 where a side is free
        if len(self.sides) != 4 or not all(isinstance(side, int) for side in self.sides):
            raise RecipeError("The Keras model must have one input, a batch of images.")
        self.shape = channels_first(self.sides)
        self.title = f"Keras {config['config'].get('name', config['class_name'])}"
        scales = [part["config"]["scale"] for part in parts if part.get("class_name") == "Rescaling"]
        self.takes_bytes = bool(scales) and isinstance(scales[0], float) and scales[0] < BYTE_SCALE
        loss = (config.get("compile_config") or {}).get("loss")
        name = str(loss.get("class_name") if isinstance(loss, dict) else loss).lower()
        self.task = next((task for task, losses in TASKS.items() if re.fullmatch(losses, name)), "")

    def weights_digest(self) -> str:
        return hashlib.sha256(b"".join(each.tobytes() for each in self.model.get_weights())).hexdigest()

    def network(self, images: Tensor, output: Output) -> nn.Module:
        """`images` are real inputs, channels first."""
        with TemporaryDirectory() as name:
            folder = Path(name)
            given = images.permute(0, 2, 3, 1) if is_channels_last(self.sides) else images
            np.save(folder / keras_onnx.IMAGES, given.numpy())
            self._convert(folder)
            _, channels, height, width = images.shape
            network = OnnxNetwork(folder / keras_onnx.GRAPH, (channels, height, width), name="the Keras model")
            with np.load(folder / keras_onnx.ANSWERS) as answers, torch.no_grad():
                for ours, theirs in zip(network(images), answers.values(), strict=True):
                    difference = float(np.abs(ours.numpy() - theirs).max())
                    if not difference <= TOLERANCE * max(np.abs(theirs).max(), 1):
                        raise RecipeError(
                            f"Read into PyTorch, the Keras model differs by {difference:.3g} from itself. Look for "
                            "a layer that is called with training=True, or that depends on the back end."
                        )
            by_name, names = (folder / keras_onnx.BY_NAME).exists(), network.outputs
        # Keras sorts a dictionary of outputs, so its first may not be the one that the owner wrote first.
        if by_name and len(names) > 1 and ("logits" if output is None else output) not in names:
            raise RecipeError(name_one(names))
        return network.keep(output)

    def _convert(self, folder: Path) -> None:
        if isinstance(self.model, Path):
            _convert_apart(Path(shutil.copy(self.model, folder / "model.keras")), folder)  # Keras goes by the suffix
            return
        with quiet():
            if isinstance(self.model, nn.Module):  # on the PyTorch back end already, with the owner's own layers
                keras_onnx.write_graph(self.model, folder)
            else:
                self.model.save(folder / "model.keras")
                _convert_apart(folder / "model.keras", folder, "trusted")
            keras_onnx.write_answers(self.model, folder)


def _convert_apart(file: Path, folder: Path, *flags: str) -> None:
    """In a process of its own, which leaves the owner's choice of back end alone."""
    with needs_extra("keras"):
        if not find_spec("keras"):
            raise ModuleNotFoundError(name="keras")
    command = [sys.executable, "-P", keras_onnx.__file__, str(file), str(folder), *flags]
    settings = os.environ | {"KERAS_BACKEND": "torch", "KERAS_TORCH_DEVICE": "cpu"}
    if status := subprocess.run(command, env=settings, capture_output=True, check=False).returncode:
        failure = folder / keras_onnx.FAILURE
        raise RecipeError(_explained(failure.read_text("utf-8") if failure.exists() else f"exit status {status}"))


def _explained(failure: str) -> str:
    load = "set KERAS_BACKEND=torch, load it with keras.saving.load_model({}), and give that model"
    if "safe_mode" in failure or "enable_unsafe_deserialization" in failure:
        remedy = load.format("FILE, safe_mode=False")
        return f"The Keras file holds code in a Lambda layer, which is unsafe to load. If you trust it, {remedy}."
    if unknown := re.search(r"Could not locate \w+ '([^']+)'", failure):
        return f"The Keras model needs your own {unknown[1]}. To use it, {load.format('FILE, custom_objects=...')}."
    cause = " ".join(re.sub(r"\x1b\[\d*m", "", failure.rpartition("Exception encountered: ")[2]).split())[:300]
    return f"Keras cannot run the model on its PyTorch back end: {cause}. Export it to ONNX yourself, and give that."


def _dictionaries(config: Any) -> Iterator[dict[str, Any]]:
    """In the order of the layers."""
    if isinstance(config, dict):
        yield config
    for part in config.values() if isinstance(config, dict) else config if isinstance(config, list) else ():
        yield from _dictionaries(part)
