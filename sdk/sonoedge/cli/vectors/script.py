"""Judging an exam's vector, where a script stands in for the graph.

No generated picture can make an unknown graph give each reason. So the vector lists the tensors that the graph may be
given, and what it answers to each.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sonoedge.arrays import Floats
from sonoedge.backends import Runner
from sonoedge.cli.vectors.files import Vector
from sonoedge.errors import InputError
from sonoedge.extract import RegionExtractor
from sonoedge.manifest import Manifest
from sonoedge.manifest.tensors import in_order
from sonoedge.model import Model
from sonoedge.result import ImageResult, Provenance

CLINICAL_TOLERANCE = 1e-5


def scripted(passes: Sequence[Vector], files: Mapping[str, bytes]) -> Runner:
    """Answers with the outputs of the first pass whose inputs match, and raises a LookupError if none does."""

    def matches(given: NDArray[Any], wanted: Any) -> bool:
        if isinstance(wanted, str):
            return bool(np.abs(given.ravel().astype(np.int16) - np.frombuffer(files[wanted], np.uint8)).max() <= 1)
        return bool(np.abs(given - wanted).max() <= CLINICAL_TOLERANCE)

    def run(*tensors: NDArray[Any]) -> dict[str, Floats]:
        for each in passes:
            if all(map(matches, tensors, (each["inputs"][name] for name in in_order(each["inputs"])))):
                return {name: np.array(values, np.float32) for name, values in each["outputs"].items()}  # None is NaN
        raise LookupError("The graph was given tensors that this exam does not list.")

    return run


class ScriptedModel(Model):
    """It starts none of the bundle's graphs, so a bundle can be unpacked where they do not run."""

    def __init__(self, manifest: Manifest, run: Runner) -> None:
        self.manifest, self.run, self.backend = manifest, run, "onnx"
        self.provenance = Provenance(sdk="", model="", version="", sha256="", backend="", scan_locator="")
        self.extractors = {name: RegionExtractor(view) for name, view in manifest.views.items()}


def judge(manifest: Manifest, exam: Vector, files: Mapping[str, bytes]) -> Vector:
    """What the SDK answers. The result is None if it refuses the input."""
    views = {view: [each for each in exam["images"] if each["view"] == view] for view in manifest.views}
    images = {
        view: [np.frombuffer(files[each["image"]], np.uint8).reshape(each["shape"]) for each in given]
        for view, given in views.items()
    }
    boxes = {view: [each["box"] for each in given] for view, given in views.items()}
    model = ScriptedModel(manifest, scripted(exam["passes"], files))
    try:
        result = model.predict(images, boxes, exam["values"], "export")
    except InputError:
        return {"result": None, "heatmaps": []}
    fields = {name: value for name, value in result.to_dict().items() if name != "provenance"}
    return {"result": fields, "heatmaps": [_cells(image) for image in result.images]}


def _cells(image: ImageResult) -> Any:
    """The heatmap before it is enlarged."""
    if image.evidence is None:
        return None
    support = np.maximum(image.evidence, 0)
    return (support / (support.max() or 1)).tolist()
