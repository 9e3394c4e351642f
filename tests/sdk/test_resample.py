import numpy as np
import pytest
from PIL import Image

from sonoedge.manifest import View
from sonoedge.preprocess import to_tensor
from sonoedge.scoring.moves import move, move_view

cv2 = pytest.importorskip("cv2")  # the reference, which a phone lacks

FILTERS = {"linear": cv2.INTER_LINEAR, "area": cv2.INTER_AREA, "cubic": cv2.INTER_CUBIC, "nearest": cv2.INTER_NEAREST}


def noise(height, width):
    return np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)


@pytest.mark.parametrize("name", FILTERS)
@pytest.mark.parametrize("shape", [(211, 307), (80, 96), (120, 144), (40, 48), (17, 23), (25, 130)])
def test_opencvs_filters_give_opencvs_pixels(name, shape):
    pixels = noise(*shape)
    wanted = cv2.resize(pixels, (48, 40), interpolation=FILTERS[name]).astype(int)
    error = abs(to_tensor(Image.fromarray(pixels), View(40, 48, 3, interpolation=f"opencv_{name}")) - wanted)
    assert error.max() <= 1
    assert error.mean() < 0.3


@pytest.mark.parametrize(("resize", "scaled", "left"), [("crop", (60, 40), 14), ("stretch_crop", (40, 40), 4)])
def test_a_crop_is_the_middle_of_the_scaled_picture(resize, scaled, left):
    pixels = noise(100, 150)
    wanted = {"opencv_linear": cv2.resize(pixels, scaled), "bicubic": Image.fromarray(pixels).resize(scaled)}
    for interpolation, whole in wanted.items():
        given = to_tensor(Image.fromarray(pixels), View(32, 32, 3, resize, 40, interpolation=interpolation))
        assert abs(given - np.asarray(whole, int)[4:36, left : left + 32]).max() <= 1


def test_a_views_others_lie_below_it_and_move_by_themselves():
    image, other = Image.fromarray(noise(90, 70)), View(24, 40, 1, interpolation="opencv_area")
    view = View(32, 32, 3, others=[other])
    tensor = to_tensor(image, view)
    assert tensor.shape == view.shape == (56, 40, 3)
    assert (tensor[:32, :32] == to_tensor(image, View(32, 32, 3))).all()
    assert (tensor[32:] == to_tensor(image, other)).all()
    assert (move_view(tensor, view, 0.08, 0.08)[32:] == move(to_tensor(image, other), 0.08, 0.08)).all()
