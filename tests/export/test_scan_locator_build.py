"""The scripts in calibration_data/scan_locator, on generated pictures alone."""

import runpy
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import torch
from PIL import Image

from sonoedge.screen.locator import MAPS
from sonoedge_export.errors import GateError
from sonoedge_export.locators import plan
from sonoedge_export.simulate.library import Library

FOLDER = Path(__file__).parents[2] / "calibration_data/scan_locator"


@pytest.fixture
def scripts(monkeypatch):
    monkeypatch.syspath_prepend(FOLDER)
    return SimpleNamespace(**{name: import_module(f"scan_{name}") for name in ("examples", "network", "training")})


@pytest.fixture
def build(scripts):
    return SimpleNamespace(**runpy.run_path(str(FOLDER / "build.py")))


def test_an_examples_maps_agree_with_each_other(scripts):
    random = np.random.default_rng(0)
    examples = [scripts.examples.make_example(random, Library())[1] for _ in range(60)]
    maps = dict(zip(MAPS, np.stack(examples, 1), strict=True))
    assert 0.7 < maps["photo"].mean() < 0.98
    assert (maps["area"] <= maps["display"] + 0.01).all()
    for name in ("across", "down"):
        assert np.abs(maps[name][maps["display"] == 1] - 0.5).max() < 0.51


def test_varied_maps_stay_on_their_picture_and_still_run_from_left_to_right(scripts):
    torch.manual_seed(0)
    levels, targets = torch.zeros(8, 3, 256, 256), torch.zeros(8, len(MAPS), 64, 64)
    levels[..., 40:120, 40:100], targets[:, MAPS.index("area"), 10:30, 10:25] = 0.5, 1
    targets[:, MAPS.index("across")] = torch.linspace(0, 1, 64)
    for _ in range(4):
        varied, maps, _ = scripts.training._vary(levels, targets)
        lit = torch.nn.functional.avg_pool2d(varied[:, 0] / varied[:, :1].amax((2, 3))[..., None], 4)
        assert (lit - maps[:, MAPS.index("area")]).abs().max() < 0.4
        assert (maps[:, MAPS.index("across")].diff() > 0).all()


def test_a_stopped_run_takes_only_the_steps_that_are_left(scripts, monkeypatch, tmp_path):
    training, losses = scripts.training, []
    for name, value in {"HEAD_START": 1, "POOL": 32, "BATCH": 2}.items():
        monkeypatch.setattr(training, name, value)
    monkeypatch.setattr(plan, "EPOCH_STEPS", 2)
    stopped, resumed, loss = scripts.network.ScanLocator(), scripts.network.ScanLocator(), training._loss

    def mortal(*arguments):
        losses.append(resumed.head.weight.clone())
        if len(losses) == 3:
            raise KeyboardInterrupt
        return loss(*arguments)

    monkeypatch.setattr(training, "_loss", mortal)
    with pytest.raises(KeyboardInterrupt):
        training.train_locator(stopped, Library(), 4, tmp_path / "progress")
    training.train_locator(resumed, Library(), 4, tmp_path / "progress")
    assert [torch.equal(weights, stopped.head.weight.cpu()) for weights in map(torch.Tensor.cpu, losses)] == [
        False,
        False,
        False,
        True,
        False,
    ]


def test_stills_and_a_few_frames_of_each_clip_are_read(build, tmp_path):
    Image.new("RGB", (32, 24), "white").save(tmp_path / "a.PNG")
    (tmp_path / "notes.txt").touch()
    writer = cv2.VideoWriter(str(tmp_path / "b.avi"), cv2.VideoWriter_fourcc(*"MJPG"), 10, (32, 24))
    for frame in range(70):
        writer.write(np.full((24, 32, 3), 3 * frame, np.uint8))
    writer.release()
    assert [each.mean() for each in build.read_pictures(tmp_path, "L")] == pytest.approx([255, 0, 45, 90, 135], abs=3)


def test_a_locator_over_its_size_is_not_saved(build, monkeypatch, tmp_path):
    monkeypatch.setitem(build.save_locator.__globals__, "MAX_BYTES", 10**6)
    with pytest.raises(GateError, match=r"onnx: 1\.\d+ MB"):
        build.save_locator(build.ScanLocator(), Library(), tmp_path, count=4)
    assert not any(tmp_path.iterdir())
