"""The Kotlin library against every vector that `sonoedge unpack` writes."""

import base64
import json
from types import SimpleNamespace

import numpy as np
import pytest

import sonoedge
from sonoedge.cli.vectors import make_vectors
from sonoedge.cli.vectors.files import Files
from sonoedge.cli.vectors.screens import made_up_maps, screens
from sonoedge.cli.vectors.script import scripted
from sonoedge.screen import locator

LINEAR = ["mixed members", "two views", "three classes", "no positive"]


@pytest.fixture(scope="module", params=["embedded", "locator", "format-1", "format-2-two-views", *LINEAR])
def unpacked(request, bundles, jvm):
    bundle = sonoedge.Bundle.read(bundles[request.param])
    files = make_vectors(bundle.manifest)
    vectors = json.loads(files["vectors.json"])
    return SimpleNamespace(bundle=bundle, files=files, model=jvm.shared(bundles[request.param]), **vectors)


def pixels(vector, files):
    return np.frombuffer(files[vector["image"]], np.uint8).reshape(vector["shape"])


def test_the_resizes_to_the_last_bit(unpacked, kotlin):
    for vector in unpacked.resize:
        frame = kotlin.frame(pixels(vector, unpacked.files))
        answer = kotlin.call("resize", settings=vector["settings"], frame=frame, box=vector["box"])
        assert answer["cropped"] == vector["cropped"]
        for key in ("tensor", "moved"):
            assert (base64.b64decode(answer[key]) == unpacked.files[vector[key]]) is True, vector


def test_the_steps(unpacked, kotlin, same):
    views = unpacked.bundle.manifest.views
    assert len(unpacked.locator) == 6 * sum(bool(view.locator) for view in views.values())
    for vector in unpacked.locator:
        assert kotlin.call("locator", threshold=views[vector["view"]].locator.threshold, **vector) == vector["box"]
    for vector in unpacked.clinical:
        same(kotlin.call("clinical", model=unpacked.model, **vector), vector["tensor"])
    for vector in unpacked.runs:
        assert kotlin.call("runs", **vector) == vector["runs"]
    for vector in unpacked.decision:
        answer = kotlin.call("decision", model=unpacked.model, **vector)
        same(answer, {key: vector[key] for key in answer}, tolerance=1e-6)


def test_the_exams(unpacked, kotlin, same):
    for exam in unpacked.exam:
        kotlin.in_place_of[unpacked.bundle.graphs["onnx"]] = scripted(exam["passes"], unpacked.files)
        images = [{**each, "pixels": pixels(each, unpacked.files)} for each in exam["images"]]
        if exam["result"] is None:
            with pytest.raises(sonoedge.InputError):
                kotlin.predict(unpacked.model, images, exam["values"])
            continue
        answer = kotlin.predict(unpacked.model, images, exam["values"])
        del answer["result"]["provenance"]
        same([answer["result"], answer["heatmaps"]], [exam["result"], exam["heatmaps"]], exam["about"])


def test_the_screens(bundles, kotlin):
    """They are the same for every bundle."""
    model, files = kotlin.shared(bundles["no positive"]), Files()
    for vector in screens(files):

        def look(given, vector=vector):
            assert (given.tobytes() == files[vector["thumbnail"]]) is True
            return {"maps": made_up_maps(vector)[None]}

        kotlin.in_place_of[(locator.FOLDER / "model.onnx").read_bytes()] = look
        height, width, _ = vector["shape"]
        result = kotlin.predict(model, [{"pixels": pixels(vector, files), "box": (0, 0, width, height)}])["result"]
        assert ("whole_screen" in [reason["code"] for reason in result["reasons"]]) == vector["whole_screen"], vector
