"""Test images for a bundle, by which a device proves its runtime. They are generated: no patient is in them."""

import math
from itertools import count

import numpy as np

from sonoedge.arrays import Feeds, Floats, Pixels
from sonoedge.backends import FILES, run_each
from sonoedge.manifest import Graph, KnownOutput, Manifest, View
from sonoedge.manifest.tensors import LOGITS
from sonoedge.preprocess import crop, to_tensor
from sonoedge_export.errors import GateError
from sonoedge_export.gate.check import GateReport
from sonoedge_export.networks.ensemble import Ensemble
from sonoedge_export.simulate.phantom import make_phantom

COUNT = 3
# Another runtime rounds each step differently, which moves an output about as far as rounding itself did.
TOLERANCE_FACTOR = 2.0
MIN_TOLERANCE = {"fp32": 0.002, "fp16": 0.05, "int8": 0.2}  # of a logit
MIN_SHARE = {"fp32": 0.002, "fp16": 0.05, "int8": 0.1}  # of another output's largest value, or of 1 if that is more
MAX_VALUES, DECIMALS = 64, 6  # kept of an output for each image, so that the manifest stays quick to read


def known_images(view: View) -> Pixels:
    phantoms = (make_phantom(seed, shrunken=bool(seed % 2)) for seed in range(COUNT))
    return np.stack([to_tensor(crop(image, box), view) for image, box in phantoms])


def known_inputs(manifest: Manifest) -> Feeds:
    """Each view gets the images in another order, so that a caller who swaps two views is caught."""
    feeds: Feeds = tuple(np.roll(known_images(view), turn, 0) for turn, view in enumerate(manifest.views.values()))
    if not manifest.clinical:
        return feeds
    values = np.random.default_rng(0).uniform(-1, 1, (COUNT, len(manifest.clinical))).astype(np.float32)
    if manifest.image_only:
        values = np.pad(values, [(0, 0), (0, 1)], constant_values=1)
        values[-1] = 0
    return *feeds, values


def record_answers(report: GateReport, ensemble: Ensemble, feeds: Feeds) -> dict[str, Graph]:
    reference, graphs = ensemble.outputs(*feeds), {}
    for file in report.conversion.files:
        rows = list(run_each(file.runner, feeds))
        outputs = {name: np.concatenate([row[name] for row in rows]) for name in rows[0]}
        if not all(np.isfinite(values).all() for values in outputs.values()):
            raise GateError(f"The {file.name} graph gives NaN or infinity on a test image. Try --precision fp32.")
        logits = outputs.pop(LOGITS)
        tolerance = _tolerance(logits, reference[LOGITS], MIN_TOLERANCE[report.precision])
        others = {name: known_output(values, reference[name], report.precision) for name, values in outputs.items()}
        graphs[file.name] = Graph(FILES[file.name], report.precision, logits.tolist(), tolerance, others)
    return graphs


def known_output(values: Floats, reference: Floats, precision: str) -> KnownOutput:
    """From a saved graph's [image, ...] output, and the same before it was rounded."""
    size = values[0].size
    # A step that shares no factor with the size visits every row and column.
    step = next(step for step in count(math.ceil(size / MAX_VALUES)) if math.gcd(step, size) == 1)
    least = MIN_SHARE[precision] * max(float(np.abs(values).max()), 1)
    sample = values.reshape(len(values), -1)[:, ::step].astype(float).round(DECIMALS)
    return KnownOutput([1, *values.shape[1:]], step, sample.tolist(), _tolerance(values, reference, least))


def _tolerance(values: Floats, reference: Floats, least: float) -> float:
    return max(TOLERANCE_FACTOR * float(np.abs(values - reference).max()), least)
