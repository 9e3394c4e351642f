"""Core ML on iOS, through pyobjus and the class in SonoCoreML.m, which the Xcode project must compile."""

import json
import tempfile
import threading
from pathlib import Path
from typing import Any

import numpy as np
from pyobjus import autoclass

from sonoedge.arrays import Floats, Pixels
from sonoedge.backends import Runner
from sonoedge.backends.coreml import unzip_package
from sonoedge.errors import BackendError
from sonoedge.manifest.tensors import in_order

SonoCoreML = autoclass("SonoCoreML")


def start(graph: bytes, threads: int) -> Runner:
    """Core ML chooses its own threads."""
    model = SonoCoreML.alloc().init()
    with tempfile.TemporaryDirectory() as folder:  # opening compiles the package into a folder of its own
        inputs = _shapes(model.openPackage_(str(unzip_package(graph, Path(folder)))))
    turn = threading.Lock()

    def run(*tensors: Pixels | Floats) -> dict[str, Floats]:
        with turn:
            for name, tensor in zip(in_order(inputs), tensors, strict=True):
                # Reshaped first, since the class copies as many numbers as the graph declares.
                floats = np.ascontiguousarray(tensor, np.float32).reshape(inputs[name])
                model.feed_from_(name, floats.ctypes.data)
            outputs: dict[str, Floats] = {
                name: np.empty(shape, np.float32) for name, shape in _shapes(model.predict()).items()
            }
            for name, output in outputs.items():
                model.read_into_(name, output.ctypes.data)
            return outputs

    return run


def _shapes(reply: Any) -> dict[str, list[int]]:
    answer = json.loads(reply.UTF8String())
    if "problem" in answer:
        raise BackendError(f"Core ML cannot run this graph ({answer['problem']}). It needs iOS 17 or later.")
    shapes: dict[str, list[int]] = answer["shapes"]
    return shapes
