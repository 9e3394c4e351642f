"""LiteRT, formerly TensorFlow Lite."""

import threading

from sonoedge.arrays import Floats, Pixels
from sonoedge.backends import Runner
from sonoedge.errors import needs_extra
from sonoedge.manifest.tensors import in_order

with needs_extra("tflite"):
    from ai_edge_litert.interpreter import Interpreter


def start(graph: bytes, threads: int) -> Runner:
    interpreter = Interpreter(model_content=graph, num_threads=threads)
    interpreter.allocate_tensors()
    signature = interpreter.get_signature_runner()
    inputs = signature.get_input_details()
    sources = [inputs[name]["index"] for name in in_order(inputs)]
    outputs = {name: details["index"] for name, details in signature.get_output_details().items()}
    turn = threading.Lock()  # an interpreter has one set of buffers

    def run(*tensors: Pixels | Floats) -> dict[str, Floats]:
        with turn:
            for source, tensor in zip(sources, tensors, strict=True):
                interpreter.set_tensor(source, tensor)
            interpreter.invoke()
            return {name: interpreter.get_tensor(index) for name, index in outputs.items()}

    return run
