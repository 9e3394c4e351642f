"""The pipeline: decode, find the scan, rectify, check, run the members, pool, calibrate, decide."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sonoedge import backends
from sonoedge.arrays import Floats
from sonoedge.bundle import EMBEDDED, Bundle
from sonoedge.clinical import Encoded, Values, encode
from sonoedge.decision import Decision, Evidence, decide
from sonoedge.errors import BundleError
from sonoedge.extract import RegionExtractor, Rois, Stills, combine, organ_check, pair_up
from sonoedge.manifest.tensors import HEATMAP, LOGITS, numbered
from sonoedge.moves import moved_logits
from sonoedge.preprocess import coverage
from sonoedge.regions import quality
from sonoedge.regions.cropper import Crop
from sonoedge.regions.organ import OrganLocator
from sonoedge.result import ImageResult, Reason, Result
from sonoedge.screen.scan import check_source


def load(path: str | os.PathLike[str] | None = None, backend: str | None = None, threads: int | None = None) -> "Model":
    """Open a .sono bundle, by default the embedded one, and prove that it runs correctly here."""
    if not isinstance(path, str | os.PathLike | None):
        raise BundleError(f"The model is a {type(path).__name__}. Give the path of a .sono file.")
    return Model(Bundle.read(EMBEDDED if path is None else Path(path)), backend, threads)


@dataclass
class ScoredCrop:
    """One image or frame, and what the graph has made of it."""

    name: str
    view: str
    region: Crop
    codes: list[str]
    heatmaps: list[Floats] = field(default_factory=list)  # one for each run that it took part in


class Run(NamedTuple):
    logits: Floats  # [member, class]
    moved: Callable[[], Floats]


class Model:
    """A loaded bundle. Make one with `sonoedge.load`."""

    def __init__(self, bundle: Bundle, backend: str | None = None, threads: int | None = None) -> None:
        self.manifest = bundle.manifest
        self.card = bundle.card
        self.backend, self.run = backends.choose(bundle, backend, threads)
        self.extractors: dict[str, RegionExtractor] = {}
        for name, view in self.manifest.views.items():
            locator = OrganLocator.of(bundle, name, self.backend, threads)
            self.extractors[name] = RegionExtractor(
                view, self.backend, threads, locator, organ_check(self.run, self.manifest, name)
            )

    def predict(
        self,
        images: Stills | Mapping[str, Stills],
        roi: Rois | Mapping[str, Rois | None] | None = None,
        clinical: Values | None = None,
        source: str | None = None,
    ) -> Result:
        """Judge one patient from one image or clip, or several. A model with several views takes them by name.

        `roi` is (x, y, width, height) in pixels of the upright image, "full" for an image that is
        already the crop, or a list with one of those for each image. For a `Scan` it is in pixels of its `image`.
        Without it, the view's own rule finds the region.
        """
        check_source(source)
        values = self.encode(clinical)
        views = [
            [
                ScoredCrop(marked.name, view, region, region.codes)
                for marked in given
                for region in self.extractors[view].crops(marked, source)
            ]
            for view, given in pair_up(images, roi, self.manifest.views).items()
        ]
        return self.conclude([reading for view in views for reading in view], self.score(views, values), values)

    def encode(self, clinical: Values | None) -> Encoded:
        return encode(clinical, self.manifest.clinical, self.manifest.clinical_optional)

    def score(self, views: Sequence[Sequence[ScoredCrop]], values: Encoded) -> list[Run]:
        """Each run on sound images. The readings get their heatmaps, or their faults."""
        usable = [[reading for reading in view if not reading.codes] for view in views]
        tried = []
        for choice in combine([len(view) for view in usable]):
            chosen = [view[index] for view, index in zip(usable, choice, strict=True)]
            feeds = [*(reading.region.tensor for reading in chosen), *[values.vector] * bool(self.manifest.clinical)]
            outputs = chosen[0].region.outputs or self.run(*(feed[None] for feed in feeds))
            for index, reading in enumerate(chosen):
                reading.codes = reading.codes or quality.output_codes(outputs, index)
            tried.append((chosen, feeds, outputs))
        runs = []
        for chosen, feeds, outputs in tried:
            if not any(reading.codes for reading in chosen):
                runs.append(Run(outputs[LOGITS][0], moved_logits(self.run, self.manifest.views.values(), feeds)))
                for index, reading in enumerate(chosen):
                    reading.heatmaps.append(outputs[numbered(HEATMAP, index)][0])
        return runs

    def conclude(self, readings: Sequence[ScoredCrop], runs: Sequence[Run], values: Encoded) -> Result:
        if not runs:
            return self._give_up(readings, values)
        used = [reading.region for reading in readings if reading.heatmaps]
        evidence = Evidence(
            np.array([run.logits for run in runs]),
            [run.moved for run in runs],
            image_only=bool(values.missing),
            from_clip=any(region.frame is not None for region in used),
            from_photo=any(region.source == "photo" for region in used),
        )
        return self._answer(readings, decide(self.manifest, evidence), values)

    def _answer(self, readings: Sequence[ScoredCrop], decision: Decision, values: Encoded) -> Result:
        classes, text = self.manifest.classes, self.manifest.text
        label = None if decision.codes else classes[decision.top]
        return Result(
            outcome="uncertain" if label is None else "confident",
            label=label,
            probabilities=dict(zip(classes, decision.probabilities.tolist(), strict=True)),
            uncertainty=decision.uncertainty,
            members=decision.members.tolist(),
            vote=None if decision.vote is None else classes[decision.vote],
            missing=values.missing,
            reasons=tuple(map(Reason.of, decision.codes)),
            advice=text.uncertain if label is None else text.advice.get(label, ""),
            images=tuple(self._describe(reading, decision.top) for reading in readings),
        )

    def _give_up(self, readings: Sequence[ScoredCrop], values: Encoded) -> Result:
        codes = dict.fromkeys(code for reading in readings for code in reading.codes)
        text = self.manifest.text
        return Result(
            outcome="unusable",
            missing=values.missing,
            reasons=tuple(map(Reason.of, codes)),
            advice=text.not_found if set(codes) == {"no_organ"} else text.unusable,
            images=tuple(map(self._describe, readings)),
        )

    def _describe(self, reading: ScoredCrop, top: int = 0) -> ImageResult:
        region, maps = reading.region, [heatmap[top] for heatmap in reading.heatmaps]
        return ImageResult(
            name=reading.name,
            view=reading.view,
            source=region.source,
            box=region.box,
            frame=region.frame,
            crop=region.image,
            reasons=tuple(map(Reason.of, reading.codes)),
            evidence=sum(maps[1:], maps[0]) if maps else None,
            covered=coverage(region.image.size, self.manifest.views[reading.view]),
            drawn_box=region.drawn_box,
        )
