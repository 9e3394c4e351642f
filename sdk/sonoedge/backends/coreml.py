"""Core ML, on macOS."""

import io
import sys
import tempfile
import threading
import zipfile
from pathlib import Path

import numpy as np

from sonoedge.archive import check_archive
from sonoedge.arrays import Floats, Pixels
from sonoedge.backends import Runner
from sonoedge.errors import BackendError, needs_extra
from sonoedge.manifest.tensors import in_order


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
    inputs = in_order(each.name for each in model.get_spec().description.input)
    turn = threading.Lock()

    def run(*tensors: Pixels | Floats) -> dict[str, Floats]:
        floats = (tensor.astype(np.float32) for tensor in tensors)  # Core ML has no uint8 arrays
        with turn:
            return dict(model.predict(dict(zip(inputs, floats, strict=True))))

    return run


def available() -> bool:
    return sys.platform == "darwin"
