"""What only a new process shows: the cold start and the peak memory."""

import subprocess
import sys
from functools import partial
from pathlib import Path

import media
from runtimes import BACKENDS
from timing import Timer

from sonoedge.bundle import EMBEDDED, Bundle
from sonoedge_export.console.tables import TextTable

BARE_SCRIPT = """
import os, sys
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy, onnxruntime, PIL.Image
session = onnxruntime.InferenceSession(sys.argv[1])
_, height, width, _ = session.get_inputs()[0].shape
image = PIL.Image.open(sys.argv[2]).convert("L").resize((width, height))
session.run(None, {"image": numpy.asarray(image)[None, ..., None]})
"""
# A child of this large process would inherit its peak, so a small one stands between them.
PEAK_SCRIPT = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], capture_output=True, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""


def cold_starts(folder: Path, rounds: int) -> TextTable:
    crop, photo, graph = media.crop(folder), media.photos(folder)["usual"], folder / "embedded.onnx"
    graph.write_bytes(Bundle.read(EMBEDDED).graphs["onnx"])
    commands = {"Bare script, crop": [sys.executable, "-c", BARE_SCRIPT, str(graph), str(crop.path)]}
    inputs = {"crop": crop, "12 MP photo": photo, "50 MP photo": media.huge_photo(folder)}
    for name, (path, roi) in inputs.items():
        box = roi if isinstance(roi, str) else ",".join(map(str, roi))
        commands[f"sonoedge predict, {name}"] = [sys.executable, "-m", "sonoedge", "predict", str(path), "--roi", box]
    for backend in BACKENDS[1:]:
        commands[f"The same, 12 MP, {backend}"] = [*commands["sonoedge predict, 12 MP photo"], "--backend", backend]
    run = partial(subprocess.run, capture_output=True, check=True)
    times = Timer(rounds, False).milliseconds({name: partial(run, command) for name, command in commands.items()})
    bare, rows = next(iter(times.values())), []
    for name, command in commands.items():
        peak = int(run([sys.executable, "-c", PEAK_SCRIPT, *command]).stdout)
        rows.append([name, f"{times[name]:.0f}", f"{times[name] / bare:.2f}x", f"{peak / 1e6:.0f}"])
    return TextTable("A new process, with the embedded model", ["", "ms", "Against the bare script", "Peak MB"], rows)
