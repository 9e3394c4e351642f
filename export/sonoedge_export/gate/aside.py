"""Converting a graph in a second process. The converters are mostly Python, so a thread would gain nothing."""

import signal
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import joblib
import torch
from joblib.externals import loky  # its workers start afresh, and need no main guard in a script or notebook
from torch.fx import GraphModule

from sonoedge_export.compress.layers import example_inputs
from sonoedge_export.console.quiet import quiet
from sonoedge_export.errors import GateError

Converter = Callable[[str, GraphModule, str], bytes]

LEAST_STEPS = 1000  # a smaller graph is converted before a second process has loaded PyTorch
MOST_BYTES = 2**29  # a converter holds several copies of the weights, and two at once could fill the memory
IDLE_SECONDS = 5  # after which a worker ends, even if its parent was killed


def is_worthwhile(graph: GraphModule) -> bool:
    size = sum(tensor.nbytes for tensor in graph.state_dict().values())
    return bool(joblib.cpu_count() > 1 and len(graph.graph.nodes) >= LEAST_STEPS and size <= MOST_BYTES)


@contextmanager
def converting(convert: Converter, name: str, graph: GraphModule, precision: str) -> Iterator[Callable[[], bytes]]:
    """Gives a function that waits for the file. Leaving, for whatever reason, ends the process."""
    threads = torch.get_num_threads()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "graph.pt2")
        with quiet():
            torch.export.save(torch.export.export(graph, example_inputs(graph)), path)
        # Ctrl-C reaches both processes, and only this one should answer it.
        deaf = {"initializer": signal.signal, "initargs": (signal.SIGINT, signal.SIG_IGN)}
        pool = loky.ProcessPoolExecutor(1, timeout=IDLE_SECONDS, env={"OMP_NUM_THREADS": "1"}, **deaf)
        try:
            job = pool.submit(_convert_file, convert, name, path, precision)
            torch.set_num_threads(max(min(threads, joblib.cpu_count() - 1), 1))
            yield job.result
        except loky.BrokenProcessPool as error:
            raise GateError(
                f"The process that converts to {name} died, perhaps for want of memory. "
                "Set LOKY_MAX_CPU_COUNT=1 to convert one format at a time."
            ) from error
        finally:
            pool.shutdown(kill_workers=True)
            torch.set_num_threads(threads)


def _convert_file(convert: Converter, name: str, path: Path, precision: str) -> bytes:
    with quiet():
        graph = torch.export.load(path).module(check_guards=False)
    return convert(name, graph, precision)
