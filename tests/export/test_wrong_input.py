import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw, ImageFilter
from scipy import ndimage
from torch import nn

from sonoedge.manifest import View
from sonoedge.preprocess import crop, to_tensor
from sonoedge_export import formats
from sonoedge_export.compress.layers import trace
from sonoedge_export.compress.quantize import Quantization
from sonoedge_export.errors import CasesError
from sonoedge_export.networks.normalise import to_levels
from sonoedge_export.simulate.desktop import make_desktop
from sonoedge_export.simulate.patterns import clutter
from sonoedge_export.simulate.phantom import make_phantom
from sonoedge_export.simulate.tissue import make_tissue
from sonoedge_export.wrong_input import fit_check
from sonoedge_export.wrong_input.cloud import Gaussian
from sonoedge_export.wrong_input.descriptor import SIDE, Thumbnail

VIEW = View(60, 60, 1)
CAUSES = ["something else", "tight", "loose", "turned"]
Y, X = np.indices((120, 120))


def written(random):
    page = Image.new("L", (120, 120))
    ImageDraw.Draw(page).text(random.integers(10, size=2).tolist(), "Gain 54 dB\nMI 0.9 TIS 0.2\n12 MHz\n" * 3, 255)
    return np.asarray(page)


WRONG = {
    "blank": lambda random: np.full(X.shape, random.integers(256)),
    "white noise": lambda random: random.integers(256, size=X.shape),
    "coarse noise": lambda random: random.integers(256, size=(12, 12)),
    "speckle": lambda random: random.rayleigh(50, (60, 40)),
    "gradient": lambda random: 128 + (X - 60) * random.uniform(-1, 1) + (Y - 60) * random.uniform(-1, 1),
    "stripes": lambda random: 128 + 100 * np.sin((X + Y * random.uniform(-1, 1)) / random.uniform(2, 12)),
    "text": written,
    "desktop": lambda random: make_desktop(random, (320, 240)),
    "clutter": lambda random: clutter(random, (120, 120)),
}


def drawn(make, count=20):
    random = np.random.default_rng(7)
    return [Image.fromarray(make(random).clip(0, 255).astype(np.uint8)) for _ in range(count)]


def tensors(images, view=VIEW):
    return np.stack([to_tensor(image, view) for image in images])


def scores(check, pixels):
    return check(to_levels(torch.from_numpy(pixels))).numpy()


def rejected(check, images, view=VIEW):
    return (scores(check, tensors(images, view)) > 0).any(1).mean()


@pytest.fixture(scope="module")
def organs():
    return [crop(*make_phantom(seed, seed % 2 == 1, 150)) for seed in range(100)]


@pytest.fixture(scope="module")
def check(organs):
    return fit_check(tensors(organs[:40]), tensors(organs[40:60]))


@pytest.mark.parametrize("kind", WRONG)
def test_a_non_scan_is_rejected(check, kind):
    assert rejected(check, drawn(WRONG[kind])) == 1


def test_other_tissue_is_rejected(check):
    assert rejected(check, drawn(lambda random: make_tissue(random, (120, 120)), 60)) >= 0.9


@pytest.mark.parametrize(
    "change",
    [
        lambda image: image,
        lambda image: image.point(lambda level: 50 + 150 * (level / 255) ** 0.7),
        lambda image: image.filter(ImageFilter.GaussianBlur(image.width / 60)),
        lambda image: image.rotate(10, Image.Resampling.BILINEAR).crop((6, 6, image.width - 6, image.height - 6)),
        lambda image: image.transpose(Image.Transpose.FLIP_LEFT_RIGHT),
    ],
    ids=["unchanged", "veiled", "blurred", "turned and tighter", "mirrored"],
)
def test_new_images_of_the_organ_pass(check, organs, change):
    assert rejected(check, map(change, organs[60:])) <= 0.03


def reboxed(seed, size):
    scan, (x, y, width, height) = make_phantom(seed, seed % 2 == 1, 150)
    across, down = width * (size - 1) / 2, height * (size - 1) / 2
    sides = np.array([x - across, y - down, x + width + across, y + height + down])
    return scan.crop(sides.clip(0, scan.size * 2).tolist())


def named(check, images, cause):
    """The share of images that are refused for this cause."""
    found = scores(check, tensors(images))
    return ((found.max(1) > 0) & (found.argmax(1) == CAUSES.index(cause))).mean()


@pytest.mark.parametrize(("size", "cause"), [(1 / 3, "tight"), (1 / 2, "tight"), (2.2, "loose"), (3, "loose")])
def test_a_wrong_box_is_named(check, size, cause):
    assert named(check, [reboxed(seed, size) for seed in range(60, 100)], cause) >= 0.8


@pytest.mark.parametrize("size", [0.8, 1.3])
def test_a_box_that_is_nearly_right_passes(check, size):
    assert rejected(check, [reboxed(seed, size) for seed in range(60, 100)]) <= 0.05


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_a_turned_picture_is_named(check, organs, degrees):
    assert named(check, [image.rotate(degrees, expand=True) for image in organs[60:]], "turned") >= 0.9


def test_usable_pictures_score_about_minus_a_half(check, organs):
    assert scores(check, tensors(organs[60:])).mean(0) == pytest.approx([-0.5] * 4, abs=0.22)


def test_a_view_with_no_box_is_never_tight_or_loose(organs):
    whole = fit_check(tensors(organs[:20]), tensors(organs[40:60]), boxed=False)
    misboxed = [reboxed(seed, size) for seed in range(60, 70) for size in (1 / 3, 3)]
    assert np.all(scores(whole, tensors(misboxed + drawn(WRONG["clutter"])))[:, 1:3] == -0.5)
    assert named(whole, [image.rotate(90, expand=True) for image in organs[60:]], "turned") >= 0.9


def cyst(random):
    """Round, in even speckle, so that it has no way up."""
    reach = np.hypot(X - random.normal(60, 3), Y - random.normal(60, 3)) / random.uniform(36, 48)
    return ndimage.gaussian_filter(random.rayleigh(80, X.shape) * np.where(reach < 1, 0.1, 1), 1.2)


def test_a_cyst_is_wrong_for_a_gallbladder_and_right_for_its_own_bundle(check, organs):
    cysts = drawn(cyst, 100)
    assert named(check, cysts, "something else") >= 0.95
    own = fit_check(tensors(cysts[:40]), tensors(cysts[40:60]))
    assert rejected(own, cysts[60:]) <= 0.03
    assert rejected(own, [image.rotate(90) for image in cysts[60:]]) <= 0.03
    assert rejected(own, organs[60:]) >= 0.9


def test_the_right_organ_is_whichever_was_fitted(check, organs):
    upturned = [image.transpose(Image.Transpose.FLIP_TOP_BOTTOM).point(lambda level: 255 - level) for image in organs]
    other = fit_check(tensors(upturned[:40]), tensors(upturned[40:60]))
    assert rejected(other, upturned[60:]) <= 0.03
    assert rejected(other, organs[60:]) >= 0.9
    assert rejected(check, upturned[60:]) >= 0.9


def test_calibration_images_move_the_threshold_and_not_the_weights(check, organs):
    strangers = drawn(WRONG["clutter"])
    lenient = fit_check(tensors(organs[:40]), tensors(organs[40:50] + strangers[:10]))
    assert torch.allclose(lenient.kinds.weight, check.kinds.weight)
    assert rejected(lenient, strangers[:10]) <= 0.1


@pytest.mark.parametrize("view", [View(32, 32, 1), View(150, 224, 3)], ids=["small grey", "large colour"])
def test_calibration_images_alone_are_enough(organs, view):
    held_out = tensors(organs[:30], view)
    check = fit_check(held_out[:0], held_out)
    assert rejected(check, organs[60:], view) <= 0.03
    assert rejected(check, [image for make in WRONG.values() for image in drawn(make, 5)], view) == 1


def test_one_image_is_refused(organs):
    with pytest.raises(CasesError, match="1 calibration image"):
        fit_check(tensors(organs)[:0], tensors(organs[:1]))


def test_fitting_repeats_and_leaves_the_global_seed_alone(check, organs):
    state = torch.get_rng_state()
    again = fit_check(tensors(organs[:40]), tensors(organs[40:60]))
    assert np.array_equal(scores(again, tensors(organs)), scores(check, tensors(organs)))
    assert torch.equal(torch.get_rng_state(), state)


def test_a_thumbnail_shrinks_as_pillow_does():
    (noise,) = drawn(lambda random: random.integers(256, size=(200, 130, 3)), 1)
    expected = np.asarray(noise.convert("F").resize((SIDE, SIDE), Image.Resampling.BILINEAR))
    thumbnail = Thumbnail(200, 130)(to_levels(torch.tensor(np.asarray(noise))[None]))
    assert np.corrcoef(thumbnail.ravel(), expected.ravel())[0, 1] > 0.999


def test_a_packed_cloud_keeps_its_main_axes():
    random = np.random.default_rng(0)
    features = random.normal(size=(2000, 10)) @ random.normal(size=(10, 100)) + random.normal(3, 0.3, (2000, 100))
    cloud = Gaussian.around(torch.from_numpy(features))
    unpacked = Gaussian.unpack(cloud.pack())
    assert torch.allclose(unpacked.mean, cloud.mean)
    assert torch.allclose(unpacked.covariance, cloud.covariance, atol=0.1)


class Graph(nn.Module):
    def __init__(self, check):
        super().__init__()
        self.check = check

    def forward(self, image):
        return {"score": self.check(to_levels(image))}


@pytest.fixture(scope="module")
def graphs(organs):
    """INT8 measures its ranges on the right organ alone, as it does in an export."""
    view = View(70, 100, 3)
    right = tensors(organs, view)
    check = fit_check(right[:40], right[40:60])
    graph = trace(Graph(check), torch.from_numpy(right[:1]).float())
    wrong = tensors([image for make in WRONG.values() for image in drawn(make, 2)], view)
    return (
        check,
        {"fp16": graph, "int8": Quantization(graph, right[:40]).build()},
        np.concatenate([right[60:80], wrong]),
    )


@pytest.mark.parametrize(
    ("name", "precision"), [("onnx", "int8"), ("tflite", "int8"), ("coreml", "int8"), ("tflite", "fp16")]
)
def test_saved_files_decide_alike(graphs, name, precision):
    check, graph, images = graphs
    runner = formats.start(name, formats.convert(name, graph[precision], precision))
    saved = np.concatenate([runner(image[None])["score"] for image in images])
    assert np.array_equal(saved > 0, scores(check, images) > 0)
    assert np.abs(saved - scores(check, images)).mean() < 0.03
