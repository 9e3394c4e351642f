"""However a network ends, it gives its owner's probabilities or is refused."""

import pytest
import torch
from timm.layers import StdConv2d
from torch import nn

from sonoedge_export.errors import RecipeError
from sonoedge_export.networks.graphs import ExportedNetwork, OnnxNetwork
from sonoedge_export.networks.member import MemberNetwork

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")
IMAGES = torch.rand(2, 3, 4, 4, generator=torch.Generator().manual_seed(0))


class Ending(nn.Module):
    """Its logits lie between 0 and 1, so that their values cannot tell them from probabilities."""

    def __init__(self, step, outputs=1):
        super().__init__()
        self.layer, self.step = nn.Linear(48, outputs), step
        self.layer.weight.data[:] = torch.linspace(0.01, 0.02, outputs)[:, None]
        self.layer.bias.data[:] = 0.1

    def forward(self, images):
        return self.step(self.layer(images.flatten(1)))


def given(network):
    return MemberNetwork(network, [IMAGES], 2).logits([IMAGES])[:, 0].softmax(1)[:, 1].tolist()


SINGLE = {
    "logit": lambda logit: logit,
    "logit with a temperature": lambda logit: logit.clone() * logit.new_zeros(1).requires_grad_().exp(),
    "sigmoid": torch.sigmoid,
    "by hand": lambda logit: 1 / (1 + torch.exp(-logit)),
    "from its log": lambda logit: nn.functional.logsigmoid(logit).exp(),
    "of the other class": lambda logit: 1 - (-logit).sigmoid(),
    "copied": lambda logit: logit.sigmoid().clone(),
    "cleaned": lambda logit: logit.sigmoid().nan_to_num(),
    "a logit again": lambda logit: logit.sigmoid().logit(),
    "picked": lambda logit: logit.sigmoid()[:, [0]],
    "the greater of two": lambda logit: torch.maximum(logit.sigmoid(), (logit - 1).sigmoid()),
    "after the call": lambda logit: ((logit > 0).long(), logit),
}


@pytest.mark.parametrize("name", SINGLE)
def test_a_single_output_gives_its_probability(name):
    assert given(Ending(SINGLE[name])) == pytest.approx(Ending(torch.sigmoid)(IMAGES)[:, 0].tolist(), abs=1e-5)


@pytest.mark.parametrize(
    ("step", "outputs", "cause"),
    [
        (torch.no_grad()(torch.sigmoid), 1, "no gradient"),
        (lambda logits: logits.sigmoid().detach(), 2, "no gradient"),
        (lambda logits: 1 / (1 + torch.exp(-logits)), 2, "multi-label"),
        (nn.functional.logsigmoid, 1, "changes its probability"),
        (lambda logits: logits.log_softmax(1)[:, 1], 2, "changes its probability"),
        (lambda logit: logit.sigmoid().sqrt(), 1, "changes its probability"),
        (lambda logits: 100 * logits.softmax(1), 2, "from 0 to 1"),
        (lambda logits: {"aux": -logits, "out": logits}, 2, "aux, out"),
    ],
)
def test_an_ending_that_would_be_misread_is_refused(step, outputs, cause):
    with pytest.raises(RecipeError, match=cause):
        given(Ending(step, outputs))


def test_a_saved_graph_ships_the_output_named_logits(tmp_path):
    network = Ending(lambda logits: {"aux": -logits, "logits": logits}, 2).eval()
    torch.export.save(torch.export.export(network, (IMAGES[:1],)), tmp_path / "a.pt2")
    torch.onnx.export(network, (IMAGES[:1],), tmp_path / "a.onnx", output_names=["aux", "logits"])
    wanted = network(IMAGES)["logits"].softmax(1)[:, 1].tolist()
    for graph in (ExportedNetwork(tmp_path / "a.pt2"), OnnxNetwork(tmp_path / "a.onnx", (3, 4, 4)).keep(None)):
        assert given(graph) == pytest.approx(wanted, abs=1e-5)


def test_a_saved_graphs_sigmoids_are_multi_label_even_where_they_add_up_to_one(tmp_path):
    network = Ending(lambda logits: (logits * torch.tensor([99, -99])).sigmoid(), 2).eval()
    torch.onnx.export(network, (IMAGES[:1],), tmp_path / "a.onnx", dynamo=False)
    with pytest.raises(RecipeError, match="multi-label"):
        given(OnnxNetwork(tmp_path / "a.onnx", (3, 4, 4)))
    both = Ending(lambda logit: torch.cat([1 - logit.sigmoid(), logit.sigmoid()], 1))
    assert given(both) == pytest.approx(given(Ending(torch.sigmoid)), abs=1e-5)


def test_batch_normalisation_that_eval_cannot_reach_is_refused(tmp_path):
    norm = nn.BatchNorm2d(3)
    torch.export.save(torch.export.export(nn.Sequential(norm, Ending(abs)), (IMAGES[:1],)), tmp_path / "a.pt2")
    borrowing = Ending(lambda logit: logit + norm(IMAGES).mean())
    for network in (ExportedNetwork(tmp_path / "a.pt2"), borrowing):
        with pytest.raises(RecipeError, match="training mode"):
            given(network)
    assert not norm.running_mean.any()
    given(nn.Sequential(StdConv2d(3, 3, 1), Ending(abs)))
