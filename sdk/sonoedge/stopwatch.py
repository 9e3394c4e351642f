"""Timing the stages of a real prediction. While nobody is timing, marking a stage is one look-up."""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

DECODE, FIND, CROP, RUN, DECIDE = "decode", "find the scan", "rectify and check", "run the model", "decide"
CHOOSE_FRAMES = "choose frames"

_seconds = ContextVar[dict[str, float] | None]("seconds", default=None)
_UNTIMED = nullcontext()


def stage(name: str) -> AbstractContextManager[None]:
    seconds = _seconds.get()
    return _UNTIMED if seconds is None else _timed(name, seconds)


@contextmanager
def stopwatch() -> Iterator[dict[str, float]]:
    """The seconds that this thread spends in each stage, until the block ends."""
    seconds: dict[str, float] = {}
    token = _seconds.set(seconds)
    try:
        yield seconds
    finally:
        _seconds.reset(token)


@contextmanager
def _timed(name: str, seconds: dict[str, float]) -> Iterator[None]:
    start = time.perf_counter()
    yield
    seconds[name] = seconds.get(name, 0) + time.perf_counter() - start
