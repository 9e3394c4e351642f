"""Planes that part one organ's features from everything else that is known, and where to put them."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from sonoedge_export.wrong_input.cloud import Cloud
from sonoedge_export.wrong_input.pretrained import Pretrained

SHRINKAGE = 0.1
OWN_SHARE = 0.25  # of the organ's copies; a cloud that is likeliest for this many is taken to show the same organ
FOLDS = 5
# The shares of held-out copies that a plane rejects. They overlap, so all the planes together reject about 1%.
NON_SCAN_TAIL, SCAN_TAIL = 0.008, 0.004
MARGIN = 3.0  # standard errors of the mean score
# No plane comes nearer than this share of the way to its cloud: a new hospital varies more than held-out images.
NEAREST = 0.45


@dataclass(frozen=True)
class Planes:
    weight: Tensor  # [plane, feature]
    bias: Tensor

    def __call__(self, features: Tensor) -> Tensor:
        """[row, plane] scores."""
        return features.double() @ self.weight.T + self.bias


def fit_planes(pretrained: Pretrained, learnt: Tensor | None, held_out: Tensor) -> Planes:
    """Features are [image, copy, feature]. A score above 0 on any plane is wrong."""
    own = (held_out if learnt is None else learnt).flatten(0, 1)
    others = _other_clouds(pretrained, own)
    planes = _between(own, others)
    scores = _cross_fit(held_out, others) if learnt is None else planes(held_out.flatten(0, 1))
    return Planes(planes.weight, planes.bias - _thresholds(scores, len(held_out)))


def _other_clouds(pretrained: Pretrained, own: Tensor) -> list[Cloud]:
    """Non-scans first. One that holds this organ is left out: a plane against it could only tell hospitals apart."""
    scans = [*pretrained.organs.values(), pretrained.made_up_scans]
    gaussians = (torch.distributions.MultivariateNormal(cloud.mean, cloud.shrunk(SHRINKAGE)) for cloud in scans)
    likeliest = torch.stack([gaussian.log_prob(own.double()) for gaussian in gaussians]).argmax(0)
    organs = [cloud for index, cloud in enumerate(scans[:-1]) if (likeliest == index).double().mean() < OWN_SHARE]
    return [pretrained.non_scans, pretrained.made_up_scans, *organs]


def _between(own: Tensor, others: list[Cloud]) -> Planes:
    """Fisher's discriminants, scaled to give 0 at the organ's mean and 1 at the other cloud's."""
    cloud, weights = Cloud.around(own), []
    for other in others:
        gap = other.mean - cloud.mean
        direction = torch.linalg.solve((other.shrunk(SHRINKAGE) + cloud.shrunk(SHRINKAGE)) / 2, gap)
        weights.append(direction / (direction @ gap))
    weight = torch.stack(weights)
    return Planes(weight, -weight @ cloud.mean)


def _cross_fit(features: Tensor, others: list[Cloud]) -> Tensor:
    """Score each fold by planes that have not seen it."""
    folds = [fold.flatten(0, 1) for fold in features.tensor_split(min(FOLDS, len(features)))]
    rests = (torch.cat(folds[:out] + folds[out + 1 :]) for out in range(len(folds)))
    return torch.cat([_between(rest, others)(fold) for rest, fold in zip(rests, folds, strict=True)])


def _thresholds(scores: Tensor, images: int) -> Tensor:
    """The fewer the images, the less of their tail has been seen, so the wider the margin."""
    tails = [NON_SCAN_TAIL] + [SCAN_TAIL] * (scores.shape[1] - 1)
    edges = torch.stack([plane.quantile(1 - tail) for plane, tail in zip(scores.T, tails, strict=True)])
    return (edges + MARGIN * scores.std(0) / math.sqrt(images)).clamp(min=NEAREST)
