"""A 12 MP photo to a decision: the embedded model, beside OpenCV followed by an INT8 ensemble."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import cv2
import media
import opencv_scanner
import runtimes
from timing import Job, Timer, check_confident, leaning

import sonoedge
from sonoedge_export.console.tables import TextTable

PEERS = {"OpenCV": False, "OpenCV, reduced decoding": True}


def compare(folder: Path, peer_file: Path, threads: int, timer: Timer) -> TextTable:
    cv2.setNumThreads(threads)
    peer, samples = runtimes.start(peer_file, threads), media.photos(folder)
    models = {
        f"sonoedge, {backend}{', a negative' * negative}": leaning(model, negative)
        for backend, model in ((name, sonoedge.load(None, name, threads)) for name in runtimes.BACKENDS)
        for negative in (False, True)
    }

    def by_hand(sample: media.Sample, reduced: bool) -> object:
        return peer.judge(opencv_scanner.region_of(*sample, (peer.shape[3], peer.shape[2]), reduced))

    columns = []
    for sample in samples.values():
        jobs: dict[str, Job] = {name: partial(by_hand, sample, reduced) for name, reduced in PEERS.items()}
        for name, model in models.items():
            jobs[name] = partial(model.predict, *sample)
            check_confident(model.predict(*sample), str(sample.path))
        times = timer.milliseconds(jobs)
        columns.append({name: _cell(taken, [times[each] for each in PEERS]) for name, taken in times.items()})
    return TextTable(
        f"A simulated 12 MP JPEG to a decision, in ms, threads: {threads}. Ratios are to the first two rows.",
        ["", *(f"{sample.path.stat().st_size / 1e6:.1f} MB, {name}" for name, sample in samples.items())],
        [[name, *(column[name] for column in columns)] for name in columns[0]],
    )


def _cell(taken: float, peers: Sequence[float]) -> str:
    return f"{taken:.1f} ({', '.join(f'{peer / taken:.2f}x' for peer in peers)})"
