"""Test images for a bundle, by which a device proves its runtime. They are generated: no patient is in them."""

import numpy as np

from sonoedge.arrays import Pixels
from sonoedge.backends import FILES, LOGITS
from sonoedge.manifest import Graph, View
from sonoedge.preprocess import crop, to_tensor
from sonoedge_export.errors import GateError
from sonoedge_export.gate import Verdict
from sonoedge_export.networks.ensemble import Ensemble
from sonoedge_export.simulate.phantom import make_phantom

# Another runtime rounds each step differently, which moves a logit about as far as rounding itself did.
TOLERANCE_FACTOR = 2.0
MIN_TOLERANCE = {"fp32": 0.002, "fp16": 0.05, "int8": 0.2}


def known_images(view: View) -> Pixels:
    phantoms = (make_phantom(seed, shrunken=bool(seed % 2)) for seed in range(3))
    return np.stack([to_tensor(crop(image, box), view) for image, box in phantoms])


def record_answers(verdict: Verdict, ensemble: Ensemble, images: Pixels) -> dict[str, Graph]:
    reference = ensemble.score(images)
    graphs = {}
    for file in verdict.files:
        logits = np.concatenate([file.runner(image[None])[LOGITS] for image in images])
        if not np.isfinite(logits).all():
            raise GateError(f"The {file.name} graph gives NaN or infinity on a test image. Try --precision fp32.")
        tolerance = max(TOLERANCE_FACTOR * float(np.abs(logits - reference).max()), MIN_TOLERANCE[verdict.precision])
        graphs[file.name] = Graph(FILES[file.name], verdict.precision, logits.tolist(), tolerance)
    return graphs
