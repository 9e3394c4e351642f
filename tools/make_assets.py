"""Regenerate the SDK's small assets: the demo's photo and the saturation probe."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

from sonoedge import SAMPLE
from sonoedge.backends.self_test import SATURATION_PROBE
from sonoedge.manifest.tensors import IMAGE
from sonoedge.screen.geometry import Bounds
from sonoedge_export.simulate.annotations import annotate
from sonoedge_export.simulate.phantom import make_phantom
from sonoedge_export.simulate.photo import Conditions, Photo, photograph
from sonoedge_export.simulate.vendor import Screen

CHANNELS = 16
SEED = 8
PHANTOM = 667  # picked because the embedded model gives it a clear answer
SCAN, ORGAN = (800, 600), (127, 134, 510, 349)


def saturation_probe() -> bytes:
    """One INT8 convolution that takes the mean of its inputs, with every weight at the maximum."""
    one, zero = np.array(1, np.float32), np.array(0, np.uint8)
    constants = {
        "input_scale": one,
        "input_zero": zero,
        "weights": np.full((CHANNELS, CHANNELS, 1, 1), 127, np.int8),
        "weight_scale": np.array(1 / (127 * CHANNELS), np.float32),
        "weight_zero": np.array(0, np.int8),
        "output_scale": one,
        "output_zero": zero,
    }
    image, mean = (
        helper.make_tensor_value_info(name, TensorProto.UINT8, [1, CHANNELS, 2, 2]) for name in (IMAGE, "mean")
    )
    node = helper.make_node("QLinearConv", [IMAGE, *constants], ["mean"])
    stored = [numpy_helper.from_array(np.asarray(array), name) for name, array in constants.items()]
    graph = helper.make_graph([node], "saturation probe", [image], [mean], stored)
    saved: bytes = helper.make_model(
        graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)]
    ).SerializeToString()
    return saved


def sample_photo() -> Photo:
    random = np.random.default_rng(SEED)
    whole, organ = make_phantom(PHANTOM, shrunken=True, height=600)
    x, y, width, height = ORGAN
    # Zoomed in, as a scanner would be on so small a gallbladder.
    scale = np.divide(organ[2:], (width, height))
    start = organ[:2] - scale * (x, y)
    phantom = whole.resize(SCAN, Image.Resampling.BICUBIC, (*start, *(start + scale * SCAN)))
    canvas, left, top = Image.new("RGB", (1120, 840)), 160, 130
    canvas.paste(phantom, (left, top))

    def bounds(x: int, y: int, width: int, height: int) -> Bounds:
        return x / canvas.width, y / canvas.height, (x + width) / canvas.width, (y + height) / canvas.height

    pixels, area = np.array(canvas), bounds(left, top, *phantom.size)
    annotate(random, pixels, area)
    screen = Screen(pixels, area, organ=bounds(left + x, top + y, width, height))
    return photograph(random, screen, (1600, 1200), Conditions(fill=0.72, tilt=22, veil=75, moire=0.03))


if __name__ == "__main__":
    SATURATION_PROBE.write_bytes(saturation_probe())
    photo = sample_photo()
    Image.fromarray(photo.pixels).save(SAMPLE, quality=85)
    print(f"SAMPLE_BOX = {tuple(round(number) for number in photo.box)}")
    print(
        f"Display: {photo.corners().round().tolist()}\nScan area: {photo.corners(photo.screen.area).round().tolist()}"
    )
