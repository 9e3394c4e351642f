"""How long each stage of a prediction takes on this device."""

import statistics
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from sonoedge.decision import Evidence, decide
from sonoedge.extract import pair_up
from sonoedge.inputs.still import DecodedImage
from sonoedge.manifest.tensors import LOGITS
from sonoedge.model import load
from sonoedge.moves import moved_logits
from sonoedge.preprocess import Roi
from sonoedge.regions import still
from sonoedge.regions.cropper import Crop, Cropper
from sonoedge.screen.scan import Scan

WARM_UPS = 2


def milliseconds(jobs: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """Medians. The jobs take turns, so that a busy or throttled moment slows them all alike."""
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(WARM_UPS + rounds):
        for name, job in jobs.items():
            start = time.perf_counter()
            job()
            times[name].append(time.perf_counter() - start)
    return {name: 1000 * statistics.median(taken[WARM_UPS:]) for name, taken in times.items()}


def time_stages(
    bundle: Path | None, backend: str, threads: int | None, image: Path, roi: Roi | None, rounds: int
) -> dict[str, float]:
    """Every view is given the image, and every clinical value its lowest number or its first choice."""
    model = load(bundle, backend, threads)
    manifest, readers = model.manifest, list(model.extractors.values())
    images, rois = dict.fromkeys(manifest.views, image), dict.fromkeys(manifest.views, roi)
    values = {name: next(iter(wanted.choices), str(wanted.low)) for name, wanted in manifest.clinical.items()}
    marked, *_ = (given for (given,) in pair_up(images, rois, manifest.views).values())

    def decode() -> list[DecodedImage]:
        return [still.decode(marked, reader.view) for reader in readers]

    def find() -> list[Scan | None]:
        return [still.find_screen(picture, marked, None, backend, threads) for picture in pictures]

    def cut() -> list[Crop]:
        parts = zip(pictures, found.pop(), readers, strict=True)
        return [
            still.cut(picture, scan, marked, Cropper(reader.view, reader.locator)) for picture, scan, reader in parts
        ]

    def predict() -> None:
        model.predict(images, rois, values)
        if any(each.codes for each in regions):  # refused before the graph ran, which would flatter the total
            model.run(*feeds)

    pictures = decode()
    found = [find() for _ in range(1 + WARM_UPS + rounds)]  # a scan keeps what it has worked out, so each is used once
    regions = cut()
    vector = model.encode(values).vector
    feeds = [*(each.tensor[None] for each in regions), *([vector[None]] if values else [])]
    logits = model.run(*feeds)[LOGITS]
    inputs = [feed[0] for feed in feeds]
    stages = {
        "decode": decode,
        "find the scan": find,
        "rectify and check": cut,
        "run the model": lambda: model.run(*feeds),
        "decide": lambda: decide(
            manifest, Evidence(logits, [moved_logits(model.run, manifest.views.values(), inputs)])
        ),
        "predict, in all": predict,
    }
    return milliseconds(stages, rounds) | milliseconds({"load, once": lambda: load(bundle, backend, threads)}, 1)
