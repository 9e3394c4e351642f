import numpy as np
import pytest
import torch
from torch import nn

from sonoedge.backends import BACKENDS
from sonoedge.manifest.tensors import LOGITS
from sonoedge_export import formats
from sonoedge_export.compress import ranges
from sonoedge_export.compress.annotate import NO_EXEMPTIONS
from sonoedge_export.compress.layers import trace, watch
from sonoedge_export.compress.quantize import Quantization
from sonoedge_export.compress.sensitivity import Sensitivity
from sonoedge_export.formats.packing import pack

PIXELS = np.random.default_rng(0).integers(0, 256, (40, 8, 8, 3), np.uint8)
SAMPLES, UNSEEN = PIXELS[:32], PIXELS[32:]
IMAGE = torch.from_numpy(PIXELS[:1]).float()


class Fragile(nn.Module):
    """An outsized channel between layers 2 and 4, behind an activation that equalising does not see through."""

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.layers = nn.Sequential(
            *(nn.Conv2d(3, 64, 3), nn.ReLU(), nn.Conv2d(64, 64, 3, groups=64), nn.LeakyReLU(0.0)),
            *(nn.Conv2d(64, 128, 1), nn.ReLU(), nn.Conv2d(128, 128, 3), nn.ReLU(), nn.Conv2d(128, 2, 2)),
        ).requires_grad_(False)
        self.layers[2].weight[0] *= 300
        self.layers[4].weight[:, 0] /= 300

    def forward(self, image):
        return {LOGITS: self.layers(image.permute(0, 3, 1, 2) / 64 - 2).reshape(1, 1, 2)}


@pytest.fixture(scope="module")
def quantization():
    return Quantization(trace(Fragile(), IMAGE), SAMPLES)


def logits(graph):
    return np.concatenate([graph(torch.from_numpy(pixels[None]).float())[LOGITS] for pixels in UNSEEN])


def test_only_the_layers_around_a_harmful_tensor_compute_in_float(quantization):
    sensitivity = Sensitivity(quantization)
    exemptions = sensitivity.exempt(0.05 * sensitivity.harm(NO_EXEMPTIONS))
    assert exemptions.computed_in_float == {"layers.2.weight", "layers.4.weight"}
    wanted = logits(Fragile())
    plain, repaired = (np.abs(logits(quantization.build(each)) - wanted).mean() for each in (NO_EXEMPTIONS, exemptions))
    assert repaired < 0.3 * plain


@pytest.mark.parametrize("name", BACKENDS)
def test_the_last_resort_computes_in_float_at_under_half_the_size(quantization, name):
    graph = quantization.build(Sensitivity(quantization).exempt(0))
    saved = formats.convert(name, graph, "int8")
    run = formats.start(name, saved)
    # Far closer than a runtime could come if it rounded any activation.
    assert np.concatenate([run(pixels[None])[LOGITS] for pixels in UNSEEN]) == pytest.approx(logits(graph), abs=2e-6)
    assert len(saved) < 0.5 * 4 * sum(map(torch.numel, Fragile().parameters()))


def test_a_range_drops_values_that_no_decision_rests_on():
    class Saturating(Fragile):
        def forward(self, image):
            features = self.layers[0](image.permute(0, 3, 1, 2) / 64 - 2).clamp(-0.1, 0.1)
            return {LOGITS: self.layers[2](features).mean((2, 3))[:, None, 1:3]}

    graph = trace(Saturating(), IMAGE)
    images = torch.from_numpy(SAMPLES).float().split(1)
    extremes = ranges.Extremes(graph)
    watch(graph, zip(images), extremes.see, "")
    *_, chosen = ranges.choose_ranges(extremes, list(zip(images))).values()
    observed = Saturating().layers[0](torch.cat(images).permute(0, 3, 1, 2) / 64 - 2)
    assert chosen.diff() < 0.85 * (observed.max() - observed.min())


def test_only_weights_on_a_grid_are_packed():
    random = np.random.default_rng(0)
    levels = np.vstack([np.full(16, 127), random.integers(-127, 128, (31, 16))])
    weights = (levels * random.uniform(0.1, 1, 16)).astype(np.float32)
    assert (pack(weights).axis, pack(weights.T).axis) == (1, 0)
    assert (pack(weights).levels == levels).all()
    assert pack(weights + random.normal(0, 0.1, weights.shape).astype(np.float32)) is None
