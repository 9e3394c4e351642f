"""Holding a runtime to a bundle's known answers."""

from collections.abc import Mapping, Sequence

import numpy as np

from sonoedge.arrays import Floats
from sonoedge.bundle import ASSETS
from sonoedge.errors import BackendError
from sonoedge.manifest import Graph, KnownOutput
from sonoedge.manifest.tensors import LOGITS

Answers = Sequence[Mapping[str, Floats]]  # the graph's outputs by name, for each test image

# x86 without VNNI adds INT8 products in 16 bits. This one convolution sums the largest there are, and must give 255.
SATURATION_PROBE = ASSETS / "saturation-probe.onnx"


def check_answers(graph: Graph, answers: Answers, backend: str) -> None:
    """A lost output counts as wrong: without `wrong_input`, the model would judge any picture."""
    logits = np.array(graph.known_logits)
    known_logits = KnownOutput([1, *logits.shape[1:]], 1, logits.reshape(len(logits), -1).tolist(), graph.tolerance)
    for name, known in {LOGITS: known_logits, **graph.known_outputs}.items():
        if problem := _problem(name, known, answers):
            raise BackendError(
                f"The {backend} runtime gets this bundle's known answers wrong on this device ({problem}). "
                "Use another back end."
            )


def _problem(name: str, known: KnownOutput, answers: Answers) -> str | None:
    for outputs in answers:
        if name not in outputs:
            return f"it gives no {name}"
        if (shape := list(np.shape(outputs[name]))) != known.shape:
            return f"{name} has the shape {shape}, not {known.shape}"
    worst = np.abs(np.array([np.ravel(outputs[name])[:: known.step] for outputs in answers]) - known.values).max()
    return None if worst <= known.tolerance else f"{name} off by {worst:.3g}, limit {known.tolerance:.3g}"
