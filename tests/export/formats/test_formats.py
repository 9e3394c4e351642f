import numpy as np
import pytest
import timm
import torch
from torch import nn

from sonoedge.backends import BACKENDS
from sonoedge.decision import softmax
from sonoedge.manifest import View
from sonoedge_export import formats
from sonoedge_export.compress.layers import trace
from sonoedge_export.compress.quantize import Quantization
from sonoedge_export.compress.rounding import round_weights
from sonoedge_export.errors import RecipeError
from sonoedge_export.networks.build import build_network
from sonoedge_export.networks.ensemble import Ensemble
from sonoedge_export.networks.normalise import to_levels
from sonoedge_export.packaging.known_answers import known_images
from sonoedge_export.recipe import Architecture, NetworkIO, Recipe

RECIPE = Recipe.model_validate(
    {
        "name": "colour",
        "classes": ["a", "b"],
        "network": {"timm": "unused", "enlarge": [64, 80]},
        "views": {"organ": {"size": [48, 40], "mean": [0.4, 0.5, 0.6], "std": [0.2, 0.25, 0.3]}},
        "data": {"cases": "unused"},
    }
)
IMAGES = (known_images(View(48, 40, 3)) * [1, 0.8, 0.6]).astype(np.uint8)


class Assorted(nn.Module):
    """What other people's networks hold: gates, branches, depthwise layers, a flattened map, a softmax."""

    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 8, 3, 2), nn.ReLU6(), nn.MaxPool2d(3, 2, ceil_mode=True))
        self.left = nn.Sequential(nn.Conv2d(8, 8, 3, padding=1, groups=8), nn.Hardswish())
        self.middle, self.right = nn.Conv2d(8, 8, 1), nn.Conv2d(8, 8, 3, padding=1)
        self.gate = timm.layers.SEModule(16, rd_channels=4)
        self.last = nn.Conv2d(16, 8, 3, 4)
        self.head = nn.Sequential(nn.Flatten(), nn.Linear(160, 16), nn.ReLU(), nn.Dropout(), nn.Linear(16, 2))

    def forward(self, images):
        stem = self.stem(images)
        joined = torch.cat([self.middle(self.left(stem)), 3 * self.right(stem)], 1)
        return self.head(self.last(self.gate(joined))).mul(8).softmax(1)


class Unusual(nn.Module):
    """Steps that timm's networks lack, such as the usual hand-written squeeze and excitation."""

    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 4, 3, 4), nn.InstanceNorm2d(4, affine=True), nn.PReLU(4), nn.Mish())
        self.excite, self.head = nn.Linear(4, 4), nn.Linear(3, 2)
        for weights in self.stem.parameters():
            nn.init.normal_(weights)

    def forward(self, images):
        maps = self.stem(images.flip(3))
        maps = maps * self.excite(maps.mean((2, 3))).sigmoid().view(-1, 4, 1, 1).expand_as(maps)
        return self.head(nn.functional.normalize(maps.abs().mean((2, 3)))[:, [3, 0, 2]])


class Constant(nn.Module):
    def __init__(self, logits, ending):
        super().__init__()
        self.linear, self.ending = nn.Linear(3, len(logits)), ending
        self.linear.weight.data.zero_()
        self.linear.bias.data = torch.tensor(logits)

    def forward(self, images):
        return self.ending(self.linear(images.mean((2, 3))))


class Wrapped(nn.Module):
    def __init__(self, forward):
        super().__init__()
        self.inner, self.how = resnet(), forward

    def forward(self, images):
        return self.how(self.inner, images)


def ensemble_of(*networks):
    ensemble = Ensemble(networks, RECIPE, RECIPE.network).requires_grad_(False)
    ensemble.fit_heatmaps(IMAGES)
    return ensemble


def contiguous(images):
    return to_levels(torch.from_numpy(images)).contiguous()


def resnet():
    return build_network(
        Architecture(timm="resnet18", blocks=[1, 1], options={"zero_init_last": False}), NetworkIO([3], 2)
    )


def run_saved(ensemble, name, precision):
    image = torch.from_numpy(IMAGES[:1]).float()
    graph = trace(ensemble, image)
    saved = formats.convert(name, Quantization(graph, IMAGES).build() if precision == "int8" else graph, precision)
    runner = formats.start(name, saved)
    outputs = [runner(image[None]) for image in IMAGES]
    return saved, *(np.concatenate([each[name] for each in outputs]) for name in ("logits", "heatmap"))


@pytest.mark.parametrize("name", BACKENDS)
@pytest.mark.parametrize(("precision", "tolerance", "width"), [("fp32", 1e-4, 4), ("fp16", 0.01, 2), ("int8", 0.05, 1)])
def test_a_saved_file_gives_pytorchs_numbers_at_its_precisions_size(name, precision, tolerance, width):
    torch.manual_seed(0)
    ensemble = ensemble_of(resnet(), resnet())
    saved, logits, heatmaps = run_saved(ensemble, name, precision)
    for given, wanted in ((logits, ensemble.score(IMAGES)), (heatmaps, ensemble.outputs(IMAGES)["heatmap"])):
        assert np.abs(given - wanted).max() < 2 * tolerance * np.abs(wanted).max()
    assert len(saved) == pytest.approx(width * sum(map(torch.numel, ensemble.parameters())), rel=0.2)
    assert b"site-packages" not in saved
    assert b"/sonoedge_export" not in saved


@pytest.mark.parametrize("name", BACKENDS)
def test_assorted_layers_survive_int8(name):
    torch.manual_seed(0)
    ensemble = ensemble_of(Assorted())
    wanted = ensemble.members[0].network(*ensemble.normalise([to_levels(torch.from_numpy(IMAGES))])).numpy()
    assert softmax(run_saved(ensemble, name, "int8")[1][:, 0]) == pytest.approx(wanted, abs=0.01)


def test_core_ml_is_checked_through_unusual_layers():
    torch.manual_seed(0)
    ensemble = ensemble_of(Unusual())
    assert run_saved(ensemble, "coreml", "fp32")[1] == pytest.approx(ensemble.score(IMAGES), abs=1e-5)


@pytest.mark.parametrize("name", BACKENDS)
def test_every_ending_gives_the_same_probability(name):
    ensemble = ensemble_of(
        Constant([2.0, 0.0], nn.Identity()),
        Constant([2.0, 0.0], nn.Softmax(1)),
        Constant([2.0, 0.0], nn.LogSoftmax(1)),
        Constant([-2.0], nn.Identity()),
        Constant([-2.0], lambda logit: logit.sigmoid().squeeze(1)),
        Constant([2.0, 0.0], lambda logits: logits.softmax(1)[:, 1]),
        Constant([-2.0], lambda logit: (logit.sigmoid() + logit.sigmoid()) / 2),
    )
    assert softmax(run_saved(ensemble, name, "fp32")[1])[..., 0] == pytest.approx(0.881, abs=5e-4)


@pytest.mark.parametrize("build", [resnet, Assorted, lambda: timm.create_model("mobilenetv3_small_050", num_classes=2)])
def test_folding_and_equalising_change_no_output(build):
    torch.manual_seed(0)
    image = torch.from_numpy(IMAGES[:1]).float()
    graph = trace(ensemble_of(build()), image)
    for given, wanted in zip(Quantization(graph, IMAGES).folded(image).values(), graph(image).values(), strict=True):
        assert (given - wanted).abs().max() < 1e-4 * wanted.abs().max()


def test_equalising_saves_a_network_with_an_outsized_channel(monkeypatch):
    torch.manual_seed(0)
    network = resnet()
    network.layer2[0].bn1.weight.data[:2] *= 200
    network.layer2[0].conv2.weight.data[:, :2] /= 200
    image = torch.from_numpy(IMAGES[:1]).float()
    graph = trace(ensemble_of(network), image)

    def error():
        return (Quantization(graph, IMAGES).build()(image)["heatmap"] - graph(image)["heatmap"]).norm()

    equalised = error()
    monkeypatch.setattr("sonoedge_export.compress.quantize.equalise", lambda *_: None)
    assert equalised < 0.3 * error()


def test_a_network_that_runs_twice_survives_int8():
    torch.manual_seed(0)
    network = Wrapped(lambda inner, images: inner(images) + inner(images.flip(3)))
    network.inner.bn1.running_var *= 0.25
    ensemble = ensemble_of(network)
    wanted = ensemble.score(IMAGES)
    assert np.abs(run_saved(ensemble, "onnx", "int8")[1] - wanted).max() < 0.1 * np.abs(wanted).max()


def test_a_network_that_flattens_with_view_survives_int8():
    def flattened(inner, images):
        maps = inner.forward_features(images)
        return maps.view(len(maps), 2, -1).mean(2)

    torch.manual_seed(0)
    ensemble = ensemble_of(Wrapped(flattened))
    wanted = flattened(ensemble.members[0].network.inner, *ensemble.normalise([contiguous(IMAGES)])).numpy()
    assert run_saved(ensemble, "onnx", "int8")[1][:, 0] == pytest.approx(wanted, rel=0.02)


def test_maps_of_an_image_and_its_mirror_in_one_batch_make_no_heatmap():
    network = Wrapped(lambda inner, images: sum(inner(torch.cat([images, images.flip(3)])).chunk(2)))
    assert ensemble_of(network).outputs(IMAGES)["heatmap"].shape == (3, 2, 1, 1)


def test_a_backbone_without_gradients_has_no_heatmap():
    network = Wrapped(lambda inner, images: inner.forward_head(torch.no_grad()(inner.forward_features)(images)))
    assert ensemble_of(network).outputs(IMAGES)["heatmap"].shape == (3, 2, 1, 1)


def test_a_network_that_branches_on_its_input_is_refused():
    ensemble = ensemble_of(Wrapped(lambda inner, images: inner(images / 255 if images.max() > 100 else images)))
    with pytest.raises(RecipeError, match="must not branch"):
        run_saved(ensemble, "onnx", "fp32")


def test_the_heatmap_is_autograds_grad_cam():
    network = resnet()
    ensemble = ensemble_of(network)
    images = IMAGES[:, ::-1].copy()
    features = network.forward_features(*ensemble.normalise([to_levels(torch.from_numpy(images))])).requires_grad_()
    (gradient,) = torch.autograd.grad(network.forward_head(features)[:, 1].sum(), features)
    wanted = (gradient.sum((2, 3), keepdim=True) * features).sum(1).detach().numpy()
    assert ensemble.outputs(images)["heatmap"][:, 1] == pytest.approx(wanted, abs=1e-4)


@pytest.mark.parametrize("groups", [1, 4])
def test_rounding_moves_a_layers_output_far_less_than_nearest_rounding(groups):
    torch.manual_seed(0)
    network = nn.Sequential(nn.Conv2d(128, 8, 3, padding=1, groups=groups), nn.Conv2d(8, 2, 1)).requires_grad_(False)
    *samples, unseen = (torch.rand(41, 1, 1, 12, 12) + 0.05 * torch.randn(41, 1, 128, 12, 12)).unbind()
    rounded = round_weights(trace(network, unseen), zip(samples))["0.weight"]
    weight = network[0].weight
    scale = weight.abs().amax((1, 2, 3), keepdim=True) / 127

    def error(weight, bias):
        return (nn.functional.conv2d(unseen, weight, bias, padding=1, groups=groups) - network[0](unseen)).norm()

    assert torch.allclose(rounded["0.weight"] / scale, (rounded["0.weight"] / scale).round(), atol=1e-3)
    assert error(rounded["0.weight"], rounded["0.bias"]) < 0.4 * error(
        (weight / scale).round() * scale, network[0].bias
    )


@pytest.mark.parametrize(("side", "stride", "folded"), [(5, 2, True), (7, 2, True), (3, 2, False), (7, 1, False)])
def test_folding_the_stem_changes_no_number(monkeypatch, side, stride, folded):
    def network():
        pool = nn.AdaptiveAvgPool2d(1), nn.Flatten()
        return nn.Sequential(
            nn.Conv2d(3, 8, side, stride, side // 2), nn.ReLU(), nn.Conv2d(8, 8, 3), *pool, nn.Linear(8, 2)
        )

    ensemble = ensemble_of(network(), network())
    saved, logits, _ = run_saved(ensemble, "onnx", "int8")
    monkeypatch.setattr("sonoedge_export.formats.onnx.fold_stems", lambda _: None)
    assert (b"SpaceToDepth" in saved) == folded
    assert np.array_equal(logits, run_saved(ensemble, "onnx", "int8")[1])
