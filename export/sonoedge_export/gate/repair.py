"""Saving a graph in each format, with wider ranges and then more of it in float, until the gate passes."""

import math
from collections.abc import Callable, Iterator, Sequence

import torch
from torch.fx import GraphModule

from sonoedge.arrays import Feeds
from sonoedge.manifest.tensors import LOGITS
from sonoedge_export.compress.annotate import NO_EXEMPTIONS
from sonoedge_export.compress.layers import Tapped, examples, trace
from sonoedge_export.compress.quantize import Quantization
from sonoedge_export.compress.sensitivity import MAX_STORED_IN_FLOAT, Sensitivity
from sonoedge_export.console import say, track
from sonoedge_export.formats.rewrites import ceil_mode_hint, integer_share, with_rounded_weights
from sonoedge_export.gate.check import FailedGateError, Gate, GateReport
from sonoedge_export.gate.convert import Variant, convert_and_compare

TRIAL_IMAGES = 100
# Shares of the drift's limit. Nearer to it than the aim, too many outcomes change.
CONTENT, AIM = 0.5, 0.8
HEADROOMS, WORTH_WIDENING = (1.5, 2.25), 0.95
# Of the drift, at least. A graph within its limit that changed an outcome too many needs little, and each costs speed.
SHRINKS = (0.9, 0.85, 0.85, 0.75, 0.6, 0.6, 0.5)

# Given the traced graph and its variants, it may put an earlier run's variant first.
Reuse = Callable[[GraphModule, Iterator[Variant]], Iterator[Variant]]


def save_through_gate(
    gate: Gate, names: Sequence[str], precision: str, samples: Feeds | None, reuse: Reuse = lambda graph, fresh: fresh
) -> GateReport:
    """Return files that all pass, or raise. `samples` set the INT8 ranges; other precisions have none."""
    (example,) = examples(gate.dataset.take([0]).feeds)
    graph = trace(gate.ensemble, *example)
    variants = reuse(graph, _variants(graph, samples, gate))
    tried: list[Variant] = []
    conversion = convert_and_compare(_noted(variants, tried), names, precision, gate.dataset.feeds, gate.check)
    reference = gate.compare(gate.reference, conversion.measures[0].manifest)
    share = None if samples is None else integer_share(tried[-1].graph)
    images, limits = len(gate.reference), gate.recipe.gate
    report = GateReport(precision, images, reference, conversion, gate.proof, limits, gate.fp32(), share)
    if not conversion.failures:
        return report
    remedy = {"int8": "Try --precision fp16", "fp16": "Try --precision fp32"}.get(precision, "Leave that format out")
    hint = ceil_mode_hint(tried[-1].graph) if precision == "fp32" else ""
    raise FailedGateError(
        f"Nothing was written, as the gate failed. {'; '.join(conversion.failures)}. {remedy}.{hint}",
        report,
    )


def _noted(variants: Iterator[Variant], last: list[Variant]) -> Iterator[Variant]:
    for variant in variants:
        last[:] = [variant]
        yield variant


def _variants(graph: GraphModule, samples: Feeds | None, gate: Gate) -> Iterator[Variant]:
    """Each is asked for only once the one before has failed. Those that drift even in PyTorch are passed over."""
    if samples is None:
        yield Variant(graph)
        return
    say(f"Quantizing on {len(samples[0])} images")
    limit = gate.recipe.gate.drift
    quantization, variant, drift, notes = _with_headroom(Quantization(graph, *samples), gate)
    if drift <= limit:
        yield Variant(variant, _repaired(*notes))
    sensitivity, exemptions = Sensitivity(quantization), NO_EXEMPTIONS
    all_in_float = sensitivity.exempt(0)
    for least in SHRINKS:
        # Drift grows as the root of harm.
        shrink = min(AIM * limit / drift, least) if drift > limit else least
        exemptions = sensitivity.exempt(sensitivity.harm(exemptions) * shrink**2)
        if exemptions == all_in_float:
            break
        say(f"Repairing: {sensitivity.describe(exemptions)}")
        variant = quantization.build(exemptions)
        if (drift := _trial_drift(variant, gate)) <= limit:
            yield Variant(variant, _repaired(*notes, sensitivity.describe(exemptions)))
    for exemptions in dict.fromkeys([all_in_float, sensitivity.exempt(0, MAX_STORED_IN_FLOAT)]):
        say(f"Repairing: {sensitivity.describe(exemptions)}")
        yield Variant(quantization.build(exemptions), _repaired(sensitivity.describe(exemptions)))


def _with_headroom(narrow: Quantization, gate: Gate) -> tuple[Quantization, GraphModule, float, list[str]]:
    """Another hospital's images reach values that the training images never did. Wider ranges cost no speed."""
    best, variant, notes = narrow, narrow.build(), []
    drift = _trial_drift(variant, gate)
    for factor in HEADROOMS if drift > CONTENT * gate.recipe.gate.drift else ():
        wider = narrow.widened(factor)
        if (less := _trial_drift(built := wider.build(), gate)) > WORTH_WIDENING * drift:
            break
        best, variant, drift, notes = wider, built, less, [f"INT8 ranges are {factor:g} times the training images'."]
    return best, variant, drift, notes


def _repaired(*notes: str) -> str:
    return " ".join(["Repaired:", *notes]) if notes else ""


@torch.no_grad()
def _trial_drift(graph: GraphModule, gate: Gate) -> float:
    """The drift in PyTorch on some of the gate's images, which takes far less time than a conversion."""
    graph, logits = with_rounded_weights(graph), gate.reference.copy()
    rows = range(0, len(logits), math.ceil(len(logits) / TRIAL_IMAGES))
    for row, example in zip(track(rows, "Trying it in PyTorch"), examples(gate.dataset.take(rows).feeds), strict=True):
        logits[row] = Tapped(graph).run(*example)[LOGITS][0].nan_to_num(0, 0, 0)
    # The other rows hold the reference, and add nothing to the mean.
    return gate.compare(logits, gate.manifest).drift * len(logits) / len(rows)
