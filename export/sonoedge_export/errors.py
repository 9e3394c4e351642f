"""What can go wrong in the lab."""

from sonoedge.errors import Error


class RecipeError(Error):
    """A recipe, or the network or checkpoint that it names, cannot be used."""


class CasesError(Error):
    """A table of cases cannot be used."""


class GateError(Error):
    """A saved graph does not decide as the PyTorch ensemble does."""
