"""Single calls with cold caches, as a user's are."""

import ctypes
import platform
import statistics
import time
from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass, replace

import click
import numpy as np

import sonoedge
from sonoedge.result import Result

Job = Callable[[], object]

LARGER_THAN_THE_CACHES = 128 * 2**20  # bytes
DECISIVE = 50.0  # an offset to the logits

TRIM_THRESHOLD, MMAP_MAX = -1, -4  # glibc's numbers for these settings


def keep_freed_memory() -> None:
    """In a virtual machine, fresh pages can double the time of a large decoding, which would flatter sonoedge."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(MMAP_MAX, 0)
        ctypes.CDLL(None).mallopt(TRIM_THRESHOLD, 2**30)


@dataclass(frozen=True)
class Timer:
    rounds: int
    by_processor: bool  # counts the process's CPU time, which other programs disturb less than the clock

    def milliseconds(self, jobs: Mapping[str, Job]) -> dict[str, float]:
        """Medians. The jobs take turns, so that a busy or throttled moment slows them all alike."""
        clock = time.process_time if self.by_processor else time.perf_counter
        other_memory, times = np.ones(LARGER_THAN_THE_CACHES, np.uint8), {name: list[float]() for name in jobs}
        for _ in range(1 + self.rounds):  # the first loads what each job needs
            for name, job in jobs.items():
                other_memory.max()
                start = clock()
                job()
                times[name].append(clock() - start)
        return {name: 1000 * statistics.median(taken[1:]) for name, taken in times.items()}


def leaning(model: sonoedge.Model, negative: bool) -> sonoedge.Model:
    """The model with a calibration under which every usable picture is a negative, or a positive.

    A negative's box is moved, which takes more runs of the graph. This way, both paths are timed on one picture.
    """
    manifest, changed = model.manifest, copy(model)
    offsets = [DECISIVE * ((name == manifest.positive) != negative) for name in manifest.classes]
    changed.manifest = replace(manifest, calibration=replace(manifest.calibration, offsets=offsets, inherited=None))
    return changed


def check_confident(result: Result, name: str) -> None:
    if result.outcome != "confident":
        codes = ", ".join(reason.code for reason in result.reasons)
        raise click.ClickException(f"{name} is {result.outcome} ({codes}), so timing it would flatter sonoedge.")
