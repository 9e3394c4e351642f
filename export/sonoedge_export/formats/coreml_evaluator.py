"""Running a saved Core ML program where Apple's runtime is absent.

This checks the saved graph and weights, rounding to each declared type. It does not check Apple's kernels.
"""

import tempfile
from pathlib import Path
from typing import Any

import coremltools
import numpy as np
import torch
from coremltools.converters.mil.frontend.milproto.load import load as load_program
from coremltools.converters.mil.mil import types
from torch import Tensor

from sonoedge.arrays import Floats, Pixels
from sonoedge.backends.coreml import unzip_package
from sonoedge.manifest.tensors import in_order
from sonoedge_export.formats.coreml_operations import OPERATIONS


class Evaluator:
    def __init__(self, saved: bytes) -> None:
        with tempfile.TemporaryDirectory() as folder:
            model = coremltools.models.MLModel(str(unzip_package(saved, Path(folder))), skip_model_load=True)
            spec = model.get_spec()
            program = load_program(spec, spec.specificationVersion, model.weights_dir)
        self.inputs = in_order(each.name for each in spec.description.input)
        self.outputs = [output.name for output in spec.description.output]
        operations = program.functions["main"].operations
        self.steps = [step for step in operations if not step.op_type.startswith("const")]
        if unknown := {step.op_type for step in self.steps} - OPERATIONS.keys():
            raise NotImplementedError(f"its {min(unknown)} operation can be checked only on macOS")
        last_reader = {value.name: at for at, step in enumerate(self.steps) for value in step.get_flattened_inputs()}
        self.spent: list[list[str]] = [[] for _ in self.steps]  # a large ensemble's activations would fill the memory
        for name in last_reader.keys() - self.outputs:
            self.spent[last_reader[name]].append(name)
        read = {*last_reader, *self.outputs}
        self.constants = {
            name: _from_saved(step.outputs[0].val if step.op_type == "const" else step.materialized_val_inference())
            for step in operations
            if step.op_type.startswith("const") and (name := step.outputs[0].name) in read
        }

    def __call__(self, *tensors: Pixels | Floats) -> dict[str, Floats]:
        values = self.constants | dict(zip(self.inputs, (torch.tensor(each).float() for each in tensors), strict=True))

        def fetch(given: Any) -> Any:
            return [values[part.name] for part in given] if isinstance(given, list | tuple) else values[given.name]

        for step, spent in zip(self.steps, self.spent, strict=True):
            outputs = OPERATIONS[step.op_type](**{name: fetch(given) for name, given in step.inputs.items()})
            for declared, output in zip(
                step.outputs, outputs if isinstance(outputs, tuple) else [outputs], strict=True
            ):
                if output.shape != declared.shape:
                    raise ValueError(f"{declared.name} is {tuple(output.shape)}, not the declared {declared.shape}")
                values[declared.name] = _as_declared(output, declared.dtype)
            for name in spent:
                del values[name]
        return {name: values[name].numpy() for name in self.outputs}


def _from_saved(value: Any) -> Any:
    """Floats become tensors; axes, sizes and names become plain Python."""
    array = np.asarray(value)
    return torch.from_numpy(array.astype(np.float32)) if array.dtype.kind == "f" else array.tolist()


def _as_declared(values: Tensor, dtype: Any) -> Tensor:
    if dtype == types.fp16:
        return values.half().float()
    if types.is_int(dtype):
        limits = np.iinfo(types.nptype_from_builtin(dtype))
        return values.trunc().clamp_(limits.min, limits.max)
    return values
