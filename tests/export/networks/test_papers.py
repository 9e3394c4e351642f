"""The papers' networks as modules and as saved graphs."""

import argparse
import math

import numpy as np
import pytest
import timm
import torch
from torch import nn
from torch.nn import functional

from sonoedge.backends import BACKENDS, run_each
from sonoedge_export import formats
from sonoedge_export.compress.layers import examples, find_layers, trace
from sonoedge_export.compress.quantize import Quantization
from sonoedge_export.errors import RecipeError
from sonoedge_export.networks.build import build_network
from sonoedge_export.networks.checkpoint import read_weights, save_weights
from sonoedge_export.networks.ensemble import Ensemble, load_ensemble
from sonoedge_export.networks.normalise import to_inputs
from sonoedge_export.networks.papers.capsule import margin_loss, route, squash
from sonoedge_export.packaging.known_answers import known_inputs
from sonoedge_export.recipe import Focal, Recipe
from sonoedge_export.training.member import focal_loss

GREY = {"size": [32, 32], "mean": [0.4], "std": [0.2]}
COLOUR = {"size": [24, 40], "mean": [0.4, 0.5, 0.6], "std": [0.2, 0.2, 0.2], "resize": "pad"}
VALUES = {"ggt": {"range": [0, 9], "mean": 3, "std": 2}, "sex": {"choices": {"female": 0, "male": 1}}}
RESNET = {"timm": "resnet18", "blocks": [1]}
DESIGNS = {
    "multimodal": {
        "network": {"design": "multimodal", **RESNET},
        "views": {"gallbladder": GREY, "elastography": COLOUR},
        "clinical": VALUES,
    },
    "htnet": {
        "network": {"design": "htnet", **RESNET, "image_only": True, "options": {"fusion": "concatenate", "hidden": 8}},
        "clinical": VALUES,
    },
    "capsule": {
        "network": {"design": "capsule", "options": {"routing": 3, "widths": [8, 8, 16], "strides": [2, 2, 2]}},
        "classes": list("abcdefghi"),
    },
}


def recipe_of(**settings):
    least = {"name": "test", "classes": ["a", "b"], "views": {"organ": GREY}, "data": {"cases": "unused"}}
    return Recipe.model_validate(least | settings)


def randomised(recipe, network=None):
    """Fresh gates and residual branches are zero, and would hide a fault."""
    torch.manual_seed(0)
    network = network or build_network(recipe.network, recipe.network_io(len(recipe.classes)))
    for weights in network.parameters():
        if not weights.any():
            nn.init.normal_(weights, std=0.3)
    ensemble, feeds = Ensemble([network], recipe, recipe.network), known_inputs(recipe.manifest_for(1))
    ensemble.requires_grad_(False).fit_heatmaps(*feeds)
    return ensemble, feeds


@pytest.fixture(scope="module", params=DESIGNS)
def quantized(request):
    ensemble, feeds = randomised(recipe_of(**DESIGNS[request.param]))
    return ensemble, feeds, Quantization(trace(ensemble, *examples(feeds)[0]), *feeds).build()


@pytest.mark.parametrize("name", BACKENDS)
def test_each_design_survives_int8_in_each_format(quantized, name):
    ensemble, feeds, graph = quantized
    outputs = list(run_each(formats.start(name, formats.convert(name, graph, "int8")), feeds))
    for output, wanted in ensemble.outputs(*feeds).items():
        given = np.concatenate([each[output] for each in outputs])
        assert np.abs(given - wanted).max() < 0.06 * np.abs(wanted).max(), output


def test_layers_that_read_clinical_values_stay_in_float():
    ensemble, feeds = randomised(recipe_of(**DESIGNS["multimodal"]))
    names = [layer.name for layer in find_layers(trace(ensemble, *examples(feeds)[0]))]
    assert (len(names), [name for name in names if "gates" in name]) == (6, [])


@pytest.mark.parametrize("view", [0, 1])
def test_each_views_heatmap_is_autograds_grad_cam(view):
    ensemble, feeds = randomised(recipe_of(**DESIGNS["multimodal"]))
    feeds = *feeds[:2], feeds[2] * -2  # the gates differ from those that the heatmap was fitted with
    network, maps = ensemble.members[0].network, []
    hook = (
        network.encoders[view].stages[-1].register_forward_hook(lambda *given: maps.append(given[2].requires_grad_()))
    )
    logits = network(*ensemble.normalise(to_inputs(list(map(torch.from_numpy, feeds)))))
    hook.remove()
    (gradient,) = torch.autograd.grad(logits[:, 1].sum(), maps)
    wanted = (gradient.sum((2, 3), keepdim=True) * maps[0]).sum(1).detach().numpy()
    assert ensemble.outputs(*feeds)[["heatmap", "heatmap2"][view]][:, 1] == pytest.approx(wanted, abs=1e-4)


def test_one_encoder_shared_by_two_views_gives_each_its_own_heatmap():
    class Shared(nn.Module):
        def __init__(self):
            super().__init__()
            self.encoder, self.head = nn.Conv2d(1, 4, 3, 2), nn.Linear(8, 2)

        def forward(self, first, second):
            return self.head(torch.cat([self.encoder(first).mean((2, 3)), self.encoder(second).mean((2, 3))], 1))

    recipe = recipe_of(network={"factory": "unused"}, views={"a": GREY, "b": GREY | {"size": [16, 16]}})
    ensemble, feeds = randomised(recipe, Shared())
    outputs = ensemble.outputs(*feeds)
    assert (outputs["heatmap"].shape[2:], outputs["heatmap2"].shape[2:]) == ((15, 15), (7, 7))


def test_an_encoder_under_two_names_can_be_saved(tmp_path):
    network = nn.ModuleDict(dict.fromkeys(["first", "second"], nn.Linear(2, 2)))
    save_weights(network, tmp_path / "fold.safetensors")
    assert read_weights(tmp_path / "fold.safetensors").keys() == network.state_dict().keys()


@pytest.mark.parametrize("size", [[49, 64], [112, 224]])
def test_capsules_take_other_image_sizes_and_read_their_far_corner(size):
    recipe = recipe_of(network={"design": "capsule"}, views={"organ": GREY | {"size": size}})
    images = torch.rand(1, 1, *size, requires_grad=True)
    build_network(recipe.network, recipe.network_io(2)).eval()(images)[0, 0].backward()
    assert images.grad[0, 0, -1, -1] != 0


def test_squash_keeps_the_direction_and_bounds_the_length():
    squashed = squash(torch.tensor([[3.0, 4.0], [0.0, 0.0]]))
    assert squashed.numpy() == pytest.approx(np.array([[0.6 * 25 / 26, 0.8 * 25 / 26], [0, 0]]), abs=1e-4)


def test_each_round_of_routing_favours_the_class_that_the_votes_agree_on():
    torch.manual_seed(0)
    votes = torch.stack([torch.full((6, 4), 0.2), 0.2 * torch.randn(6, 4)], 1)[None]
    agreed, scattered = torch.stack([route(votes, rounds)[0].norm(dim=1) for rounds in range(1, 6)]).T
    assert (agreed.diff() > 0).all()
    assert scattered[-1] < scattered[0]


@pytest.mark.parametrize("routing", [0, 6])
def test_routing_is_one_to_five_rounds(routing):
    recipe = recipe_of(network={"design": "capsule", "options": {"routing": routing}})
    with pytest.raises(RecipeError, match="1 to 5"):
        build_network(recipe.network, recipe.network_io(2))


def test_the_losses_follow_their_formulas():
    assert margin_loss(torch.tensor([[0.5, 0.3, 0.05]]), torch.tensor([0])) == pytest.approx(0.4**2 + 0.5 * 0.2**2)
    logits = torch.tensor([[0.2, 0.8]]).log()
    assert focal_loss(logits, torch.tensor([1]), Focal(alpha=0.3), 1) == pytest.approx(-0.3 * 0.2**2 * math.log(0.8))
    assert focal_loss(logits, torch.tensor([0]), Focal(alpha=0.3), 1) == pytest.approx(-0.7 * 0.8**2 * math.log(0.2))


def test_the_2021_authors_checkpoint_loads(tmp_path):
    """No extension, keys under `features.`, and a NumPy scalar beside them."""
    theirs = nn.ModuleDict({"features": timm.create_model("legacy_seresnet18", num_classes=2)}).eval()
    torch.save({"net": theirs.state_dict(), "acc": np.float64(0.9), "epoch": 3}, tmp_path / "fold")
    view = {"size": [32, 32], "mean": [0.359, 0.361, 0.379], "std": [0.19, 0.19, 0.199]}
    recipe = recipe_of(network={"timm": "legacy_seresnet18", "checkpoints": [tmp_path / "fold"]}, views={"a": view})
    images = torch.randn(2, 3, 32, 32)
    assert torch.equal(load_ensemble(recipe).members[0].network(images), theirs["features"](images))


def test_the_htnet_authors_checkpoint_loads(tmp_path):
    """A ResNet's own keys, with the serology layers among them and the command's arguments beside them."""
    theirs = timm.create_model("resnet10t", num_classes=2).eval()
    layers = {"Ab_fc0": nn.Linear(2, 1024), "Ab_norm0": nn.GroupNorm(1, 1024), "Ab_fc1": nn.Linear(1024, 512)}
    nn.init.normal_(layers["Ab_norm0"].weight)
    theirs.antibody_net = nn.ModuleDict(layers)
    torch.save({"model": theirs.state_dict(), "optimizer": {}, "args": argparse.Namespace(lr=1)}, tmp_path / "a.pth")
    rename = {"": "image.", "fc.": "classifier.", "antibody_net.Ab_fc0": "serology.0"}
    rename |= {"antibody_net.Ab_norm0": "serology.1", "antibody_net.Ab_fc1": "serology.3"}
    network = {"design": "htnet", "timm": "resnet10t", "rename": rename, "checkpoints": [tmp_path / "a.pth"]}
    ours = load_ensemble(recipe_of(network=network, views={"a": COLOUR}, clinical=VALUES)).members[0].network

    images, values = torch.randn(2, 3, 24, 40), torch.randn(2, 2)
    serology = layers["Ab_fc1"](functional.relu(layers["Ab_norm0"](layers["Ab_fc0"](values))))
    wanted = theirs.fc(theirs.forward_features(images).mean((2, 3)) + serology)
    assert torch.allclose(ours(images, values), wanted, atol=1e-5)
