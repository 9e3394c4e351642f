"""A host that brings its own runtime, and has no threads."""

import threading

import pytest

import sonoedge
from sonoedge import backends
from sonoedge.backends import tflite
from sonoedge.screen import locator

BOX = (686, 480, 476, 354)


@pytest.fixture(autouse=True)
def no_runtime_is_left_behind(monkeypatch):
    monkeypatch.setattr(backends, "_supplied", {})
    locator.start.cache_clear()
    yield
    locator.start.cache_clear()


def test_a_supplied_runtime_is_the_only_one_used():
    graphs = []
    sonoedge.use_runtime("tflite", lambda graph, threads: graphs.append(graph) or tflite.start(graph, threads))
    assert sonoedge.load().backend == "tflite"
    assert graphs == [
        sonoedge.Bundle.read(sonoedge.EMBEDDED).graphs["tflite"],
        (locator.FOLDER / "model.tflite").read_bytes(),
    ]
    with pytest.raises(sonoedge.BackendError, match="runs only tflite"):
        sonoedge.load(backend="onnx")


def test_a_supplied_runtime_must_give_the_known_answers():
    def start(graph, threads):
        run = tflite.start(graph, threads)
        return lambda *tensors: {name: output + 5 for name, output in run(*tensors).items()}

    sonoedge.use_runtime("tflite", start)
    with pytest.raises(sonoedge.BackendError, match="known answers wrong"):
        sonoedge.load()


def test_a_runtime_for_an_unknown_format_is_refused():
    with pytest.raises(sonoedge.BackendError, match="no back end 'webnn'"):
        sonoedge.use_runtime("webnn", tflite.start)


def test_live_without_a_thread_agrees_with_predict_and_goes_stale(monkeypatch):
    model, heard = sonoedge.load(backend="tflite"), []
    crop = model.predict(sonoedge.SAMPLE, roi=BOX).images[0].crop
    monkeypatch.delattr(threading.Thread, "start")
    monkeypatch.setattr("time.monotonic", lambda: 100.0)
    with sonoedge.Live(model, "full", lambda _: heard.append(live.result()), threaded=False) as live:
        live.push(crop)
        assert [result.probabilities for result in heard] == [model.predict(crop, "full").probabilities]
        assert live.status.usable
        monkeypatch.setattr("time.monotonic", lambda: 103.0)
        assert live.result(wait=True).stale
        assert live.status.stale
        live.push(b"not a picture")
        with pytest.raises(sonoedge.InputError):
            live.result()
    live.push(crop)
    assert live.counts.pushed == 2
