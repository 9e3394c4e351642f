"""What can go wrong in the lab."""

from collections.abc import Sequence
from typing import Any

from sonoedge.errors import CasesError, Error

__all__ = ["CasesError", "GateError", "RecipeError"]


class RecipeError(Error):
    """A recipe, or the network or checkpoint that it names, cannot be used."""


class GateError(Error):
    """A saved graph does not decide as the PyTorch ensemble does."""

    shown: Sequence[Any] = ()  # tables of figures, for the command to print


class NothingUsableError(CasesError):
    """The SDK refuses every one of some cases."""
