"""How an ensemble's decision responds to each of its tensors."""

from collections.abc import Collection
from typing import Any

import torch
from torch import Tensor
from torch.fx import GraphModule, Node

from sonoedge.manifest.tensors import LOGITS
from sonoedge_export.compress.layers import Example, Tapped

SURE = 10.0  # a margin far beyond this one decides nothing more, and its gradient may be huge


@torch.enable_grad()
def with_gradients(graph: GraphModule, image: Example, nodes: Collection[Node]) -> dict[Node, tuple[Tensor, Tensor]]:
    """Each node's values, and the gradient of the leading class's margin. Empty for a graph with no logits."""
    values: dict[Node, Tensor] = {}
    probes: list[Tensor] = []

    def probe(node: Node, output: Any) -> Tensor | None:
        if node not in nodes:
            return None
        values[node] = output.detach()
        probes.append(torch.zeros(()).expand_as(output).requires_grad_())  # a view, which takes no memory
        # The sum is a new tensor, so a later step that works in place spoils neither of these.
        tapped: Tensor = output + probes[-1]
        return tapped

    outputs = Tapped(graph, probe).run(*image)
    if LOGITS not in outputs or not outputs[LOGITS].requires_grad:
        return {}
    logits = outputs[LOGITS]
    margin = (logits[..., logits.mean(1).argmax()] - logits.mean(-1)).div(SURE).atan().sum() * SURE
    gradients = torch.autograd.grad(margin, probes, materialize_grads=True)
    return {node: (values[node], gradient) for node, gradient in zip(values, gradients, strict=True)}
