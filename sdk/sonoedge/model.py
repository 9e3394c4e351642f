"""The pipeline: decode, find the scan, rectify, check, run the members, pool, calibrate, decide."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sonoedge import backends, quality
from sonoedge.arrays import Floats
from sonoedge.backends import HEATMAP, LOGITS
from sonoedge.bundle import EMBEDDED, Bundle
from sonoedge.decision import decide
from sonoedge.errors import BundleError, InputError
from sonoedge.inputs.exam import Marked, Rois, Stills, pair_up
from sonoedge.region import Region, extract
from sonoedge.result import ImageResult, Reason, Result
from sonoedge.screen.scan import check_source


def load(path: str | os.PathLike[str] | None = None, backend: str | None = None, threads: int | None = None) -> "Model":
    """Open a .sono bundle, by default the embedded one, and prove that it runs correctly here."""
    if not isinstance(path, str | os.PathLike | None):
        raise BundleError(f"The model is a {type(path).__name__}. Give the path of a .sono file.")
    return Model(Bundle.read(EMBEDDED if path is None else Path(path)), backend, threads)


@dataclass(frozen=True)
class _Reading:
    """What the graph made of one image; the arrays are None if it has faults."""

    name: str
    region: Region
    faults: list[str]
    logits: Floats | None = None
    heatmaps: Floats | None = None


class Model:
    """A loaded bundle. Make one with `sonoedge.load`."""

    def __init__(self, bundle: Bundle, backend: str | None = None, threads: int | None = None) -> None:
        self.manifest = bundle.manifest
        self.card = bundle.card
        self.backend, self.run = backends.choose(bundle, backend, threads)
        self._threads = threads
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
        already the crop, or a list with one of those for each image. For a `Scan` it is in pixels of its `image`.
        """
        check_source(source)
        if clinical:
            raise InputError(f"{self.manifest.name} takes no clinical values. Leave out {clinical!r:.80}.")
        readings = [self._read(marked, source) for marked in pair_up(images, roi, self._view_name)]
        logits = [reading.logits for reading in readings if reading.logits is not None]
        return self._judge(readings, np.stack(logits)) if logits else self._give_up(readings)

    def _read(self, marked: Marked, source: str | None) -> _Reading:
        region = extract(marked, self._view, source, self.backend, self._threads)
        if region.faults:
            return _Reading(marked.name, region, region.faults)
        outputs = self.run(region.tensor[None])
        if faults := quality.output_faults(outputs):
            return _Reading(marked.name, region, faults)
        return _Reading(marked.name, region, [], outputs[LOGITS][0], outputs[HEATMAP][0])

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
        region = reading.region
        return ImageResult(reading.name, self._view_name, region.source, region.box, region.image, reasons, evidence)
