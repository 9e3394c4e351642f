"""From a recipe's words to a PyTorch module."""

import importlib.util
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import timm
import torchvision
from timm.layers.config import set_fused_attn
from timm.models import ResNet
from torch import nn

from sonoedge_export.errors import RecipeError
from sonoedge_export.networks.papers.capsule import CapsuleNetwork
from sonoedge_export.networks.papers.htnet import HTNet
from sonoedge_export.networks.papers.multimodal import Multimodal
from sonoedge_export.recipe import Architecture, NetworkIO

# Plain attention converts to every format, and on a CPU it trains faster than the fused kind.
set_fused_attn(False)

DESIGNS: dict[str, Callable[..., nn.Module]] = {"capsule": CapsuleNetwork, "htnet": HTNet, "multimodal": Multimodal}
RESCALING = ("googlenet", "inception_v3")


def build_network(architecture: Architecture, io: NetworkIO, pretrained: bool = False) -> nn.Module:
    def from_timm(channels: int, outputs: int = 0, **options: object) -> nn.Module:
        options = {"in_chans": channels, "num_classes": outputs, **options}
        network: nn.Module = timm.create_model(str(architecture.timm), pretrained=pretrained, **options)  # type: ignore[arg-type]
        return _shorten(network, architecture.blocks) if architecture.blocks else network

    name = architecture.design or architecture.timm or architecture.torchvision or architecture.factory
    try:
        if architecture.factory:
            network = _call_factory(architecture.factory, architecture.options)
        elif architecture.torchvision:
            if pretrained:
                raise RecipeError(
                    "Training starts from timm's weights only. Name it by timm, or set pretrained = false."
                )
            if architecture.torchvision.lower() in RESCALING and "transform_input" not in architecture.options:
                raise RecipeError(
                    f"torchvision's {name} rescales its input only if it started from ImageNet weights, and a "
                    "checkpoint does not say. Give the module itself, or in a recipe, options.transform_input."
                )
            options = {"num_classes": io.outputs, **architecture.options}
            network = torchvision.models.get_model(architecture.torchvision, **options)
        elif architecture.design:
            encoders = [from_timm(channels) for channels in io.channels if architecture.timm]
            network = DESIGNS[architecture.design](io, *encoders, **architecture.options)
        else:
            network = from_timm(io.channels[0], io.outputs, **architecture.options)
    except RecipeError:
        raise
    except Exception as error:  # the user's own code, or a download, can fail in any way
        hint = " With no network, set pretrained = false." if pretrained and architecture.timm else ""
        raise RecipeError(f"Cannot build the network {name}: {type(error).__name__}: {error}.{hint}") from error
    if not isinstance(network, nn.Module):
        raise RecipeError(f"{name} returned a {type(network).__name__}. It must return a torch.nn.Module.")
    return network


def describe(architecture: Architecture) -> dict[str, object]:
    """Everything that decides what `build_network` makes, and not where its files lie."""
    seldom_set = {"torchvision", "entry", "output"}
    settings = architecture.model_dump(exclude={"checkpoints", "features", "factory", *seldom_set})
    settings |= architecture.model_dump(include=seldom_set, exclude_none=True)
    if factory := architecture.factory:
        source, function = _file_and_function(factory)
        settings["factory"] = function, source.read_bytes() if source.is_file() else None
    return settings


def _file_and_function(factory: Path) -> tuple[Path, str]:
    file, _, function = factory.name.rpartition(":")
    return factory.parent / file, function


def named_in(path: Path) -> Any:
    """What `file.py:name` names."""
    with _imported(path) as named:
        return named


def _call_factory(factory: Path, options: dict[str, object]) -> object:
    with _imported(factory) as function:
        return function(**options)


@contextmanager
def _imported(path: Path) -> Iterator[Any]:
    source, name = _file_and_function(path)
    spec = importlib.util.spec_from_file_location(f"recipe_{source.stem}", source)
    if spec is None or spec.loader is None:
        raise ValueError('it is written "file.py:function"')
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.path.insert(0, str(path.parent))  # it may import its neighbours
    try:
        spec.loader.exec_module(module)
        yield getattr(module, name)
    finally:
        sys.path.remove(str(path.parent))


def _shorten(network: nn.Module, blocks: list[int]) -> nn.Module:
    """Keep the first blocks of the first stages. They hold the features that carry over to ultrasound."""
    if not isinstance(network, ResNet):
        raise RecipeError(f"blocks shortens a ResNet, but this is a {type(network).__name__}. Remove it.")
    for stage in range(4):
        name = f"layer{stage + 1}"
        setattr(network, name, getattr(network, name)[: blocks[stage] if stage < len(blocks) else 0])
    network.num_features = network.feature_info[len(blocks)]["num_chs"]
    network.reset_classifier(network.num_classes)
    return network
