"""Core ML's operations in PyTorch, under the argument names of its specification."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from sonoedge_export.compress.layers import is_scaling, scale_channels


def _padding(x: Tensor, kernel: Any, strides: Any, pad_type: str, pad: Any) -> list[int]:
    """In PyTorch's order: left, right, top, bottom."""
    if pad_type == "custom":
        return [*pad[2:], *pad[:2]]
    if pad_type == "valid":
        return [0] * 4
    sides = zip(x.shape[2:], kernel, strides, strict=True)
    rows, columns = (max((math.ceil(size / step) - 1) * step + span - size, 0) for size, span, step in sides)
    return [columns // 2, columns - columns // 2, rows // 2, rows - rows // 2]


def _conv(
    x: Tensor, weight: Tensor, strides: Any, pad_type: str, pad: Any, dilations: Any, groups: int, bias: Any = None
) -> Tensor:
    spans = [(size - 1) * gap + 1 for size, gap in zip(weight.shape[2:], dilations, strict=True)]
    left, right, top, bottom = _padding(x, spans, strides, pad_type, pad)
    if (left, top) != (right, bottom):
        x, left, top = functional.pad(x, [left, right, top, bottom]), 0, 0
    if (*strides, left, top) == (1, 1, 0, 0) and is_scaling(x, weight, bias):
        return scale_channels(x, weight, bias)
    return functional.conv2d(x, weight, bias, strides, (top, left), dilations, groups)


def _max_pool(x: Tensor, kernel_sizes: Any, strides: Any, pad_type: str, pad: Any, ceil_mode: bool) -> Tensor:
    padding = _padding(x, kernel_sizes, strides, pad_type, pad)
    padded = functional.pad(x, padding, value=-math.inf)
    pooled = functional.max_pool2d(padded, kernel_sizes, strides, ceil_mode=ceil_mode)
    return _without_windows_in_padding(pooled, x, padding, strides) if ceil_mode else pooled


def _avg_pool(
    x: Tensor,
    kernel_sizes: Any,
    strides: Any,
    pad_type: str,
    pad: Any,
    ceil_mode: bool,
    exclude_padding_from_average: bool,
) -> Tensor:
    def pool(values: Tensor) -> Tensor:
        padding = _padding(x, kernel_sizes, strides, pad_type, pad)
        pooled = functional.avg_pool2d(functional.pad(values, padding), kernel_sizes, strides, ceil_mode=ceil_mode)
        return _without_windows_in_padding(pooled, x, padding, strides) if ceil_mode else pooled

    return pool(x) / pool(torch.ones_like(x)) if exclude_padding_from_average else pool(x)


def _without_windows_in_padding(pooled: Tensor, x: Tensor, padding: list[int], strides: Any) -> Tensor:
    """With `ceil_mode`, Core ML drops a last window that starts beyond the map, as PyTorch does."""
    left, _, top, _ = padding
    return pooled[..., : math.ceil((x.shape[2] + top) / strides[0]), : math.ceil((x.shape[3] + left) / strides[1])]


def _pad(x: Tensor, pad: Any, mode: str, constant_val: Tensor) -> Tensor:
    last_axis_first = [amount for start in range(len(pad) - 2, -1, -2) for amount in pad[start : start + 2]]
    if mode == "constant":
        return functional.pad(x, last_axis_first, value=float(constant_val))
    return functional.pad(x, last_axis_first[:4], mode)


def _upsample(
    mode: str, x: Tensor, scale_factor_height: Any, scale_factor_width: Any, align_corners: Any = None, **_: Any
) -> Tensor:
    size = [int(x.shape[2] * scale_factor_height), int(x.shape[3] * scale_factor_width)]
    return functional.interpolate(x, size, mode=mode, align_corners=align_corners)


def _slice(
    x: Tensor,
    begin: Any,
    end: Any,
    stride: Any = None,
    begin_mask: Any = None,
    end_mask: Any = None,
    squeeze_mask: Any = None,
) -> Tensor:
    def along(axis: int) -> Any:
        if squeeze_mask and squeeze_mask[axis]:
            return begin[axis]
        start = None if begin_mask and begin_mask[axis] else begin[axis]
        return slice(start, None if end_mask and end_mask[axis] else end[axis], stride[axis] if stride else 1)

    return x[tuple(map(along, range(x.ndim)))]


def _split(x: Tensor, axis: int, num_splits: int = 1, split_sizes: Any = None) -> tuple[Tensor, ...]:
    return tuple(x.split(split_sizes or x.shape[axis] // num_splits, axis))


def _gather(x: Tensor, indices: Any, axis: int, batch_dims: int, validate_indices: bool) -> Tensor:
    if batch_dims:
        raise NotImplementedError("a gather over a batch can be checked only on macOS")
    return torch.as_tensor(x.numpy().take(np.asarray(indices, int), axis))


def _expand_dims(x: Tensor, axes: Any) -> Tensor:
    for axis in sorted(axis % (x.ndim + len(axes)) for axis in axes):
        x = x.unsqueeze(axis)
    return x


def _layer_norm(x: Tensor, axes: Any, epsilon: Tensor, gamma: Any = None, beta: Any = None) -> Tensor:
    last = list(range(-len(axes), 0))
    moved = x.movedim(axes, last)
    return functional.layer_norm(moved, moved.shape[last[0] :], gamma, beta, float(epsilon)).movedim(last, axes)


def _gelu(x: Tensor, mode: str) -> Tensor:
    if mode == "SIGMOID_APPROXIMATION":
        return x * (1.702 * x).sigmoid()
    return functional.gelu(x, approximate="none" if mode == "EXACT" else "tanh")


def _matmul(x: Tensor, y: Tensor, transpose_x: bool, transpose_y: bool) -> Tensor:
    return (x.mT if transpose_x else x) @ (y.mT if transpose_y else y)


def _reduce(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda x, keep_dims, axes=None: function(x, axes or list(range(x.ndim)), keep_dims)


OPERATIONS: dict[str, Callable[..., Any]] = {
    "abs": lambda x: x.abs(),
    "add": lambda x, y: x + y,
    "avg_pool": _avg_pool,
    "batch_norm": lambda x, mean, variance, epsilon, gamma=None, beta=None: functional.batch_norm(
        x, mean, variance, gamma, beta, eps=float(epsilon)
    ),
    "cast": lambda x, dtype: x,  # the evaluator rounds every output to its declared type
    "clip": lambda x, alpha, beta: x.clamp(alpha, beta),
    "concat": lambda values, axis, interleave: (
        torch.stack(values, axis % values[0].ndim + 1).flatten(axis % values[0].ndim, axis % values[0].ndim + 1)
        if interleave
        else torch.cat(values, axis)
    ),
    "conv": _conv,
    "dequantize": lambda input, scale, zero_point=0: (input - zero_point).mul_(scale),
    "elu": lambda x, alpha: functional.elu(x, float(alpha)),
    "exp": lambda x: x.exp(),
    "expand_dims": _expand_dims,
    "gather": _gather,
    "gelu": _gelu,
    "identity": lambda x: x,
    "instance_norm": lambda x, epsilon, gamma=None, beta=None: functional.instance_norm(
        x, weight=gamma, bias=beta, eps=float(epsilon)
    ),
    "layer_norm": _layer_norm,
    "leaky_relu": lambda x, alpha: functional.leaky_relu(x, float(alpha)),
    "linear": lambda x, weight, bias=None: functional.linear(x, weight, bias),
    "log": lambda x, epsilon: (x + epsilon).log(),
    "matmul": _matmul,
    "max_pool": _max_pool,
    "maximum": lambda x, y: torch.maximum(x, y),
    "minimum": lambda x, y: torch.minimum(x, y),
    "mul": lambda x, y: x * y,
    "pad": _pad,
    "pow": lambda x, y: x**y,
    "prelu": lambda x, alpha: functional.prelu(x, alpha),
    "quantize": lambda input, scale, output_dtype, zero_point=0: (input / scale).round_().add_(zero_point),
    "real_div": lambda x, y: x / y,
    "reduce_l2_norm": _reduce(lambda x, axes, keep: torch.linalg.vector_norm(x, 2, axes, keep)),
    "reduce_log_sum_exp": _reduce(torch.logsumexp),
    "reduce_max": _reduce(torch.amax),
    "reduce_mean": _reduce(torch.mean),
    "reduce_sum": _reduce(torch.sum),
    "relu": lambda x: x.relu(),
    "relu6": lambda x: x.clamp(0, 6),
    "reshape": lambda x, shape: x.reshape(shape),
    "reverse": lambda x, axes: x.flip(axes),
    "rsqrt": lambda x, epsilon: (x + epsilon).rsqrt(),
    "sigmoid": lambda x: x.sigmoid(),
    "sigmoid_hard": lambda x, alpha, beta: (alpha * x + beta).clamp(0, 1),
    "silu": lambda x: functional.silu(x),
    "slice_by_index": _slice,
    "softmax": lambda x, axis: x.softmax(axis),
    "softplus": lambda x: functional.softplus(x),
    "split": _split,
    "sqrt": lambda x: x.sqrt(),
    "square": lambda x: x * x,
    "squeeze": lambda x, axes=None: x.squeeze(axes) if axes else x.squeeze(),
    "stack": lambda values, axis: torch.stack(values, axis),
    "sub": lambda x, y: x - y,
    "tanh": lambda x: x.tanh(),
    "thresholded_relu": lambda x, alpha: x * (x >= alpha),
    "tile": lambda x, reps: x.repeat(reps),
    "transpose": lambda x, perm: x.permute(perm),
    "upsample_bilinear": partial(_upsample, "bilinear"),
    "upsample_nearest_neighbor": partial(_upsample, "nearest"),
}
