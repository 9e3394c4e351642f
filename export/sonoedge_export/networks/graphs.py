"""Saved graphs as PyTorch modules, so that they are quantized and converted as any other member is."""

import hashlib
import tempfile
from pathlib import Path
from typing import Any, Self

import numpy as np
import onnx
import torch
from onnx import external_data_helper, helper, numpy_helper
from torch import Tensor, nn

from sonoedge.backends.onnx import onnxruntime  # type: ignore[attr-defined]  # with its telemetry off
from sonoedge_export.console.quiet import quiet
from sonoedge_export.errors import RecipeError
from sonoedge_export.networks.onnx_layers import store_as_linear, with_convolutions
from sonoedge_export.networks.onnx_operations import OPERATIONS, SETTINGS
from sonoedge_export.networks.outputs import Output, chosen

TOLERANCE = 1e-3  # of the largest output, or of 1
REMEDY = "Give the PyTorch module that it came from."


class _Graph(nn.Module):
    """It may have been saved for one image at a time. Its maps go through `tap`, where a heatmap can watch them."""

    def __init__(self) -> None:
        super().__init__()
        self.tap = nn.Identity()

    def forward(self, images: Tensor) -> list[Tensor]:
        rows = [self.run(images[row : row + 1].contiguous()) for row in range(len(images))]
        return [
            torch.cat([*map(torch.atleast_1d, each)]) if len(each) > 1 else each[0] for each in zip(*rows, strict=True)
        ]

    def run(self, image: Tensor) -> list[Tensor]:
        raise NotImplementedError


class ExportedNetwork(_Graph):
    def __init__(self, path: Path, output: Output = None) -> None:
        super().__init__()
        self.output = output
        with quiet():
            self.program = torch.export.load(path).module(check_guards=False)
        self.program._forward_pre_hooks.clear()  # they insist on the batch size that it was saved with
        self.program.add_module("tap", self.tap)
        del self.tap
        graph = self.program.graph
        for node in list(graph.nodes):
            if node.op == "call_function" and getattr(node.meta.get("val"), "ndim", 0) == 4:
                with graph.inserting_after(node):
                    graph.call_module("tap", (node,))
        self.program.recompile()

    def run(self, image: Tensor) -> list[Tensor]:
        output = chosen(self.program(image), self.output)
        return [output] if isinstance(output, Tensor) else [*(output.values() if isinstance(output, dict) else output)]

    def train(self, mode: bool = True) -> Self:
        return self  # an exported program keeps the mode that it was saved in


class OnnxNetwork(_Graph):
    outputs: list[str]

    def __init__(self, path: Path, shape: tuple[int, int, int], name: str = "") -> None:
        """`shape` is the channels, height and width that it will be given. `name` stands for a passing file's path."""
        super().__init__()
        model, name = onnx.load(path), name or str(path)
        source = _image_input(model, name)
        self.input, self.channels_last = source.name, is_channels_last(_sides(source))
        wanted = [1, *shape[1:], shape[0]] if self.channels_last else [1, *shape]
        if any(side not in (0, given) for side, given in zip(_sides(source)[1:], wanted[1:], strict=True)):
            raise RecipeError(f"{name} takes {_sides(source)[1:]}, but its size and mean make {wanted[1:]}.")
        if (batch := _sides(source)[0]) > 1:
            raise RecipeError(f"{name} takes exactly {batch} images at a time. Export it again with a batch of one.")
        for dimension, side in zip(source.type.tensor_type.shape.dim, wanted, strict=True):
            dimension.dim_value = side
        session, model = _folded(model)
        graph = _folded(with_convolutions(model))[1].graph
        if unknown := sorted({node.op_type for node in graph.node} - OPERATIONS.keys()):
            raise RecipeError(f"Export cannot convert these operators of {name}: {', '.join(unknown)}. {REMEDY}")
        store_as_linear(graph)
        self._take(graph)
        self._check(session, shape, name)

    def keep(self, output: Output) -> Self:
        """Only the owner's choice of its outputs, or the one called logits."""
        kept = chosen({name: name for name in self.outputs}, output)
        self.outputs = [kept] if isinstance(kept, str) else self.outputs
        return self

    def _take(self, graph: Any) -> None:
        arrays = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
        self.outputs = [output.name for output in graph.output]
        self.stored: dict[str, str] = {}
        self.steps = []
        for node in graph.node:
            first = SETTINGS.get(node.op_type, len(node.input))
            plain = {at: arrays[name].tolist() for at, name in enumerate(node.input) if at >= first and name in arrays}
            for name in (name for at, name in enumerate(node.input) if name in arrays and at not in plain):
                key = self.stored.setdefault(name, f"weights{len(self.stored)}")
                self.register_parameter(key, nn.Parameter(torch.tensor(arrays[name]).float(), requires_grad=False))
            values = {each.name: helper.get_attribute_value(each) for each in node.attribute}
            options = {name: value.decode() if isinstance(value, bytes) else value for name, value in values.items()}
            options |= {"num_outputs": len(node.output)} if node.op_type == "Split" else {}
            self.steps.append((node.op_type, list(node.input), plain, options, list(node.output)))

    def run(self, image: Tensor) -> list[Tensor]:
        values = {name: getattr(self, key) for name, key in self.stored.items()}
        values |= {"": None, self.input: image.permute(0, 2, 3, 1) if self.channels_last else image}
        for operation, inputs, plain, options, outputs in self.steps:
            given = (plain[at] if at in plain else values[name] for at, name in enumerate(inputs))
            result = OPERATIONS[operation](*given, **options)
            values |= zip(outputs, [self.tap(result)] if isinstance(result, Tensor) else result, strict=False)
        return [values[name] for name in self.outputs]

    def _check(self, session: Any, shape: tuple[int, int, int], name: str) -> None:
        random = torch.Generator().manual_seed(0)
        for spread in (0.3, 1, 2):
            image = torch.randn(1, *shape, generator=random) * spread + torch.linspace(-1, 1, shape[2])
            feed = image.permute(0, 2, 3, 1) if self.channels_last else image
            wanted = session.run(self.outputs, {self.input: feed.numpy()})
            for ours, theirs in zip(self.run(image), wanted, strict=True):
                difference = float(np.abs(ours.numpy() - theirs).max())
                if not difference <= TOLERANCE * max(np.abs(theirs).max(), 1):
                    raise RecipeError(f"Read into PyTorch, {name} differs by {difference:.3g} from itself. {REMEDY}")


def onnx_shape(path: Path) -> list[int]:
    """The channels, height and width that the file insists on, with 0 for any that is free."""
    return channels_first(_sides(_image_input(onnx.load(path, load_external_data=False), str(path))))


def onnx_weights_digest(path: Path) -> str | None:
    """If its weights lie in other files, as PyTorch saves them, its own hash would be the same for any weights."""
    stored = onnx.load(path, load_external_data=False).graph.initializer
    if not any(map(external_data_helper.uses_external_data, stored)):
        return None
    arrays = map(numpy_helper.to_array, onnx.load(path).graph.initializer)
    return hashlib.sha256(b"".join(each.tobytes() for each in arrays)).hexdigest()


def _image_input(model: Any, name: str) -> Any:
    stored = {each.name for each in model.graph.initializer}
    inputs = [each for each in model.graph.input if each.name not in stored]
    if (
        len(inputs) != 1
        or len(_sides(inputs[0])) != 4
        or inputs[0].type.tensor_type.elem_type != onnx.TensorProto.FLOAT
    ):
        raise RecipeError(f"{name} must have one input, a batch of float32 images. {REMEDY}")
    return inputs[0]


def _sides(value: Any) -> list[int]:
    """0 where a side is free."""
    return [max(dimension.dim_value, 0) for dimension in value.type.tensor_type.shape.dim]


def is_channels_last(sides: list[int]) -> bool:
    return sides[1] not in (1, 3) and sides[3] in (1, 3)


def channels_first(sides: list[int]) -> list[int]:
    """A batch's sides, as one image's channels, height and width."""
    return [sides[3], *sides[1:3]] if is_channels_last(sides) else sides[1:]


def _folded(model: Any) -> tuple[Any, Any]:
    """A session, and its model once ONNX Runtime has worked out every constant and shape."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    with tempfile.TemporaryDirectory() as folder, quiet():
        options.optimized_model_filepath = str(Path(folder, "folded.onnx"))
        session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
        return session, onnx.load(options.optimized_model_filepath)
