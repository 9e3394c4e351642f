"""What only a new process shows: the cold start and the peak memory."""

import subprocess
import sys
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from sonoedge.bundle import EMBEDDED, Bundle
from sonoedge.cli.timing import milliseconds
from sonoedge.preprocess import Roi
from sonoedge_export.console.tables import TextTable

BARE_SCRIPT = """
import os, sys
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy, onnxruntime, PIL.Image
session = onnxruntime.InferenceSession(sys.argv[1])
session.run(None, {"image": numpy.asarray(PIL.Image.open(sys.argv[2]).convert("L").resize((60, 60)))[None, ..., None]})
"""
# A child of this large process would inherit its peak, so a small one stands between them.
PEAK_SCRIPT = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], capture_output=True, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""
ROUNDS = 9


def cold_starts(inputs: Mapping[str, tuple[Path, Roi]], folder: Path) -> TextTable:
    """The first input is a crop, which the bare script reads too."""
    graph = folder / "embedded.onnx"
    graph.write_bytes(Bundle.read(EMBEDDED).graphs["onnx"])
    commands = {
        "Bare script, crop": [sys.executable, "-c", BARE_SCRIPT, str(graph), str(next(iter(inputs.values()))[0])]
    }
    for name, (path, roi) in inputs.items():
        box = roi if isinstance(roi, str) else ",".join(map(str, roi))
        commands[f"sonoedge predict, {name}"] = [sys.executable, "-m", "sonoedge", "predict", str(path), "--roi", box]
    run = partial(subprocess.run, capture_output=True, check=True)
    times = milliseconds({name: partial(run, command) for name, command in commands.items()}, ROUNDS)
    bare, rows = next(iter(times.values())), []
    for name, command in commands.items():
        peak = int(run([sys.executable, "-c", PEAK_SCRIPT, *command]).stdout)
        rows.append([name, f"{times[name]:.0f}", f"{times[name] / bare:.2f}x", f"{peak / 1e6:.0f}"])
    return TextTable("A new process, with the embedded model", ["", "ms", "Against the bare script", "Peak MB"], rows)
