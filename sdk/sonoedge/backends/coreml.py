"""Core ML, on macOS."""

import io
import sys
import tempfile
import threading
import zipfile
from pathlib import Path

import numpy as np

from sonoedge.arrays import Floats, Pixels
from sonoedge.backends import INPUT, Runner
from sonoedge.bundle import check_archive
from sonoedge.errors import BackendError, needs_extra


def unzip_package(graph: bytes, folder: Path) -> Path:
    """An .mlpackage is a folder, so a bundle holds it zipped."""
    package = folder / "model.mlpackage"
    with zipfile.ZipFile(io.BytesIO(graph)) as archive:
        check_archive(archive)
        archive.extractall(package)
    return package


def start(graph: bytes, threads: int) -> Runner:
    """Core ML chooses its own threads."""
    if not available():
        raise BackendError("Core ML runs only on macOS. Use the onnx or tflite back end here.")
    with needs_extra("coreml"):
        import coremltools

    folder = tempfile.TemporaryDirectory()
    package = unzip_package(graph, Path(folder.name))
    model = coremltools.models.MLModel(str(package), compute_units=coremltools.ComputeUnit.CPU_ONLY)
    model.package_folder = folder  # removed when the model is
    turn = threading.Lock()

    def run(image: Pixels) -> dict[str, Floats]:
        with turn:
            return dict(model.predict({INPUT: image.astype(np.float32)}))  # Core ML has no uint8 arrays

    return run


def available() -> bool:
    return sys.platform == "darwin"
