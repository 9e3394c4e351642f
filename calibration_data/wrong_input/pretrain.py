"""Train the wrong-input check's descriptor, and write the weights that the toolchain ships."""

from pathlib import Path

import click
import numpy as np
import timm
import torch
from crops import SIDE, make_crops
from torch import Tensor, nn
from torch.nn import functional

from sonoedge.arrays import Pixels
from sonoedge_export.console import track
from sonoedge_export.networks.normalise import to_levels
from sonoedge_export.wrong_input.cloud import Cloud
from sonoedge_export.wrong_input.descriptor import LAYERS, Descriptor, Thumbnail
from sonoedge_export.wrong_input.pretrained import FILE, Pretrained
from sonoedge_export.wrong_input.vary import vary

TEACHER, TEACHER_SIDE, COMPONENTS = "vit_small_patch14_dinov2.lvd142m", 84, 64
TEACHER_WEIGHT, LEARNING_RATE = 2.0, 6e-3
CLOUD_BATCHES = 400

NON_SCAN, MADE_UP = "non-scan", "made up"
ORGANS = ("gallbladder", "lesion", "breast", "lung")
KINDS = (NON_SCAN, *ORGANS, MADE_UP)
# For each source of crops: its kind, and how many of them are in a batch.
SOURCES = {
    "gallbladder": ("gallbladder", 28),
    "phantom": ("gallbladder", 2),
    "lesion": ("lesion", 10),
    "breast": ("breast", 9),
    "lung": ("lung", 8),
    "turned": (MADE_UP, 8),
    "chambers": (MADE_UP, 8),
    "sector": (MADE_UP, 5),
    "tissue": (MADE_UP, 6),
    "photo": (NON_SCAN, 14),
    "clutter": (NON_SCAN, 6),
    "desktop": (NON_SCAN, 4),
    "pattern": (NON_SCAN, 20),
}


@torch.no_grad()
def teach(scans: dict[str, Pixels]) -> dict[str, Tensor]:
    """DINOv2's view of each scan. Learning it keeps the descriptor useful for organs that it never saw."""
    teacher = timm.create_model(TEACHER, pretrained=True, img_size=TEACHER_SIDE).eval().bfloat16()
    thumbnail, features = Thumbnail(SIDE, SIDE), []
    for batch in track(torch.from_numpy(np.concatenate(list(scans.values()))).split(64), "Running DINOv2"):
        large = functional.interpolate(thumbnail(batch[:, None] / 255), TEACHER_SIDE, mode="bicubic")
        features.append(teacher((0.8 * large).expand(-1, 3, -1, -1).bfloat16()).float())
    centred = torch.cat(features) - torch.cat(features).mean(0)
    directions, strengths, _ = torch.linalg.svd(centred, full_matrices=False)
    # Half whitened, so that the few strongest components do not take all of the student's attention.
    targets = directions[:, :COMPONENTS] * strengths[:COMPONENTS].sqrt()
    return dict(zip(scans, (targets / targets.std()).split([len(crops) for crops in scans.values()]), strict=True))


def train(crops: dict[str, Pixels], targets: dict[str, Tensor], steps: int) -> Descriptor:
    """From a varied copy, name the crop's kind and give the teacher's view of the original."""
    random = np.random.default_rng(0)
    torch.manual_seed(0)
    last = LAYERS[-1][0]
    thumbnail, descriptor, head = Thumbnail(SIDE, SIDE), Descriptor(), nn.Linear(last, len(KINDS) + COMPONENTS)
    optimiser = torch.optim.AdamW([*descriptor.parameters(), *head.parameters()], weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATE, total_steps=steps, pct_start=0.1)
    kinds = torch.tensor([KINDS.index(kind) for kind, count in SOURCES.values() for _ in range(count)])
    for _ in track(range(steps), "Training"):
        rows = {name: random.integers(len(crops[name]), size=count) for name, (_, count) in SOURCES.items()}
        batch = _varied(random, np.concatenate([crops[name][rows[name]] for name in SOURCES]))
        images = thumbnail(to_levels(torch.from_numpy(batch))).to(memory_format=torch.channels_last)
        with torch.autocast("cpu", torch.bfloat16):
            features = descriptor(images)[:, -last:]
        logits, views = head(features.float()).split([len(KINDS), COMPONENTS], 1)
        taught = torch.cat([targets[name][rows[name]] for name in SOURCES if name in targets])
        loss = functional.cross_entropy(logits, kinds, label_smoothing=0.02)
        loss += TEACHER_WEIGHT * functional.mse_loss(views[kinds != KINDS.index(NON_SCAN)], taught)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    return descriptor.eval()


def locate_sources(descriptor: Descriptor, crops: dict[str, Pixels]) -> Pretrained:
    random = np.random.default_rng(0)

    def cloud(kind: str) -> Cloud:
        names = [name for name in SOURCES if SOURCES[name][0] == kind]
        drawn = [random.choice(crops[name], SOURCES[name][1] * CLOUD_BATCHES) for name in names]
        return Cloud.around(descriptor.describe(_varied(random, np.concatenate(drawn))))

    return Pretrained(descriptor, cloud(NON_SCAN), cloud(MADE_UP), {organ: cloud(organ) for organ in ORGANS})


def _varied(random: np.random.Generator, crops: Pixels) -> Pixels:
    return np.stack([vary(random, crop[:, :: random.choice([-1, 1])].copy()) for crop in crops])[..., None]


@click.command()
@click.argument("data", type=Path)
@click.argument("photos", type=Path)
@click.option("--steps", default=16000)
@click.option("--output", type=Path, default=FILE)
def main(data: Path, photos: Path, steps: int, output: Path) -> None:
    """DATA holds gallbladder, breast-poland and lung-cine. PHOTOS is scikit-image's skimage/data folder."""
    crops = make_crops(data, photos)
    targets = teach({name: crops[name] for name, (kind, _) in SOURCES.items() if kind != NON_SCAN})
    locate_sources(train(crops, targets, steps), crops).write(output)


if __name__ == "__main__":
    main()
