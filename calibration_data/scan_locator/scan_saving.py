"""Saving the locator in every format, by the same route as a bundle's graph."""

from pathlib import Path

import numpy as np
import torch
from scan_examples import make_example
from scan_network import ScanLocator

from sonoedge.arrays import Floats, Pixels
from sonoedge.backends import FILES
from sonoedge.files import write_whole
from sonoedge.screen.locator import MAPS, OUTPUT
from sonoedge_export.compress.layers import trace
from sonoedge_export.compress.quantize import Quantization
from sonoedge_export.console import say
from sonoedge_export.errors import GateError
from sonoedge_export.gate.convert import SavedGraph, Variant, convert_and_compare
from sonoedge_export.simulate.library import Library

MAX_BYTES = 1_500_000
MAX_CELLS_CHANGED = 0.01  # of the display's and the scan's masks
MASKS = [MAPS.index("display"), MAPS.index("area")]


def save_locator(network: ScanLocator, library: Library, folder: Path, examples: int = 200) -> None:
    """As INT8. Nothing is written unless every saved file marks the same cells as PyTorch, on fresh examples."""
    random = np.random.default_rng(0)
    images: Pixels = np.stack([make_example(random, library)[0] for _ in range(examples + examples // 4)])
    samples, checks = images[:examples], images[examples:]
    graph = Quantization(
        trace(network.eval().requires_grad_(False), torch.from_numpy(samples[:1]).float()), samples
    ).build()
    wanted: Floats = network(torch.from_numpy(checks))[OUTPUT].numpy()

    def compare(file: SavedGraph, _: object) -> tuple[float, list[str]]:
        changed = ((file.outputs[OUTPUT][:, MASKS] > 0) != (wanted[:, MASKS] > 0)).mean()
        found = f"{len(file.saved) / 1e6:.2f} MB, {changed:.2%} of cells changed"
        say(found)
        return changed, [found] if len(file.saved) > MAX_BYTES or changed > MAX_CELLS_CHANGED else []

    done = convert_and_compare([Variant(graph)], FILES, "int8", (checks,), compare)
    if done.failures:
        limits = f"{MAX_BYTES / 1e6} MB and {MAX_CELLS_CHANGED:.0%}"
        raise GateError(f"Nothing was written. {done.failures[0]}; the limits are {limits}.")
    for file in done.files:
        with write_whole(folder / FILES[file.name]) as target:
            target.write(file.saved)
