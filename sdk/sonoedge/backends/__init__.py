"""The runtimes. Each has a module here with one function, `start(graph, threads) -> Runner`."""

import logging
import os
import sys
from collections.abc import Callable, Collection, Iterator
from importlib import import_module
from typing import Literal, cast, get_args

from sonoedge.arrays import Feeds, Floats
from sonoedge.backends.self_test import check_answers
from sonoedge.bundle import Bundle
from sonoedge.errors import BackendError, Error

# uint8 [1, height, width, channel] for each view, then any float32 [1, clinical value] -> the outputs, by name
Runner = Callable[..., dict[str, Floats]]

Backend = Literal["onnx", "tflite", "coreml", "openvino"]
BACKENDS: tuple[Backend, ...] = ("onnx", "tflite", "coreml")  # in order of preference
FILES = {"onnx": "model.onnx", "tflite": "model.tflite", "coreml": "model.mlpackage.zip"}
# A phone has one runtime, which Python reaches through a bridge. By `sys.platform`, then back end.
PHONE_MODULES = {"android": {"tflite": "tflite_android"}, "ios": {"coreml": "coreml_ios"}}
MAX_DEFAULT_THREADS = 4  # past this, phones have only slow cores left
# These run another back end's graph. They are used only when named, as they take half a second longer to start.
BORROWERS = {"openvino": "onnx"}

_log = logging.getLogger(__name__)
_supplied: dict[str, Callable[[bytes, int], Runner]] = {}  # by back end


def use_runtime(backend: Backend, start: Callable[[bytes, int], Runner]) -> None:
    """Run graphs on the host's own runtime, and on none of the SDK's. Call it before anything is loaded.

    `start(graph, threads)` gets a graph in the format of `backend`, and returns a function that runs it. That function
    takes a uint8 [1, height, width, channel] array for each view, then any clinical values, and returns the graph's
    outputs by name. `load` holds it to the bundle's known answers, as it does any runtime.

    >>> sonoedge.use_runtime("tflite", lambda graph, threads: MyInterpreter(graph).run)  # doctest: +SKIP
    """
    check_choice(backend or "", None)
    _supplied[backend] = start


def modules_here() -> dict[str, str]:
    """The module for each back end that this kind of device can have."""
    return PHONE_MODULES.get(sys.platform) or {name: name for name in (*BACKENDS, *BORROWERS)}


def format_of(backend: str) -> str:
    """Which of a bundle's graphs it runs."""
    return BORROWERS.get(backend, backend)


def start(backend: str, graph: bytes, threads: int | None = None) -> Runner:
    # More threads than this process has cores would only wait for each other.
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    threads = min(threads or MAX_DEFAULT_THREADS, cores)
    if backend in _supplied:
        return _supplied[backend](graph, threads)
    runner: Runner = import_module(f"{__name__}.{modules_here()[backend]}").start(graph, threads)
    return runner


def run_each(runner: Runner, feeds: Feeds) -> Iterator[dict[str, Floats]]:
    return (runner(*(tensor[None] for tensor in row)) for row in zip(*feeds, strict=True))


def choose(
    bundle: Bundle, backend: str | None, threads: int | None, also: Callable[[str], object] = lambda _: None
) -> tuple[Backend, Runner]:
    """Start the named back end, or else the first that gets the bundle's known answers right and passes `also`."""

    def begin(name: str) -> Runner:
        runner = _start_checked(bundle, name, threads)
        also(name)
        return runner

    check_choice(backend, threads)
    return first_working(bundle.graphs, backend, begin)


def check_choice(backend: str | None, threads: int | None) -> None:
    if backend is not None and backend not in get_args(Backend):
        raise BackendError(f"There is no back end {backend!r}. Choose from: {', '.join(get_args(Backend))}.")
    if threads is not None and not (isinstance(threads, int) and threads >= 1):
        raise BackendError(f"threads is {threads!r}. Give a whole number from 1 up.")


def first_working(
    saved: Collection[str], backend: str | None, begin: Callable[[str], Runner]
) -> tuple[Backend, Runner]:
    candidates = [name for name in ([cast(Backend, backend)] if backend else BACKENDS) if format_of(name) in saved]
    if not candidates:
        raise BackendError(
            f"This bundle has no {format_of(backend or 'usable')} graph; it has: {', '.join(saved)}. "
            "Use one of those, or export it again."
        )
    offered = _supplied or modules_here()
    if not offered.keys() & candidates:
        raise BackendError(
            f"This device runs only {', '.join(offered)} graphs, not {', '.join(candidates)}. "
            "Export the bundle in that format."
        )
    refusals = []
    for name in filter(offered.__contains__, candidates):
        try:
            return name, begin(name)
        except BackendError as error:
            _log.warning("Not using %s: %s", name, error)
            refusals.append(str(error))
    raise BackendError(" | ".join(refusals))


def _start_checked(bundle: Bundle, backend: str, threads: int | None) -> Runner:
    try:
        runner = start(backend, bundle.graphs[format_of(backend)], threads)
        answers = list(run_each(runner, bundle.known_inputs))
    except Error:
        raise
    except Exception as error:  # the runtimes' exceptions share no other base
        raise BackendError(f"The {backend} runtime cannot run this bundle ({error}). Upgrade it.") from error
    check_answers(bundle.manifest.graphs[format_of(backend)], answers, backend)
    return runner
