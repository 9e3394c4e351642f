"""The pipeline: decode, crop, check, run the members, pool, calibrate, decide."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from sonoedge import backends, quality
from sonoedge.arrays import Floats
from sonoedge.bundle import EMBEDDED, Bundle
from sonoedge.decision import decide
from sonoedge.errors import BundleError, InputError
from sonoedge.inputs.exam import Marked, Rois, Stills, pair_up
from sonoedge.inputs.still import read_still
from sonoedge.preprocess import Box, crop, locate, to_tensor
from sonoedge.result import ImageResult, Reason, Result


def load(path: str | os.PathLike[str] | None = None, backend: str | None = None, threads: int | None = None) -> "Model":
    """Open a .sono bundle, by default the embedded one, and prove that it runs correctly here."""
    if not isinstance(path, str | os.PathLike | None):
        raise BundleError(f"The model is a {type(path).__name__}. Give the path of a .sono file.")
    return Model(Bundle.read(EMBEDDED if path is None else Path(path)), backend, threads)


@dataclass(frozen=True)
class _Reading:
    """What the graph made of one image; the arrays are None if it has faults."""

    name: str
    box: Box
    region: Image.Image
    faults: list[str]
    logits: Floats | None = None
    heatmaps: Floats | None = None


class Model:
    """A loaded bundle. Make one with `sonoedge.load`."""

    def __init__(self, bundle: Bundle, backend: str | None = None, threads: int | None = None) -> None:
        self.manifest = bundle.manifest
        self.card = bundle.card
        self.backend, self.run = backends.choose(bundle, backend, threads)
        ((self._view_name, self._view),) = self.manifest.views.items()

    def predict(
        self,
        images: Stills | Mapping[str, Stills],
        roi: Rois | Mapping[str, Rois] | None = None,
        clinical: Mapping[str, float | str] | None = None,
        source: str | None = None,
    ) -> Result:
        """Judge one patient from one image or several.

        `roi` is (x, y, width, height) in pixels of the upright image, "full" for an image that is
        already the crop, or a list with one of those for each image.
        """
        if source not in (None, "export"):
            raise InputError(f'source is {source!r}, but only "export" is supported: photos are not rectified.')
        if clinical:
            raise InputError(f"{self.manifest.name} takes no clinical values. Leave out {clinical!r:.80}.")
        readings = [self._read(marked) for marked in pair_up(images, roi, self._view_name)]
        logits = [reading.logits for reading in readings if reading.logits is not None]
        return self._judge(readings, np.stack(logits)) if logits else self._give_up(readings)

    def _read(self, marked: Marked) -> _Reading:
        image = read_still(marked.still, marked.name)
        box = locate(marked.roi, image.size, marked.name)
        region = crop(image, box)
        tensor = to_tensor(region, self._view)
        if faults := quality.faults(box, tensor):
            return _Reading(marked.name, box, region, faults)
        logits, heatmaps = self.run(tensor[None])
        if not np.isfinite(logits).all():
            return _Reading(marked.name, box, region, ["invalid_output"])
        return _Reading(marked.name, box, region, [], logits[0], heatmaps[0])

    def _judge(self, readings: list[_Reading], logits: Floats) -> Result:
        manifest = self.manifest
        decision = decide(logits, manifest.calibration, manifest.positive_index)
        label = None if decision.doubts else manifest.classes[decision.top]
        return Result(
            outcome="uncertain" if label is None else "confident",
            label=label,
            probabilities=dict(zip(manifest.classes, decision.probabilities.tolist(), strict=True)),
            uncertainty=decision.uncertainty,
            members=decision.members.tolist(),
            reasons=tuple(map(Reason.of, decision.doubts)),
            advice=manifest.text.uncertain if label is None else manifest.text.advice.get(label, ""),
            images=tuple(self._describe(reading, decision.top) for reading in readings),
        )

    def _give_up(self, readings: list[_Reading]) -> Result:
        codes = dict.fromkeys(code for reading in readings for code in reading.faults)
        return Result(
            outcome="unusable",
            label=None,
            probabilities=None,
            uncertainty=None,
            members=None,
            reasons=tuple(map(Reason.of, codes)),
            advice=self.manifest.text.unusable,
            images=tuple(map(self._describe, readings)),
        )

    def _describe(self, reading: _Reading, top: int = 0) -> ImageResult:
        evidence = None if reading.heatmaps is None else reading.heatmaps[top]
        # A network with no feature map gives a 1x1 one, which points at nothing.
        if evidence is not None and (evidence.size == 1 or not np.isfinite(evidence).all()):
            evidence = None
        reasons = tuple(map(Reason.of, reading.faults))
        return ImageResult(reading.name, self._view_name, reading.box, reading.region, reasons, evidence)
