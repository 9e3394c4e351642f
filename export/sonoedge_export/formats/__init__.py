"""The saved formats. Each module here has `convert(graph, precision) -> bytes`."""

from importlib import import_module

from torch.fx import GraphModule

from sonoedge import backends
from sonoedge.backends import Runner
from sonoedge.backends.coreml import available as core_ml_runs_here
from sonoedge_export.console.quiet import quiet
from sonoedge_export.errors import GateError
from sonoedge_export.formats.rewrites import ceil_mode_hint


def convert(name: str, graph: GraphModule, precision: str) -> bytes:
    """`graph` takes float pixels and gives named outputs. It is left unchanged."""
    try:
        with quiet():
            saved: bytes = import_module(f"{__name__}.{name}").convert(graph, precision)
    except Exception as error:  # the converters' exceptions share no other base
        raise _refusal("converted to", name, error, ceil_mode_hint(graph)) from error
    return saved


def start(name: str, saved: bytes) -> Runner:
    """Run a saved file with the SDK's own back end, or by evaluating it where Core ML cannot run."""
    try:
        with quiet():
            if is_emulated(name):
                from sonoedge_export.formats.coreml_evaluator import Evaluator

                return Evaluator(saved)
            return backends.start(name, saved)
    except Exception as error:
        raise _refusal("run as", name, error) from error


def is_emulated(name: str) -> bool:
    return name == "coreml" and not core_ml_runs_here()


def _refusal(verb: str, name: str, error: BaseException, hint: str = "") -> GateError:
    while error.__cause__:
        error = error.__cause__
    return GateError(
        f"The network cannot be {verb} {name}: {type(error).__name__}: {str(error)[:300]}. "
        f"Change that layer, or leave {name} out of --formats.{hint}"
    )
