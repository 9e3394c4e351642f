"""Write the scan locator's known answers. build.py does so whenever it saves the graphs."""

import json
from pathlib import Path

import numpy as np

from sonoedge import SAMPLE, backends
from sonoedge.files import write_text, write_whole
from sonoedge.inputs.still import read_still
from sonoedge.screen import locator


def save_known_answers(folder: Path) -> None:
    """They are the TFLite graph's, whose integer arithmetic varies least between processors."""
    small = read_still(SAMPLE, "the sample").resize((locator.GRID, locator.GRID))
    with write_whole(folder / locator.KNOWN_IMAGE) as file:
        file.write(small.tobytes())
    means = locator.known_means(backends.start("tflite", (folder / backends.FILES["tflite"]).read_bytes()), folder)
    write_text(folder / locator.KNOWN_MEANS, json.dumps(np.round(means.astype(float), 3).tolist()) + "\n")


if __name__ == "__main__":
    save_known_answers(locator.FOLDER)
