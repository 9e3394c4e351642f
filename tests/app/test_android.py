"""What can be checked of Android without it."""

import ast
import configparser
import json
import os
import runpy
import shutil
import subprocess
import sys
from dataclasses import replace
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import jinja2
import pytest

import sonoedge
from sonoedge.bundle import ASSETS
from sonoedge.inputs.clip import frames

MOBILE = Path(__file__).parents[2] / "mobile_app"
SPEC = configparser.ConfigParser()
SPEC.read(MOBILE / "buildozer.spec")
ANDROID = "{http://schemas.android.com/apk/res/android}"
STUBS = Path(distribution("chaquopy-stubs-android").locate_file(""))
PLAIN = {"str": "", "int": 1, "bool": True, "None": None}


@cache
def classes_in(package):
    top, *rest = package.split(".")
    tree = ast.parse(STUBS.joinpath(f"{top}-stubs", *rest, "__init__.pyi").read_text("utf-8"))
    return {node.name: node for node in tree.body if isinstance(node, ast.ClassDef)}


class Java:
    """A class or an object that has only what Android's API has. Calls are logged, and `replies` scripts some."""

    def __init__(self, name, phone, package=""):
        parts = name.replace("$", ".").split("[")[0].split(".")
        self._package = ".".join(part for part in parts if part[0].islower()) or package
        self._name, *inner = (part for part in parts if part[0].isupper())
        self._node, self._phone = classes_in(self._package)[self._name], phone
        for each in inner:
            self._node = next(node for node in self._node.body if getattr(node, "name", "") == each)

    def _members(self, name):
        own = [
            node
            for node in self._node.body
            if name in (getattr(node, "name", 0), getattr(getattr(node, "target", 0), "id", 0))
        ]
        yield from ((node, self._package) for node in own)
        for base in map(ast.unparse, self._node.bases):
            if base.startswith(("android", "java")) or base in classes_in(self._package):
                yield from Java(base, self._phone, self._package)._members(name)

    def _call(self, name, arguments):
        def takes(parameter, value):
            return not isinstance(value, str | int) or type(value).__name__ in ast.unparse(parameter.annotation)

        for node, package in self._members(name):
            wanted = [each for each in node.args.posonlyargs + node.args.args if each.arg != "self"]
            if len(wanted) == len(arguments) and all(map(takes, wanted, arguments)):
                self._phone.calls.append((name, *arguments))
                return ast.unparse(node.returns).split(" | ")[0], package
        raise AssertionError(f"{self._name} has no {name}{arguments}")

    def __call__(self, *arguments):
        self._call("__init__", arguments)
        return self

    def __getattr__(self, name):
        node, _package = next(self._members(name))
        if isinstance(node, ast.AnnAssign):
            constants = {"typing.ClassVar[str]": name, "typing.ClassVar[int]": -1}
            return self._phone.replies.get(name, constants.get(ast.unparse(node.annotation), self))

        def method(*arguments):
            kind, package = self._call(name, arguments)
            if name in self._phone.replies:
                return self._phone.replies[name]
            return PLAIN[kind] if kind in PLAIN else Java(kind, self._phone, package)

        return method


@pytest.fixture
def phone(monkeypatch):
    """Starts the app's Android platform at an API level."""
    phone = SimpleNamespace(calls=[], replies={})

    def autoclass(name):
        is_ours = name == "org.kivy.android.PythonActivity"
        return SimpleNamespace(mActivity=Java("android.app.Activity", phone)) if is_ours else Java(name, phone)

    def cast(name, thing):
        autoclass(name)
        return thing

    def start(api):
        phone.replies["SDK_INT"] = api
        for name, contents in {
            "jnius": {
                "autoclass": autoclass,
                "cast": cast,
                "JavaException": LookupError,
                "PythonJavaClass": object,
                "java_method": lambda _signature: lambda method: method,
            },
            "android": {"activity": SimpleNamespace(bind=vars(phone).update)},
            "sonoedge.backends.tflite_android": {},
        }.items():
            monkeypatch.setitem(sys.modules, name, SimpleNamespace(**contents))
        monkeypatch.setitem(sys.modules, cipher := "sonoedge_app.platforms.java_cipher", None)
        del sys.modules[cipher]
        phone.platform = runpy.run_module("sonoedge_app.platforms.android")["Android"]()
        return phone

    return start


@pytest.mark.parametrize(("api", "picker"), [(24, "ACTION_OPEN_DOCUMENT"), (36, "ACTION_PICK_IMAGES")])
def test_camera_picker_and_share_sheet_use_androids_real_api(phone, tmp_path, api, picker):
    phone, replies = phone(api), []
    phone.replies["detachFd"] = os.open(ASSETS / "photo.jpg", os.O_RDONLY)
    for wanted, outcome in (("photo", -1), ("scan", -1), ("model", 0)):
        phone.platform.ask(wanted, tmp_path / wanted)
        assert phone.platform.poll() is None
        phone.on_activity_result(1, outcome, Java("android.content.Intent", phone))
        replies.append(phone.platform.poll().fetch)
    replies[1](tmp_path / "scan")
    assert ((tmp_path / "scan").read_bytes(), replies[2]) == ((ASSETS / "photo.jpg").read_bytes(), None)
    phone.platform.share(tmp_path / "referral.pdf", "application/pdf")
    actions = [call[1] for call in phone.calls if call[0] == "__init__" and call[1].startswith("ACTION")]
    assert actions == ["ACTION_IMAGE_CAPTURE", picker, "ACTION_OPEN_DOCUMENT", "ACTION_SEND"]
    (tmp_path / "message.txt").write_text("Refer today")
    phone.platform.share(tmp_path / "message.txt", "text/plain")
    assert ("putExtra", "EXTRA_TEXT", "Refer today") in phone.calls
    assert (phone.platform.locale(), any(phone.platform.insets())) == ("", api >= 35)


def test_android_decodes_heic_and_video_itself(phone, tmp_path):
    phone = phone(36)
    padded_row = bytes([9, 8, 7, 255, 0, 0, 0, 0])
    pixels = SimpleNamespace(tostring=lambda: padded_row * 2)
    phone.replies |= {"array": pixels, "getRowBytes": 8, "getHeight": 2, "extractMetadata": "300"}
    (tmp_path / "a").write_bytes(b"\0\0\0\x18ftypheic")
    (tmp_path / "b").write_bytes(b"\0\0\0\x18ftypmp42" + bytes(12) + b"\0\0\0\x08moov")
    assert phone.platform.decode(tmp_path / "a").tobytes() == bytes([9, 8, 7]) * 2
    assert len(list(frames(phone.platform.decode(tmp_path / "b"), "clip"))) == 3
    assert [call[1] for call in phone.calls if call[0] == "getFrameAtTime"] == [0, 100_000, 200_000]
    phone.replies |= {"getWidth": 8160}
    phone.platform.shrinker.onHeaderDecoded(
        *(Java(f"android.graphics.ImageDecoder{each}", phone) for each in ("", "$ImageInfo", "$Source"))
    )
    assert ("setTargetSampleSize", 2) in phone.calls
    with pytest.raises(AssertionError, match="has no setType"):  # the stand-in can fail
        Java("android.content.Intent", phone).setType(1)


def test_a_format_that_the_phone_lacks_is_not_called_damaged_and_a_cut_file_is(phone, tmp_path):
    phone = phone(24)
    phone.replies["getFrameAtTime"] = None
    for head in (b"\0\0\0\x18ftypheic", bytes(128) + b"DICM", b"\0\0\1\xb3" + b"x" * 99):
        (tmp_path / "a").write_bytes(head)
        with pytest.raises(sonoedge.InputError, match="cannot read that kind of file"):
            list(frames(phone.platform.decode(tmp_path / "a"), "clip"))
    (tmp_path / "a").write_bytes(b"\0\0\0\x0cftypmp42\0\0\0\x08moov\0\0\1\0mdat" + b"x" * 99)
    with pytest.raises(sonoedge.InputError, match="cut short"):
        phone.platform.decode(tmp_path / "a")


def test_javas_cipher_agrees_with_the_desktops():
    if not shutil.which("javac"):
        pytest.skip("this needs a JDK; see docs/phones.md")
    script = """
from sonoedge_app.platforms.desktop import Desktop
from sonoedge_app.platforms.java_cipher import JavaCipher
java, key, nonce, plain = JavaCipher(), bytes(range(200, 232)), bytes(11) + b"\\1", bytes(range(256)) * 4096
sealed = Desktop().seal(key, nonce, plain)
print(java.seal(key, nonce, plain) == sealed, java.unseal(key, nonce, sealed) == plain)
print(java.unseal(key, bytes(12), sealed))
"""
    report = subprocess.run([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True, check=True)
    assert report.stdout.split() == ["True", "True", "None"]


def test_bouncy_castle_checks_a_signature_as_the_desktop_does(tmp_path):
    jar = os.environ.get("BOUNCY_CASTLE", "/usr/share/java/bcprov.jar")
    if not (shutil.which("javac") and Path(jar).exists()):
        pytest.skip("this needs a JDK and Debian's libbcprov-java")
    script = """
from pathlib import Path
from sonoedge.signing import Signature, make_keys
from sonoedge_app.platforms.java_ed25519 import verify
make_keys(Path("lab.key"), Path("lab.pub"))
made = Signature.make("lab.key", bytes(range(256)))
print(verify(made.key, made.value, made.message), verify(made.key, made.value, made.message[:-1]))
"""
    line, environment = [sys.executable, "-c", script], os.environ | {"CLASSPATH": jar}
    report = subprocess.run(line, cwd=tmp_path, env=environment, stdout=subprocess.PIPE, text=True, check=True)
    assert report.stdout.split() == ["True", "False"]


def test_no_apk_is_built_without_the_owners_key(tmp_path):
    unsigned = {name: value for name, value in os.environ.items() if not name.startswith("P4A_")}
    line = ["make", "-s", "-C", MOBILE, "apk", f"BUILD={tmp_path}"]
    refused = subprocess.run(line, env=unsigned, capture_output=True, text=True)
    assert (bool(refused.returncode), "P4A_RELEASE_KEYSTORE is not set" in refused.stdout) == (True, True)
    assert "buildozer android release" in subprocess.run([*line, "-n"], capture_output=True, text=True).stdout


def test_the_back_end_marshals_tensors_through_real_pyjnius(tmp_path):
    if not shutil.which("javac"):
        pytest.skip("this needs a JDK; see docs/phones.md")
    java, box = Path(__file__).with_name("java"), [686, 480, 476, 354]
    subprocess.run(["javac", "-J-XX:TieredStopAtLevel=1", "-d", tmp_path, java / "Interpreter.java"], check=True)
    line = [sys.executable, "-OO", java / "on_a_jvm.py", tmp_path, str(box)]
    answer = json.loads(subprocess.run(line, stdout=subprocess.PIPE, check=True, timeout=120).stdout)
    wanted = sonoedge.load(backend="tflite").predict(ASSETS / "photo.jpg", box)
    assert answer == ["tflite", wanted.probabilities, float(wanted.images[0].heatmap.mean()), 2]


def test_a_bundle_with_no_graph_for_a_phone_is_refused(embedded, monkeypatch):
    only_onnx = replace(embedded, graphs={"onnx": embedded.graphs["onnx"]})
    monkeypatch.setattr(sys, "platform", "android")
    with pytest.raises(sonoedge.BackendError, match="runs only tflite graphs, not onnx"):
        sonoedge.Model(only_onnx)


def test_the_hook_completes_the_real_manifest_template(tmp_path, monkeypatch):
    source = "pythonforandroid/bootstraps/_sdl_common/build/templates/AndroidManifest.tmpl.xml"
    template = jinja2.Template(Path(distribution("python-for-android").locate_file(source)).read_text())
    settings = {"min_sdk_version": 24, "allow_backup": SPEC["app"]["android.allow_backup"].lower()}
    path = tmp_path / "src/main/AndroidManifest.xml"
    path.parent.mkdir(parents=True)
    path.write_text(template.render(args=settings, android_api=36))
    monkeypatch.chdir(tmp_path)
    runpy.run_path(MOBILE / SPEC["app"]["p4a.hook"])["after_apk_build"](None)

    manifest = ElementTree.parse(path).getroot()
    application = manifest.find("application")
    assert [application.get(ANDROID + name) for name in ("allowBackup", "enableOnBackInvokedCallback")] == ["false"] * 2
    provider = application.find("provider")
    assert [provider.get(ANDROID + name) for name in ("authorities", "exported")] == ["${applicationId}.files", "false"]
    permissions = {
        each.get(f"{ANDROID}name"): list(each.attrib.values())[1:] for each in manifest.iter("uses-permission")
    }
    assert permissions["android.permission.INTERNET"] == ["remove"]
    assert all(rule == ["remove"] for rule in permissions.values())
    assert "android.permissions" not in SPEC["app"]
    resources = {f"@xml/{(MOBILE / name).resolve(True).stem}" for name in SPEC["app"]["android.res_xml"].split(",")}
    assert resources == {application.get(f"{ANDROID}dataExtractionRules"), provider[0].get(f"{ANDROID}resource")}


def test_the_apk_holds_all_that_an_exam_needs(tmp_path):
    """The gathered sources, cut down to the spec's extensions, take a photo to a referral."""
    subprocess.run(["make", "-s", "-C", MOBILE, "sources", f"BUILD={tmp_path}"], check=True)
    kept = SPEC["app"]["source.include_exts"].split(",")
    dropped = [path for path in (tmp_path / "app").rglob("*.*") if path.suffix[1:] not in kept]
    assert {path.suffix for path in dropped if "sonoedge_app" in path.parts} == {".po"}
    library = shutil.copytree(distribution("reportlab").locate_file("reportlab"), tmp_path / "app/reportlab")
    for path in dropped + [path for path in library.rglob("*.*") if path.suffix[1:] not in kept]:
        path.unlink()
    script = """
import sys
from pathlib import Path
import ai_edge_litert.interpreter
from sonoedge import backends, bundle
from sonoedge_app.pages import navigator
from sonoedge_app.records import Patient
from sonoedge_app.reports import cases, referral
from sonoedge_app.storage.models import copy_of
from sonoedge_app.text import language
from sonoedge_app.workflow.clinic import Clinic
backends.PHONE_MODULES[sys.platform] = {"tflite": "tflite"}
language.use("zh")
clinic = Clinic(Path("records"), lambda path: path)
clinic.start()
visit = clinic.begin(Patient(name="A"))
visit.expect("gallbladder")
visit.receive(copy_of(bundle.SAMPLE))
visit.pending.box = [120, 130, 440, 280]
visit.keep()
visit.conclude()
referral.write_referral(clinic.history, visit.exam.code, clinic.outbox)
cases.write_cases(clinic.history, clinic.manifest, clinic.outbox)
print(bundle.ASSETS, *{name.split(".")[0] for name in sys.modules})
"""
    line = [sys.executable, "-OO", "-c", script]
    assets, *modules = subprocess.run(
        line, cwd=tmp_path / "app", stdout=subprocess.PIPE, text=True, check=True
    ).stdout.split()
    assert Path(assets).resolve().is_relative_to(tmp_path)
    assert not {
        "click",
        "rich",
        "onnxruntime",
        "cv2",
        "av",
        "pydicom",
        "pydantic",
        "scipy",
        "torch",
        "cryptography",
        "kivy",
    } & set(modules)
    shared = {each.get("path") for each in ElementTree.parse(MOBILE / "android/shared_paths.xml").getroot()}
    assert all((tmp_path / "app" / path).is_dir() for path in shared)
