"""Known answers for the steps around the graph, by which a Kotlin or Swift app proves its own code."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np
from PIL import Image

from sonoedge.arrays import Pixels
from sonoedge.clinical import encode
from sonoedge.decision import Evidence, decide
from sonoedge.manifest import Manifest
from sonoedge.regions.cropper import Cropper
from sonoedge.regions.organ import detect
from sonoedge.scoring import combine
from sonoedge.scoring.moves import MOVES, move_view

INDEX = "vectors.json"
# Each image's shape and box: one that shrinks, one that sticks out, and a small grey one that is enlarged.
# The sides are multiples of 16, so that no usual margin ends on half a pixel.
SOURCES = [((540, 720, 3), (61, 43, 592, 416)), ((350, 260, 3), (-12, 30, 188, 400)), ((60, 70, 1), (9, 4, 32, 48))]
EXAMS_TRIED, EXAMS_OF_A_KIND = 1500, 1
DETECTIONS, SCAN_SIZE, GRID = 6, (640, 427), (12, 16)

Vector = dict[str, Any]


def make_vectors(manifest: Manifest) -> dict[str, bytes]:
    """Files by name. They are generated, so no patient is in them."""
    random, files = np.random.default_rng(0), dict[str, bytes]()
    images = [_pattern(shape, random) for shape, _ in SOURCES]
    vectors = {
        "order": {"views": list(manifest.views), "clinical": list(manifest.clinical)},
        "resize": list(_resizes(manifest, images, files)),
        "locator": list(_detections(manifest, random)),
        "clinical": list(_clinical(manifest, random)),
        "runs": [{"counts": counts, "runs": combine(counts)} for counts in _counts(len(manifest.views))],
        "decision": list(_decisions(manifest, random)),
    }
    return {INDEX: json.dumps(vectors, ensure_ascii=False, allow_nan=False).encode(), **files}


def _pattern(shape: tuple[int, int, int], random: np.random.Generator) -> Pixels:
    """One-pixel stripes catch a resize that does not anti-alias, and the ramps catch a mirrored or shifted one."""
    rows, columns, channels = np.indices(shape)
    ramps = 60 * rows / shape[0] + 40 * columns / shape[1] + 15 * channels
    return np.asarray(ramps + 90 * (columns % 2) + random.integers(0, 35, shape), np.uint8)


def _resizes(manifest: Manifest, images: list[Pixels], files: dict[str, bytes]) -> Iterator[Vector]:
    for number, (image, (shape, box)) in enumerate(zip(images, SOURCES, strict=True)):
        files[source := f"vectors/image{number}.bin"] = image.tobytes()
        for place, (name, view) in enumerate(manifest.views.items()):
            cropper, picture = Cropper(view), Image.fromarray(image.squeeze())
            crop = cropper.from_export(picture, *cropper.box_on_export(box, picture.size, source))
            files[tensor := f"vectors/image{number}-view{place}.bin"] = crop.tensor.tobytes()
            moved = f"vectors/image{number}-view{place}-moved.bin"
            files[moved] = b"".join(move_view(crop.tensor, view, *corners).tobytes() for corners in MOVES)
            given = {"view": name, "image": source, "shape": shape, "box": box}
            yield given | {"cropped": crop.box, "tensor": tensor, "moved": moved}


def _detections(manifest: Manifest, random: np.random.Generator) -> Iterator[Vector]:
    rows, columns = np.indices(GRID)
    for name, locator in ((name, view.locator) for name, view in manifest.views.items() if view.locator):
        for peak in np.linspace(-9, 6, DETECTIONS):
            spots = [-np.hypot(rows - row, columns - column) for row, column in random.uniform(0, GRID, (2, 2))]
            logits = (peak + 2 * np.maximum(spots[0], spots[1] - 0.3)).round(3)
            found = detect(logits, locator.threshold, SCAN_SIZE)
            yield {"view": name, "organ": logits.tolist(), "size": SCAN_SIZE, "box": found and found.box}


def _clinical(manifest: Manifest, random: np.random.Generator) -> Iterator[Vector]:
    optional = manifest.clinical_optional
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


def _counts(views: int) -> list[list[int]]:
    return [[first + view % 2 for view in range(views)] for first in (1, 3, 4)]


def _decisions(manifest: Manifest, random: np.random.Generator) -> Iterator[Vector]:
    """A few random exams of each kind, so that they are likely to exercise every rule that this bundle has."""
    kinds: dict[object, list[Vector]] = {}
    classes = manifest.classes
    for _ in range(EXAMS_TRIED):
        runs = int(random.choice([1, 2, 3, 5, 12]))
        patient, each_run, each_member = (
            random.normal(0, most * random.random(), (*shape, len(classes)))
            for most, shape in ((4, (1, 1)), (3, (runs, 1)), (1, (runs, manifest.members)))
        )
        logits = (patient + each_run + each_member).round(3)
        image_only, from_clip = manifest.clinical_optional and random.random() < 0.5, random.random() < 0.5
        from_photo = random.random() < 0.5
        moved = (logits[:, None] + random.normal(0, 1.5, (runs, len(MOVES), 1, len(classes)))).round(3)
        refused = random.normal(0, 3, (random.integers(2), *logits.shape[1:])).round(3)
        evidence = Evidence(logits, [each.copy for each in moved], image_only, from_clip, from_photo, list(refused))
        decision = decide(manifest, evidence)
        kind = decision.codes, decision.top, decision.vote, runs > 1, image_only, from_clip, from_photo
        kinds.setdefault(kind, []).append(
            {
                "logits": logits.tolist(),
                "refused": refused.tolist(),
                "moved": moved.tolist(),
                "image_only": image_only,
                "from_photo": from_photo,
                "from_clip": from_clip,
                "probabilities": decision.probabilities.tolist(),
                "uncertainty": decision.uncertainty,
                "vote": None if decision.vote is None else classes[decision.vote],
                "reasons": decision.codes,
                "label": None if decision.codes else classes[decision.top],
            }
        )
    return (vector for found in kinds.values() for vector in found[:EXAMS_OF_A_KIND])
