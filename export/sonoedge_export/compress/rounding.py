"""Rounding weights so that each layer's output moves least, rather than each weight.

A layer's inputs are correlated, so the weights not yet rounded can make up for those that are
(Frantar et al., GPTQ, 2023). What is left of the mean error goes into the bias.
"""

import math
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor
from torch.fx import GraphModule, Node
from torch.nn import functional

from sonoedge_export.compress.annotate import TINY_SCALE, WEIGHT
from sonoedge_export.compress.layers import Example, Layer, find_layers, stored, watch
from sonoedge_export.console import track

MAX_BLOCK = 576  # weights make up for each other within blocks, which bounds time and memory
POSITIONS_PER_IMAGE = 32
IMAGES_AT_ONCE = 12  # passing over the products takes longer than one image's sums
DAMPING = 0.02

Replacements = dict[str, Tensor]  # by the stored tensor's name


@torch.no_grad()
def round_weights(
    graph: GraphModule, images: Iterable[Example], also: Callable[[Node, Any], None] = lambda node, values: None
) -> dict[str, Replacements]:
    """For each layer by name, its weights on the INT8 grid and its corrected bias. `also` sees every step."""
    layers = find_layers(graph)
    inputs = {layer.node: _Inputs(layer, stored(graph, layer.name)) for layer in layers if not layer.is_gate}

    def see(node: Node, values: Any) -> None:
        also(node, values)
        for user in node.users:
            if user in inputs and user.args[0] is node:
                inputs[user].add(values)

    watch(graph, images, see, "Measuring the layers' inputs")
    rounded = {seen.layer.name: _round_layer(graph, seen) for seen in track(inputs.values(), "Rounding weights")}
    return {layer.name: rounded.get(layer.name, {}) for layer in layers}  # a gate has one weight for each scale


class _Inputs:
    """The mean of the patches that a layer's weights meet, and their products within each block."""

    def __init__(self, layer: Layer, weight: Tensor) -> None:
        self.layer, self.kernel = layer, weight.shape[2:]
        self.groups = layer.arguments.get("groups", 1)
        width = weight[0].numel()
        self.block = max(size for size in range(1, MAX_BLOCK + 1) if width % size == 0)
        self.total, self.count = torch.zeros(()), 0
        self.products = torch.zeros(self.groups * width // self.block, self.block, self.block)
        self.waiting: list[Tensor] = []
        self.random = torch.Generator().manual_seed(0)

    def add(self, values: Tensor) -> None:
        self.total, self.count = self.total + values, self.count + 1
        patches = self._patches(values)
        positions = torch.randperm(math.prod(patches.shape[:3]), generator=self.random)[:POSITIONS_PER_IMAGE]
        self.waiting.append(patches[torch.unravel_index(positions, patches.shape[:3])].flatten(1))
        if len(self.waiting) == IMAGES_AT_ONCE:
            self.multiply()

    def multiply(self) -> None:
        if self.waiting:
            blocks = torch.cat(self.waiting).unflatten(1, (-1, self.block)).transpose(0, 1)
            self.products.baddbmm_(blocks.mT, blocks)
            self.waiting = []

    def mean(self) -> Tensor:
        return self._patches(self.total / self.count).mean((0, 1, 2)).flatten()

    def _patches(self, values: Tensor) -> Tensor:
        """[image, row, column, ...], as a view where it can be."""
        if not self.kernel:
            return values.reshape(1, 1, -1, values.shape[-1])
        stride, padding, dilation = (self.layer.arguments[name] for name in ("stride", "padding", "dilation"))
        if isinstance(padding, str):
            padding = [gap * (size // 2) * (padding == "same") for size, gap in zip(self.kernel, dilation, strict=True)]
        windows = functional.pad(values, [padding[-1]] * 2 + [padding[0]] * 2)
        for axis, at in ((2, 0), (3, -1)):  # one number may stand for both axes
            windows = windows.unfold(axis, (self.kernel[at] - 1) * dilation[at] + 1, stride[at])[..., :: dilation[at]]
        return windows.movedim(1, 3)


def _round_layer(graph: GraphModule, inputs: _Inputs) -> Replacements:
    layer = inputs.layer
    inputs.multiply()
    weight = stored(graph, layer.name)
    rows = weight.reshape(inputs.groups, len(weight) // inputs.groups, -1)
    scale = (rows.abs().amax(2, keepdim=True) / WEIGHT.quant_max).clamp(min=TINY_SCALE)
    blocks = (rows / scale).mT.reshape(len(inputs.products), inputs.block, -1)
    rounded = _round_in_turn(blocks, inputs.products).view(rows.mT.shape).mT * scale
    replacements = {layer.name: rounded.reshape(weight.shape)}
    bias = layer.arguments["bias"]
    if bias is not None and bias.op == "get_attr" and len(bias.users) == 1:
        shift = (rounded - rows) @ inputs.mean().view(inputs.groups, -1, 1)
        replacements[bias.target] = stored(graph, bias.target) - shift.flatten()
    return replacements


def _round_in_turn(levels: Tensor, products: Tensor) -> Tensor:
    """`levels` is [block, input, output]; `products` is [block, input, input]."""
    energy = products.diagonal(dim1=1, dim2=2).mean(1).clamp(min=1e-12).view(-1, 1, 1)
    damped = products / energy + DAMPING * torch.eye(levels.shape[1])
    # Row i says how much of each earlier input's error input i takes up.
    uptake = torch.linalg.cholesky(torch.cholesky_inverse(torch.linalg.cholesky(damped)))
    rounded, errors = levels.round(), torch.zeros_like(levels)
    # Each channel's largest weight stays put, so that the observers find the same scale.
    pinned = rounded.abs() == WEIGHT.quant_max
    for i in range(levels.shape[1]):
        wanted = levels[:, i] - (uptake[:, i : i + 1, :i] @ errors[:, :i])[:, 0]
        rounded[:, i] = rounded[:, i].where(pinned[:, i], wanted.round().clamp(WEIGHT.quant_min, WEIGHT.quant_max))
        errors[:, i] = (wanted - rounded[:, i]) / uptake[:, i, i, None]
    return rounded
