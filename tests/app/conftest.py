import json
import shutil
import subprocess
import sys
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from sonoedge import EMBEDDED, SAMPLE, Bundle, backends
from sonoedge.manifest import Calibration, Clinical, Graph, Locator, Manifest, Text, View
from sonoedge_app import records
from sonoedge_app.records import Patient
from sonoedge_app.storage.models import copy_of
from sonoedge_app.text import language
from sonoedge_app.workflow.clinic import Clinic

SAMPLE_SHARES = (0.17, 0.24, 0.63, 0.5)
WELL = {"jaundice": "yes", "stool": "coloured", "dark_urine": "no", "fasted": "long_fast", "bilirubin": "9 µmol/L"}
LEVELS = {"negative": 70, "uncertain": 126, "positive": 190}  # of grey, by what the toy model makes of them


class Practice(Clinic):
    """A clinic, with a clinician's steps."""

    def __init__(self, folder):
        super().__init__(folder, lambda path: path)
        self.start()

    def admit(self, patient=None, age=20, **signs):
        """Begin a visit. Signs that are not given are normal."""
        visit = self.begin(patient or Patient(name="Baby"))
        if self.manifest.protocol:
            visit.exam.signs = {"born": str(records.today() - timedelta(age)), **visit.exam.signs, **WELL, **signs}
        visit.draft.step = "pictures"
        visit.save()
        return visit

    def bring(self, path=SAMPLE, view=None):
        visit = self.visit or self.admit()
        visit.expect(view or next(iter(self.manifest.views)))
        visit.receive(copy_of(path))
        return visit

    def mark(self, shares=SAMPLE_SHARES):
        self.visit.pending.box = np.multiply(shares, self.visit.capture.image.size * 2).tolist()
        return self.visit.keep()

    def conclude(self):
        visit = self.visit
        visit.conclude()
        return self.history.exam(visit.exam.code)

    def examine(self, path=SAMPLE, patient=None, **signs):
        self.admit(patient, **signs)
        if path:
            self.bring(path)
            assert self.mark(), self.visit.refusal
        return self.conclude()

    def add_to(self, exam, path, shares=SAMPLE_SHARES):
        self.reopen(exam.code, "pictures")
        self.bring(path)
        assert self.mark(shares)
        return self.conclude()

    def case(self, exam):
        return self.history.case(exam.patient_code)

    def switch_to(self, path):
        self.models.use(self.models.add(copy_of(path)))


class Phone:
    """The app as plain data, worked as a shell works it. Every page that it meets must pass through JSON."""

    def __init__(self, folder):
        from sonoedge_app.pages.navigator import Navigator
        from sonoedge_app.platforms.desktop import Desktop

        self.navigator, self.asked, self.shared, self.taps = Navigator(folder, Desktop()), None, None, 0
        self.act(self.navigator.starting)

    def act(self, call, *value):
        from sonoedge_app.pages.blocks import to_plain

        request = self.navigator.act(call, *value)
        self.asked = request if hasattr(request, "wanted") else self.asked
        self.shared = getattr(request, "path", self.shared)
        self.page = self.navigator.page()
        self.parts = list(_parts(json.loads(json.dumps(to_plain(self.page.dialog or self.page)))))
        shown = ("words", "title", "subtitle", "headline", "dateline", "status", "detail", "value", "figure", "caption")
        lines = (part.get("lines") or [] for part in self.parts)
        self.words = "\n".join(
            [*(part[key] for part in self.parts for key in shown if key in part), *map(" ".join, lines)]
        )
        for part in self.parts:
            if "source" in part:
                assert self.navigator.picture(_call(part["source"]))

    def controls(self, words):
        for part in self.parts:
            if "action" in part and words in (part.get("words"), part.get("title")) and part.get("enabled", True):
                yield (_call(part["action"]),)
            for option in part.get("options", ()):
                yield from [(_call(part["change"]), option["key"])] * (option["words"] == words)

    def tap(self, *names, nth=0):
        for words in names:
            found = list(self.controls(words))
            assert found, f"no {words!r} among:\n{self.words}"
            self.taps += 1
            self.act(*found[nth])

    def type(self, name, text):
        fields = (part for part in self.parts if part["type"] == "Field")
        self.act(
            _call(next(each for each in fields if name in (each["title"], each["unit"], each["hint"]))["change"]), text
        )

    def give(self, path):
        self.act(self.asked.then, copy_of(path))

    def draw(self, shares=SAMPLE_SHARES):
        self.act(self.page.stage.change, np.multiply(shares, self.page.stage.extent * 2).tolist())

    @property
    def banner(self):
        return next((part["tone"], part["headline"]) for part in self.parts if part["type"] == "Banner")


def _parts(plain):
    if isinstance(plain, dict):
        yield plain
    for each in plain.values() if isinstance(plain, dict) else plain if isinstance(plain, list) else ():
        yield from _parts(each)


def _call(plain):
    from sonoedge_app.pages.blocks import Call

    return Call(plain["name"], tuple(plain["args"]), plain["busy"])


@pytest.fixture(autouse=True)
def english():
    language.use("en")


@pytest.fixture
def wait(monkeypatch):
    """Moves the app's clock on."""

    def move(**span):
        later = records.clock() + timedelta(**span)
        monkeypatch.setattr(records, "clock", lambda: later)

    return move


@pytest.fixture
def open_clinic():
    return Practice


@pytest.fixture
def clinic(tmp_path):
    return Practice(tmp_path / "app")


@pytest.fixture
def screening(clinic, toy):
    """A clinic that uses the toy model."""
    clinic.switch_to(toy)
    return clinic


@pytest.fixture
def open_phone(tmp_path):
    return lambda name="app": Phone(tmp_path / name)


@pytest.fixture
def scan(tmp_path):
    """Writes a small scan to which the toy model gives this result. Each seed is another view."""

    def write(result, seed=0):
        random = np.random.default_rng([seed, LEVELS[result]])
        tissue = np.kron(random.normal(0, 14, (20, 30)), np.ones((6, 6))) + random.normal(0, 8, (120, 180))
        path = tmp_path / f"{result}-{seed}.png"
        Image.fromarray((tissue + LEVELS[result]).clip(0, 255).astype(np.uint8)).save(path)
        return path

    return write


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


def saved(text):
    import onnx.parser

    return onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 13]> {text}').SerializeToString()


@pytest.fixture(scope="session")
def toy(embedded, tmp_path_factory):
    """The embedded model's protocol and words, on a graph to which a bright box means disease."""
    graph = saved("""
        g (uint8[1,16,16,1] image) => (float[1,1,2] logits, float[1,2,16,16] heatmap)
          <float[1,1,2] weights = {0, 0.1}, float middle = {128}> {
            a = Cast<to = 1>(image)
            level = ReduceMean<keepdims = 0>(a)
            score = Sub(level, middle)
            logits = Mul(score, weights)
            planes = Transpose<perm = [0, 3, 1, 2]>(a)
            heatmap = Concat<axis = 1>(planes, planes)
        }""")
    known = (np.ones((1, 16, 16, 1), np.uint8),)
    manifest = replace(
        embedded.manifest,
        version="toy",
        members=1,
        views={"gallbladder": View(16, 16, 1)},
        calibration=Calibration(1.0, [0.0, 0.0], 0.9, 0.3),
        graphs={"onnx": Graph("model.onnx", "fp32", backends.start("onnx", graph)(*known)["logits"].tolist(), 0.01)},
    )
    path = tmp_path_factory.mktemp("bundle") / "toy.sono"
    Bundle(manifest, {"onnx": graph}, known, "# Toy").write(path)
    return path


@pytest.fixture(scope="session")
def two_views(tmp_path_factory):
    """A bundle whose answer rises with each of its inputs, and whose locator takes anything dark for the organ."""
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


@pytest.fixture
def killed():
    """The folders that a job leaves when it is killed at each moment in turn."""

    def run(job, folder, *given):
        line = [sys.executable, Path(__file__).with_name("kill_each_step.py"), job, folder, *given]
        report = subprocess.run(line, stdout=subprocess.PIPE, text=True, check=True)
        return [Path(json.loads(each)) for each in report.stdout.splitlines()]

    return run
