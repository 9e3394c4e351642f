"""What members and students share: how their batches are drawn, and the losses that steady them on photos."""

import hashlib
import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.optim import AdamW, Optimizer

from sonoedge_export.data.cases import Case
from sonoedge_export.data.dataset import Dataset
from sonoedge_export.networks.normalise import to_levels
from sonoedge_export.recipe import Schedule
from sonoedge_export.training.augment import add_rims, augment
from sonoedge_export.training.loop import Plan, Stopping, best_device, fit, half_precision

WARM_UP_SHARE = 0.15
SOFTENING = 2.0
STEADINESS_WEIGHT = 1.0
UNLABELLED = -1
HIDDEN_SHARE = 0.25  # of patients learn without their clinical values, where those are optional

# Takes each augmented input as [version, row, ...], and labels. The first version is the clean one, and a second is
# a photo of it. A row that has no label gets UNLABELLED.
Loss = Callable[[list[Tensor], Tensor], Tensor]


def fingerprint(dataset: Dataset, *settings: object) -> str:
    """Differs whenever the run would, so that stale work is never resumed."""
    digest = hashlib.sha256()
    for feed in dataset.feeds:
        digest.update(feed.data)
    digest.update(repr(([(case.patient, case.label) for case in dataset.cases], settings)).encode())
    return digest.hexdigest()[:16]


def fit_classifier(
    model: nn.Module,
    loss: Loss,
    dataset: Dataset,
    schedule: Schedule,
    name: str,
    progress: Path | None,
    stopping: Stopping | None = None,
) -> None:
    device, weights = best_device(), class_weights(dataset)
    labels = torch.from_numpy(dataset.labels).where(torch.from_numpy(dataset.labelled), UNLABELLED)

    def losses(_: int) -> Iterator[Tensor]:
        while True:
            rows = weights.multinomial(schedule.batch_size, replacement=True)
            levels = _draw_batch(dataset, rows, schedule, device)
            with half_precision(device):
                batch_loss = loss(levels, labels[rows].to(device))
            yield batch_loss

    def optimizers(model: nn.Module) -> list[Optimizer]:
        return [AdamW(model.parameters(), schedule.learning_rate, weight_decay=schedule.weight_decay, fused=True)]

    steps = math.ceil(len(labels) / schedule.batch_size)
    plan = Plan(name, steps * schedule.epochs, steps, optimizers, WARM_UP_SHARE, schedule.seed)
    fit(model, losses, plan, progress, stopping)


def divergence(logits: Tensor, wanted: Tensor) -> Tensor:
    """How far [..., class] logits are from those wanted. Softening keeps in view how sure cases rank."""
    given, target = ((each.float() / SOFTENING).log_softmax(-1) for each in (logits, wanted))
    return (target.exp() * (target - given)).sum(-1).mean() * SOFTENING**2


def unsteadiness(logits: Tensor) -> Tensor | float:
    """Of [version, ...] logits: the clean image's answer is the target for its photo."""
    return STEADINESS_WEIGHT * divergence(logits[1], logits[0].detach()) if len(logits) > 1 else 0.0


def patient_weights(cases: Sequence[Case]) -> Tensor:
    """Weights for the images under which no much-scanned patient dominates."""
    images = Counter(case.patient for case in cases)
    return torch.tensor([images[case.patient] ** -0.5 for case in cases])


def class_weights(dataset: Dataset) -> Tensor:
    """The same, with the classes made equal."""
    weights, labels = patient_weights(dataset.cases), torch.from_numpy(dataset.labels)
    weights /= labels.bincount(weights)[labels]
    return weights / weights.sum()


def _draw_batch(dataset: Dataset, rows: Tensor, schedule: Schedule, device: torch.device) -> list[Tensor]:
    batch: list[Tensor] = []
    for feed in (torch.from_numpy(feed)[rows] for feed in dataset.feeds):
        if feed.ndim == 2:
            shown = torch.rand(len(rows), 1) >= HIDDEN_SHARE * dataset.optional
            batch.append((feed * shown).to(device).expand(len(batch[0]), -1, -1))
            continue
        versions = [feed]
        if dataset.photos is not None:
            versions.append(torch.from_numpy(dataset.photos)[rows, torch.randint(dataset.photos.shape[1], rows.shape)])
        # As channels of one image, an image and its photo are changed alike.
        stacked = augment(to_levels(torch.cat(versions, 3).to(device)), schedule.augmentation, schedule.mirror)
        clean, *photographed = stacked.chunk(len(versions), 1)
        batch.append(torch.stack([clean, *map(add_rims, photographed)]))
    return batch


def merged(levels: Sequence[Tensor]) -> list[Tensor]:
    """The versions of a batch, as one batch."""
    return [each.flatten(0, 1) for each in levels]
