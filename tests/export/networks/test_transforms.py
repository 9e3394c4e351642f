import cv2
import numpy as np
import pytest
import torch
from PIL import Image, ImageOps
from torchvision import transforms as T

from sonoedge_export.errors import RecipeError
from sonoedge_export.networks.transforms import work_out

MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
# Square and grey, as many sets of scans are: they alone cannot tell a crop from a stretch, or RGB from BGR.
CROPS = [Image.fromarray(np.random.default_rng(side).integers(60, 200, (side, side), np.uint8)) for side in (50, 90)]


def pillow(*steps):
    return T.Compose([*steps, T.ToTensor(), T.Normalize(MEAN, STD)])


def opencv(interpolation, order=1):
    return lambda image: (
        cv2.resize(np.array(image), (40, 32), interpolation=interpolation).transpose(2, 0, 1)[::order].copy()
    )


@pytest.mark.parametrize(
    ("transform", "wanted"),
    [
        (pillow(T.Resize((32, 40))), {"size": (32, 40), "interpolation": "bilinear", "mean": pytest.approx(MEAN)}),
        (pillow(T.Resize(37, 3), T.CenterCrop(32)), {"resize": "crop", "short_side": 37, "interpolation": "bicubic"}),
        (pillow(T.Resize((36, 36)), T.CenterCrop(32)), {"resize": "stretch_crop", "short_side": 36}),
        (pillow(T.Grayscale(3), T.Resize((32, 32))), {"grey": True, "std": pytest.approx(STD)}),
        (T.Compose([T.Grayscale(), T.Resize((32, 32)), T.ToTensor()]), {"mean": [0], "std": [1]}),
        (T.Compose([T.ToTensor(), T.Resize((32, 32))]), {"interpolation": "bilinear"}),
        (T.Compose([T.ToTensor(), T.Resize((32, 32), antialias=False)]), {"interpolation": "opencv_linear"}),
        (opencv(cv2.INTER_LINEAR, -1), {"interpolation": "opencv_linear", "bgr": True}),
        (opencv(cv2.INTER_AREA), {"interpolation": "opencv_area", "bgr": False}),
        (opencv(cv2.INTER_CUBIC), {"interpolation": "opencv_cubic", "std": pytest.approx([1 / 255] * 3, rel=1e-5)}),
    ],
)
def test_a_transform_is_worked_out(transform, wanted):
    view = work_out(transform, CROPS, {})
    assert {name: getattr(view, name) for name in wanted} == wanted


@pytest.mark.parametrize(
    ("transform", "cause"),
    [
        (pillow(lambda image: ImageOps.pad(image, (32, 32))), "differs from it"),
        (pillow(T.Resize((32, 32)), ImageOps.mirror), "differs from it"),
        (pillow(T.Resize((32, 32)), ImageOps.invert), "invert"),
        (pillow(), "one size"),
        (lambda image: torch.zeros(2, 32, 32), "channels, height, width"),
        (lambda image: image.nothing, "AttributeError"),
    ],
)
def test_a_transform_that_a_device_cannot_repeat_is_refused(transform, cause):
    with pytest.raises(RecipeError, match=cause):
        work_out(transform, CROPS, {})


def test_a_grey_array_needs_no_channel_axis():
    view = work_out(lambda image: np.asarray(image.convert("L").resize((32, 24))) / 255, CROPS, {})
    assert view.summary == "32x24, stretch, bicubic, grey, mean 0, std 1"
