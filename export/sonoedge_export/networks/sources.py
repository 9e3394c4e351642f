"""From a member as its owner has it to a PyTorch module, and the preprocessing that goes with it."""

import copy
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor, nn

from sonoedge.errors import Error
from sonoedge.files import normalise_name
from sonoedge.manifest import MAX_WEIGHT
from sonoedge_export.console.quiet import quiet
from sonoedge_export.errors import RecipeError
from sonoedge_export.member import Member, Transform
from sonoedge_export.networks import file_kinds
from sonoedge_export.networks.build import build_network, named_in
from sonoedge_export.networks.checkpoint import load_weights, read_weights, saved_preprocessing
from sonoedge_export.networks.graphs import ExportedNetwork, OnnxNetwork, onnx_size
from sonoedge_export.networks.transforms import work_out
from sonoedge_export.recipe import PREPROCESSING, Architecture, MemberSection, NetworkIO, Recipe, ViewSection


@dataclass(frozen=True)
class Source:
    """Where a member came from, for the proof and the card."""

    architecture: str
    sha256: str  # of its file, or of a live module's weights
    views: Sequence[ViewSection]
    weight: float = 1.0
    features: Sequence[str] = ()
    transform: Transform | None = None
    trained_here: bool = False  # by `train`, with these very views


def from_checkpoint(recipe: Recipe, path: Path) -> tuple[nn.Module, Source]:
    settings, views = recipe.network, list(recipe.views.values())
    weights = read_weights(path, settings.rename, settings.entry)
    network = build_network(settings, recipe.network_io(_outputs(weights, len(recipe.classes))))
    load_weights(network, weights, path)
    ours = saved_preprocessing(path) == recipe.preprocessing
    return network, Source(settings.title, _digest(path), views, features=settings.features, trained_here=ours)


def as_member(section: MemberSection, view: ViewSection) -> Member:
    """What a recipe's member does not say of its preprocessing, its transform does, or else the view."""
    stated = section.model_dump(include=set(PREPROCESSING), exclude_none=True)
    transform = _recipe_transform(section.transform) if section.transform else None
    if transform is None:
        shared = set(PREPROCESSING) - ({"short_side"} if section.resize else set())
        stated = view.model_dump(include=shared) | stated
    loading = section.model_dump(include={"weight", "entry", "rename", "features"})
    return Member(section.file or section, transform, checkpoint=section.checkpoint, **loading, **stated)


def from_member(member: Member, classes: Sequence[str], crops: Sequence[Image.Image]) -> tuple[nn.Module, Source]:
    """`crops` are real ones, on which a transform is worked out."""
    if not (isinstance(member.weight, Real) and 0 < float(member.weight) <= MAX_WEIGHT):
        raise RecipeError(f"Its weight is {member.weight!r}. Give a number above 0.")
    model = member.model
    if isinstance(model, str) and model.startswith(("timm:", "torchvision:")):
        model = Architecture.model_validate(dict([model.split(":", 1)]))
    elif isinstance(model, str | PathLike):
        model = Path(model)
    try:
        view, transform = _preprocessing(member, model, crops)
        network, title, digest = _network(member, model, view, len(classes))
    except Error:
        raise
    except Exception as error:  # each library fails in its own way on a file that it cannot read
        what = model if isinstance(model, Path) else type(model).__name__
        raise RecipeError(f"Cannot read {what}: {type(error).__name__}: {str(error)[:300]}") from error
    _check_class_order(network, classes)
    return network, Source(title, digest, [view], float(member.weight), member.features, transform)


def _preprocessing(member: Member, model: Any, crops: Sequence[Image.Image]) -> tuple[ViewSection, Transform | None]:
    stated = {name: value for name in PREPROCESSING if (value := getattr(member, name)) is not None}
    if isinstance(member.size, Integral):
        stated["size"] = member.size, member.size
    transform = member.transform
    if isinstance(model, Path):
        kind = _kind(model)
        if not (transform or stated) and (model / "preprocessor_config.json").is_file():
            transform = _hugging_face("AutoImageProcessor", model)
        if kind == file_kinds.ONNX and not transform and (size := onnx_size(model)):
            stated.setdefault("size", size)
    if transform:
        return work_out(transform, crops, stated), transform
    if lacking := [name for name in ("size", "mean", "std") if name not in stated]:
        raise RecipeError(f"It has no transform and no {lacking[0]}. Give its transform, or its size, mean and std.")
    return ViewSection.of(stated), None


def _network(member: Member, model: Any, view: ViewSection, classes: int) -> tuple[nn.Module, str, str]:
    """The module, its architecture's name and its hash."""
    if isinstance(model, Path):
        if member.checkpoint:
            raise RecipeError(f"{model} holds its own weights, so it takes no checkpoint.")
        if model.is_dir():
            network = _hugging_face("AutoModelForImageClassification", model, output_loading_info=True)
            if missing := sorted(network[1]["missing_keys"]):
                raise RecipeError(f"{model} lacks {missing[0]}, which would be random. Save the whole classifier.")
            return network[0].float(), type(network[0]).__name__, _weights_digest(network[0])
        if _kind(model) == file_kinds.ONNX:
            return OnnxNetwork(model, (len(view.mean), *view.size)), "ONNX graph", _digest(model)
        return ExportedNetwork(model), "exported program", _digest(model)
    path = Path(member.checkpoint) if member.checkpoint else None
    weights = read_weights(path, member.rename, member.entry) if path else {}
    if isinstance(model, Architecture):
        if not path:
            raise RecipeError(f"{model.title} needs a checkpoint with its weights.")
        network, title = build_network(model, NetworkIO([len(view.mean)], _outputs(weights, classes))), model.title
    else:
        network = _own_copy(model)
        title = getattr(network, "pretrained_cfg", {}).get("architecture", type(network).__name__)
    if path:
        load_weights(network, weights, path)
    return network, title, _digest(path) if path else _weights_digest(network)


def _own_copy(model: Any) -> nn.Module:
    """Export changes a module's mode and device, and the owner may still be using theirs."""
    if isinstance(model, torch.jit.ScriptModule):
        raise RecipeError("It is a TorchScript module. Give the module that it was made from.")
    if type(model).__module__.startswith("keras") or hasattr(model, "compile_from_config"):
        raise RecipeError('It is a Keras model. Convert it: model.export("model.onnx", format="onnx"), and give that.')
    if not isinstance(model, nn.Module):
        raise RecipeError(f"It is a {type(model).__name__}. Give a torch.nn.Module, or the path of a model.")
    inner = model.module if isinstance(model, nn.DataParallel) else getattr(model, "_orig_mod", model)
    return copy.deepcopy(inner).cpu().float()


def _kind(path: Path) -> str | None:
    """None for a Hugging Face folder."""
    if not path.exists():
        raise RecipeError(f'{path} does not exist. A name is written "timm:resnet18" or "torchvision:resnet18".')
    if path.is_dir():
        if not (path / "config.json").is_file():
            raise RecipeError(f"{path} has no config.json, so it is not a folder from Hugging Face's save_pretrained.")
        return None
    kind = file_kinds.kind_of(path)
    if kind is None:
        read_weights(path)  # names a pickled module, or a damaged file
        raise RecipeError(
            f'{path} holds weights alone. Name its network too: Member(module, checkpoint="{path.name}").'
        )
    if kind not in (file_kinds.ONNX, file_kinds.EXPORTED):
        raise RecipeError(file_kinds.advice(path, kind))
    return kind


def _hugging_face(loader: str, folder: Path, **options: Any) -> Any:
    with quiet():
        import transformers

        return getattr(transformers, loader).from_pretrained(
            folder, local_files_only=True, trust_remote_code=False, **options
        )


def _recipe_transform(path: Path) -> Any:
    try:
        return named_in(path)
    except Exception as error:  # the user's own code can fail in any way
        raise RecipeError(f"Cannot load the transform {path}: {type(error).__name__}: {error}.") from error


def _check_class_order(network: nn.Module, classes: Sequence[str]) -> None:
    """A Hugging Face model knows its own."""
    labels = getattr(getattr(network, "config", None), "id2label", None) or {}
    own, wanted = (
        [normalise_name(str(name)) for name in names] for names in (map(labels.get, sorted(labels)), classes)
    )
    if own != wanted and sorted(own) == sorted(wanted):
        raise RecipeError(f"Its outputs are in the order {', '.join(own)}. List the classes in that order.")


def _outputs(weights: dict[str, Tensor], classes: int) -> int:
    """A named network must be told the width of its classifier before the weights can go in."""
    classifier = ("fc.weight", "classifier.weight", "head.weight", "last_linear.weight")
    single = any(name.endswith(classifier) and len(tensor) == 1 for name, tensor in weights.items())
    return 1 if single and classes == 2 else classes


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _weights_digest(network: nn.Module) -> str:
    digest = hashlib.sha256()
    for name, tensor in network.state_dict().items():
        digest.update(name.encode() + tensor.numpy().tobytes())
    return digest.hexdigest()
