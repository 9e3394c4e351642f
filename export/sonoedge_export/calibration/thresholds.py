"""Choosing the entropy threshold."""

import numpy as np

from sonoedge.arrays import Flags, Floats
from sonoedge.manifest import Targets


def max_uncertainty(spans: Floats, right: Flags, weights: Floats, targets: Targets) -> float:
    """Each patient is confident under the thresholds in their span: from its first number, up to its second."""
    cap = targets.max_uncertainty
    possible = spans[:, 0] < spans[:, 1]
    edges = np.unique(spans[possible])
    edges = edges[edges <= cap]
    if not edges.size:
        return 0.0
    # Halfway between two patients, so that another runtime's rounding moves neither across.
    candidates = np.append((edges[:-1] + edges[1:]) / 2, cap)
    kept_right, kept_wrong = (
        _confident_weight(spans[chosen], weights[chosen], candidates)
        for chosen in (possible & right, possible & ~right)
    )
    if targets.threshold == "youden":
        index = kept_right / (weights[right].sum() or 1) - kept_wrong / (weights[~right].sum() or 1)
        return float(candidates[index.round(9).argmax()]) if index.max() > 0 else 0.0  # a tie goes to the stricter
    kept = kept_right + kept_wrong
    allowed = candidates[(kept > 1e-9) & (kept_right >= targets.accuracy * kept - 1e-9)]
    return float(allowed[-1]) if allowed.size else 0.0


def _confident_weight(spans: Floats, weights: Floats, thresholds: Floats) -> Floats:
    def passed(edges: Floats) -> Floats:
        order = np.argsort(edges)
        total: Floats = np.append(0, weights[order].cumsum())[np.searchsorted(edges[order], thresholds, "right")]
        return total

    return passed(spans[:, 0]) - passed(spans[:, 1])
