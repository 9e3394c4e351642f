"""Sharing patients among processes. Threads would take turns, as much of a prediction is Python."""

import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from multiprocessing.connection import Connection, wait

from sonoedge.batch.job import WRITING, Answer
from sonoedge.cases.patient import PatientFiles

MAX_CHUNK_SIZE = 8  # patients handed over at once: fewer messages, but a coarser progress bar
STOPS = (signal.SIGINT, signal.SIGTERM)  # these reach the whole group, and are the parent's to handle
WRITING_SECONDS = 5  # that a stopped worker gets to finish a patient's DICOM files
DIED = "The process that read this patient's files died. One of them may be damaged, or too large for the memory."


def predict_all(
    patients: Iterable[PatientFiles], job: Callable[[PatientFiles], Answer], workers: int | None = None
) -> Generator[Answer, None, None]:
    """An answer for each patient, in order. A script calls this under `if __name__ == "__main__"`.

    >>> from sonoedge.batch import Job, predict_all, table_patients
    >>> sonoedge.write_rows(Path("cases.csv"), [{"patient": "007", "image": "a.png", "roi": "full"}])
    >>> patients = table_patients(Path("cases.csv"), model.manifest)
    >>> [answer.patient for answer in predict_all(patients, Job(), workers=1)]
    ['007']
    """
    waiting = deque(patients)
    while waiting:
        count = min(workers or _cores(), len(waiting))
        chunk_size = min(len(waiting) // (16 * count) + 1, MAX_CHUNK_SIZE)
        # After a crash in native code, only going one at a time shows whose file caused it.
        if not (yield from _drain(waiting, job, count, chunk_size)) and not (yield from _drain(waiting, job, 1, 1)):
            yield Answer(waiting.popleft().name, error=DIED)


def _drain(
    waiting: deque[PatientFiles], job: Callable[[PatientFiles], Answer], workers: int, chunk_size: int
) -> Generator[Answer, None, bool]:
    """Answer and remove the patients. Returns False if a process died first."""
    fresh = multiprocessing.get_context("spawn")  # a fork would copy the runtimes' locks without their threads
    # The workers live while `held` is open. The system closes it when this process dies, even by SIGKILL.
    lifeline, held = fresh.Pipe(duplex=False)
    patients = list(waiting)
    try:
        with lifeline, ProcessPoolExecutor(workers, fresh, _start_worker, (lifeline,)) as pool, held:
            # `pool.map` would cancel its futures when interrupted, and a pool that then breaks trips over them.
            starts = range(0, len(patients), chunk_size)
            with _stops_deferred():
                futures = deque(
                    pool.submit(_answer_each, job, patients[start : start + chunk_size]) for start in starts
                )
            while futures:
                for answer in futures.popleft().result():
                    waiting.popleft()
                    yield answer
            pool.shutdown()
    except BrokenProcessPool:
        return False
    return True


@contextmanager
def _stops_deferred() -> Iterator[None]:
    """A worker inherits this, and so meets no Ctrl-C while it is still importing."""
    if sys.platform == "win32":
        yield
        return
    earlier = signal.pthread_sigmask(signal.SIG_BLOCK, STOPS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, earlier)


def _answer_each(job: Callable[[PatientFiles], Answer], patients: Sequence[PatientFiles]) -> list[Answer]:
    return [job(patient) for patient in patients]


def _start_worker(lifeline: Connection) -> None:
    def leave_with_parent() -> None:
        wait([lifeline])
        WRITING.acquire(timeout=WRITING_SECONDS)
        os._exit(1)

    for number in STOPS:
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=leave_with_parent, daemon=True).start()


def _cores() -> int:
    """A container may allow fewer than the machine has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
