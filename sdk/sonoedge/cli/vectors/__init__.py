"""Known answers for the steps around the graph, by which a Kotlin or Swift app proves its own code."""

import json

from sonoedge.cli.vectors import steps
from sonoedge.cli.vectors.exams import exams
from sonoedge.cli.vectors.files import Files
from sonoedge.cli.vectors.resizes import resizes
from sonoedge.cli.vectors.screens import screens
from sonoedge.manifest import Manifest

INDEX = "vectors.json"


def make_vectors(manifest: Manifest) -> dict[str, bytes]:
    """Files by name. They are generated, so no patient is in them."""
    files = Files()
    vectors = {
        "order": {"views": list(manifest.views), "clinical": list(manifest.clinical)},
        "resize": list(resizes(manifest, files)),
        "screen": list(screens(files)),
        "locator": list(steps.detections(manifest)),
        "clinical": list(steps.clinical(manifest)),
        "runs": list(steps.runs(manifest)),
        "decision": list(steps.decisions(manifest)),
        "exam": list(exams(manifest, files)),
    }
    return {INDEX: json.dumps(vectors, ensure_ascii=False, allow_nan=False).encode(), **files}
