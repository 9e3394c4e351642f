"""The pipeline, from a patient's images to a result. Start reading at `Model.predict`."""

import logging
from collections.abc import Iterable, Mapping

from sonoedge import backends
from sonoedge.backends import Backend
from sonoedge.bundle import EMBEDDED, Bundle, BundleFile
from sonoedge.clinical import Values, encode
from sonoedge.decision import Decision, decide
from sonoedge.extract import Images, RegionExtractor, Rois, extract_crops, organ_check, pair_up
from sonoedge.manifest import Manifest
from sonoedge.preprocess import coverage
from sonoedge.regions.organ import OrganLocator
from sonoedge.result import ImageResult, Provenance, Reason, Result, Source
from sonoedge.scoring import ScoredCrop, Scores, score
from sonoedge.screen import locator as scan_locator
from sonoedge.screen.scan import check_source
from sonoedge.signing import Keys
from sonoedge.stopwatch import DECIDE, RUN, stage
from sonoedge.version import __version__

_log = logging.getLogger(__name__)


def load(
    path: BundleFile | None = None,
    backend: Backend | None = None,
    threads: int | None = None,
    *,
    sha256: str | None = None,
    trusted_keys: Keys | None = None,
) -> "Model":
    """Open a .sono bundle, by default the embedded one, and prove that it runs correctly on this device.

    `path` may also be the file's bytes. `backend` names a runtime; by default it is the first that gets the bundle's
    known answers right. With `sha256`, the file must have that SHA-256. With `trusted_keys`, one of those public keys
    must have signed it. Both are checked before a runtime sees the graph.

    >>> sonoedge.load(backend="onnx", threads=1).backend
    'onnx'
    """
    bundle = Bundle.read(EMBEDDED if path is None else path, sha256=sha256, trusted_keys=trusted_keys)
    return Model(bundle, backend, threads)


class Model:
    """A loaded bundle. Make one with `sonoedge.load`. Several threads may share it.

    `manifest` and `card` describe the bundle, `backend` names the runtime in use, and each result has `provenance`.

    >>> model.manifest.positive
    'ba'
    """

    def __init__(self, bundle: Bundle, backend: Backend | None = None, threads: int | None = None) -> None:
        self.manifest = bundle.manifest
        self.card = bundle.card
        self.backend, self.run = backends.choose(
            bundle, backend, threads, lambda name: scan_locator.start(name, threads)
        )
        self.provenance = Provenance(
            sdk=__version__,
            model=self.manifest.name,
            version=self.manifest.version,
            sha256=bundle.sha256,
            backend=self.backend,
            scan_locator=scan_locator.start(self.backend, threads).sha256,
        )
        self.extractors: dict[str, RegionExtractor] = {}  # by view
        for name, view in self.manifest.views.items():
            locator = OrganLocator.of(bundle, name, self.backend, threads)
            check = organ_check(self.run, self.manifest, name)
            self.extractors[name] = RegionExtractor(view, self.backend, threads, locator, check)
        _log.info("Loaded %r", self.provenance)

    def predict(
        self,
        images: Images | Mapping[str, Images],
        roi: Rois | Mapping[str, Rois | None] | None = None,
        clinical: Values | None = None,
        source: Source | None = None,
        rotation: int = 0,
    ) -> Result:
        """Judge one patient from one image or clip, or several. A model with several views takes them by name.

        `roi` is (x, y, width, height) in pixels of the upright image, "full" for an image that is already the crop,
        or a list with one of those for each image. For a `Scan` it is in pixels of its `image`. Without a `roi`, the
        view's own rule finds the region. `source` is "photo" or "export", and by default is told from the picture.
        `rotation` is the degrees clockwise that make each image upright, as a camera reports them.

        >>> result = model.predict(sonoedge.SAMPLE, roi=(686, 480, 476, 354))
        >>> result.outcome, result.label
        ('confident', 'ba')
        """
        check_source(source)
        manifest = self.manifest
        values = encode(clinical, manifest.clinical, manifest.clinical_optional)

        # Give each image its view and its box.
        inputs = pair_up(images, roi, manifest.views, rotation)
        # Decode each image, find its screen, then rectify, crop and check it. A clip gives its best frames.
        crops = extract_crops(inputs, self.extractors, source)
        _log.debug("Judging %d crops with %s", sum(map(len, crops.values())), self.backend)
        # Run the ensemble on the usable crops.
        with stage(RUN):
            scores = score(self.run, manifest, crops, values)
        # Average the members and the images, calibrate, and apply the guards.
        with stage(DECIDE):
            decision = decide(manifest, scores.evidence()) if scores.runs else None
            return to_result(manifest, scores, decision, self.provenance)


def to_result(manifest: Manifest, scores: Scores, decision: Decision | None, provenance: Provenance) -> Result:
    """Put a decision in the bundle's words. There is no decision if no image was usable."""
    classes, text = manifest.classes, manifest.text
    images = tuple(_image_result(manifest, scored, decision.top if decision else 0) for scored in scores.crops)
    if decision is None:
        codes = dict.fromkeys(code for scored in scores.crops for code in scored.codes)
        advice = text.not_found if set(codes) == {"no_organ"} else text.unusable
        return Result(
            outcome="unusable",
            missing=scores.missing,
            reasons=_reasons(codes),
            advice=advice,
            images=images,
            provenance=provenance,
        )
    label = None if decision.codes else classes[decision.top]
    return Result(
        outcome="uncertain" if label is None else "confident",
        label=label,
        probabilities=dict(zip(classes, decision.probabilities.tolist(), strict=True)),
        uncertainty=decision.uncertainty,
        members=decision.members.tolist(),
        weights=tuple(manifest.weights),
        vote=None if decision.vote is None else classes[decision.vote],
        missing=scores.missing,
        reasons=_reasons(decision.codes),
        advice=text.uncertain if label is None else text.advice.get(label, ""),
        images=images,
        provenance=provenance,
    )


def _image_result(manifest: Manifest, scored: ScoredCrop, top_class: int) -> ImageResult:
    crop, heatmaps = scored.crop, [heatmap[top_class] for heatmap in scored.heatmaps]
    return ImageResult(
        name=crop.name,
        view=scored.view,
        source=crop.source,
        box=crop.box,
        frame=crop.frame,
        crop=crop.image,
        reasons=_reasons(scored.codes),
        evidence=sum(heatmaps[1:], heatmaps[0]) if heatmaps else None,
        covered=coverage(crop.image.size, manifest.views[scored.view]),
        drawn_box=crop.drawn_box,
    )


def _reasons(codes: Iterable[str]) -> tuple[Reason, ...]:
    return tuple(map(Reason.of, codes))
