"""Made-up logits that lean by any amount towards the positive class, and the amounts at which a decision changes."""

from itertools import pairwise

import numpy as np

from sonoedge.arrays import Floats
from sonoedge.decision import Evidence, decide
from sonoedge.manifest import Manifest

NEGATIVE, POSITIVE = -14.0, 14.0  # as clear as makes no difference
STEPS = 200
CLASS_GAP, MEMBER_GAP = 6, 0.5


def logits_for(manifest: Manifest, leaning: float) -> Floats:
    """[member, class], as a graph gives them. The members differ, so that their weights matter."""
    count = len(manifest.classes)
    positive = count - 1 if manifest.positive_index is None else manifest.positive_index
    others = -CLASS_GAP * np.arange(count - 1.0)
    leanings = leaning + MEMBER_GAP * np.linspace(-1, 1, manifest.members)
    logits = np.array([np.insert(others, positive, each) for each in leanings])
    return np.asarray(logits * manifest.calibration.temperature_single, np.float32)


def edges(manifest: Manifest, image_only: bool = False, from_photo: bool = False) -> list[float]:
    """The leanings just below and just above each of the bundle's thresholds, in rising order."""

    def answer(leaning: float) -> object:
        logits = logits_for(manifest, leaning)[None]
        decision = decide(manifest, Evidence(logits, [logits.copy], image_only, from_photo=from_photo))
        return decision.codes, decision.top

    answers = {leaning: answer(leaning) for leaning in np.linspace(NEGATIVE, POSITIVE, STEPS).tolist()}
    return sorted({each for pair in pairwise(answers) if answers[pair[0]] != answers[pair[1]] for each in pair})
