"""Opening a member's model, whatever form it comes in."""

import copy
import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves

from sonoedge_export.console.quiet import quiet
from sonoedge_export.errors import RecipeError
from sonoedge_export.member import Member, Transform
from sonoedge_export.networks import file_kinds
from sonoedge_export.networks.build import build_network
from sonoedge_export.networks.checkpoint import load_weights, read_weights
from sonoedge_export.networks.graphs import ExportedNetwork, OnnxNetwork, onnx_shape, onnx_weights_digest
from sonoedge_export.networks.keras_models import KerasModel, is_keras
from sonoedge_export.networks.outputs import MULTI_LABEL, REGRESSION, Output
from sonoedge_export.recipe import Architecture, NetworkIO

HUGGING_FACE_TASKS = {"multi_label_classification": MULTI_LABEL, "regression": REGRESSION}


@dataclass(frozen=True)
class OpenModel:
    """What a model says of itself, before its preprocessing is known."""

    network: Callable[[Tensor], nn.Module]  # from a batch of its inputs
    architecture: str
    sha256: str
    shape: Sequence[int]  # its input's channels, height and width, with 0 for any that is unknown
    output: Output = None  # the owner's choice, where the network does not make it itself
    transform: Callable[[], Transform] | None = None  # loads the one that it comes with
    takes_bytes: bool = False  # it divides levels of 0 to 255 itself
    task: str = ""  # what it says that it was trained for, if that is MULTI_LABEL or REGRESSION


def open_model(member: Member, classes: int) -> OpenModel:
    model = member.model
    if isinstance(model, str) and model.startswith(("timm:", "torchvision:")):
        model = Architecture.model_validate(dict([model.split(":", 1)]))
    if isinstance(model, str | PathLike) or is_keras(model):
        if member.checkpoint:
            what = "A Keras model" if is_keras(model) else model
            raise RecipeError(f"{what} holds its own weights, so it takes no checkpoint.")
        return _keras(model, member.output) if is_keras(model) else _file(Path(model), member.output)
    path = Path(member.checkpoint) if member.checkpoint else None
    weights = read_weights(path, member.rename, member.entry) if path else {}
    if not isinstance(model, Architecture):
        network = _own_copy(model)
        if path:
            load_weights(network, weights, path)
        title = getattr(network, "pretrained_cfg", {}).get("architecture", type(network).__name__)
        return _built(network, title, file_digest(path) if path else _weights_digest(network), member.output)
    if not path:
        raise RecipeError(f"{model.title} needs a checkpoint with its weights.")

    def build(images: Tensor) -> nn.Module:
        network = build_network(model, NetworkIO([images.shape[1]], classifier_width(weights, classes)))
        load_weights(network, weights, path)
        return network

    return OpenModel(build, model.title, file_digest(path), _shape(weights), member.output)


def _file(path: Path, output: Output) -> OpenModel:
    if not path.exists():
        raise RecipeError(f'{path} does not exist. A name is written "timm:resnet18" or "torchvision:resnet18".')
    match kind := file_kinds.kind_of(path):
        case None if path.is_dir():
            return _hugging_face_folder(path, output)
        case file_kinds.KERAS:
            return _keras(path, output)
        case file_kinds.EXPORTED:
            return _built(ExportedNetwork(path, output), "exported program", file_digest(path), None)
        case file_kinds.ONNX:

            def read(images: Tensor) -> nn.Module:
                _, channels, height, width = images.shape
                return OnnxNetwork(path, (channels, height, width)).keep(output)

            return OpenModel(read, "ONNX graph", onnx_weights_digest(path) or file_digest(path), onnx_shape(path))
        case None:
            read_weights(path)  # names a pickled module, or a damaged file
            remedy = f'Name its network too: Member(module, checkpoint="{path.name}").'
            raise RecipeError(f"{path} holds weights alone. {remedy}")
    raise RecipeError(file_kinds.advice(path, kind))


def _keras(source: Any, output: Output) -> OpenModel:
    model = KerasModel(source)
    digest = file_digest(source) if isinstance(source, Path) else model.weights_digest()
    network = partial(model.network, output=output)
    return OpenModel(network, model.title, digest, model.shape, takes_bytes=model.takes_bytes, task=model.task)


def _hugging_face_folder(folder: Path, output: Output) -> OpenModel:
    def load(loader: str, **options: Any) -> Any:
        with quiet():
            import transformers

            return getattr(transformers, loader).from_pretrained(
                folder, local_files_only=True, trust_remote_code=False, **options
            )

    if not (folder / "config.json").is_file():
        raise RecipeError(f"{folder} has no config.json, so it is not a folder from Hugging Face's save_pretrained.")
    network, loading = load("AutoModelForImageClassification", output_loading_info=True)
    if missing := sorted(loading["missing_keys"]):
        raise RecipeError(f"{folder} lacks {missing[0]}, which would be random. Save the whole classifier.")
    opened = _built(network.float(), type(network).__name__, _weights_digest(network), output)
    has_processor = (folder / "preprocessor_config.json").is_file()
    return replace(opened, transform=lambda: load("AutoImageProcessor")) if has_processor else opened


def _built(network: nn.Module, architecture: str, sha256: str, output: Output) -> OpenModel:
    task = HUGGING_FACE_TASKS.get(str(getattr(getattr(network, "config", None), "problem_type", None)), "")
    return OpenModel(lambda _: network, architecture, sha256, _shape(network.state_dict()), output, task=task)


def _shape(weights: Mapping[str, Tensor]) -> list[int]:
    """Weights tell only the channels, by those of the first convolution."""
    kernels = (tensor for name, tensor in weights.items() if name.endswith("weight") and tensor.ndim == 4)
    return [next((kernel.shape[1] for kernel in kernels), 0), 0, 0]


def _own_copy(model: Any) -> nn.Module:
    """Export changes a module's mode and device, and the owner may still be using theirs."""
    if isinstance(model, torch.jit.ScriptModule):
        raise RecipeError("It is a TorchScript module. Give the module that it was made from.")
    if not isinstance(model, nn.Module):
        raise RecipeError(f"It is a {type(model).__name__}. Give a PyTorch or Keras 3 model, or the path of one.")
    inner = model.module if isinstance(model, nn.DataParallel) else getattr(model, "_orig_mod", model)
    # A map that the last forward left on a module, as for Grad-CAM, cannot be copied with its history.
    held = [each for part in inner.modules() for each in tree_leaves(vars(part)) if torch.is_tensor(each)]
    return copy.deepcopy(inner, {id(each): each.detach().clone() for each in held if not each.is_leaf}).cpu().float()


def classifier_width(weights: dict[str, Tensor], classes: int) -> int:
    """A named network must be told the width of its classifier before the weights can go in."""
    classifier = ("fc.weight", "classifier.weight", "head.weight", "last_linear.weight")
    single = any(name.endswith(classifier) and len(tensor) == 1 for name, tensor in weights.items())
    return 1 if single and classes == 2 else classes


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _weights_digest(network: nn.Module) -> str:
    digest = hashlib.sha256()
    for name, tensor in network.state_dict().items():
        digest.update(name.encode() + tensor.numpy().tobytes())
    return digest.hexdigest()
