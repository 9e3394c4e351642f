"""Train the wrong-input check's descriptor, and write the weights that the toolchain ships."""

from collections.abc import Sequence
from pathlib import Path

import click
import numpy as np
import timm
import torch
from crops import FRAMED, FRAMINGS, SIDE, make_crops
from torch import Tensor, nn
from torch.nn import functional

from sonoedge.arrays import Pixels
from sonoedge_export.console import track
from sonoedge_export.networks.normalise import to_levels
from sonoedge_export.simulate.patterns import pick
from sonoedge_export.wrong_input.cloud import Gaussian
from sonoedge_export.wrong_input.descriptor import FEATURES, LAYERS, Descriptor, Thumbnail
from sonoedge_export.wrong_input.framing import Framing, reframe
from sonoedge_export.wrong_input.pretrained import FILE, Pretrained
from sonoedge_export.wrong_input.vary import vary

TEACHER, TEACHER_SIDE, COMPONENTS, TAUGHT_EACH = "vit_small_patch14_dinov2.lvd142m", 84, 48, 900
TEACHER_WEIGHT, FRAMING_WEIGHT, USABLE_WEIGHT = 1.0, 0.5, 1.5
MUON_RATE, ADAM_RATE, WARM_UP, COOL_DOWN = 4e-3, 3e-3, 50, 4000
CLOUD_COPIES = 3000

NON_SCAN, MADE_UP, GALLBLADDER = "non-scan", "made up", "gallbladder"
INFANTS = ("atresia", "no atresia")
# For each source of crops: its kind, and how many of them are in a batch.
SOURCES = {
    "atresia": (GALLBLADDER, 22),
    "no atresia": (GALLBLADDER, 30),
    "phantom": (GALLBLADDER, 2),
    "drawn gallbladder": (GALLBLADDER, 11),
    "cyst": ("cyst", 10),
    "lesion": ("lesion", 5),
    "liver mass": ("liver mass", 5),
    "carotid": ("carotid", 1),
    "fetal head": ("fetus", 1),
    "fetus": ("fetus", 2),
    "vessel": ("vessel", 4),
    "kidney": ("kidney", 1),
    "plain": ("plain", 2),
    "liver": ("liver", 4),
    "breast": ("breast", 2),
    "lung": ("lung", 1),
    "pool": ("pool", 7),
    "slanted": (MADE_UP, 3),
    "chambers": (MADE_UP, 3),
    "sector": (MADE_UP, 1),
    "drawn tissue": (MADE_UP, 1),
    "photo": (NON_SCAN, 4),
    "clutter": (NON_SCAN, 1),
    "desktop": (NON_SCAN, 1),
    "pattern": (NON_SCAN, 4),
}
KINDS = tuple(dict.fromkeys(kind for kind, _ in SOURCES.values()))
# A gallbladder has a class for each framing, and those come first. Every other kind has one.
CLASSES = len(Framing) + len(KINDS) - 1
INFANT_FRAMINGS = (*[Framing.RIGHT] * 9, *[Framing.TIGHT, Framing.TURNED] * 4, *[Framing.LOOSE] * 3)
UNKNOWN = -100  # cross-entropy skips this label


@torch.no_grad()
def teach(crops: dict[str, Pixels]) -> dict[str, Tensor]:
    """DINOv2's view of each source's first scans. Learning it keeps the descriptor useful for organs it never saw."""
    scans = {name: crops[name][:TAUGHT_EACH] for name, (kind, _) in SOURCES.items() if kind != NON_SCAN}
    teacher = timm.create_model(TEACHER, pretrained=True, img_size=TEACHER_SIDE).eval().bfloat16()
    thumbnail, features = Thumbnail(SIDE, SIDE), []
    for batch in track(torch.from_numpy(np.concatenate(list(scans.values()))).split(64), "Running DINOv2"):
        large = functional.interpolate(thumbnail(batch[:, None] / 255), TEACHER_SIDE, mode="bicubic")
        features.append(teacher((0.8 * large).expand(-1, 3, -1, -1).bfloat16()).float())
    centred = torch.cat(features) - torch.cat(features).mean(0)
    directions, strengths, _ = torch.linalg.svd(centred, full_matrices=False)
    # Half whitened, so that the few strongest components do not take all of the student's attention.
    targets = directions[:, :COMPONENTS] * strengths[:COMPONENTS].sqrt()
    return dict(zip(scans, (targets / targets.std()).split([len(rows) for rows in scans.values()]), strict=True))


def draw(random: np.random.Generator, crops: dict[str, Pixels], name: str) -> tuple[Pixels, Framing, int]:
    """A varied copy from this source, its framing, and its row."""
    row = int(random.integers(len(crops[name])))
    crop, framing = crops[name][row], Framing.RIGHT
    if name in FRAMED:
        framing = FRAMINGS[row % len(FRAMINGS)]
    if name in INFANTS:
        framing = pick(random, INFANT_FRAMINGS)
        crop = reframe(random, crop, framing, crops[pick(random, ["plain", "plain", "liver", "breast"])])
    elif name in FRAMED and random.random() < 0.6:
        crop = crop[:, :: pick(random, (-1, 1))]
    else:  # so that a seam does not mark an infant
        crop = reframe(random, crop, Framing.RIGHT, crops["plain"])
    return vary(random, crop), framing, row


def train(crops: dict[str, Pixels], targets: dict[str, Tensor], steps: int) -> Descriptor:
    """From a varied copy, name the crop's class and framing, and give the teacher's view of the original."""
    random = np.random.default_rng(0)
    torch.manual_seed(0)
    thumbnail, descriptor = Thumbnail(SIDE, SIDE), Descriptor().to(memory_format=torch.channels_last)
    last = LAYERS[-1][0]
    classify, describe = nn.Linear(last, CLASSES), nn.Linear(FEATURES, len(Framing) + COMPONENTS)
    weights = [*descriptor.parameters(), *classify.parameters(), *describe.parameters()]
    # Muon learns in far fewer steps than Adam. It takes only matrices, so it is given views of the kernels.
    kernels = [weight for weight in weights[1:] if weight.ndim == 4]
    matrices = [_as_matrix(kernel.detach()) for kernel in kernels]
    optimisers = (
        torch.optim.Muon(
            matrices, MUON_RATE, weight_decay=0.1, momentum=0.9, ns_steps=4, adjust_lr_fn="match_rms_adamw"
        ),
        torch.optim.AdamW([weights[0], *(weight for weight in weights if weight.ndim < 4)], ADAM_RATE, fused=True),
    )
    schedules = [
        torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: _rate(step, steps)) for optimiser in optimisers
    ]
    names = [name for name, (_, count) in SOURCES.items() for _ in range(count)]
    class_weights = torch.tensor([USABLE_WEIGHT] + [1.0] * (CLASSES - 1))
    for _ in track(range(steps), "Training"):
        copies, framings, rows = zip(*(draw(random, crops, name) for name in names), strict=True)
        images = thumbnail(to_levels(torch.from_numpy(np.stack(copies)[..., None])))
        with torch.autocast("cpu", torch.bfloat16):
            features = descriptor(images.to(memory_format=torch.channels_last)).float()
        classes, known_framings = _labels(names, framings)
        logits = classify(functional.dropout(features[:, -last:], 0.1))
        framing_logits, views = describe(features).split([len(Framing), COMPONENTS], 1)
        taught = [
            index
            for index, name in enumerate(names)
            if rows[index] < len(targets.get(name, ())) and (name not in INFANTS or framings[index] is Framing.RIGHT)
        ]
        wanted = torch.stack([targets[names[index]][rows[index]] for index in taught])
        loss = functional.cross_entropy(logits, classes, class_weights, label_smoothing=0.02)
        loss += FRAMING_WEIGHT * functional.cross_entropy(framing_logits, known_framings, label_smoothing=0.02)
        loss += TEACHER_WEIGHT * functional.mse_loss(views[taught], wanted)
        for weight, gradient in zip(weights, torch.autograd.grad(loss, weights), strict=True):
            weight.grad = gradient
        for matrix, kernel in zip(matrices, kernels, strict=True):
            matrix.grad = None if kernel.grad is None else _as_matrix(kernel.grad)
        for optimiser, schedule in zip(optimisers, schedules, strict=True):
            optimiser.step()
            schedule.step()
    return descriptor.eval()


def _rate(step: int, steps: int) -> float:
    return min((step + 1) / WARM_UP, 1, (steps - step) / COOL_DOWN)


def _as_matrix(kernel: Tensor) -> Tensor:
    return kernel.permute(0, 2, 3, 1).flatten(1)


def _labels(names: Sequence[str], framings: Sequence[Framing]) -> tuple[Tensor, Tensor]:
    classes, known = [], []
    for name, framing in zip(names, framings, strict=True):
        kind = KINDS.index(SOURCES[name][0])
        classes.append(kind + len(Framing) - 1 if kind else int(framing))
        known.append(int(framing) if name in INFANTS + FRAMED else UNKNOWN)
    return torch.tensor(classes), torch.tensor(known)


def locate_kinds(descriptor: Descriptor, crops: dict[str, Pixels]) -> Pretrained:
    random = np.random.default_rng(0)

    def cloud(kind: str) -> Gaussian:
        names = [name for name, (of, count) in SOURCES.items() if of == kind for _ in range(count)]
        copies: list[Pixels] = []
        while len(copies) < CLOUD_COPIES:
            copy, framing, _ = draw(random, crops, pick(random, names))
            if framing is Framing.RIGHT:
                copies.append(copy)
        return Gaussian.around(descriptor.describe(np.stack(copies)[..., None]))

    clouds = {kind: cloud(kind) for kind in KINDS}
    return Pretrained(descriptor, clouds.pop(NON_SCAN), clouds.pop(MADE_UP), clouds)


@click.command()
@click.argument("data", type=Path)
@click.argument("photos", type=Path)
@click.option("--steps", default=12000)
@click.option("--output", type=Path, default=FILE)
def main(data: Path, photos: Path, steps: int, output: Path) -> None:
    """DATA holds the data sets that the README lists. PHOTOS is scikit-image's skimage/data folder."""
    crops = make_crops(data, photos)
    locate_kinds(train(crops, teach(crops), steps), crops).write(output)


if __name__ == "__main__":
    main()
