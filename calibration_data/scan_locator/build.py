"""Train the scan locator and save it into the SDK. The README beside this file says how."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import click
import numpy as np
import torch
from known_answers import save_known_answers
from scan_examples import make_example
from scan_network import ScanLocator
from scan_training import train_locator

from sonoedge.arrays import Floats, Pixels
from sonoedge.backends import FILES
from sonoedge.files import write_whole
from sonoedge.inputs.clip import frames, is_clip
from sonoedge.inputs.still import read_still
from sonoedge.screen.geometry import Bounds
from sonoedge.screen.locator import FOLDER, MAPS, OUTPUT
from sonoedge.spreadsheet import read_rows
from sonoedge_export.compress.layers import examples, trace
from sonoedge_export.compress.quantize import Quantization
from sonoedge_export.console import say
from sonoedge_export.errors import GateError
from sonoedge_export.gate.convert import SavedGraph, Variant, convert_and_compare
from sonoedge_export.simulate.library import Library

AREAS = Path(__file__).with_name("areas.csv")
SUFFIXES = (".jpg", ".jpeg", ".png", ".mp4", ".mov", ".mpeg", ".avi")
FRAME_STEP, FRAMES_PER_CLIP = 15, 4
MAX_BYTES = 1_500_000
MAX_CELLS_CHANGED = 0.01  # of the display's and the scan's masks
MASKS = [MAPS.index("display"), MAPS.index("area")]


@click.command()
@click.argument("data", type=Path)
@click.option("--steps", default=27_000, show_default=True)
@click.option("--progress", type=Path, default="runs/scan-locator.progress", help="Run again to resume from here.")
def main(data: Path, steps: int, progress: Path) -> None:
    """DATA holds the folders scans, screens and pictures."""
    scans, pictures = read_pictures(data / "scans", "L"), read_pictures(data / "pictures", "RGB")
    library, network = Library([*scans], [*read_screens(data / "screens")], [*pictures]), ScanLocator()
    train_locator(network, library, steps, progress)
    save_locator(network, library, FOLDER)


def read_pictures(folder: Path, mode: str) -> Iterator[Pixels]:
    """Every still in a folder, and a few frames of every clip, in the Pillow mode "L" or "RGB"."""
    for path in sorted(path for path in folder.rglob("*") if path.suffix.lower() in SUFFIXES):
        images = frames(path, str(path)) if is_clip(path) else [read_still(path, str(path))]
        yield from (
            np.asarray(each.convert(mode)) for each in islice(images, 0, FRAME_STEP * FRAMES_PER_CLIP, FRAME_STEP)
        )


def read_screens(folder: Path) -> Iterator[tuple[Pixels, Bounds]]:
    for _, row in read_rows(AREAS, ["image"]):
        left, top, right, bottom = (float(row[side]) for side in ("left", "top", "right", "bottom"))
        yield np.asarray(read_still(folder / row["image"], row["image"]).convert("RGB")), (left, top, right, bottom)


def save_locator(network: ScanLocator, library: Library, folder: Path, count: int = 200) -> None:
    """As INT8. Nothing is written unless every saved file marks the same cells as PyTorch, on fresh examples."""
    random = np.random.default_rng(0)
    images: Pixels = np.stack([make_example(random, library)[0] for _ in range(count + count // 4)])
    samples, checks = images[:count], images[count:]
    graph = Quantization(trace(network.eval().requires_grad_(False), *examples((samples,))[0]), samples).build()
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
    save_known_answers(folder)


if __name__ == "__main__":
    main()
