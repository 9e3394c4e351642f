import filecmp
import json
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import sonoedge
from sonoedge import EMBEDDED, BackendError, Bundle, BundleError, Manifest, write_whole
from sonoedge import archive as archive_module
from sonoedge.backends import coreml

STORED = Path(__file__).with_name("stored")  # written by earlier releases. Never regenerate one


def edited_manifest(**changes):
    return lambda parts: {"manifest.json": json.dumps({**json.loads(parts["manifest.json"]), **changes})}


def with_wrong_answers(bundle, backend):
    graph = bundle.manifest.graphs[backend]
    wrong = replace(graph, known_logits=np.add(graph.known_logits, 1.5 * graph.tolerance).tolist())
    return replace(bundle, manifest=replace(bundle.manifest, graphs={**bundle.manifest.graphs, backend: wrong}))


def test_the_embedded_model_is_int8_and_small_in_every_format(bundle):
    assert {name: graph.precision for name, graph in bundle.manifest.graphs.items()} == dict.fromkeys(
        ["onnx", "tflite", "coreml"], "int8"
    )
    assert max(map(len, bundle.graphs.values())) <= 4_000_000


@pytest.mark.parametrize("backend", ["onnx", "tflite"])
def test_a_stored_bundle_of_format_1_decides_as_it_did(backend):
    rows, columns = np.indices((64, 64))
    image = np.where(abs(rows + columns - 64) < 9, 10, 120 + columns).astype(np.uint8)
    result = sonoedge.load(STORED / "format-1.sono", backend).predict(image, "full")
    assert (result.label, result.probabilities["normal"]) == ("normal", pytest.approx(0.853, abs=0.01))


def test_a_stored_bundle_of_format_2_decides_as_it_did(phantom):
    result = sonoedge.load(STORED / "format-2.sono").predict(phantom, (107, 113, 397, 267))
    assert [reason.code for reason in result.reasons] == ["cannot_rule_out"]
    assert result.probabilities["ba"] == pytest.approx(0.148, abs=0.01)


@pytest.mark.parametrize(("clinical", "risk"), [({"ggt": 20, "sex": "male"}, 0.0014215), (None, 0.0272414)])
def test_a_stored_bundle_of_format_2_keeps_its_views_values_and_locator(clinical, risk):
    model, image = sonoedge.load(STORED / "format-2-two-views.sono"), np.indices((64, 64), np.uint8).sum(0, np.uint8)
    result = model.predict({"gallbladder": image, "cord": image}, "full", clinical)
    assert (result.label, result.probabilities["ba"]) == ("non_ba", pytest.approx(risk, rel=1e-3))
    assert model.manifest.views["gallbladder"].locator.files == {"onnx": "organ.onnx"}


def test_the_embedded_model_states_the_studys_conditions(bundle):
    for condition in ("5 months", "(conjugated) bilirubin", "2 hours", "7 MHz", "calipers", "full-resolution scans"):
        assert condition in bundle.manifest.text.use


def test_an_old_bundle_whose_threshold_was_fitted_on_a_softer_scale_still_holds_to_it(judge):
    with zipfile.ZipFile(STORED / "format-2.sono") as archive:
        document = json.loads(archive.read("manifest.json"))
    logits, reasons = np.array([[[4.0, 0.0]]] * 2), []
    for several in (0.5, 2.0):
        document["calibration"]["temperature_several"] = several
        reasons.append(judge(logits, Manifest.from_json(json.dumps(document).encode()).calibration, 1).codes)
    assert reasons == [(), ("cannot_rule_out",)]


def test_a_bundle_survives_writing(bundle, tmp_path):
    bundle.write(tmp_path / "copy.sono")
    assert filecmp.cmp(tmp_path / "copy.sono", EMBEDDED, shallow=False)  # pytest takes minutes to diff bytes


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda parts: {"model.tflite": parts["model.tflite"] + b"\0"}, "model.tflite was altered"),
        (edited_manifest(classes=["ba", "non_ba"]), "manifest.json was altered"),
        (edited_manifest(format_version=99), "version 99.*Upgrade"),
        (edited_manifest(format_version=0), "format version"),
        (edited_manifest(name="\ud800"), "manifest is invalid"),
        (edited_manifest(members="five"), "members cannot be 'five'"),
        (edited_manifest(positive="cat"), "positive class"),
        (lambda parts: {"manifest.json": "{"}, "manifest is invalid"),
        (lambda parts: {"../evil": ""}, "outside the bundle"),
        (lambda parts: {"C:\\evil": ""}, "outside the bundle"),
    ],
)
def test_a_changed_bundle_is_refused(tmp_path, change, cause):
    with zipfile.ZipFile(EMBEDDED) as original, zipfile.ZipFile(tmp_path / "changed.sono", "w") as changed:
        parts = {name: original.read(name) for name in original.namelist()}
        for name, data in {**parts, **change(parts)}.items():
            changed.writestr(name, data)
    with pytest.raises(BundleError, match=cause):
        sonoedge.load(tmp_path / "changed.sono")


@pytest.mark.parametrize("length", [0, 100, -100])
def test_a_truncated_bundle_is_refused(tmp_path, length):
    (tmp_path / "cut.sono").write_bytes(EMBEDDED.read_bytes()[:length])
    with pytest.raises(BundleError, match="damaged"):
        sonoedge.load(tmp_path / "cut.sono")


def test_a_bundle_over_the_limit_is_refused(bundle, monkeypatch, tmp_path):
    monkeypatch.setattr(archive_module, "MAX_BYTES", 1000)
    with pytest.raises(BundleError, match="fewer formats"):
        bundle.write(tmp_path / "large.sono")
    with pytest.raises(BundleError, match="limit"):
        Bundle.read(EMBEDDED)


def test_a_runtime_with_wrong_answers_is_refused_and_the_next_is_used(bundle):
    wrong = with_wrong_answers(bundle, "onnx")
    with pytest.raises(BackendError, match="known answers wrong"):
        sonoedge.Model(wrong, "onnx")
    assert sonoedge.Model(wrong).backend == "tflite"


@pytest.mark.parametrize(
    ("options", "cause"), [({"backend": "cuda"}, "onnx, tflite, coreml"), ({"threads": 0}, "whole number")]
)
def test_bad_options(options, cause):
    with pytest.raises(BackendError, match=cause):
        sonoedge.load(**options)


def test_core_ml_needs_a_mac(monkeypatch):
    monkeypatch.setattr(coreml, "available", lambda: False)
    with pytest.raises(BackendError, match="macOS"):
        sonoedge.load(backend="coreml")


def test_a_missing_runtime_names_its_extra(monkeypatch):
    monkeypatch.delitem(sys.modules, "sonoedge.backends.tflite", raising=False)
    monkeypatch.setitem(sys.modules, "ai_edge_litert.interpreter", None)
    with pytest.raises(BackendError, match=r'pip install "sonoedge\[tflite\]"'):
        sonoedge.load(backend="tflite")


def test_an_interrupted_write_keeps_the_old_file(tmp_path):
    path = tmp_path / "model.sono"
    path.write_bytes(b"old")

    def interrupted():
        with write_whole(path) as file:
            file.write(b"new")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert [(file.name, file.read_bytes()) for file in tmp_path.iterdir()] == [("model.sono", b"old")]
