"""Saving a graph in each format, with more of it in float each time until the gate passes."""

import math
from collections.abc import Iterator, Sequence

import torch
from torch.fx import GraphModule

from sonoedge.arrays import Pixels
from sonoedge_export import formats
from sonoedge_export.compress.layers import trace
from sonoedge_export.compress.quantize import Quantization
from sonoedge_export.console import say
from sonoedge_export.errors import GateError
from sonoedge_export.gate import Gate, Verdict

FLOAT_LAYER_SHARES = (1 / 16, 1 / 8, 1 / 4, 1 / 2, 3 / 4)


def save_through_gate(gate: Gate, names: Sequence[str], precision: str, samples: Pixels | None) -> Verdict:
    """Return files that all pass, or raise. `samples` set the INT8 ranges; other precisions have none."""
    image = torch.from_numpy(gate.regions.tensors[:1]).float()
    for graph, repair in _candidates(trace(gate.ensemble, image), samples):
        files, calibration = [], None
        for name in names:
            say(f"Converting to {name}")
            file, calibration = gate.check(name, formats.convert(name, graph, image, precision), calibration)
            files.append(file)
            if file.failures:
                break
        assert calibration is not None
        reference = gate.compare(gate.reference, calibration)
        verdict = Verdict(precision, len(gate.reference), calibration, reference, files, repair)
        if not verdict.failures:
            return verdict
        say(f"The gate failed. {'; '.join(verdict.failures)}.")
    verdict.table().print()
    remedy = {"int8": "Try --precision fp16", "fp16": "Try --precision fp32"}.get(precision, "Leave that format out")
    raise GateError(f"Nothing was written, as the gate failed. {'; '.join(verdict.failures)}. {remedy}.")


def _candidates(graph: GraphModule, samples: Pixels | None) -> Iterator[tuple[GraphModule, str]]:
    if samples is None:
        yield graph, ""
        return
    say(f"Quantizing on {len(samples)} images")
    quantization = Quantization(graph, samples)
    yield quantization.build(), ""
    ranked = quantization.rank_layers()
    for count in sorted({math.ceil(share * len(ranked)) for share in FLOAT_LAYER_SHARES} - {len(ranked)}):
        share = quantization.float_share(ranked[:count])
        kept = f"{count} of {len(ranked)} layers stay in float, with {share:.1%} of the weights."
        say(f"Repairing: {kept}")
        yield quantization.build(ranked[:count]), f"Repaired: {kept}"
