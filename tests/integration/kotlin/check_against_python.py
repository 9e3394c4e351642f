"""On random frames, boxes and values, the Kotlin library answers as the Python SDK does."""

import base64
import textwrap
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import sonoedge
from sonoedge import clinical
from sonoedge.cli.vectors.resizes import cut
from sonoedge.inputs.raw import PIXEL_FORMATS, from_buffer
from sonoedge.manifest import View
from sonoedge.manifest.inputs import INTERPOLATIONS, RESIZES
from sonoedge.regions.organ import OrganLocator

PHANTOM, ORGAN = Path(__file__).parents[2] / "sdk/stored/phantom.png", (107, 113, 397, 267)


@pytest.fixture
def compare(kotlin, same):
    def check(python, model, images, values=None):
        """Returns the reason codes, or else the label."""
        views = {view: [each for each in images if each["view"] == view] for view in python.manifest.views}
        frames, boxes = ({view: [each[key] for each in views[view]] for view in views} for key in ("pixels", "box"))
        try:
            wanted = python.predict(frames, boxes, values, "export")
        except sonoedge.InputError:
            with pytest.raises(sonoedge.InputError):
                kotlin.predict(model, images, values)
            return {"refused"}
        answer = kotlin.predict(model, images, values)
        same(answer["result"], wanted.to_dict())
        for image, crop, diagonal in zip(wanted.images, answer["crops"], answer["diagonals"], strict=True):
            assert (base64.b64decode(crop) == image.crop.tobytes()) is True
            assert (diagonal is None) == (image.heatmap is None)
            if diagonal:
                check_heatmap(image, np.array(diagonal))
        return {reason.code for reason in wanted.reasons} or {wanted.label}

    return check


def check_heatmap(image, diagonal):
    """A pixel whose centre is exactly on the edge of what the model saw may fall on either side."""
    columns = np.arange(image.crop.width)
    rows = columns * image.crop.height // image.crop.width
    centres = (np.stack([columns, rows] * 2, 1) + 0.5) / (2 * image.crop.size)
    clear = (abs(centres - image.covered) > 1e-9).all(1)
    assert diagonal[clear] == pytest.approx(image.heatmap[rows, columns][clear], abs=1e-4)


def speckle(random, level):
    shape = (*random.integers(20, 180, 2), random.choice([1, 3]))
    return np.clip(random.normal(level, random.choice([1, 30, 30, 30, 70]), shape), 0, 255).astype(np.uint8)


def random_image(random, view, level):
    pixels = speckle(random, level + random.normal(0, 25))
    size = np.array(pixels.shape[1::-1])
    box = np.concatenate([random.uniform(-0.15, 0.35, 2) * size, random.uniform(0.3, 1.2, 2) * size])
    return {"view": view, "pixels": pixels, "box": box.astype(int).tolist()}


@pytest.mark.parametrize("name", ["mixed members", "two views", "three classes", "no positive"])
def test_random_exams(name, bundles, kotlin, compare):
    python, random, seen = sonoedge.load(bundles[name], threads=1), np.random.default_rng(0), set()
    for _ in range(100):
        level, counts = random.uniform(30, 190), random.choice([1, 1, 1, 2, 3, 5], len(python.manifest.views))
        views = [view for view, count in zip(python.manifest.views, counts, strict=True) for _ in range(count)]
        images = [random_image(random, view, level) for view in random.permutation(views).tolist()]
        values = {"ggt": random.uniform(-50, 900), "sex": ["male", "Female", "male", None][random.integers(4)]}
        seen |= compare(python, kotlin.shared(bundles[name]), images, values if python.manifest.clinical else None)
    assert {python.manifest.classes[0], python.manifest.classes[-1], "high_uncertainty", "blank", "too_small"} <= seen


@pytest.mark.parametrize("backend", ["onnx", "tflite"])
def test_the_embedded_model(backend, kotlin, compare):
    """With "tflite", the library goes through its LiteRT adapter."""
    python, random, seen = sonoedge.load(backend=backend, threads=1), np.random.default_rng(0), set()
    phantom, photo = np.asarray(Image.open(PHANTOM).convert("L")), np.asarray(Image.open(sonoedge.SAMPLE))
    model = kotlin.shared(sonoedge.EMBEDDED, backend)
    for turn in range(16):
        pixels, box = (photo, (686, 480, 476, 354)) if turn % 4 == 3 else (phantom, ORGAN)
        boxes = (box + random.normal(0, 5 * turn, (1 + turn % 2, 4))).astype(int).tolist()
        seen |= compare(python, model, [{"view": "gallbladder", "pixels": pixels, "box": box} for box in boxes])
    for pixels in (photo, phantom, phantom[::-1]):
        seen |= compare(python, model, [{"view": "gallbladder", "pixels": pixels, "box": (0, 0, *pixels.shape[1::-1])}])
    assert {"ba", "whole_screen"} < seen


def test_the_manuals_example(kotlin):
    root, phantom = Path(__file__).parents[3], np.asarray(Image.open(PHANTOM).convert("L"))
    block = (root / "docs/kotlin.md").read_text().split("```kotlin\n")[1].split("```")[0]
    assert textwrap.indent(block, "    ") in (root / "sdk/kotlin/src/test/kotlin/Example.kt").read_text()
    python = sonoedge.load(backend="tflite", threads=1)
    result = python.predict(phantom, ORGAN, source="export")
    said = [reason.advice for reason in result.reasons] or [python.manifest.text.findings[result.label]]
    assert kotlin.call("example", path=str(sonoedge.EMBEDDED), frame=kotlin.frame(phantom)) == [*said, result.advice]


def test_frames_of_a_clip_have_their_own_vote(bundles, kotlin, same):
    python, random = sonoedge.load(bundles["mixed members"], threads=1), np.random.default_rng(1)
    frames = [np.clip(random.normal(level, 20, (60, 60)), 0, 255).astype(np.uint8) for level in (60, 70, 170)]
    wanted = python.predict([sonoedge.StoredCrop(Image.fromarray(each), frame=at) for at, each in enumerate(frames)])
    images = [
        {"pixels": each, "box": (0, 0, 60, 60), "clip_frame": at, "name": "the crop"} for at, each in enumerate(frames)
    ]
    same(kotlin.predict(kotlin.shared(bundles["mixed members"]), images)["result"], wanted.to_dict())
    assert wanted.vote == "ba"


@settings(max_examples=300, deadline=None, derandomize=True)
@given(
    sides=st.tuples(*[st.integers(1, 70)] * 4),
    rule=st.sampled_from(RESIZES),
    interpolation=st.sampled_from(INTERPOLATIONS),
    channels=st.sampled_from([1, 3]),
    margin=st.sampled_from([0, 0.05, 0.1, 0.25, 0.5]),
    seed=st.integers(0, 2**32),
)
def test_any_resize(sides, rule, interpolation, channels, margin, seed, jvm):
    random = np.random.default_rng(seed)
    view = View(*sides[:2], channels, rule, max(sides[:2]) + seed % 7, margin=margin, interpolation=interpolation)
    size = (2 * view.width, 2 * view.height) if seed % 5 == 0 else sides[2:]  # OpenCV rounds halving differently
    pixels = random.integers(0, 256, (size[1] + 20, size[0] + 20, 1 + 2 * (seed % 2)), np.uint8)
    box = (*random.integers(0, 20, 2).tolist(), *size)
    wanted = cut(view, pixels, box)
    answer = jvm.call("resize", settings=asdict(view), frame=jvm.frame(pixels), box=box)
    assert (tuple(answer["cropped"]), base64.b64decode(answer["tensor"])) == (wanted.box, wanted.tensor.tobytes())


@pytest.mark.parametrize("pixel_format", PIXEL_FORMATS)
def test_each_pixel_format_with_padded_rows(pixel_format, kotlin):
    stride = 5 * PIXEL_FORMATS[pixel_format][2] + 3
    data = np.random.default_rng(0).bytes(4 * stride - 3)
    frame = {"bytes": data, "width": 5, "height": 4, "format": pixel_format, "stride": stride}
    colours = np.array(kotlin.call("colours", frame=frame), ">i4").view(np.uint8).reshape(4, 5, 4)
    assert np.roll(colours, -1, 2).tobytes() == from_buffer(data, 5, 4, pixel_format, stride).convert("RGBA").tobytes()
    for change in ({"bytes": data[:-1]}, {"bytes": data + bytes(4)}, {"stride": 4}, {"width": 0}, {"height": 2**30}):
        with pytest.raises(sonoedge.InputError, match="The frame"):
            kotlin.call("colours", frame=frame | change)


GGT = [
    420,
    1,
    5000,
    0.99,
    5001,
    "420,5",
    " 42.5 ",
    "\uff14\uff12",
    "1,200",
    "1e3",
    "5d",
    "0x10",
    "inf",
    "",
    "NaN",
    None,
]


@pytest.mark.parametrize("name", ["two views", "three classes"])
def test_values_as_people_type_them(name, bundles, kotlin, same):
    manifest, model = sonoedge.Bundle.read(bundles[name]).manifest, kotlin.shared(bundles[name])
    typed = [{"ggt": ggt, "sex": "male"} for ggt in GGT] + [{" GGT": 9, "Sex": sex} for sex in ("MALE ", "m", 1, "")]
    for values in [*typed, {}, {"ggt": 9, "GGT": 9, "sex": "male"}, {"ggt": 9, "sex": "male", "age": 3}]:
        try:
            wanted = clinical.encode(values, manifest.clinical, manifest.clinical_optional).vector.tolist()
        except sonoedge.InputError:
            with pytest.raises(sonoedge.InputError):
                kotlin.call("clinical", model=model, values=values)
        else:
            same(kotlin.call("clinical", model=model, values=values), wanted, values)


def test_the_organ_is_found_in_the_same_place(with_locator, kotlin):
    python, random = (
        OrganLocator.of(sonoedge.Bundle.read(with_locator), "gallbladder", "onnx", 1),
        np.random.default_rng(0),
    )
    model, found = kotlin.shared(with_locator), []
    for _ in range(40):
        coarse = random.integers(random.integers(0, 50), 90, (7, 6, 3), np.uint8)
        scan = Image.fromarray(coarse).resize(random.integers(30, 300, 2).tolist())
        found.append(kotlin.call("find_organ", model=model, frame=kotlin.frame(np.asarray(scan)), view="gallbladder"))
        assert found[-1] == (list(wanted.box) if (wanted := python.find(scan)) else None)
    assert 0 < found.count(None) < len(found)
    with pytest.raises(sonoedge.InputError, match="cannot find the box for the cord"):
        kotlin.call("find_organ", model=model, frame=kotlin.frame(coarse), view="cord")
