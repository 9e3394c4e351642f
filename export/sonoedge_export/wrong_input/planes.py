"""Planes that part one organ's features from everything else that is known, and where to put them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from sonoedge_export.wrong_input.framing import Framing
from sonoedge_export.wrong_input.pretrained import Pretrained

SHRINKAGE = 0.1
OWN_SHARE = 0.15  # of the organ's copies; a cloud that is likeliest for this many is taken to show the same organ
DRAWN_EACH = 500  # features drawn from each cloud
# Each class's weight in the fit. The clouds share theirs.
RIGHT_WEIGHT, MISFRAMED_WEIGHT, CLOUDS_WEIGHT = 0.35, 0.1, 0.35
PENALTY, ITERATIONS = 1.5e-2, 30
FOLDS = 3
# The shares of held-out copies that a plane rejects. They overlap, so all the planes together reject about 2%.
FRAMING_TAILS = {Framing.TIGHT: 0.012, Framing.LOOSE: 0.01, Framing.TURNED: 0.002}
NON_SCAN_TAIL, SCAN_TAIL = 0.003, 0.003
MARGIN = 3.0  # standard errors of the mean score
# In log odds. A plane that cannot tell stays below this, and a new hospital varies more than held-out images.
LEAST_THRESHOLD = 1.0

Copies = Mapping[Framing, Tensor]  # [image, copy, feature]


@dataclass(frozen=True)
class LinearScores:
    """The log odds of a wrong input against a usable one: first for each wrong framing, then for each cloud."""

    weight: Tensor  # [plane, feature]
    bias: Tensor

    def __call__(self, features: Tensor) -> Tensor:
        """[row, plane] scores."""
        return features @ self.weight.T + self.bias


def fit_planes(
    pretrained: Pretrained, learnt: Copies, held_out: Tensor | None, seed: int
) -> tuple[LinearScores, Tensor]:
    """Planes above which an input is wrong, and their scores for usable copies that they did not learn from.

    With no `held_out` copies, those scores come from folds of `learnt`.
    """
    others = _other_kinds(pretrained, learnt[Framing.RIGHT].flatten(0, 1), torch.Generator().manual_seed(seed))
    planes = _regress(learnt, others)
    scores = _cross_fit(learnt, others) if held_out is None else planes(held_out.flatten(0, 1))
    tails = (
        [FRAMING_TAILS[framing] for framing in learnt if framing] + [NON_SCAN_TAIL] + [SCAN_TAIL] * (len(others) - 1)
    )
    thresholds = _thresholds(scores, tails, len(learnt[Framing.RIGHT] if held_out is None else held_out))
    return LinearScores(planes.weight, planes.bias - thresholds), scores - thresholds


def _other_kinds(pretrained: Pretrained, own: Tensor, generator: torch.Generator) -> list[Tensor]:
    """Non-scans first. A kind that is this organ is left out: a plane against it could only tell hospitals apart."""
    scans = [*pretrained.organs.values(), pretrained.made_up_scans]
    gaussians = (torch.distributions.MultivariateNormal(cloud.mean, cloud.shrunk(SHRINKAGE)) for cloud in scans)
    likeliest = torch.stack([gaussian.log_prob(own.double()) for gaussian in gaussians]).argmax(0)
    organs = [cloud for index, cloud in enumerate(scans[:-1]) if (likeliest == index).double().mean() < OWN_SHARE]
    return [cloud.draw(DRAWN_EACH, generator) for cloud in (pretrained.non_scans, pretrained.made_up_scans, *organs)]


@torch.enable_grad()
def _regress(own: Copies, others: list[Tensor]) -> LinearScores:
    """Multinomial logistic regression. `own` starts with the usable copies."""
    classes = [copies.flatten(0, 1) for copies in own.values()] + others
    shares = [MISFRAMED_WEIGHT if framing else RIGHT_WEIGHT for framing in own]
    shares += [CLOUDS_WEIGHT / len(others)] * len(others)
    counts = torch.tensor([len(rows) for rows in classes])
    features, labels = torch.cat(classes), torch.repeat_interleave(counts)
    importance = (torch.tensor(shares) / counts)[labels]
    mean, spread = features.mean(0), features.std(0) + 0.1 * features.std(0).mean()
    standard = (features - mean) / spread
    weight, bias = torch.zeros(len(classes), len(mean), requires_grad=True), torch.tensor(shares).log().requires_grad_()
    optimiser = torch.optim.LBFGS([weight, bias], max_iter=ITERATIONS, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimiser.zero_grad()
        errors = functional.cross_entropy(functional.linear(standard, weight, bias), labels, reduction="none")
        total = errors @ importance + PENALTY * weight.square().sum()
        total.backward()
        return total

    optimiser.step(loss)
    slopes = (weight[1:] - weight[0]).detach() / spread
    even = bias.detach() - torch.tensor(shares).log()  # as if every class were as likely
    return LinearScores(slopes, even[1:] - even[0] - slopes @ mean)


def _cross_fit(own: Copies, others: list[Tensor]) -> Tensor:
    """Score each fold's usable copies by planes that have not seen its images."""
    right, scores = own[Framing.RIGHT], []
    rows = torch.arange(len(right))
    for fold in rows.tensor_split(min(FOLDS, len(rows))):
        rest = {framing: copies[~torch.isin(rows, fold)] for framing, copies in own.items()}
        scores.append(_regress(rest, others)(right[fold].flatten(0, 1)))
    return torch.cat(scores)


def _thresholds(scores: Tensor, tails: list[float], images: int) -> Tensor:
    """The fewer the images, the less of their tail has been seen, so the wider the margin."""
    edges = torch.stack([plane.quantile(1 - tail) for plane, tail in zip(scores.T, tails, strict=True)])
    return (edges + MARGIN * scores.std(0) / math.sqrt(images)).clamp(min=LEAST_THRESHOLD)
