"""How long each stage of a prediction takes on this device."""

import statistics
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from sonoedge.backends import Backend
from sonoedge.bundle import Bundle
from sonoedge.model import Model, load
from sonoedge.preprocess import Roi
from sonoedge.regions.quality import WRONG_INPUTS
from sonoedge.stopwatch import RUN, stage, stopwatch

WARM_UPS = 2
FROM_GRAPH = (*WRONG_INPUTS, "invalid_output")  # reason codes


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
    path: Path | None, bundle: Bundle, backend: Backend, threads: int | None, image: Path, roi: Roi | None, rounds: int
) -> dict[str, float]:
    """Median milliseconds. Each view is given the image, and each clinical value its lowest or its first."""
    model, known_inputs = Model(bundle, backend, threads), bundle.known_inputs
    views, clinical = model.manifest.views, model.manifest.clinical
    values = {name: next(iter(wanted.choices), str(wanted.low)) for name, wanted in clinical.items()}
    timed = []
    for _ in range(WARM_UPS + rounds):
        with stopwatch() as seconds, stage("predict, in all"):
            result = model.predict(dict.fromkeys(views, image), dict.fromkeys(views, roi), values)
            if result.outcome == "unusable" and not any(reason.code in FROM_GRAPH for reason in result.reasons):
                with stage(RUN):  # the image was refused before the graph ran, which would flatter the times
                    model.run(*(feed[:1] for feed in known_inputs))
        timed.append(seconds)
    medians = {name: 1000 * statistics.median(seconds[name] for seconds in timed[WARM_UPS:]) for name in timed[0]}
    return medians | milliseconds({"load, once": lambda: load(path, backend, threads, sha256=bundle.sha256)}, 1)
