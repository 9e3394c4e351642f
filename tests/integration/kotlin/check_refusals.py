"""What the Kotlin library refuses: a wrong runtime, a bundle that it cannot trust or implement, and bad input."""

import json
import re
import zipfile

import numpy as np
import pytest

import sonoedge
from sonoedge import BackendError, BundleError, InputError, backends
from sonoedge.archive import checksum, with_sums, zipped
from sonoedge.screen import locator
from sonoedge.signing import make_keys

GREY = np.random.default_rng(0).integers(40, 90, (60, 60), np.uint8)
FAULTS = {
    "logits off by": lambda outputs: {**outputs, "logits": -outputs["logits"]},
    "heatmap off by NaN": lambda outputs: {**outputs, "heatmap": outputs["heatmap"] * np.nan},
    "heatmap has the shape": lambda outputs: {**outputs, "heatmap": outputs["heatmap"].swapaxes(2, 3)},
    "wrong_input off by": lambda outputs: {**outputs, "wrong_input": 0 * outputs["wrong_input"]},
    "it gives no wrong_input": lambda outputs: {name: outputs[name] for name in ("logits", "heatmap")},
    "cannot run this graph .ZeroDivisionError": lambda outputs: 1 / 0,
    "does not implement the graph's shadow": lambda outputs: {**outputs, "shadow": outputs["logits"]},
}


def parts_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def resummed(parts):
    return with_sums({name: data for name, data in parts.items() if name not in ("SHA256SUMS", "SIGNATURE")})


@pytest.fixture
def load(kotlin, tmp_path):
    def from_bytes(data, **options):
        (tmp_path / "model.sono").write_bytes(data)
        return kotlin.load(tmp_path / "model.sono", **options)

    return from_bytes


@pytest.mark.parametrize("problem", FAULTS)
def test_a_wrong_runtime_is_refused_and_freed(problem, bundles, kotlin):
    graph, before = sonoedge.Bundle.read(bundles["two views"]).graphs["onnx"], set(kotlin.open)
    run = backends.start("onnx", graph, 1)
    kotlin.in_place_of[graph] = lambda *tensors: FAULTS[problem](run(*tensors))
    with pytest.raises(BundleError if "shadow" in problem else BackendError, match=problem):
        kotlin.load(bundles["two views"])
    assert kotlin.open == before


def test_a_runtime_that_gets_the_scan_locator_wrong_is_refused(two_views, kotlin):
    graph, before = (locator.FOLDER / "model.onnx").read_bytes(), set(kotlin.open)
    run = backends.start("onnx", graph, 1)
    kotlin.in_place_of[graph] = lambda image: run(image[:, ::-1].copy())
    with pytest.raises(BackendError, match="scan locator"):
        kotlin.load(two_views)
    assert kotlin.open == before


def test_closing_frees_every_graph(with_locator, kotlin):
    before, model = set(kotlin.open), kotlin.load(with_locator)
    assert len(kotlin.open - before) == 3
    for _ in range(2):
        kotlin.call("close", model=model)
    assert kotlin.open == before


def test_threads_share_a_model(bundles, kotlin):
    """The runtime here is one pipe, which two calls at once would garble."""
    model, images = kotlin.shared(bundles["mixed members"]), [{"pixels": GREY, "box": (5, 5, 50, 50)}] * 6
    assert kotlin.predict(model, images, call="threads") == [kotlin.predict(model, images)] * 4


@pytest.mark.parametrize(
    ("path", "value", "problem"),
    [
        ("format_version", 4, "has format 4"),
        ("denoise", True, "does not implement"),
        ("views/gallbladder/gamma", 2.2, "does not implement"),
        ("calibration/inherited/clear_clips_below", 0.01, "does not implement"),
        ("clinical/ggt/square", True, "does not implement"),
        ("vote/photos", 0.5, "does not implement"),
        ("views/cord/interpolation", "hamming", "interpolation cannot be hamming"),
        ("views/cord/short_side", 3, "short_side"),
        ("views/cord/width", 41, "known_images2.bin does not fit"),
        ("calibration/clear_below", 1.5, "clear_below cannot be 1.5"),
        ("calibration/clear_below", None, "clear_below is missing"),
        ("calibration/box_moves", "true", "box_moves cannot be"),
        ("calibration/offsets", [0], "offsets"),
        ("positive", "absent", "positive class"),
        ("weights", [1, -1], "weights cannot be"),
        ("members", 3, "known answers do not fit"),
        ("members", 2**31 - 1, "members"),
    ],
)
def test_a_manifest_that_it_cannot_follow_is_refused(path, value, problem, two_views, load):
    parts = parts_of(two_views)
    place = manifest = json.loads(parts["manifest.json"])
    *parents, name = path.split("/")
    for parent in parents:
        place = place[parent]
    place[name] = value
    with pytest.raises(BundleError, match=problem):
        load(zipped(resummed({**parts, "manifest.json": json.dumps(manifest).encode()})))


def test_a_damaged_file_is_refused(two_views, load):
    whole, parts = two_views.read_bytes(), parts_of(two_views)
    damaged = [b"", b"a photo", whole[:2000], whole[:-1000], zipped({**parts, "manifest.json": b"[" * 10**5})]
    damaged += [zipped({**parts, "card.md": bytes(2**23 + 1)}), zipped({**parts, "SHA256SUMS": b""})]
    for name in parts:
        damaged += [
            zipped({**parts, name: b"0" + parts[name]}),
            zipped({key: parts[key] for key in parts.keys() - {name}}),
        ]
    for data in damaged:
        with pytest.raises(BundleError):
            load(data)
    with pytest.raises(BackendError, match="no tflite graph; it has: onnx"):
        load(whole, backend="tflite")


def test_only_a_pinned_or_trusted_bundle_reaches_the_runtime(two_views, load, kotlin, tmp_path):
    for name in ("lab", "other"):
        make_keys(tmp_path / f"{name}.key", tmp_path / f"{name}.pub")
    lab, other, secret = ((tmp_path / name).read_text() for name in ("lab.pub", "other.pub", "lab.key"))
    sonoedge.Bundle.read(two_views).signed(tmp_path / "lab.key").write(tmp_path / "signed.sono")
    signed, parts = (tmp_path / "signed.sono").read_bytes(), parts_of(tmp_path / "signed.sono")
    swapped = {**parts, "manifest.json": parts["manifest.json"].replace(b'"positive": "ba"', b'"positive": "non_ba"')}
    twice = zipped({**swapped, "manifest.jsoN": parts["manifest.json"]}).replace(b".jsoN", b".json")
    started = len(kotlin.runners)
    for problem, data, options in [
        ("Nobody signed", two_views.read_bytes(), {}),
        (f"{sonoedge.fingerprints(lab)[0]}, which is not trusted", signed, {"trusted_keys": [other]}),
        ("not trusted", signed, {"trusted_keys": []}),
        ("not an Ed25519 public key", signed, {"trusted_keys": [secret]}),
        ("not an Ed25519 public key", signed, {"trusted_keys": ["lab.pub"]}),
        ("does not hold", zipped({**resummed(swapped), "SIGNATURE": parts["SIGNATURE"]}), {}),
        ("manifest.json was altered", zipped(swapped), {}),
        ("extra was altered or added", zipped({**parts, "extra": b""}), {}),
        ("manifest.json twice", twice, {}),
        ("damaged", zipped({**parts, "SIGNATURE": b"{}"}), {}),
        ("cannot check Ed25519", signed, {"without_provider": "SunEC"}),
        ("SHA-256 is", signed, {"sha256": checksum(two_views.read_bytes())}),
        ("SHA-256 is", signed, {"sha256": ""}),
    ]:
        with pytest.raises(BundleError, match=problem):
            load(data, **{"trusted_keys": [lab], **options})
    assert len(kotlin.runners) == started
    load(signed, trusted_keys=[other, "\ufeff" + lab.replace("\n", "\r\n")], sha256=checksum(signed).upper())


def test_a_signed_bundle_that_was_trimmed_opens_in_its_one_format(load, tmp_path):
    make_keys(tmp_path / "lab.key", tmp_path / "lab.pub")
    trimmed = sonoedge.Bundle.read(sonoedge.EMBEDDED).signed(tmp_path / "lab.key").trimmed("tflite").to_bytes()
    load(trimmed, backend="tflite", trusted_keys=[(tmp_path / "lab.pub").read_text()])
    with pytest.raises(BackendError, match="no onnx graph; it has: tflite"):
        load(trimmed)


@pytest.mark.parametrize(
    ("views", "box", "problem"),
    [
        ([], (0, 0, 60, 60), "No image of the gallbladder"),
        (["gallbladder"], (0, 0, 60, 60), "No image of the cord"),
        ([None], (0, 0, 60, 60), "Give one of this model's: gallbladder, cord"),
        (["gallbladder", "cord", "liver"], (0, 0, 60, 60), "view is liver"),
        (["gallbladder", "cord"], (30, 30, -20, -20), "Under 25%"),
        (["gallbladder", "cord"], (2**31 - 1, 0, 2**31 - 1, 60), "Under 25%"),
        (["gallbladder", "cord"], (-(2**31), -(2**31), 2**31 - 1, 2**31 - 1), "Under 25%"),
    ],
)
def test_bad_images_are_refused(views, box, problem, two_views, kotlin):
    with pytest.raises(InputError, match=problem):
        kotlin.predict(kotlin.shared(two_views), [{"pixels": GREY, "box": box, "view": view} for view in views])


def test_it_uses_no_package_that_android_7_lacks(jar):
    """The compiler allows only Java 8. Of that, API 24 lacks whole packages such as java.time, and Base64."""
    with zipfile.ZipFile(jar) as archive:
        code = b"".join(archive.read(name) for name in archive.namelist() if re.fullmatch(r"sonoedge/[^/]+", name))
    used = {name.decode() for name in re.findall(rb"javax?/[a-z/]+[A-Z]\w*", code)}
    allowed = r"java/(lang|lang/invoke|io|nio|security|security/spec|text|util|util/zip)/(?!Base64)[A-Z]\w*"
    assert "java/util/zip/ZipInputStream" in used
    assert [name for name in used if not re.fullmatch(allowed, name)] == []
