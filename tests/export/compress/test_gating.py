"""Phone networks and transformers: their rewrites change no number, and their files are INT8 in more than name."""

from collections import Counter

import numpy as np
import onnx
import onnxruntime
import pytest
import timm
import torch
from ai_edge_litert.tools import flatbuffer_utils
from torch import nn

from sonoedge.backends import BACKENDS
from sonoedge.manifest.tensors import LOGITS
from sonoedge_export import formats
from sonoedge_export.compress.annotate import NO_EXEMPTIONS, Exemptions
from sonoedge_export.compress.layers import trace
from sonoedge_export.compress.quantize import Quantization
from sonoedge_export.compress.sensitivity import Sensitivity

PIXELS = np.random.default_rng(0).integers(0, 256, (32, 8, 8, 3), np.uint8)
SAMPLES, UNSEEN = PIXELS[:24], PIXELS[24:]
IMAGE = torch.from_numpy(PIXELS[:1]).float()


class Classifier(nn.Sequential):
    def forward(self, image):
        return {LOGITS: super().forward(image.permute(0, 3, 1, 2) / 64 - 2).reshape(1, 1, 2)}


def block(activation, gate):
    """An inverted residual block, in which a channel that matters is a hundredth of the others' size."""
    torch.manual_seed(0)
    network = Classifier(
        *(nn.Conv2d(3, 16, 1), activation(), nn.Conv2d(16, 16, 3, padding=1, groups=16), activation()),
        *(timm.layers.SEModule(16, rd_channels=4, gate_layer=gate), nn.Conv2d(16, 8, 1), nn.Conv2d(8, 2, 8)),
    ).requires_grad_(False)
    for tensor in (network[0].weight, network[0].bias):
        tensor[:4] /= 100
    network[2].weight[:4] *= 300
    return network


def logits(run):
    return np.concatenate([run(pixels[None])[LOGITS] for pixels in UNSEEN])


def in_pytorch(graph):
    return logits(lambda pixels: graph(torch.from_numpy(pixels).float()))


@pytest.fixture(scope="module", params=[(nn.Hardswish, "hard_sigmoid"), (nn.SiLU, "sigmoid")], ids=["hard", "smooth"])
def phone(request):
    network = block(*request.param)
    return in_pytorch(network), Quantization(trace(network, IMAGE), SAMPLES)


def test_the_rewrites_change_no_output(phone):
    wanted, quantization = phone
    assert in_pytorch(quantization.folded) == pytest.approx(wanted, abs=1e-5)


@pytest.mark.parametrize("name", BACKENDS)
def test_a_tiny_channel_survives_and_every_map_stays_in_int8(phone, name, tmp_path):
    wanted, quantization = phone
    saved = formats.convert(name, quantization.build(), "int8")
    assert np.abs(logits(formats.start(name, saved)) - wanted).mean() < 0.05 * wanted.std(0).mean()
    if name == "onnx":
        options = onnxruntime.SessionOptions()
        options.optimized_model_filepath = str(tmp_path / "optimised.onnx")
        onnxruntime.InferenceSession(saved, options)
        steps = Counter(step.op_type for step in onnx.load(tmp_path / "optimised.onnx").graph.node)
        assert [steps[f"QLinear{kind}"] for kind in ("Conv", "Mul", "GlobalAveragePool")] == [7, 3, 1]
    if name == "tflite":
        model = flatbuffer_utils.read_model_from_bytearray(bytearray(saved))
        tensors = [model.subgraphs[0].tensors[step.outputs[0]] for step in model.subgraphs[0].operators]
        assert {flatbuffer_utils.type_to_name(each.type) for each in tensors if np.prod(each.shape) == 1024} == {"INT8"}


def test_of_two_equally_harmful_layers_the_cheap_one_goes_to_float(phone):
    sensitivity = Sensitivity(phone[1])
    sensitivity.weight_harm.clear()
    sensitivity.activation_harm.clear()
    dear, cheap = (node for node, name in sensitivity.layers.items() if name in ("2.weight", "4.fc2.weight"))
    sensitivity.activation_harm |= {dear: 1.1, cheap: 1.0}
    assert sensitivity.exempt(0.6 * sensitivity.harm(NO_EXEMPTIONS)).computed_in_float == {"4.fc2.weight"}


def test_wider_ranges_save_images_that_are_harsher_than_the_samples():
    network = block(nn.ReLU, "sigmoid")
    faint = (SAMPLES // 2 + 64).astype(np.uint8)
    faint[:, 0, 0] = [[0, 0, 0], [255, 255, 255]] * 12  # so that the pixels themselves are not clipped
    narrow = Quantization(trace(network, IMAGE), faint)
    clipped, wide = (
        np.abs(in_pytorch(each.build()) - in_pytorch(network)).mean() for each in (narrow, narrow.widened(2))
    )
    assert wide < 0.5 * clipped


def test_a_transformer_that_computes_in_float_still_stores_a_byte_for_each_weight():
    torch.manual_seed(0)
    vit = timm.models.VisionTransformer(8, 4, num_classes=2, embed_dim=192, depth=1, num_heads=3)
    network = Classifier(vit).eval().requires_grad_(False)
    for tensor in network.parameters():
        tensor += 0.05 * torch.randn_like(tensor)
    quantization = Quantization(trace(network, IMAGE), SAMPLES[:4])
    assert in_pytorch(quantization.folded) == pytest.approx(in_pytorch(network), abs=1e-4)
    saved = formats.convert("tflite", quantization.build(Exemptions(frozenset(quantization.rounded))), "int8")
    assert len(saved) < 0.3 * 4 * sum(map(torch.numel, network.parameters()))


def test_a_channel_that_seldom_fired_is_not_clipped_when_it_does():
    torch.manual_seed(0)
    network = Classifier(nn.Conv2d(3, 8, 1), nn.ReLU(), nn.Conv2d(8, 8, 1), nn.Conv2d(8, 2, 8)).requires_grad_(False)
    network[0].weight[0], network[0].bias[0] = torch.tensor([0.3, -0.3, 0]).view(3, 1, 1), 0  # it answers to colour
    grey = SAMPLES[..., :1].repeat(3, 3)
    grey[0, 0, 0] = 130, 128, 128
    folded, images = Quantization(trace(network, IMAGE), grey).folded, torch.from_numpy(UNSEEN).float()
    weight, bias = (getattr(folded.get_submodule("0"), name) for name in ("weight", "bias"))
    peaks = nn.functional.conv2d(images.permute(0, 3, 1, 2) / 64 - 2, weight, bias).amax((0, 2, 3))
    assert peaks[0] < 2 * peaks[1:].max()
