"""LiteRT, formerly TensorFlow Lite."""

import threading

from sonoedge.arrays import Floats, Pixels
from sonoedge.backends import INPUT, Runner
from sonoedge.errors import needs_extra

with needs_extra("tflite"):
    from ai_edge_litert.interpreter import Interpreter


def start(graph: bytes, threads: int) -> Runner:
    interpreter = Interpreter(model_content=graph, num_threads=threads)
    interpreter.allocate_tensors()
    signature = interpreter.get_signature_runner()
    source = signature.get_input_details()[INPUT]["index"]
    outputs = {name: details["index"] for name, details in signature.get_output_details().items()}
    turn = threading.Lock()  # an interpreter has one set of buffers

    def run(image: Pixels) -> dict[str, Floats]:
        with turn:
            interpreter.set_tensor(source, image)
            interpreter.invoke()
            return {name: interpreter.get_tensor(index) for name, index in outputs.items()}

    return run
