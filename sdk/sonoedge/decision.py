"""From the members' logits to an answer, or to the reasons for withholding one."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from sonoedge.arrays import Floats, Ints
from sonoedge.manifest import Calibration, Manifest

SMALLEST_PROBABILITY = 1e-12  # keeps logarithms finite

Moved = Callable[[], Iterable[Floats]]  # works out a run's [member, class] logits under each small move of the box


@dataclass(frozen=True)
class Evidence:
    """What the graph made of one patient. A run is one pass of it, on one usable image of each view."""

    logits: Floats  # [run, member, class], all finite
    moved: Sequence[Moved] = ()  # for each run
    image_only: bool = False  # a clinical value is missing
    from_clip: bool = False
    from_photo: bool = False
    refused: Sequence[Floats] = ()  # the logits of the runs that the wrong-input check refused
    weights: Sequence[float] = ()  # of the members. `decide` takes them from the manifest

    def of_run(self, run: int) -> "Evidence":
        return replace(self, logits=self.logits[run : run + 1], moved=self.moved[run : run + 1], refused=())


@dataclass(frozen=True)
class Decision:
    members: Floats  # [member, class], before calibration
    probabilities: Floats  # [class]
    uncertainty: float
    codes: tuple[str, ...]  # the reasons for withholding an answer; none when confident
    vote: int | None = None  # the class that the images vote for, where the bundle has such a rule

    @property
    def top(self) -> int:
        return int(self.probabilities.argmax())


def softmax(logits: Floats) -> Floats:
    odds: Floats = np.exp((logits - logits.max(-1, keepdims=True)).astype(np.float64, copy=False))
    odds /= odds.sum(-1, keepdims=True)
    return odds


def average(shares: Floats, weights: Sequence[float] = ()) -> Floats:
    """The ensemble's probabilities, from [..., member, class] ones. With no weights, the members count alike."""
    mean: Floats = np.average(shares, -2, weights) if weights else shares.mean(-2)
    return mean


def calibrate(pooled: Floats, temperature: float, offsets: list[float]) -> Floats:
    return softmax(_log(pooled) / temperature + offsets)


def uncertainty(probabilities: Floats) -> Floats:
    """Entropy, scaled to run from 0 (one class is certain) to 1 (all are equally likely)."""
    entropy = -(probabilities * _log(probabilities)).sum(-1)
    scaled: Floats = np.minimum(np.abs(entropy) / np.log(probabilities.shape[-1]), 1.0)
    return scaled


def decide(manifest: Manifest, evidence: Evidence) -> Decision:
    """Average, calibrate and apply the guards, with the bundle's numbers for this kind of exam."""
    calibration = manifest.image_only if evidence.image_only and manifest.image_only else manifest.calibration
    share = manifest.vote.clips if evidence.from_clip and manifest.vote.clips else manifest.vote.stills
    evidence = replace(evidence, weights=manifest.weights) if manifest.weights else evidence
    return _decide(evidence, calibration, manifest.positive_index, share)


def pool(logits: Floats, calibration: Calibration, weights: Sequence[float] = ()) -> Floats:
    """Calibrate the mean of [run, member, class] logits. More runs add no certainty, as they may repeat."""
    return _pooled(softmax(logits), calibration, weights)


def risk(evidence: Evidence, calibration: Calibration, positive: int) -> float:
    """The probability that a negative must keep under its threshold.

    The check may refuse the very picture in which the organ looks ill, so leaving that one out must never help.
    """
    pools = [evidence.logits, *([np.concatenate([evidence.logits, evidence.refused])] if evidence.refused else [])]
    return max(float(pool(logits, calibration, evidence.weights)[positive]) for logits in pools)


def highest_risk(
    logits: Iterable[Floats], calibration: Calibration, positive: int, weights: Sequence[float] = ()
) -> float:
    """Among [member, class] logits, each taken alone. One that is NaN counts as certain disease."""
    shares = average(softmax(np.array(list(logits))), weights)
    risks = calibrate(shares, calibration.temperature_single, calibration.offsets)[:, positive].tolist()
    return max(1.0 if math.isnan(each) else float(each) for each in risks)


def _decide(evidence: Evidence, calibration: Calibration, positive: int | None, share: float | None) -> Decision:
    each = softmax(evidence.logits)
    probabilities = _pooled(each, calibration, evidence.weights)
    entropy, top = float(uncertainty(probabilities)), int(probabilities.argmax())
    negative = positive is not None and top != positive
    limit = calibration.limit(evidence.from_photo)

    codes = []
    if not entropy <= calibration.max_uncertainty:  # written so that NaN is uncertain
        codes.append("high_uncertainty")
    if positive is not None and negative:
        inherited = calibration.inherited and _decide(evidence, calibration.inherited, positive, share)
        withheld = inherited and (inherited.codes or inherited.top == positive)
        if withheld or not risk(evidence, calibration, positive) < limit:
            codes.append("cannot_rule_out")
    vote = top
    if len(each) > 1:
        alone = calibrate(average(each, evidence.weights), calibration.temperature_single, calibration.offsets)
        calls = alone.argmax(-1)
        vote = _vote(np.bincount(calls, minlength=len(probabilities)), top, positive, share)
        if vote != top:
            codes.append("images_disagree")
        if negative and ((uncertainty(alone) <= calibration.max_uncertainty) & (calls == positive)).any():
            codes.append("positive_image")
        if negative and not codes:
            codes = _codes_unless_one_run_clears(evidence, alone[:, positive].argsort().tolist(), calibration, positive)
    elif positive is not None and negative and not codes and calibration.box_moves:
        risks = (highest_risk([moved], calibration, positive, evidence.weights) for moved in evidence.moved[0]())
        codes = [] if all(moved_risk < limit for moved_risk in risks) else ["depends_on_box"]
    return Decision(each.sum(0) / len(each), probabilities, entropy, tuple(codes), None if share is None else vote)


def _codes_unless_one_run_clears(
    evidence: Evidence, runs: list[int], calibration: Calibration, positive: int | None
) -> list[str]:
    """Some run must clear the patient by itself. Otherwise, showing one picture many times could clear them."""
    codes: set[str] = set()
    for run in runs:
        alone = _decide(evidence.of_run(run), calibration, positive, None)
        if not alone.codes and alone.top != positive:
            return []
        codes.update(alone.codes)
    return ["depends_on_box" if "depends_on_box" in codes else "cannot_rule_out"]


def _pooled(shares: Floats, calibration: Calibration, weights: Sequence[float]) -> Floats:
    mean = average(shares, weights).mean(0) if weights else shares.sum((0, 1)) / (shares.shape[0] * shares.shape[1])
    return calibrate(mean, calibration.temperature_single, calibration.offsets)


def _vote(votes: Ints, top: int, positive: int | None, share: float | None) -> int:
    """The class with the most images, where a tie goes to `top`. Given a `share`, that many make it positive."""
    if share is not None and positive is not None:
        if votes[positive] >= round(share * votes.sum(), 6):
            return positive
        votes = np.where(np.arange(len(votes)) == positive, -1, votes)
    return top if votes[top] == votes.max() else int(votes.argmax())


def _log(probabilities: Floats) -> Floats:
    logarithm: Floats = np.log(np.maximum(probabilities, SMALLEST_PROBABILITY))
    return logarithm
