"""What can be checked of iOS without it. The Objective-C is not compiled here."""

import ctypes
import json
import plistlib
import re
import runpy
import sys
from importlib.metadata import distribution
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from cookiecutter.main import cookiecutter
from PIL import Image

import sonoedge
from sonoedge import backends
from sonoedge.inputs.clip import frames

ROOT = Path(__file__).parents[2]
SOURCES = {"SonoCoreML": "sdk/sonoedge/backends/SonoCoreML.m", "SonoDevice": "mobile_app/ios/SonoDevice.m"}
CIPHER = ROOT / "mobile_app/ios/SonoCipher.swift"
TYPES = {"NSString *": str, "unsigned long long": int, "double": float}


def reply(**facts):
    return SimpleNamespace(UTF8String=lambda: json.dumps(facts).encode())


@pytest.fixture
def bridge(monkeypatch):
    """Puts an object behind pyobjus. It takes only the selectors and types that the Objective-C class declares."""

    def install(stand_in):
        def autoclass(name):
            methods = {}
            if name in SOURCES:
                headers = re.findall(r"^- \(.+?\)(.+) \{", (ROOT / SOURCES[name]).read_text(), re.MULTILINE)
            else:  # each argument of the Swift class is a string
                headers = [
                    each.replace(":", ":(NSString *)x ") for each in re.findall(r"@objc\((.+:)\)", CIPHER.read_text())
                ]
            for header in headers:
                parts = re.findall(r"(\w+):\((.+?)\)", header)
                selector = "".join(f"{word}_" for word, _kind in parts) or header

                def method(*given, selector=selector, parts=parts):
                    assert list(map(type, given)) == [TYPES[kind] for _word, kind in parts]
                    return getattr(stand_in, selector)(*given)

                methods[selector] = method
            return SimpleNamespace(alloc=lambda: SimpleNamespace(init=lambda: SimpleNamespace(**methods)))

        monkeypatch.setitem(sys.modules, "pyobjus", SimpleNamespace(autoclass=autoclass))

    return install


class CoreML:
    """ONNX Runtime, behind the class's addresses."""

    def __init__(self, graph):
        self.run, self.fed = backends.start("onnx", graph), {}
        self.inputs = {"clinical": [1, 3], "image2": [1, 16, 16, 1], "image": [1, 16, 16, 1]}

    def openPackage_(self, path):
        return reply(shapes=self.inputs) if any(Path(path).rglob("*.mlmodel")) else reply(problem="no package")

    def feed_from_(self, name, address):
        self.fed[name] = np.frombuffer(ctypes.string_at(address, 4 * int(np.prod(self.inputs[name]))), np.float32)

    def predict(self):
        images = (self.fed[name].astype(np.uint8).reshape(self.inputs[name]) for name in ("image", "image2"))
        self.outputs = self.run(*images, self.fed["clinical"][None])
        return reply(shapes={name: output.shape for name, output in self.outputs.items()})

    def read_into_(self, name, address):
        ctypes.memmove(address, self.outputs[name].tobytes(), self.outputs[name].nbytes)


def test_the_back_end_passes_each_tensor_by_its_name(bridge, embedded, two_views):
    core = CoreML(sonoedge.bundle.Bundle.read(two_views).graphs["onnx"])
    bridge(core)
    start = runpy.run_module(f"sonoedge.backends.{backends.PHONE_MODULES['ios']['coreml']}")["start"]
    random = np.random.default_rng(0)
    tensors = *random.integers(256, size=(2, 1, 16, 16, 1), dtype=np.uint8), random.random((1, 3), np.float32)
    outputs = start(embedded.graphs["coreml"], 1)(*tensors)
    assert {name: each.tolist() for name, each in outputs.items()} == {
        name: each.tolist() for name, each in core.run(*tensors).items()
    }
    with pytest.raises(sonoedge.BackendError, match="no package"):
        start(b"PK\x05\x06" + bytes(18), 1)


def test_the_platform_calls_what_its_class_declares(bridge, tmp_path):
    def write(*given):
        Image.new("RGB", (4, 3)).save(given[-1])
        return True

    def reverse(path, _key, _nonce):
        return Path(path).write_bytes(Path(path).read_bytes()[::-1])

    states, seen = iter([0, 1, 2]), []
    bridge(
        SimpleNamespace(
            keepOutOfBackups_=lambda folder: not seen.append(folder),
            ask_into_=lambda wanted, _target: seen.append(wanted),
            share_=seen.append,
            state=lambda: next(states),
            surroundings=lambda: reply(language="zh-Hans-CN", insets=[0, 59, 0, 34]),
            secondsOf_=lambda _path: 0.2,
            writePhoto_side_to_=write,
            seal_key_nonce_=reverse,
            verify_key_message_=lambda *given: int(given == ("cw==", "aw==", "bQ==")),
            unseal_key_nonce_=lambda *_given: False,
            writeFrameOf_at_to_=write,
        )
    )
    ios = runpy.run_module("sonoedge_app.platforms.ios")["Ios"](tmp_path)
    ios.ask("photo", tmp_path / "a")
    waiting, *replies = (ios.poll() for _poll in range(3))
    assert (waiting, ios.seal(b"k", b"n", b"abc"), ios.unseal(b"k", b"n", b"abc")) == (None, b"cba", None)
    assert ios.verify(b"k", b"s", b"m") is True
    assert ios.verify(b"k", b"s", b"x") is False
    ios.share(tmp_path / "b", "application/pdf")
    assert (seen, [bool(each.fetch) for each in replies]) == (
        [str(tmp_path), "photo", str(tmp_path / "b")],
        [True, False],
    )
    assert (ios.locale(), ios.insets()) == ("zh-Hans-CN", (0, 59, 0, 34))
    (tmp_path / "a").write_bytes(b"\0\0\0\x18ftypheic")
    (tmp_path / "b").write_bytes(b"\0\0\0\x18ftypqt  " + bytes(12) + b"\0\0\0\x08moov")
    assert (ios.decode(tmp_path / "a").size, len(list(frames(ios.decode(tmp_path / "b"), "clip")))) == ((4, 3), 2)


def test_the_real_xcode_template_gets_the_classes_and_settings(tmp_path):
    template = distribution("kivy-ios").locate_file("kivy_ios/tools/templates")
    names = {"project_name": "sonoedge", "domain_name": "org.kivy.sonoedge", "project_dir": "/app", "dist_dir": "/dist"}
    settings = {"replay_dir": str(tmp_path), "cookiecutters_dir": str(tmp_path)}
    folder = Path(
        cookiecutter(str(template), no_input=True, extra_context=names, output_dir=tmp_path, default_config=settings)
    )
    runpy.run_path(ROOT / "mobile_app/ios/prepare.py")["prepare"](folder)
    project = (folder / "sonoedge.xcodeproj/project.pbxproj").read_text()
    for name, source in SOURCES.items():
        assert str(ROOT.resolve() / source) in project
        assert re.search(rf"{name}\.m in Sources \*/ = .*-fobjc-arc", project)
    assert set(re.findall(r"IPHONEOS_DEPLOYMENT_TARGET = (.+);", project)) == {"17.0"}
    assert "SonoCipher.swift in Sources" in project
    assert "-Wl,-framework,CoreML" in project
    assert "NSCameraUsageDescription" in plistlib.loads((folder / "sonoedge-Info.plist").read_bytes())
