"""ONNX's operators in PyTorch. Each takes the operator's inputs in order, and its attributes by name."""

import math
import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

# Inputs that hold shapes, axes or bounds. They must be plain numbers, since a trace cannot read a tensor.
SETTINGS = {
    **dict.fromkeys(["Reshape", "Squeeze", "Unsqueeze", "Expand", "Split", "Slice", "Clip", "Pad", "Pow"], 1),
    **dict.fromkeys(["ReduceMean", "ReduceSum", "ReduceMax", "ReduceL2", "Gather", "Resize"], 1),
}


def _padded(x: Tensor, kernel: Any, strides: Any, pads: Any, auto_pad: str, fill: float) -> tuple[Tensor, list[int]]:
    """PyTorch's layers pad both sides alike, so uneven padding is added first."""
    if auto_pad.startswith("SAME"):
        sides = zip(x.shape[2:], kernel, strides, strict=True)
        totals = [max((math.ceil(size / step) - 1) * step + span - size, 0) for size, span, step in sides]
        less, more = [each // 2 for each in totals], [each - each // 2 for each in totals]
        pads = less + more if auto_pad == "SAME_UPPER" else more + less
    top, left, bottom, right = pads
    if (top, left) == (bottom, right):
        return x, [top, left]
    return functional.pad(x, [left, right, top, bottom], value=fill), [0, 0]


def _conv(x: Tensor, weight: Tensor, bias: Tensor | None = None, **given: Any) -> Tensor:
    strides, dilations = given.get("strides", [1, 1]), given.get("dilations", [1, 1])
    kernel = [(span - 1) * gap + 1 for span, gap in zip(weight.shape[2:], dilations, strict=True)]
    x, padding = _padded(x, kernel, strides, given.get("pads", [0] * 4), given.get("auto_pad", ""), 0)
    return functional.conv2d(x, weight, bias, strides, padding, dilations, given.get("group", 1))


def _pool(largest: bool, x: Tensor, kernel_shape: Any, strides: Any = (1, 1), **given: Any) -> Tensor:
    fill, ceil = -math.inf if largest else 0, bool(given.get("ceil_mode"))
    x, padding = _padded(x, kernel_shape, strides, given.get("pads", [0] * 4), given.get("auto_pad", ""), fill)
    if largest:
        return functional.max_pool2d(x, kernel_shape, strides, padding, given.get("dilations", 1), ceil)
    return functional.avg_pool2d(x, kernel_shape, strides, padding, ceil, bool(given.get("count_include_pad")))


def _gemm(a: Tensor, b: Tensor, c: Tensor | None = None, alpha: float = 1, beta: float = 1, **given: Any) -> Tensor:
    a, b = a.T if given.get("transA") else a, b if given.get("transB") else b.T
    if alpha == beta == 1 and (c is None or c.ndim == 1):
        return functional.linear(a, b, c)
    return alpha * functional.linear(a, b) + (0 if c is None else beta * c)


def _reduce(function: Any, x: Tensor, axes: Any = None, keepdims: int = 1, noop_with_empty_axes: int = 0) -> Any:
    if not axes and noop_with_empty_axes:
        return x
    return function(x, dim=sorted(axis % x.ndim for axis in axes or range(x.ndim)), keepdim=bool(keepdims))


def _slice(x: Tensor, starts: Any, ends: Any, axes: Any = None, steps: Any = None) -> Tensor:
    for axis, start, end, step in zip(axes or range(len(starts)), starts, ends, steps or [1] * len(ends), strict=True):
        x = x[(*[slice(None)] * (axis % x.ndim), slice(start, min(end, x.shape[axis]), step))]
    return x


def _pad(x: Tensor, pads: Any, value: Any = None, *, mode: str = "constant") -> Tensor:
    sides = [pads[axis + end] for axis in reversed(range(x.ndim)) for end in (0, x.ndim)]
    if mode == "constant":
        return functional.pad(x, sides, value=value)
    return functional.pad(x, sides[:4], {"edge": "replicate"}.get(mode, mode))


def _gather(x: Tensor, indices: Any, axis: int = 0) -> Tensor:
    return x[(*[slice(None)] * (axis % x.ndim), indices if isinstance(indices, int) else torch.tensor(indices))]


def _resize(x: Tensor, roi: Any = None, scales: Any = None, sizes: Any = None, **given: Any) -> Any:
    size = sizes[2:] if sizes else [int(side * scale) for side, scale in zip(x.shape[2:], scales[2:], strict=True)]
    if (mode := given.get("mode", "nearest")) == "nearest":
        return functional.interpolate(x, size)
    corners = given.get("coordinate_transformation_mode") == "align_corners"
    return functional.interpolate(x, size, mode=f"bi{mode}", align_corners=corners)


def _split(x: Tensor, split: Any = None, axis: int = 0, num_outputs: int = 0) -> Any:
    return x.split(split, axis) if split else x.chunk(num_outputs, axis)


OPERATIONS: dict[str, Callable[..., Any]] = {
    "Abs": torch.abs,
    "Add": operator.add,
    "AveragePool": partial(_pool, False),
    "BatchNormalization": lambda x, scale, bias, mean, variance, epsilon=1e-5, **_: functional.batch_norm(
        x, mean, variance, scale, bias, eps=epsilon
    ),
    "Cast": lambda x, **_: x,  # between floats; the comparison with ONNX Runtime refuses any other
    "Clip": lambda x, min=None, max=None: (
        functional.relu6(x) if (min, max) == (0, 6) else x if min is max is None else x.clamp(min, max)
    ),
    "Concat": lambda *parts, axis: torch.cat(parts, axis),
    "Conv": _conv,
    "Div": operator.truediv,
    "Elu": lambda x, alpha=1.0: functional.elu(x, alpha),
    "Erf": torch.erf,
    "Exp": torch.exp,
    "Expand": lambda x, shape: x.expand(torch.broadcast_shapes(x.shape, tuple(shape))),
    "Flatten": lambda x, axis=1: x.reshape(math.prod(x.shape[:axis]), -1),
    "Gather": _gather,
    "Gelu": lambda x, approximate="none": functional.gelu(x, approximate=approximate),
    "Gemm": _gemm,
    "GlobalAveragePool": lambda x: x.mean(tuple(range(2, x.ndim)), keepdim=True),
    "GlobalMaxPool": lambda x: x.amax(tuple(range(2, x.ndim)), keepdim=True),
    "HardSigmoid": lambda x, alpha=0.2, beta=0.5: (x * alpha + beta).clamp(0, 1),
    "HardSwish": functional.hardswish,
    "Identity": lambda x: x,
    "InstanceNormalization": lambda x, scale, bias, epsilon=1e-5: functional.instance_norm(
        x, weight=scale, bias=bias, eps=epsilon
    ),
    "LayerNormalization": lambda x, scale, bias=None, axis=-1, epsilon=1e-5, **_: functional.layer_norm(
        x, x.shape[axis:], scale, bias, epsilon
    ),
    "LeakyRelu": lambda x, alpha=0.01: functional.leaky_relu(x, alpha),
    "Log": torch.log,
    "LogSoftmax": lambda x, axis=-1: x.log_softmax(axis),
    "MatMul": operator.matmul,
    "Max": lambda *parts: reduce(torch.maximum, parts),
    "MaxPool": partial(_pool, True),
    "Min": lambda *parts: reduce(torch.minimum, parts),
    "Mul": operator.mul,
    "Neg": operator.neg,
    "PRelu": lambda x, slope: x.relu() - slope * (-x).relu(),
    "Pad": _pad,
    "Pow": lambda x, power: x ** (power[0] if isinstance(power, list) else power),
    "Reciprocal": torch.reciprocal,
    "ReduceL2": partial(_reduce, torch.linalg.vector_norm),
    "ReduceMax": partial(_reduce, torch.amax),
    "ReduceMean": partial(_reduce, torch.mean),
    "ReduceSum": partial(_reduce, torch.sum),
    "Relu": torch.relu,
    "Reshape": lambda x, shape, allowzero=0: x.reshape([side or x.shape[axis] for axis, side in enumerate(shape)]),
    "Resize": _resize,
    "Sigmoid": torch.sigmoid,
    "Slice": _slice,
    "Softmax": lambda x, axis=-1: x.softmax(axis),
    "Softplus": functional.softplus,
    "Split": _split,
    "Sqrt": torch.sqrt,
    "Squeeze": lambda x, axes=None: x.squeeze(axes) if axes else x.squeeze(),
    "Sub": operator.sub,
    "Sum": lambda *parts: reduce(operator.add, parts),
    "Tanh": torch.tanh,
    "Transpose": lambda x, perm: x.permute(perm),
    "Unsqueeze": lambda x, axes: reduce(torch.unsqueeze, sorted(axis % (x.ndim + len(axes)) for axis in axes), x),
}
