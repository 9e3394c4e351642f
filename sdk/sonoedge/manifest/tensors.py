"""The names of a graph's inputs and outputs."""

from collections.abc import Iterable

IMAGE, CLINICAL = "image", "clinical"
LOGITS, HEATMAP, WRONG_INPUT = "logits", "heatmap", "wrong_input"


def numbered(name: str, view: int) -> str:
    """The first view's tensor has the plain name, and the next ones end in 2, 3 and so on."""
    return f"{name}{view + 1}" if view else name


def in_order(inputs: Iterable[str]) -> list[str]:
    """As a runner takes them: an image for each view, then the clinical values."""
    return sorted(inputs, key=lambda name: (name == CLINICAL, name))
