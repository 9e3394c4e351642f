"""A host that has no files gets the same results."""

import array
import hashlib
import io
import mmap
import os

import numpy as np
import pytest
from PIL import Image, ImageOps, features

import sonoedge
from sonoedge import EMBEDDED, SAMPLE, BundleError, InputError

BOX = (686, 480, 476, 354)


def gist(result):
    assert result.probabilities
    return result.outcome, result.probabilities, [(image.source, image.box) for image in result.images]


def just_written(data):
    (file := io.BytesIO()).write(data)
    return file


def mapped(data):
    (memory := mmap.mmap(-1, len(data))).write(data)
    return memory


def piped(data):
    reading, writing = os.pipe()
    with os.fdopen(writing, "wb") as file:
        file.write(data)
    return os.fdopen(reading, "rb")


@pytest.mark.parametrize("form", [bytes, bytearray, memoryview])
def test_a_bundle_loads_from_bytes(model, form):
    assert sonoedge.load(form(EMBEDDED.read_bytes())).provenance == model.provenance


def test_a_pinned_bundle_loads_only_if_it_is_that_file(bundle):
    sha256 = hashlib.sha256(EMBEDDED.read_bytes()).hexdigest()
    for typed in (sha256, f" {sha256.upper()}\r\n", f"{sha256}  model.sono\n"):
        assert sonoedge.Bundle.read(EMBEDDED, sha256=typed).sha256 == sha256
    for typed in ("", sha256[:12], f"{sha256}0", bytes.fromhex(sha256), False):
        with pytest.raises(BundleError, match="64 hexadecimal digits"):
            sonoedge.load(sha256=typed)
    with pytest.raises(BundleError, match=f"not {sha256}"):
        sonoedge.load(bundle.trimmed("tflite").to_bytes(), sha256=sha256)


def test_a_trimmed_bundle_is_a_third_of_the_size_and_decides_alike(bundle, region):
    trimmed = bundle.trimmed("tflite")
    small, whole = sonoedge.load(trimmed.to_bytes()), sonoedge.load(path=EMBEDDED, backend="tflite")
    assert len(trimmed.to_bytes()) < 0.4 * EMBEDDED.stat().st_size
    assert small.provenance.sha256 == trimmed.sha256 != whole.provenance.sha256
    assert gist(small.predict(region, "full")) == gist(whole.predict(region, "full"))


@pytest.mark.parametrize(
    "form",
    [
        *(bytearray, memoryview, io.BytesIO, just_written, mapped, piped),
        *(lambda data: array.array("B", data), lambda data: np.frombuffer(data, np.uint8)),
    ],
)
def test_any_buffer_or_binary_file_reads_as_its_bytes(model, region, form):
    region.save(file := io.BytesIO(), "JPEG")
    data = file.getvalue()
    assert gist(model.predict(form(data), "full")) == gist(model.predict(data, "full"))
    assert gist(model.predict(sonoedge.Clip([form(data)]), "full")) == gist(
        model.predict(sonoedge.Clip([data]), "full")
    )


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "BMP", "WEBP"])
def test_a_buffer_that_is_used_again_never_gives_the_last_patients_result(model, region, kind):
    if kind == "WEBP" and not features.check("webp"):
        pytest.skip("this Pillow has no WebP")
    region.save(file := io.BytesIO(), kind)
    first = gist(model.predict(file, "full"))
    ImageOps.mirror(region).save(file, kind)
    with pytest.raises(InputError, match="two pictures"):
        model.predict(file, "full")
    file.seek(0)
    file.truncate()
    ImageOps.mirror(region).save(file, kind)
    assert gist(model.predict(file, "full")) != first


def test_a_scan_outlives_the_file_that_it_was_found_in():
    with SAMPLE.open("rb") as file:
        scan = sonoedge.find_scan(file)
    assert scan.image.tobytes() == sonoedge.find_scan(SAMPLE).image.tobytes()


def test_a_text_or_closed_file_is_named(model):
    with SAMPLE.open(encoding="utf-8") as text, pytest.raises(InputError, match='mode "rb"'):
        model.predict(text, "full")
    with pytest.raises(InputError, match="closed file"):
        model.predict(text, "full")


def test_rgba_pixels_read_as_rgb(model, region):
    rgb, rgba = np.array(region.convert("RGB")), np.array(region.convert("RGBA"))
    wanted = gist(model.predict(rgb, "full"))
    assert gist(model.predict(rgba, "full")) == gist(model.predict(memoryview(rgba), "full")) == wanted
    argb, padded = np.roll(rgba, 1, 2), rgba * np.uint8([1, 1, 1, 0])
    for other in (argb, padded):
        with pytest.raises(InputError, match="may not be alpha"):
            model.predict(other, "full")
    rgba[:200, :, 3] = 0  # as around a fan
    assert not np.asarray(model.predict(rgba, (0, 150, 150, 100)).images[0].crop)[:50].any()


@pytest.mark.parametrize("rotation", [90, 180, 270, -90])
def test_a_rotation_turns_a_photo_upright_before_its_box(model, rotation):
    upright = np.asarray(Image.open(SAMPLE))
    sideways = np.rot90(upright, rotation // 90)  # anticlockwise
    assert gist(model.predict(sideways, BOX, rotation=rotation)) == gist(model.predict(upright, BOX))


def test_a_rotation_turns_each_frame_of_a_clip(model, region):
    turned = model.predict(sonoedge.Clip([np.rot90(np.asarray(region))] * 2), "full", rotation=90)
    assert gist(turned) == gist(model.predict(sonoedge.Clip([region] * 2), "full"))


@pytest.mark.parametrize("rotation", [1, 45, "90", None, True, float("nan"), [90]])
def test_any_other_rotation_is_refused(model, region, rotation):
    with pytest.raises(InputError, match="0, 90, 180 or 270"):
        model.predict(region, "full", rotation=rotation)


def test_a_stored_crop_takes_no_rotation(model, region):
    with pytest.raises(InputError, match="upright already"):
        model.predict(sonoedge.StoredCrop(region), rotation=90)
