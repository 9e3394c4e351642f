"""From a member as its owner has it to a PyTorch module, and the preprocessing that goes with it."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from torch import nn

from sonoedge.errors import Error
from sonoedge.files import normalise_name
from sonoedge.manifest import MAX_WEIGHT
from sonoedge_export.errors import RecipeError
from sonoedge_export.member import Member, Transform
from sonoedge_export.networks.build import build_network, named_in
from sonoedge_export.networks.checkpoint import load_weights, read_weights, saved_preprocessing
from sonoedge_export.networks.opening import OpenModel, classifier_width, file_digest, open_model
from sonoedge_export.networks.outputs import Output
from sonoedge_export.networks.transforms import preprocessed, work_out
from sonoedge_export.recipe import PREPROCESSING, MemberSection, Recipe, ViewSection

BYTES = {"mean": 0, "std": 1 / 255}  # these give a network the levels from 0 to 255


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
    output: Output = None
    task: str = ""  # as in OpenModel


def from_checkpoint(recipe: Recipe, path: Path) -> tuple[nn.Module, Source]:
    settings, views = recipe.network, list(recipe.views.values())
    weights = read_weights(path, settings.rename, settings.entry)
    network = build_network(settings, recipe.network_io(classifier_width(weights, len(recipe.classes))))
    load_weights(network, weights, path)
    ours = saved_preprocessing(path) == recipe.preprocessing
    return network, Source(
        settings.title, file_digest(path), views, features=settings.features, trained_here=ours, output=settings.output
    )


def as_member(section: MemberSection, view: ViewSection) -> Member:
    """What a recipe's member does not say of its preprocessing, its transform does, or else the view."""
    stated = section.model_dump(include=set(PREPROCESSING), exclude_none=True)
    transform = _recipe_transform(section.transform) if section.transform else None
    if transform is None:
        shared = set(PREPROCESSING) - ({"short_side"} if section.resize else set())
        stated = view.model_dump(include=shared) | stated
    loading = section.model_dump(include={"weight", "entry", "rename", "features", "output"})
    return Member(section.file or section, transform, checkpoint=section.checkpoint, **loading, **stated)


def from_member(member: Member, classes: Sequence[str], crops: Sequence[Image.Image]) -> tuple[nn.Module, Source]:
    """`crops` are real ones, on which a transform is worked out."""
    if not (isinstance(member.weight, Real) and 0 < float(member.weight) <= MAX_WEIGHT):
        raise RecipeError(f"Its weight is {member.weight!r}. Give a number above 0.")
    try:
        model = open_model(member, len(classes))
        view, transform = _preprocessing(member, model, crops)
        network = model.network(preprocessed(view, crops))
    except Error:
        raise
    except Exception as error:  # each library fails in its own way on a file that it cannot read
        what = member.model if isinstance(member.model, str | PathLike) else type(member.model).__name__
        raise RecipeError(
            f"Cannot read {what}: {type(error).__name__}: {' '.join(str(error).split())[:300]}"
        ) from error
    _check_class_order(network, classes)
    weight, features = float(member.weight), [member.features] if isinstance(member.features, str) else member.features
    return network, Source(
        model.architecture, model.sha256, [view], weight, features, transform, output=model.output, task=model.task
    )


def _preprocessing(
    member: Member, model: OpenModel, crops: Sequence[Image.Image]
) -> tuple[ViewSection, Transform | None]:
    stated = {name: value for name in PREPROCESSING if (value := getattr(member, name)) is not None}
    if isinstance(member.size, Integral):
        stated["size"] = member.size, member.size
    if transform := member.transform or (model.transform() if model.transform and not stated else None):
        return work_out(transform, crops, stated), transform
    channels, *size = model.shape
    if all(size):
        stated.setdefault("size", size)
    if model.takes_bytes and not BYTES.keys() & stated.keys():
        stated |= BYTES
    if lacking := [name for name in ("size", "mean", "std") if name not in stated]:
        raise RecipeError(f"It has no transform and no {lacking[0]}. Give its transform, or its size, mean and std.")
    # A single number serves every channel.
    count = next((len(stated[name]) for name in BYTES if np.ndim(stated[name])), 1 if channels == 1 else 3)
    view = ViewSection.of(stated | {name: [stated[name]] * count for name in BYTES if not np.ndim(stated[name])})
    if model.takes_bytes and min(view.std) > 10 * BYTES["std"]:
        raise RecipeError(
            "Its Rescaling layer takes levels from 0 to 255, and this mean and std would scale them twice. Leave both "
            "out (in a recipe, give mean = 0 and std = 0.00392157). If it was truly trained so, give its transform."
        )
    return view, None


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
