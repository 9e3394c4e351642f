"""Training an organ locator on the masks of the training patients."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from sonoedge_export.console import say, track
from sonoedge_export.data.cases import Case, in_split
from sonoedge_export.errors import CasesError
from sonoedge_export.locators.examples import vary, with_marks
from sonoedge_export.locators.network import STRIDE, Segmenter
from sonoedge_export.locators.plan import locator_plan
from sonoedge_export.locators.scans import read_outlined, with_masks
from sonoedge_export.networks.checkpoint import save_weights
from sonoedge_export.networks.normalise import to_levels
from sonoedge_export.recipe import LocatorSection, Recipe
from sonoedge_export.training.classifier import patient_weights
from sonoedge_export.training.loop import best_device, fit, half_precision

BATCH = 12
STEPS_PER_MASK, MOST_STEPS = 16, 2400
LEAST_MASKS = 20  # for a locator that the recipe did not ask for
DETAIL = 1.5  # scans are varied at this many times the locator's size, then shrunk as on the device


def default_locators(recipe: Recipe, cases: Sequence[Case]) -> dict[str, LocatorSection]:
    """For each box view that has enough masks to learn from, unless the recipe says what it wants."""
    masks = Counter(case.view for case in in_split(cases, "train") if case.mask)
    undecided = (name for name, view in recipe.views.items() if view.region == "box" and view.locator is None)
    return {name: LocatorSection() for name in undecided if masks[name] >= LEAST_MASKS}


def locators_to_train(recipe: Recipe, cases: Sequence[Case]) -> dict[str, LocatorSection]:
    """A checkpoint is kept only where there are no masks, as it may have learnt from today's held-out patients."""
    wanted = default_locators(recipe, cases)
    for view, settings in recipe.locators.items():
        if not settings.checkpoint or with_masks(in_split(cases, "train"), view):
            _teaching_cases(view, cases, recipe)
            wanted[view] = settings
    return wanted


def _teaching_cases(view: str, cases: Sequence[Case], recipe: Recipe) -> list[Case]:
    if teaching := with_masks(in_split(cases, "train"), view):
        return teaching
    raise CasesError(
        f"The {view} locator learns from the masks of the train split, and {recipe.data.cases} has none there. "
        f"Add them, or set locator = false under [views.{view}]."
    )


def train_locator(view: str, settings: LocatorSection, cases: Sequence[Case], recipe: Recipe, folder: Path) -> Path:
    """Returns its checkpoint. That is named after the data and the settings, so only this very run is resumed."""
    teaching = _teaching_cases(view, cases, recipe)
    height, width = (round(side * DETAIL) for side in settings.size)
    scans = np.stack([read_outlined(case, height, width) for case in track(teaching, "Reading masks")])
    steps, training = settings.steps or min(STEPS_PER_MASK * len(scans), MOST_STEPS), recipe.training
    run = repr((steps, BATCH, settings.learning_rate, settings.pretrained, training.seed, training.mirror, scans.shape))
    checkpoint = folder / f"locator-{hashlib.sha256(run.encode() + scans.tobytes()).hexdigest()[:12]}.safetensors"
    name, progress = f"The {view} locator", checkpoint.with_suffix(".progress")
    if checkpoint.exists():
        say(f"{name}: already trained")
        return checkpoint

    say(f"{name} learns from {len(scans)} masks. To do without it, set locator = false under [views.{view}].")
    torch.manual_seed(training.seed)
    network, device = Segmenter(settings.pretrained), best_device()
    weights = patient_weights(teaching)

    def losses(first_step: int) -> Iterator[Tensor]:
        for step in count(first_step):
            random = np.random.default_rng([training.seed, step])
            batch = np.stack([with_marks(random, scans[row]) for row in weights.multinomial(BATCH, replacement=True)])
            varied = vary(to_levels(torch.from_numpy(batch).to(device)), training.mirror)
            levels, masks = functional.interpolate(varied, settings.size, mode="bilinear", antialias=True).chunk(2, 1)
            with half_precision(device):
                features = network.features(levels)
            yield _loss(network.head(features.float()), functional.avg_pool2d(masks, STRIDE))

    fit(network, losses, locator_plan(name, steps, settings.learning_rate, training.seed), progress)
    save_weights(network, checkpoint)
    progress.unlink()
    return checkpoint


def _loss(logits: Tensor, masks: Tensor) -> Tensor:
    """Dice is taken image by image, so that a small organ counts as much as a large one."""
    shares = logits.sigmoid()
    dice = (2 * (shares * masks).sum((1, 2, 3)) + 1) / ((shares + masks).sum((1, 2, 3)) + 1)
    loss: Tensor = 2 * functional.binary_cross_entropy_with_logits(logits, masks) + 1 - dice.mean()
    return loss
