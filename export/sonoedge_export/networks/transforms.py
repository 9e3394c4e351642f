"""Working out what an owner's transform does to a crop, so that a device can do the same without it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from PIL import Image

from sonoedge.arrays import Floats
from sonoedge.manifest import MAX_VIEW_SIDE
from sonoedge.manifest.inputs import INTERPOLATIONS
from sonoedge.preprocess import to_tensor
from sonoedge_export.errors import RecipeError
from sonoedge_export.member import Transform
from sonoedge_export.networks.normalise import Normalise, to_levels
from sonoedge_export.recipe import ViewSection

MOST_DIFFERENCE = 0.75  # in levels of 255, as a root mean square. Rounding to whole levels alone gives about 0.4
LUMA = (0.299, 0.587, 0.114)
Pair = tuple[Image.Image, Floats]  # a crop, and what the transform made of it


def transformed(transform: Transform, crop: Image.Image) -> Floats:
    """[channel, height, width]. A batch of one is unwrapped, and channels that come last, as for Keras, go first."""
    try:
        output = transform(crop.convert("RGB"))
        if isinstance(output, Mapping):
            output = output["pixel_values"][0] if "pixel_values" in output else output["image"]
        tensor = (output if torch.is_tensor(output) else torch.tensor(np.array(output))).detach().float().cpu()
    except Exception as error:  # the user's own code can fail in any way
        raise RecipeError(
            f"The transform must turn an RGB PIL image into a tensor, but gave {type(error).__name__}: {error}."
        ) from error
    tensor = tensor[0] if tensor.ndim == 4 and len(tensor) == 1 else tensor
    tensor = tensor[None] if tensor.ndim == 2 else tensor
    if tensor.ndim == 3 and len(tensor) not in (1, 3) and tensor.shape[2] in (1, 3):
        tensor = tensor.permute(2, 0, 1)
    if tensor.ndim != 3 or len(tensor) not in (1, 3):
        raise RecipeError(f"The transform gives {tuple(tensor.shape)}. It must give [1 or 3 channels, height, width].")
    return tensor.numpy().copy()


def preprocessed(view: ViewSection, crops: Sequence[Image.Image]) -> torch.Tensor:
    """A batch, as a device makes it."""
    pixels = torch.from_numpy(np.stack([to_tensor(crop, view.on_device) for crop in crops]))
    return Normalise(view, None).forward(to_levels(pixels))


def work_out(transform: Transform, crops: Sequence[Image.Image], stated: Mapping[str, Any]) -> ViewSection:
    """The settings that give the transform's own tensors. Those that the owner `stated` must do so too."""
    real = [(crop, transformed(transform, crop)) for crop in crops]
    for crop, tensor in real * 3:
        if not np.array_equal(tensor, transformed(transform, crop), equal_nan=True):
            raise RecipeError("The transform is random. Give the one that you validate with, without augmentation.")
    if len(shapes := sorted({tensor.shape for _, tensor in real})) > 1:
        raise RecipeError(f"The transform gives both {shapes[0]} and {shapes[1]}. It must resize to one size.")
    size = shapes[0][1:]
    # Real crops may all be square, or all small, and then cannot tell one resize from another.
    drawn = [(image, transformed(transform, image)) for image in _patterns(max(size))]
    pairs = [pair for pair in drawn if pair[1].shape == shapes[0]] + real
    view = ViewSection.of({"size": size, **_colours(transform, crops[0].size)})
    view = _closest_resize(view, pairs)
    for crop, tensor in reversed(pairs):
        check_alike(view, crop, tensor)
    if conflicts := [name for name, value in stated.items() if not _agrees(value, getattr(view, name))]:
        name = conflicts[0]
        raise RecipeError(f"{name} is given as {stated[name]}, but the transform's is {getattr(view, name)}. Keep one.")
    return view


def check_alike(view: ViewSection, crop: Image.Image, tensor: Floats) -> None:
    if tensor.shape[1:] != view.size:
        raise RecipeError(f"The transform gives both {view.size} and {tensor.shape[1:]}. It must resize to one size.")
    if not (difference := _difference(view, [(crop, tensor)])) <= MOST_DIFFERENCE:
        raise RecipeError(
            f"A device cannot repeat this transform. The nearest preprocessing ({view.summary}) differs from it by "
            f"{difference:.1f} levels of 255 on a {crop.width}x{crop.height} crop, and the limit is {MOST_DIFFERENCE}. "
            "A device can resize, pad with the edge, crop the middle, reorder or grey the channels, and apply a "
            "mean and std. Move any other step into the model."
        )


def _colours(transform: Transform, size: tuple[int, int]) -> dict[str, Any]:
    """From the middle of pictures in one flat colour."""

    def flat(colour: tuple[int, int, int]) -> Floats:
        tensor = transformed(transform, Image.new("RGB", size, colour))
        return tensor[:, tensor.shape[1] // 2, tensor.shape[2] // 2].astype(float)

    black, white = flat((0, 0, 0)), flat((255, 255, 255))
    if (np.isfinite(black + white) & (white > black)).all():
        primaries = np.stack([flat(colour) for colour in ((255, 0, 0), (0, 255, 0), (0, 0, 255))], 1)
        mixing = (primaries - black[:, None]) / (white - black)[:, None]  # [its channel, the crop's channel]
        orders = [({"grey": len(black) == 3}, np.array([LUMA] * len(black)))]
        orders += [({}, np.eye(3)), ({"bgr": True}, np.eye(3)[::-1])] * (len(black) == 3)
        order, _ = min(orders, key=lambda each: float(np.abs(mixing - each[1]).sum()))
        mean, std = ([float(f"{each + 0:.6g}") for each in values / (white - black)] for values in (-black, 1))
        return {"mean": mean, "std": std, **order}
    raise RecipeError(
        "A device cannot repeat this transform, which does not make white brighter than black. It may invert each "
        "image, or scale it by its own statistics. Move that step into the model."
    )


def _closest_resize(view: ViewSection, pairs: Sequence[Pair]) -> ViewSection:
    def with_best_filter(framed: ViewSection) -> ViewSection:
        filtered = (framed.model_copy(update={"interpolation": name}) for name in INTERPOLATIONS)
        return min(filtered, key=lambda each: _difference(each, pairs))

    stretched = with_best_filter(view)
    if _difference(stretched, pairs) <= MOST_DIFFERENCE:
        return stretched
    sides = range(max(view.size), min(2 * max(view.size), MAX_VIEW_SIDE) + 1)
    rules = [("pad", None), *((resize, side) for resize in ("crop", "stretch_crop") for side in sides)]
    framings = (view.model_copy(update={"resize": resize, "short_side": side}) for resize, side in rules)
    nearest = sorted(framings, key=lambda each: _difference(each, pairs[:1]))[:3]
    return min([stretched, *map(with_best_filter, nearest)], key=lambda each: _difference(each, pairs))


def _difference(view: ViewSection, pairs: Sequence[Pair]) -> float:
    """The mean over the crops, in levels of 255."""
    ours, theirs = preprocessed(view, [crop for crop, _ in pairs]).numpy(), np.stack([tensor for _, tensor in pairs])
    levels = (ours - theirs) * 255 * np.reshape(view.std, (-1, 1, 1))
    return float(np.sqrt(np.square(levels).mean((1, 2, 3))).mean())


def _patterns(side: int) -> list[Image.Image]:
    """Coloured blotches with grain: a tall one to enlarge, and a wide one to shrink."""
    random, small, large, images = np.random.default_rng(0), side // 3 * 2 + 2, 2 * side + 10, []
    for width, height in ((small, 2 * small), (2 * large, large)):
        blotches = Image.fromarray(random.integers(80, 160, (12, 12, 3), np.uint8)).resize((width, height))
        images.append(Image.fromarray(np.asarray(blotches) + random.integers(0, 40, (height, width, 3), np.uint8)))
    return images


def _agrees(stated: Any, found: Any) -> bool:
    if isinstance(found, list | tuple):
        return (np.ndim(stated) == 0 or len(stated) == len(found)) and np.allclose(stated, found, atol=1e-3)
    return bool(stated == found)
