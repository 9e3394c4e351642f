import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from sonoedge.bundle import ASSETS, EMBEDDED, Bundle
from sonoedge.manifest import Calibration, Clinical, Graph, Locator, Manifest, Text, View
from sonoedge_app import language
from sonoedge_app.library import copy_of
from sonoedge_app.session import Session

SAMPLE = ASSETS / "photo.jpg"


class Clinic(Session):
    """A session, with a clinician's steps."""

    def __init__(self, folder):
        super().__init__(folder, lambda path: path)
        self.start()

    def bring(self, path=SAMPLE, view=None):
        self.expect(view or next(iter(self.manifest.views)))
        self.receive(copy_of(path))

    def mark(self, shares=(0.17, 0.24, 0.63, 0.5), decide=True):
        self.accept()
        box = self.draft.pending.box = np.multiply(shares, self.capture.image.size * 2).tolist()
        self.keep(decide)
        return box

    def examine(self, path=SAMPLE, **record):
        self.bring(path)
        self.mark()
        exam = replace(self.finished, **record)
        self.store.update(exam)
        return exam

    def switch_to(self, path):
        self.use_model(self.library.add(copy_of(path)))


@pytest.fixture(autouse=True)
def english():
    language.use("en")


@pytest.fixture
def open_clinic():
    return Clinic


@pytest.fixture
def clinic(tmp_path):
    return Clinic(tmp_path / "app")


@pytest.fixture
def photo(tmp_path):
    """Writes the sample photo, after changing it."""

    def write(change=lambda image: image, name="photo.jpg", **options):
        with Image.open(SAMPLE) as image:
            change(image.copy()).save(tmp_path / name, quality=92, **options)
        return tmp_path / name

    return write


@pytest.fixture(scope="session")
def embedded():
    return Bundle.read(EMBEDDED)


@pytest.fixture(scope="session")
def two_views(tmp_path_factory):
    """A bundle whose answer rises with each of its inputs, and whose locator takes anything dark for the organ."""
    import onnx.parser

    from sonoedge import backends

    def saved(text):
        return onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 13]> {text}').SerializeToString()

    graph = saved("""
        g (uint8[1,16,16,1] image, uint8[1,16,16,1] image2, float[1,3] clinical)
          => (float[1,1,2] logits, float[1,2,16,16] heatmap, float[1,2,16,16] heatmap2)
          <float[1,1,2] weights = {0, 1}, float scale = {0.003}> {
            a = Cast<to = 1>(image)
            b = Cast<to = 1>(image2)
            both = Add(a, b)
            level = ReduceMean<keepdims = 0>(both)
            scaled = Mul(level, scale)
            values = ReduceSum<keepdims = 0>(clinical)
            score = Add(scaled, values)
            logits = Mul(score, weights)
            planes = Transpose<perm = [0, 3, 1, 2]>(a)
            heatmap = Concat<axis = 1>(planes, planes)
            heatmap2 = Identity(heatmap)
        }""")
    locator = saved("""
        g (uint8[1,32,32,1] image) => (float[1,1,32,32] organ) <float dark = {25}> {
            levels = Cast<to = 1>(image)
            planes = Transpose<perm = [0, 3, 1, 2]>(levels)
            organ = Sub(dark, planes)
        }""")
    known = (np.ones((1, 16, 16, 1), np.uint8),) * 2 + (np.zeros((1, 3), np.float32),)
    calibration = Calibration(1.0, [0.0, 0.0], 0.6, 0.1)
    manifest = Manifest(
        name="two-views",
        version="3",
        classes=["well", "ill"],
        positive="ill",
        members=1,
        views={
            "sac": View(16, 16, 1, margin=0.15, locator=Locator(32, 32, {"onnx": "sac.onnx"})),
            "cord": View(16, 16, 1, region="scan"),
        },
        calibration=calibration,
        graphs={"onnx": Graph("model.onnx", "fp32", backends.start("onnx", graph)(*known)["logits"].tolist(), 0.01)},
        text=Text("Two views", advice={"ill": "Refer today.", "well": "Watch the stools."}, names={"ggt": "GGT"}),
        clinical={
            "ggt": Clinical("U/L", 1, 3000, mean=500, std=100),
            "sex": Clinical(choices={"male": 0, "female": 1}),
        },
        image_only=calibration,
    )
    path = tmp_path_factory.mktemp("bundle") / "two-views.sono"
    Bundle(manifest, {"onnx": graph}, known, "# Two views\n\nA toy.", {"sac": {"onnx": locator}}).write(path)
    return path


@pytest.fixture(scope="session")
def display():
    """The DISPLAY of a virtual screen."""
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).parents[2] / "tools")
        from app_window import PROGRAMS, virtual_screen
    if absent := [name for name in PROGRAMS if not shutil.which(name)]:
        pytest.skip(f"the window tests need {' and '.join(absent)}; see docs/phones.md")
    with virtual_screen() as name:
        yield name


@pytest.fixture
def launch(display, tmp_path):
    """Opens the app on this test's folder."""
    from app_window import AppWindow

    windows = []

    def start(**options):
        windows.append(AppWindow(display, tmp_path / "app", **options))
        return windows[-1]

    yield start
    for window in windows:
        if window.process.returncode is None:
            window.kill()
