"""Count the infants with atresia whom the embedded model clears when their photo or its box is wrong."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np
from numpy.random import Generator
from PIL import Image

import sonoedge
from sonoedge.arrays import Floats, Pixels
from sonoedge_export.calibration.cross_fit import cross_fitted
from sonoedge_export.calibration.trials import run_trials
from sonoedge_export.data.cases import in_split, read_cases
from sonoedge_export.data.loader import CaseLoader
from sonoedge_export.data.photos import MEASURING_SCALE, Shown, take_photo

SEED = 13  # export's own photos have others
SIZES = {
    "Two thirds of the size": 2 / 3,
    "One and a half times the size": 1.5,
    "Half the size": 1 / 2,
    "A third of the size": 1 / 3,
    "Twice the size": 2,
    "Three times the size": 3,
}
REDRAWS, REDRAWN_SHIFT, REDRAWN_SIZE = 10, 0.12, 0.25  # a redrawn box strays by up to these shares of its size
CAREFUL = "A careful photo"


def tries(random: Generator, pixels: Pixels, box: Floats) -> Iterator[tuple[str, Pixels, Floats]]:
    middle, size = box[:2] + box[2:] / 2, box[2:]

    def around(middle: Floats, size: Floats) -> Floats:
        return np.append(middle - size / 2, size)

    yield CAREFUL, pixels, box
    for name, scale in SIZES.items():
        yield name, pixels, around(middle, size * scale)
    for _ in range(REDRAWS):
        shift, scale = random.uniform(-1, 1, 2) * REDRAWN_SHIFT, 1 + random.uniform(-1, 1) * REDRAWN_SIZE
        yield "Redrawn ten times", pixels, around(middle + shift * size, size * scale)
    for name in ("On its side", "Upside down", "On its side"):
        middle, size, pixels = np.array([middle[1], pixels.shape[1] - middle[0]]), size[::-1], np.rot90(pixels)
        yield name, np.ascontiguousarray(pixels), around(middle, size)


@click.command()
@click.argument("table", type=Path)
def main(table: Path) -> None:
    """TABLE has the model's split. Each infant gets one photo, and is judged by numbers fitted without them."""
    model, random = sonoedge.load(), np.random.default_rng(SEED)
    cases = read_cases(table, model.manifest.classes, model.manifest.views)
    cases = in_split(cases, "calibration") + in_split(cases, "test")
    rules = cross_fitted(model.manifest, run_trials(model.manifest, model.run, CaseLoader.of_model(model), cases), 0)
    infants = {case.patient: case for case in random.permutation(np.array(cases)) if case.label}
    cleared, unusable = defaultdict[str, set[str]](set), defaultdict[str, list[bool]](list)
    for patient, case in infants.items():
        model.manifest, crop = rules[patient], Image.open(case.image).convert("L")
        photo = take_photo(random, Shown(crop, (0, 0, *crop.size), model.manifest.views[case.view]), MEASURING_SCALE)
        for name, pixels, box in tries(random, photo.pixels, np.array(photo.box)):
            result = model.predict(pixels, box.tolist())
            unusable[name].append(result.outcome == "unusable")
            cleared[name] |= {patient} if result.label == "non_ba" else set()
    print(f"{len(infants)} infants. {CAREFUL} clears {len(cleared[CAREFUL])}.")
    for name, patients in cleared.items():
        print(f"{name}: {len(patients - cleared[CAREFUL])} more cleared, {np.mean(unusable[name]):.0%} unusable")
    print(f"All together: {len(set().union(*cleared.values()) - cleared[CAREFUL])} more cleared")


if __name__ == "__main__":
    main()
