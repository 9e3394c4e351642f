"""Scaling each channel of a tensor, so that its 256 levels go where the decision needs them.

ReLU, pooling, addition and gating commute with a positive scale. So a channel can be divided in the layers that write
it and multiplied in those that read it, and the network computes the same thing. That moves rounding error between
channels, and between a tensor and its readers' weights. The scales are those that leave the least.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch.fx import GraphModule, Node

from sonoedge_export.compress.annotate import int8_activations
from sonoedge_export.compress.channels import Channels, measure_channels
from sonoedge_export.compress.gating import gating
from sonoedge_export.compress.layers import (
    Example,
    Layer,
    add_constant,
    add_step,
    aten,
    fused_end,
    has_stored_weights,
    shape_of,
    stored,
)
from sonoedge_export.console import track

STEPS, LEARNING_RATE = 40, 0.15
SHARPNESS = 12  # of the smooth maximum. A blunt one leaves headroom for images not yet seen
WEIGHT_HARM = 0.6  # of what rounding each weight on its own would do
GATE_ROOM = 0.02  # by which a gate may open further on images not yet seen
SUMS = (aten.add.Tensor, aten.add_.Tensor)
COMMUTING = (
    aten.relu.default,
    aten.relu_.default,
    aten.max_pool2d.default,
    aten.avg_pool2d.default,
    aten.adaptive_avg_pool2d.default,
    aten.dropout.default,
)


@dataclass
class _Stream:
    """Tensors that share their channels, such as a stage's residual sums, and the layers at their ends."""

    tensors: list[Node] = field(default_factory=list)
    writers: list[Layer] = field(default_factory=list)
    readers: list[Layer] = field(default_factory=list)


@torch.no_grad()
def equalise(graph: GraphModule, images: Sequence[Example]) -> None:
    """Rescale in place. Batch normalisation must be folded already."""
    streams: list[_Stream] = []
    followed: set[Node] = set()
    for node in graph.graph.nodes:
        if has_stored_weights(node) and node not in followed and (stream := _follow(node)):
            streams.append(stream)
            followed.update(stream.tensors)
    rounded = int8_activations(graph)
    channels = measure_channels(graph, images, [node for node in rounded if len(shape_of(node)) in (2, 4)])
    streams = [stream for stream in streams if not channels.keys().isdisjoint(stream.tensors)]
    for node in list(channels):
        _widen_gate(graph, node, channels)
    for stream in streams:
        _centre(graph, stream, channels)
    scales = [_best_scale(graph, stream, channels) for stream in track(streams, "Equalising channels")]
    for stream, scale in zip(streams, scales, strict=True):
        _rescale(graph, stream, scale)
    graph.recompile()


def _follow(start: Node) -> _Stream | None:
    """None if any step on the way would notice a scale."""
    stream, waiting = _Stream(), [start]
    while waiting:
        node = waiting.pop()
        if node in stream.tensors:
            continue
        stream.tensors.append(node)
        if has_stored_weights(node):
            stream.writers.append(Layer(node))
        elif gated := gating(node):
            waiting.append(gated.values)
        elif _commutes(node):
            waiting += node.all_input_nodes
        else:
            return None
        for user in node.users:
            if has_stored_weights(user):
                stream.readers.append(Layer(user))
            else:
                waiting.append(user)
    return stream


def _widen_gate(graph: GraphModule, node: Node, channels: dict[Node, Channels]) -> None:
    """Squeeze-and-excitation holds some channels nearly shut, where a gate would have few levels."""
    gated = gating(node)
    if not gated or gated.gate not in channels:
        return
    if shape_of(gated.gate) == (*shape_of(node)[:2], 1, 1) and all(map(has_stored_weights, node.users)):
        widest = channels[gated.gate].most + GATE_ROOM
        with graph.graph.inserting_before(node):
            gains = add_constant(graph, f"{node.name}_gains", 1 / widest.view(1, -1, 1, 1), node)
            node.replace_input_with(gated.gate, add_step(graph, aten.mul.Tensor, gated.gate, gains))
        _rescale(graph, _Stream(readers=[Layer(user) for user in node.users]), widest)
        channels[node] = channels[node].divided(widest)


def _centre(graph: GraphModule, stream: _Stream, channels: dict[Node, Channels]) -> None:
    """Where a stream is only summed, and read without padding, each channel's mean can move to the readers' biases."""
    writers = [layer.node for layer in stream.writers]
    if not (
        all(node in channels and (node in writers or node.target in SUMS) for node in stream.tensors)
        and all(len(node.args) == 2 and not node.kwargs for node in stream.tensors if node not in writers)
        and all(layer.arguments["bias"] is not None for layer in (*stream.writers, *stream.readers))
        and all(shape_of(layer.weight)[1:] == (shape_of(writers[0])[1], 1, 1) for layer in stream.readers)
        and not any(any(layer.arguments["padding"]) for layer in stream.readers)
    ):
        return
    for writer in stream.writers:
        stored(graph, writer.arguments["bias"].target).sub_(channels[writer.node].mean)
    for reader in stream.readers:
        shift = stored(graph, reader.name).flatten(1) @ channels[reader.arguments["input"]].mean
        stored(graph, reader.arguments["bias"].target).add_(shift)
    for node in stream.tensors:
        channels[node] = channels[node].centred()


@torch.enable_grad()
def _best_scale(graph: GraphModule, stream: _Stream, channels: dict[Node, Channels]) -> Tensor:
    """Rounding to a step adds noise in proportion to that step squared. The widest channel sets the step."""
    measured = [channels[node] for node in stream.tensors if node in channels]
    extremes = torch.stack([torch.stack([each.most, -each.least]) for each in measured]).clamp(min=0)
    extremes = extremes.clamp(min=1e-12).log()  # [tensor, sign, channel]
    sensitivities = torch.stack([each.sensitivity for each in measured]).log()
    readers = [
        (
            stored(graph, layer.name).abs().reshape(*shape_of(layer.weight)[:2], -1).amax(2).double() ** SHARPNESS,
            channels[fused_end(layer.node)].sensitivity * stored(graph, layer.name)[0, 0].numel() * WEIGHT_HARM,
            channels[layer.arguments["input"]].variance,
        )
        for layer in stream.readers
        if layer.arguments.get("groups", 1) == 1
        and {fused_end(layer.node), layer.arguments["input"]} <= channels.keys()
    ]
    start = extremes.amax(1).mean(0) * (0.75 if readers else 1)
    logs = (start - start.median()).requires_grad_()
    optimizer = torch.optim.Adam([logs], LEARNING_RATE, (0.7, 0.99), fused=True)
    for step in range(STEPS):
        spans = (((extremes - logs) * SHARPNESS).logsumexp(2) / SHARPNESS).logsumexp(1)
        harm = (2 * spans + (sensitivities + 2 * logs).logsumexp(1)).double().exp().sum()
        for weights, sensitivity, variance in readers:
            spans = 2 * (weights @ (logs.double() * SHARPNESS).exp() + 1e-200) ** (1 / SHARPNESS)
            harm = harm + (spans**2 * sensitivity).sum() * (variance / (2 * logs).exp()).sum()
        optimizer.param_groups[0]["lr"] = LEARNING_RATE * (1 - step / STEPS)
        (logs.grad,) = torch.autograd.grad(harm.log(), logs)
        optimizer.step()
    return (logs - logs.median()).detach().exp().nan_to_num(1, 1, 1)


def _rescale(graph: GraphModule, stream: _Stream, scale: Tensor) -> None:
    for writer in stream.writers:
        for source in writer.node.all_input_nodes[1:]:  # its weight and bias
            stored(graph, str(source.target)).movedim(0, -1).div_(scale)
    for reader in stream.readers:
        groups = reader.arguments.get("groups", 1)
        weight = stored(graph, reader.name)
        weight.unflatten(0, (groups, -1)).mul_(scale.view(groups, 1, -1, *[1] * (weight.ndim - 2)))


def _commutes(node: Any) -> bool:
    if node.target in SUMS:
        return all(isinstance(term, Node) and shape_of(term) == shape_of(node) for term in node.args)
    if node.target in (aten.flatten.using_ints, aten.view.default, aten.reshape.default):
        return shape_of(node) == shape_of(node.args[0])[:2]  # it only drops a 1x1 map's axes
    if node.target is aten.mean.dim:
        return len(shape_of(node.args[0])) == 4 and {axis % 4 for axis in node.args[1] or [1]} <= {2, 3}
    if node.target is aten.pad.default:
        return len(node.args[1]) <= 4 and len(shape_of(node)) == 4 and not Layer(node).arguments["value"]
    return node.target in COMMUTING
