"""Vectors for single steps: the organ locator's box, clinical values, the choice of runs, and the decision."""

from collections.abc import Iterator

import numpy as np

from sonoedge.cli.vectors.files import Vector
from sonoedge.cli.vectors.leanings import edges, logits_for
from sonoedge.clinical import encode
from sonoedge.decision import Evidence, decide
from sonoedge.manifest import Manifest
from sonoedge.regions.organ import detect
from sonoedge.scoring import combine
from sonoedge.scoring.moves import MOVES

EXAMS_TRIED = 1500
DETECTIONS, SCAN_SIZE, GRID = 6, (640, 427), (12, 16)


def detections(manifest: Manifest) -> Iterator[Vector]:
    (rows, columns), random = np.indices(GRID), np.random.default_rng(0)
    for name, locator in ((name, view.locator) for name, view in manifest.views.items() if view.locator):
        for peak in np.linspace(-9, 6, DETECTIONS):
            spots = [-np.hypot(rows - row, columns - column) for row, column in random.uniform(0, GRID, (2, 2))]
            logits = (peak + 2 * np.maximum(spots[0], spots[1] - 0.3)).round(3)
            found = detect(logits, locator.threshold, SCAN_SIZE)
            yield {"view": name, "organ": logits.tolist(), "size": SCAN_SIZE, "box": found and found.box}


def clinical(manifest: Manifest) -> Iterator[Vector]:
    optional, random = manifest.clinical_optional, np.random.default_rng(0)
    for turn in range(3 + optional if manifest.clinical else 0):
        values: dict[str, float | str | None] = {
            name: list(value.choices)[turn % len(value.choices)]
            if value.choices
            else float(random.uniform(value.low, value.high))
            for name, value in manifest.clinical.items()
        }
        if turn == 3:
            values[min(values)] = None
        yield {"values": values, "tensor": encode(values, manifest.clinical, optional).vector.tolist()}


def runs(manifest: Manifest) -> Iterator[Vector]:
    for first in (1, 3, 4):
        counts = [first + view % 2 for view in range(len(manifest.views))]
        yield {"counts": counts, "runs": combine(counts)}


def decisions(manifest: Manifest) -> Iterator[Vector]:
    """A random exam of each kind, and then a photo on each side of each threshold."""
    kinds: dict[object, Evidence] = {}
    for each in _random_evidence(manifest):
        decision = decide(manifest, each)
        settings = len(each.logits) > 1, each.image_only, each.from_clip, each.from_photo
        kinds.setdefault((decision.codes, decision.top, decision.vote, settings), each)
    yield from (_decision(manifest, each) for each in kinds.values())
    for image_only in (False, True)[: 1 + manifest.clinical_optional]:
        for leaning in edges(manifest, image_only, from_photo=True):
            logits = logits_for(manifest, leaning)[None].astype(float)
            moved = logits.repeat(len(MOVES), 0)
            yield _decision(manifest, Evidence(logits, [moved.copy], image_only, from_photo=True))


def _random_evidence(manifest: Manifest) -> Iterator[Evidence]:
    random, classes = np.random.default_rng(0), len(manifest.classes)
    for _ in range(EXAMS_TRIED):
        count = int(random.choice([1, 2, 3, 5, 12]))
        patient, each_run, each_member = (
            random.normal(0, most * random.random(), (*shape, classes))
            for most, shape in ((4, (1, 1)), (3, (count, 1)), (1, (count, manifest.members)))
        )
        logits = (patient + each_run + each_member).round(3)
        image_only, from_clip = manifest.clinical_optional and random.random() < 0.5, random.random() < 0.5
        from_photo = random.random() < 0.5
        moved = (logits[:, None] + random.normal(0, 1.5, (count, len(MOVES), 1, classes))).round(3)
        refused = random.normal(0, 3, (random.integers(2), *logits.shape[1:])).round(3)
        yield Evidence(logits, [each.copy for each in moved], image_only, from_clip, from_photo, list(refused))


def _decision(manifest: Manifest, evidence: Evidence) -> Vector:
    decision, classes = decide(manifest, evidence), manifest.classes
    return {
        "logits": evidence.logits.tolist(),
        "refused": [each.tolist() for each in evidence.refused],
        "moved": [[each.tolist() for each in moved()] for moved in evidence.moved],
        "image_only": evidence.image_only,
        "from_photo": evidence.from_photo,
        "from_clip": evidence.from_clip,
        "probabilities": decision.probabilities.tolist(),
        "uncertainty": decision.uncertainty,
        "vote": None if decision.vote is None else classes[decision.vote],
        "reasons": decision.codes,
        "label": None if decision.codes else classes[decision.top],
    }
