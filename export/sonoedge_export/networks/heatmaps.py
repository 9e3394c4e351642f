"""Finding the feature map that each view's heatmap is made from, and Grad-CAM's weights for it."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

SPATIAL = ("conv", "pool2d", "interpolate", "upsample")


class FeatureMap(NamedTuple):
    module: str
    values: Tensor

    def arranged(self, channels_last: bool) -> Tensor:
        return self.values.permute(0, 3, 1, 2) if channels_last else self.values


class LastMap(NamedTuple):
    place: int
    channels_last: bool
    weights: Tensor  # [class, channel, 1, 1]


class Layouts(TorchFunctionMode):
    """Watches a run, to tell maps of the image from other tensors with four axes, such as attention's."""

    def __init__(self, images: Sequence[Tensor], maps: Sequence[FeatureMap]) -> None:
        super().__init__()
        self.maps, self.grids = maps, {tuple(image.shape[2:]) for image in images}
        self.attended = 0  # how many maps came before the last attention, which moves evidence between places

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        output, name = function(*args, **(kwargs or {})), getattr(function, "__name__", "")
        shape = tuple(output.shape) if isinstance(output, Tensor) else ()
        if len(shape) == 4 and any(word in name for word in SPATIAL):
            self.grids.add(shape[2:])
        elif "attention" in name or ("softmax" in name and len(shape) > 2 and shape[-1] == shape[-2] > 1):
            self.attended = len(self.maps)
        return output

    def is_channels_last(self, index: int) -> bool | None:
        """None if it is no map of the image. Swin's are channels last, and halve their grid without a convolution."""
        shape = tuple(self.maps[index].values.shape)
        if index < self.attended:
            return None
        if shape[2:] in self.grids:
            return False
        halved = {tuple(math.ceil(side / 2**times) for side in grid) for grid in self.grids for times in range(6)}
        return True if shape[1:3] in halved and min(shape[1:3]) > 1 else None


@contextmanager
def watching(network: nn.Module, names: Iterable[str]) -> Iterator[list[FeatureMap]]:
    """Collect, in the order they are made, the feature maps that these modules give."""
    maps: list[FeatureMap] = []

    def watch(name: str) -> torch.utils.hooks.RemovableHandle:
        def note(module: nn.Module, inputs: object, output: object) -> None:
            if isinstance(output, Tensor) and output.ndim == 4 and min(output.shape[2:]) > 1:
                maps.append(FeatureMap(name, output))

        return network.get_submodule(name).register_forward_hook(note)

    hooks = [watch(name) for name in names]
    try:
        yield maps
    finally:
        for hook in hooks:
            hook.remove()


def last_map(layouts: Layouts, logits: Tensor, images: Sequence[Tensor], view: int) -> LastMap | None:
    """The last map that comes from this view alone and reaches the logits."""
    for index, (_, values) in reversed(list(enumerate(layouts.maps))):
        if (channels_last := layouts.is_channels_last(index)) is None:
            continue
        if not (values.requires_grad and logits.requires_grad):  # made under no_grad
            continue
        if len(values) != len(logits):  # several images in one batch, such as each and its mirror image
            continue
        if len(images) > 1 and _reached(values, images) != [other == view for other in range(len(images))]:
            continue
        gradients = [
            torch.autograd.grad(logit.sum(), values, retain_graph=True, allow_unused=True)[0] for logit in logits.T
        ]
        if gradients[0] is not None:  # an auxiliary branch does not reach the logits
            weights = torch.stack(gradients).sum((2, 3) if channels_last else (3, 4)).mean(1)
            return LastMap(index, channels_last, weights[:, :, None, None])
    return None


def _reached(values: Tensor, images: Sequence[Tensor]) -> list[bool]:
    """Which images these values come from. Following autograd's record takes no arithmetic."""
    seen, waiting = set(), [values.grad_fn]
    while waiting:
        if (step := waiting.pop()) and step not in seen:
            seen.add(step)
            waiting += [source for source, _ in step.next_functions]
    leaves = {id(getattr(step, "variable", None)) for step in seen}
    return [id(image) in leaves for image in images]
