"""The convolutions and linear layers of a traced graph."""

import copy
import math
import traceback
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.fx import GraphModule, Interpreter, Node

from sonoedge.arrays import Feeds
from sonoedge_export.console import track
from sonoedge_export.console.quiet import quiet
from sonoedge_export.errors import RecipeError

aten = torch.ops.aten
WEIGHTED = (aten.conv2d.default, aten.conv2d.padding, aten.linear.default)
RELUS = (aten.relu.default, aten.relu_.default, aten.relu6.default, aten.relu6_.default)
CLAMPS = (aten.hardtanh.default, aten.hardtanh_.default)
PLAIN = ([1, 1], [0, 0], [1, 1])  # stride, padding and dilation
GATE_LAYER = "gate_scales"  # ends the name of each layer that gating.py adds

Example = tuple[Tensor, ...]  # a graph's inputs for one run


@dataclass(frozen=True)
class Layer:
    node: Node

    @property
    def weight(self) -> Node:
        return cast(Node, self.node.args[1])

    @property
    def name(self) -> str:
        return str(self.weight.target)

    @property
    def is_gate(self) -> bool:
        return self.name.endswith(GATE_LAYER)

    @property
    def multiply_adds(self) -> int:
        return math.prod(shape_of(self.node)) * math.prod(shape_of(self.weight)[1:])

    @cached_property
    def arguments(self) -> dict[str, Any]:
        """By name, with the defaults filled in."""
        named: Any = self.node.normalized_arguments(nn.Module(), normalize_to_only_use_kwargs=True)
        return dict(named.kwargs)


def trace(module: nn.Module, *example: Tensor) -> GraphModule:
    try:
        with quiet():
            traced: GraphModule = torch.export.export(module, example).module(check_guards=False)
    except Exception as error:  # the user's own code can fail in any way
        cause = str(error).strip().partition("\n")[0][:200]
        frames = traceback.extract_tb(error.__traceback__)
        ours = Path(torch.__file__).parent, Path(__file__).parents[1]
        last = [frames[0], *(each for each in frames if not any(map(Path(each.filename).is_relative_to, ours)))][-1]
        raise RecipeError(
            f"torch.export cannot trace the network at {Path(last.filename).name}, line {last.lineno}: {last.line} "
            f"({type(error).__name__}: {cause}). "
            "Its forward must not branch on a tensor's values, or leave PyTorch."
        ) from error
    return traced


def example_inputs(graph: GraphModule) -> Example:
    """Zeros in the shape of each input. Pixels are floats here."""
    return tuple(torch.zeros(node.meta["val"].shape) for node in graph.graph.find_nodes(op="placeholder"))


def examples(feeds: Feeds) -> list[Example]:
    return list(zip(*(torch.from_numpy(feed).float().split(1) for feed in feeds), strict=True))


def sharing_weights(graph: GraphModule) -> GraphModule:
    """A copy whose steps may be changed. Its tensors are the original's, which in a large ensemble are gigabytes."""
    return copy.deepcopy(graph, {id(tensor): tensor for tensor in (*graph.parameters(), *graph.buffers())})


def unshare_weights(graph: GraphModule) -> None:
    """Give each call of a layer its own weights. Folding and rounding change them to suit that one call."""
    for node in graph.graph.nodes:
        for source in node.args[1:3] if node.target in WEIGHTED else ():
            if isinstance(source, Node) and source.op == "get_attr" and len(source.users) > 1:
                name = f"{node.name}_{source.name}"
                graph.register_parameter(name, nn.Parameter(stored(graph, str(source.target)).clone(), False))
                with graph.graph.inserting_after(source):
                    own = graph.graph.get_attr(name)
                own.meta = dict(source.meta)
                node.replace_input_with(source, own)
    graph.recompile()


def find_layers(graph: GraphModule) -> list[Layer]:
    """Every layer with stored weights that feeds another. The last ones are tiny, and best left in float."""
    layers, clinical = [], _clinical_steps(graph)
    feeds_a_layer: set[Node] = set()
    for node in reversed(graph.graph.nodes):
        if node.target in WEIGHTED or node in feeds_a_layer:
            feeds_a_layer.update(node.all_input_nodes)
        if node.target in WEIGHTED and node in feeds_a_layer and node.args[1].op == "get_attr":
            layers.append(Layer(node))
    return [layer for layer in layers[::-1] if layer.node not in clinical]


def _clinical_steps(graph: GraphModule) -> set[Node]:
    """Those that read clinical values, up to where they join a feature map. INT8 would clip a rare, high value."""
    steps: set[Node] = set()
    for node in graph.graph.nodes:
        is_clinical = node.op == "placeholder" and len(shape_of(node)) == 2
        if is_clinical or not (is_map(node) or steps.isdisjoint(node.all_input_nodes)):
            steps.add(node)
    return steps


def shape_of(node: Any) -> tuple[int, ...]:
    return tuple(getattr(node.meta.get("val"), "shape", ()))


def is_map(node: Node) -> bool:
    return len(shape := shape_of(node)) == 4 and min(shape[2:]) > 1


def has_stored_weights(node: Any) -> bool:
    """Whether it is a layer with stored weights, and its channels on axis 1."""
    if node.target not in WEIGHTED or any(source.op != "get_attr" for source in node.all_input_nodes[1:]):
        return False
    return len(shape_of(node)) == (2 if node.target is aten.linear.default else 4)


def averages_a_map(node: Any) -> bool:
    if node.target is aten.mean.dim:
        return len(shape_of(node.args[0])) == 4 and {axis % 4 for axis in node.args[1] or [1]} == {2, 3}
    return node.target is aten.adaptive_avg_pool2d.default and shape_of(node)[2:] == (1, 1)


def is_relu(node: Node) -> bool:
    return node.target in RELUS or (node.target in CLAMPS and node.args[1:] == (0, 6))


def fused_end(node: Node) -> Node:
    """The ReLU that runtimes fuse into this step, or else the step itself."""
    follower = next(iter(node.users))
    return follower if len(node.users) == 1 and is_relu(follower) else node


class Tapped(Interpreter):
    """Runs a graph, and passes each step's output through `tap`. What that returns replaces it, unless it is None."""

    def __init__(self, graph: GraphModule, tap: Callable[[Node, Any], Any] = lambda node, output: None) -> None:
        super().__init__(graph)
        self.tap = tap

    def run_node(self, node: Node) -> Any:
        args, kwargs = self.fetch_args_kwargs_from_env(node)
        if node.target is aten.conv2d.default and len(args) == 7 and node.args[3:6] == PLAIN and is_scaling(*args[:3]):
            output = scale_channels(*args[:3])
        else:
            output = getattr(self, node.op)(node.target, args, kwargs)
        replacement = self.tap(node, output)
        return output if replacement is None else replacement


def is_scaling(values: Tensor, weight: Tensor, bias: Tensor | None) -> bool:
    """Whether this convolution only scales each channel. PyTorch would run those one channel at a time."""
    return bias is not None and weight.shape == (values.shape[1], 1, 1, 1)


def scale_channels(values: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return torch.addcmul(bias.view(-1, 1, 1), values, weight.view(-1, 1, 1))


def watch(graph: GraphModule, images: Iterable[Example], see: Callable[[Node, Any], None], description: str) -> None:
    """Run each image, and show `see` the output of every step."""
    watcher = Tapped(graph, see)
    for image in track(images, description):
        watcher.run(*image)


def stored(graph: GraphModule, name: str) -> Tensor:
    tensor: Tensor = attrgetter(name)(graph)
    return tensor


def replace_stored(graph: GraphModule, name: str, tensor: Tensor) -> None:
    """In this graph alone, and not in those that share its weights."""
    owner, _, leaf = name.rpartition(".")
    setattr(graph.get_submodule(owner), leaf, nn.Parameter(tensor, requires_grad=False))


def add_constant(graph: GraphModule, name: str, tensor: Tensor, beside: Node) -> Node:
    """A step that gives this tensor, at the graph's point of insertion."""
    replace_stored(graph, name, tensor)
    node = graph.graph.get_attr(name)
    node.meta["val"] = beside.meta["val"].fake_mode.from_tensor(tensor, static_shapes=True)
    return node


def add_step(graph: GraphModule, target: Any, *args: Any) -> Node:
    """At the graph's point of insertion. Its output has the shape of its first argument."""
    node = graph.graph.call_function(target, args)
    node.meta["val"] = args[0].meta["val"]
    return node
