"""Test images for a bundle, by which a device proves its runtime. They are generated: no patient is in them."""

import numpy as np

from sonoedge.arrays import Feeds, Pixels
from sonoedge.backends import FILES, run_each
from sonoedge.manifest import Graph, Manifest, View
from sonoedge.manifest.tensors import LOGITS
from sonoedge.preprocess import crop, to_tensor
from sonoedge_export.errors import GateError
from sonoedge_export.gate.check import GateReport
from sonoedge_export.networks.ensemble import Ensemble
from sonoedge_export.simulate.phantom import make_phantom

COUNT = 3
# Another runtime rounds each step differently, which moves a logit about as far as rounding itself did.
TOLERANCE_FACTOR = 2.0
MIN_TOLERANCE = {"fp32": 0.002, "fp16": 0.05, "int8": 0.2}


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
    reference = ensemble.score(*feeds)
    graphs = {}
    for file in report.conversion.files:
        logits = np.concatenate([outputs[LOGITS] for outputs in run_each(file.runner, feeds)])
        if not np.isfinite(logits).all():
            raise GateError(f"The {file.name} graph gives NaN or infinity on a test image. Try --precision fp32.")
        tolerance = max(TOLERANCE_FACTOR * float(np.abs(logits - reference).max()), MIN_TOLERANCE[report.precision])
        graphs[file.name] = Graph(FILES[file.name], report.precision, logits.tolist(), tolerance)
    return graphs
