"""The range that each activation's 256 levels span.

A narrower range rounds more finely, and clips more. And a scan has large flat areas, whose rounding errors add up
unless their values fall near a level. So several ranges are tried, and the one that moves the decision least is kept.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.fx import GraphModule, Node

from sonoedge_export.compress.annotate import ACTIVATION, MOVES, int8_activations
from sonoedge_export.compress.gating import SATURATION, SIGMOIDS, saturates, without_saturated
from sonoedge_export.compress.gradients import with_gradients
from sonoedge_export.compress.layers import CLAMPS, Example, aten
from sonoedge_export.console import track

STEPS = ACTIVATION.quant_max - ACTIVATION.quant_min
BINS = 16 * STEPS
BOUNDED = (aten.relu6.default, aten.relu6_.default, *CLAMPS)
TRIAL_IMAGES, IMAGES_AT_ONCE = 64, 16
CANDIDATES = 48
NARROWEST = 0.5  # of each observed extreme: a gradient says little about a larger change


class Extremes:
    """The least and greatest value of each activation, in the runs that it has seen."""

    def __init__(self, graph: GraphModule) -> None:
        self.graph, self.ranges = graph, {node: torch.zeros(2) for node in int8_activations(graph)}

    def see(self, node: Node, values: Any) -> None:
        if node in self.ranges:
            heeded = without_saturated(self.graph, node, values)
            self.ranges[node] = torch.stack(torch.stack([*self.ranges[node], heeded.amin(), heeded.amax()]).aminmax())


@torch.no_grad()
def choose_ranges(extremes: Extremes, images: Sequence[Example]) -> dict[Node, Tensor]:
    """A tensor that no decision rests on keeps all that was observed."""
    graph, ranges, activations = extremes.graph, dict(extremes.ranges), int8_activations(extremes.graph)
    trials = {
        node: _Trial(observed) for node, observed in ranges.items() if observed.diff() > 0 and not saturates(node)
    }
    for image in track(images[:TRIAL_IMAGES], "Trying ranges"):
        for node, (values, gradient) in with_gradients(graph, image, trials).items():
            trials[node].add(values, gradient)
    ranges |= {node: trial.best() for node, trial in trials.items()}
    for node, written_in_int8 in activations.items():
        if written_in_int8 and node.target in MOVES:
            ranges[node] = ranges[node.all_input_nodes[0]]
        elif written_in_int8 and node.target in SIGMOIDS:
            ranges[node] = torch.tensor([0, STEPS / (STEPS + 1)])  # TFLite's kernel has no other
    return ranges


def widen_ranges(graph: GraphModule, ranges: dict[Node, Tensor], factor: float) -> dict[Node, Tensor]:
    """Those of the layers' outputs, but for the ones that have a bound of their own."""
    wider = dict(ranges)
    for node, written_in_int8 in int8_activations(graph).items():
        if written_in_int8 and node.target in MOVES:
            wider[node] = wider[node.all_input_nodes[0]]
        elif written_in_int8 and not any(each.target in SATURATION for each in (node, *node.users)):
            wider[node] = ranges[node] * (1 if node.target in BOUNDED else factor)
    return wider


def rounding_errors(values: Tensor, ranges: Tensor) -> Tensor:
    """[range, value], from flat values and [range, 2]."""
    least, most = ranges.T[..., None]
    step = (most - least) / STEPS
    lowest = (least / step).round()
    errors: Tensor = (values / step).round_().clamp_(lowest, lowest + STEPS).mul_(step).sub_(values)
    return errors


class _Trial:
    """For each candidate, the sum over images of its squared effect. The first is the whole observed range."""

    def __init__(self, observed: Tensor) -> None:
        spread = torch.quasirandom.SobolEngine(2).draw(CANDIDATES)
        self.candidates = observed * (1 - (1 - NARROWEST) * spread**2)  # most of them near the observed range
        self.harm = torch.zeros(CANDIDATES)
        self.waiting: list[Tensor] = []  # each image's gradients, summed by value
        self.width = float(observed.diff()) / BINS
        self.first = round(float(observed[0]) / self.width)  # so that zero is a bin's centre

    def add(self, values: Tensor, gradient: Tensor) -> None:
        bins = (values / self.width).round_().sub_(self.first).clamp_(0, BINS).short().flatten()
        self.waiting.append(bins.bincount(gradient.flatten(), BINS + 1))
        if len(self.waiting) == IMAGES_AT_ONCE:
            self._settle()

    def best(self) -> Tensor:
        self._settle()
        return self.candidates[self.harm.argmin()]

    def _settle(self) -> None:
        if self.waiting:
            centres = torch.arange(self.first, self.first + BINS + 1) * self.width
            self.harm += (rounding_errors(centres, self.candidates) @ torch.stack(self.waiting, 1)).square().sum(1)
            self.waiting = []
