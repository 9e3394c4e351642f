"""LiteRT's Java library on Android, through pyjnius.

Import this on the main thread first: other threads cannot load an app's Java classes.
"""

import tempfile
import threading
from typing import Any

import numpy as np
from jnius import autoclass

from sonoedge.arrays import Floats, Pixels
from sonoedge.backends import Runner
from sonoedge.manifest.tensors import in_order

ByteBuffer, ByteOrder = autoclass("java.nio.ByteBuffer"), autoclass("java.nio.ByteOrder")
File, HashMap = autoclass("java.io.File"), autoclass("java.util.HashMap")
Interpreter = autoclass("org.tensorflow.lite.Interpreter")
Options = autoclass("org.tensorflow.lite.Interpreter$Options")
for returned in ("InterpreterApi$Options", "Tensor", "DataType"):  # pyjnius would load these on first use
    autoclass(f"org.tensorflow.lite.{returned}")


def start(graph: bytes, threads: int) -> Runner:
    options = Options()
    options.setNumThreads(threads)
    # A file is mapped, where a buffer would count against the small Java heap. The mapping outlives the name.
    with tempfile.NamedTemporaryFile() as file:
        file.write(graph)
        file.flush()
        interpreter = Interpreter(File(file.name), options)
    (key,) = interpreter.getSignatureKeys()
    sources = {
        name: _ordered(ByteBuffer.allocateDirect(interpreter.getInputTensorFromSignature(name, key).numBytes()))
        for name in in_order(interpreter.getSignatureInputs(key))
    }
    layouts = {
        name: interpreter.getOutputTensorFromSignature(name, key) for name in interpreter.getSignatureOutputs(key)
    }
    shapes = {name: tuple(tensor.shape()) for name, tensor in layouts.items()}
    # Only a heap buffer gives its bytes back in one call.
    sinks = {name: _ordered(ByteBuffer.allocate(tensor.numBytes())) for name, tensor in layouts.items()}
    inputs, outputs = _java_map(sources), _java_map(sinks)
    turn = threading.Lock()  # an interpreter has one set of buffers

    def run(*tensors: Pixels | Floats) -> dict[str, Floats]:
        with turn:
            for buffer, tensor in zip(sources.values(), tensors, strict=True):
                buffer.rewind()
                buffer.put(tensor.tobytes())  # pyjnius copies `bytes` whole, but a bytearray item by item
            for buffer in (*sources.values(), *sinks.values()):
                buffer.rewind()
            interpreter.runSignature(inputs, outputs, key)
            return {
                name: np.frombuffer(buffer.array().tostring(), np.float32).reshape(shapes[name])
                for name, buffer in sinks.items()
            }

    return run


def _ordered(buffer: Any) -> Any:
    return buffer.order(ByteOrder.nativeOrder())


def _java_map(entries: dict[str, Any]) -> Any:
    table = HashMap()
    for name, value in entries.items():
        table.put(name, value)
    return table
