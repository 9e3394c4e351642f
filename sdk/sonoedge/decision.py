"""From the members' logits to an answer, or to the reasons for withholding one."""

from dataclasses import dataclass

import numpy as np

from sonoedge.arrays import Floats
from sonoedge.manifest import Calibration

SMALLEST_PROBABILITY = 1e-12  # keeps logarithms finite


@dataclass(frozen=True)
class Decision:
    members: Floats  # [member, class], before calibration
    probabilities: Floats  # [class]
    uncertainty: float
    doubts: tuple[str, ...]  # reason codes; none when confident

    @property
    def top(self) -> int:
        return int(self.probabilities.argmax())


def softmax(logits: Floats) -> Floats:
    odds: Floats = np.exp(logits - logits.max(-1, keepdims=True), dtype=np.float64)
    odds /= odds.sum(-1, keepdims=True)
    return odds


def calibrate(pooled: Floats, temperature: float, offsets: list[float]) -> Floats:
    return softmax(_log(pooled) / temperature + offsets)


def uncertainty(probabilities: Floats) -> Floats:
    """Entropy, scaled to run from 0 (one class is certain) to 1 (all are equally likely)."""
    entropy = -(probabilities * _log(probabilities)).sum(-1)
    scaled: Floats = np.minimum(np.abs(entropy) / np.log(probabilities.shape[-1]), 1.0)
    return scaled


def decide(logits: Floats, calibration: Calibration, positive: int | None) -> Decision:
    """Judge one patient from finite logits of shape [image, member, class]."""
    each = softmax(logits)
    members = each.mean(0)
    several = len(logits) > 1
    temperature = calibration.temperature_several if several else calibration.temperature_single
    probabilities = calibrate(members.mean(0), temperature, calibration.offsets)
    entropy = float(uncertainty(probabilities))
    top = int(probabilities.argmax())

    doubts = []
    if not entropy <= calibration.max_uncertainty:  # written so that NaN is a doubt
        doubts.append("high_uncertainty")
    if positive is not None and top != positive and not probabilities[positive] < calibration.clear_below:
        doubts.append("cannot_rule_out")
    if several:
        doubts += _doubts_between_images(each.mean(1), top, calibration, positive)
    return Decision(members, probabilities, entropy, tuple(doubts))


def _doubts_between_images(images: Floats, top: int, calibration: Calibration, positive: int | None) -> list[str]:
    alone = calibrate(images, calibration.temperature_single, calibration.offsets)
    calls = alone.argmax(-1)
    votes = np.bincount(calls, minlength=images.shape[-1])
    doubts = []
    if votes[top] < votes.max():
        doubts.append("images_disagree")
    if positive is not None and top != positive:
        confident = uncertainty(alone) <= calibration.max_uncertainty
        if (confident & (calls == positive)).any():
            doubts.append("positive_image")
    return doubts


def _log(probabilities: Floats) -> Floats:
    logarithm: Floats = np.log(np.maximum(probabilities, SMALLEST_PROBABILITY))
    return logarithm
