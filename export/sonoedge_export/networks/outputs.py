"""Which of a network's several outputs holds its scores."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from sonoedge_export.errors import RecipeError

Output = int | str | None  # the owner's choice: a position from 0, or a name
MULTI_LABEL, REGRESSION = "multi-label classification", "regression"


def chosen(outputs: Any, output: Output) -> Any:
    """The owner's choice, or else the one called logits, or else all of them."""
    if hasattr(outputs, "_asdict"):
        outputs = outputs._asdict() if output is not None or hasattr(outputs, "logits") else outputs
    if output is None:
        return outputs.get("logits", outputs) if isinstance(outputs, Mapping) else getattr(outputs, "logits", outputs)
    named = dict(outputs) if isinstance(outputs, Mapping) else {}
    parts = [*named.values()] or (outputs if isinstance(outputs, Sequence) else [outputs])
    if output not in (known := dict(enumerate(parts)) | named):
        raise RecipeError(f"The network has no output {output!r}. It has: {', '.join(map(repr, named or known))}.")
    return known[output]


def name_one(outputs: Iterable[Any]) -> str:
    names = [*map(str, outputs)]
    return f'The network returns {", ".join(names)}. Say which to ship, as in output = "{names[-1]}".'
