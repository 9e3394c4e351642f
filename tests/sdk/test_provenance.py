"""A result can be traced to the software and the files that gave it."""

import hashlib
import json
import logging
from pathlib import Path

import numpy as np
import pytest

import sonoedge
from sonoedge import EMBEDDED, BackendError, backends
from sonoedge.screen import locator


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def test_every_result_names_its_sdk_model_and_runtime(region):
    model = sonoedge.load(backend="tflite")
    with sonoedge.Live(model, roi="full") as live:
        live.push(region)
    unusable = model.predict(np.zeros((60, 60), np.uint8), "full")
    assert unusable.outcome == "unusable"
    for result in (model.predict(region, "full"), unusable, live.result()):
        assert result.to_dict()["provenance"] == {
            "sdk": sonoedge.__version__,
            "model": model.manifest.name,
            "version": model.manifest.version,
            "sha256": sha256(EMBEDDED),
            "backend": "tflite",
            "scan_locator": sha256(locator.FOLDER / "model.tflite"),
        }


def test_the_command_and_the_javascript_package_have_the_sdks_version(command):
    assert command("--version").stdout == f"sonoedge {sonoedge.__version__}\n"
    package = json.loads((Path(__file__).parents[2] / "sdk/js/package.json").read_bytes())
    assert package["version"] == sonoedge.__version__  # npm reads it from nowhere else


@pytest.mark.parametrize(
    "spoil",
    [lambda maps: maps * np.nan, np.zeros_like, lambda maps: maps.swapaxes(2, 3), lambda maps: maps[:, :4]],
    ids=["nan", "zero", "transposed", "short"],
)
def test_a_runtime_that_gets_the_scan_locator_wrong_is_refused_at_load(monkeypatch, request, spoil):
    def start(*given, real=backends.start):
        run = real(*given)
        return lambda *feeds: {name: spoil(each) if name == "maps" else each for name, each in run(*feeds).items()}

    monkeypatch.setattr(backends, "start", start)
    locator.start.cache_clear()
    request.addfinalizer(locator.start.cache_clear)
    with pytest.raises(BackendError, match="scan locator"):
        sonoedge.load(backend="tflite")


def test_the_log_says_what_loaded_and_nothing_of_the_patient(region, tmp_path, caplog):
    region.save(path := tmp_path / "Doe 4711.png")
    with caplog.at_level(logging.DEBUG, "sonoedge"):
        model = sonoedge.load()
        result = model.predict(path, "full")
        with pytest.raises(sonoedge.InputError):
            model.predict(tmp_path / "Doe 4711.jpg", "full")
    assert model.provenance.sha256 in caplog.text
    assert "Judging 1 crops" in caplog.text
    assert [word for word in ("Doe", str(tmp_path), result.outcome) if word in caplog.text] == []
