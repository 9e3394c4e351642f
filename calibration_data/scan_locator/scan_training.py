"""Training the locator on a stream of simulated examples."""

import os
from collections.abc import Iterator
from itertools import count
from pathlib import Path

import cv2
import numpy as np
import torch
from scan_examples import make_example
from scan_network import ScanLocator
from torch import Tensor
from torch.nn import functional
from torch.utils.data import DataLoader, Dataset

from sonoedge.arrays import Floats, Pixels
from sonoedge.screen.locator import GRID, MAPS, SIDE
from sonoedge_export.locators.plan import locator_plan
from sonoedge_export.networks.normalise import to_levels
from sonoedge_export.simulate.library import Library
from sonoedge_export.training.augment import jitter, mirroring, reframe, uniform
from sonoedge_export.training.loop import best_device, fit, half_precision

LEARNING_RATE = 3e-3
# Simulating is slower than learning, so each batch is drawn from a pool that takes a few new examples each step.
BATCH, NEW_EXAMPLES, POOL = (128, 8, 100_000) if torch.cuda.is_available() else (24, 4, 16_000)
HEAD_START = 100  # steps' worth of examples
MASK_WEIGHTS = {"display": 3.0, "area": 2.0, "black": 0.3, "glare": 2.0, "photo": 0.5}
PLACE_WEIGHT, SLOPE_WEIGHT, BLUR_WEIGHT = 4.0, 8.0, 0.2
SLOPE_STEP = 8
MOST_CROPPED = 0.08  # from each side


def train_locator(network: ScanLocator, library: Library, steps: int, progress: Path, seed: int = 0) -> None:
    """Train in place. A stopped run resumes from `progress`."""
    device = best_device()

    def losses(first_step: int) -> Iterator[Tensor]:
        for batch in _batches(_Examples(library, (seed, first_step)), device):
            levels, targets, zoomed = _vary(*batch)
            with half_precision(device):
                features = network.features(levels)
            yield _loss(network.head(features.float()), targets, zoomed)

    fit(network, losses, locator_plan("Scan locator", steps, LEARNING_RATE, seed), progress)


class _Examples(Dataset[tuple[Pixels, Floats]]):
    def __init__(self, library: Library, seed: tuple[int, int]) -> None:
        self.library, self.seed = library, seed

    def __getitem__(self, number: int) -> tuple[Pixels, Floats]:
        cv2.setNumThreads(0)  # each worker has one core
        image, targets = make_example(np.random.default_rng([*self.seed, number]), self.library)
        return image.copy(), targets


def _batches(examples: _Examples, device: torch.device) -> Iterator[tuple[Tensor, Tensor]]:
    images = torch.empty(POOL, SIDE, SIDE, 3, dtype=torch.uint8, device=device)
    targets = torch.empty(POOL, len(MAPS), GRID, GRID, dtype=torch.float16, device=device)
    workers = max((os.cpu_count() or 1) - 1, 1)
    for step, new in enumerate(DataLoader(examples, NEW_EXAMPLES, sampler=count(), num_workers=workers)):
        first = step * NEW_EXAMPLES % POOL
        images[first : first + NEW_EXAMPLES], targets[first : first + NEW_EXAMPLES] = new
        if step >= HEAD_START:
            rows = torch.randint(min(step * NEW_EXAMPLES, POOL), [BATCH], device=device)
            yield to_levels(images[rows]), targets[rows].float()


def _vary(levels: Tensor, targets: Tensor) -> tuple[Tensor, Tensor, bool]:
    """Crop, mirror and recolour, since each example is drawn many times. Also says whether it zoomed."""
    zoomed, swapped = (torch.rand(2) < 0.5).tolist()
    left, top, right, bottom = uniform(levels, 0, MOST_CROPPED * zoomed, 4).chunk(4, 1)
    side = mirroring(levels)
    window = [(1 - left - right) * side, 0 * side, left - right, 0 * side, 1 - top - bottom, top - bottom]
    levels, targets = (reframe(each, window, "bilinear", "border") for each in (levels, targets))
    targets[:, MAPS.index("across")] = 0.5 + (targets[:, MAPS.index("across")] - 0.5) * side[:, 0]
    is_photo = targets[:, MAPS.index("photo"), None, :1, :1]
    gains = (jitter(levels, 0.25) + jitter(levels, 0.08, 3) * is_photo).exp()
    levels = ((levels.flip(1) if swapped else levels) * gains).clamp_(max=1)
    return levels.contiguous(memory_format=torch.channels_last), targets, zoomed


def _loss(maps: Tensor, targets: Tensor, zoomed: bool) -> Tensor:
    given, wanted = (dict(zip(MAPS, tensor.unbind(1), strict=True)) for tensor in (maps, targets))
    on_glass = wanted["display"] * wanted["photo"]
    weights = on_glass / (on_glass.mean((1, 2), keepdim=True) + 0.05)  # a far display counts as much as a near one
    # Resampling adds blur of its own, so zoomed examples have no true blur.
    loss = BLUR_WEIGHT * ((given["blur"] - wanted["blur"]).abs() * weights * (not zoomed)).mean()
    for name, weight in MASK_WEIGHTS.items():
        loss = loss + weight * functional.binary_cross_entropy_with_logits(given[name], wanted[name].clamp(0, 1))
    for name in ("across", "down"):
        error = given[name] - wanted[name]
        loss = loss + PLACE_WEIGHT / 2 * (error.abs() * weights).mean()
        # In a close-up the edges cannot be known, but the slant can.
        for axis in (1, 2):
            kept = GRID - SLOPE_STEP
            slope = error.narrow(axis, 0, kept) - error.narrow(axis, SLOPE_STEP, kept)
            both = weights.narrow(axis, 0, kept) * on_glass.narrow(axis, SLOPE_STEP, kept)
            loss = loss + SLOPE_WEIGHT / 4 * (slope.abs() * both).mean()
    return loss
