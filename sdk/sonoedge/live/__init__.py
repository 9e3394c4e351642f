"""Judging a probe's frames as they arrive, on a thread of its own or on the caller's."""

import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from PIL import Image

from sonoedge.clinical import Values
from sonoedge.errors import Error, InputError
from sonoedge.extract import Images, Rois
from sonoedge.inputs.memory import in_memory
from sonoedge.inputs.raw import from_buffer
from sonoedge.inputs.still import Still
from sonoedge.live.running_result import STALE_AFTER, RunningResult, Status
from sonoedge.model import Model
from sonoedge.preprocess import Roi
from sonoedge.result import Result, Source


@dataclass(frozen=True)
class Counts:
    """Of this patient's frames."""

    pushed: int = 0
    ranked: int = 0
    dropped: int = 0  # a newer one came before there was time for them
    repeated: int = 0  # the probe was frozen
    failed: int = 0


class Live:
    """A running result from the best frames so far. Any thread may call it, and pushing a frame never waits.

    >>> with sonoedge.Live(model, roi="full") as live:
    ...     live.push(result.images[0].crop)
    >>> live.result().label
    'ba'
    """

    def __init__(
        self,
        model: Model,
        roi: Roi | None = None,
        on_result: Callable[[Result], object] | None = None,
        on_status: Callable[[Status], object] | None = None,
        threaded: bool = True,
        **settings: Any,
    ) -> None:
        """The worker thread calls `on_result` and `on_status` on a change. `settings` are those of `new_patient`.

        With `threaded=False` no thread is started: `push` judges its frame before it returns, and makes those calls.
        """
        self._model, self._on_result, self._on_status = model, on_result, on_status
        self._changed = threading.Condition()
        self._delivering = threading.RLock()
        self._waiting: tuple[Still, int, float] | None = None
        self._latest: Still | None = None
        self._busy = self._closed = False
        self._finished = 0
        self._crash: Exception | None = None
        self.new_patient(roi, **settings)
        self._worker = threading.Thread(target=self._work, name="sonoedge-live", daemon=True) if threaded else None
        if self._worker:
            self._worker.start()

    def new_patient(
        self,
        roi: Roi | None = None,
        clinical: Values | None = None,
        view: str | None = None,
        others: Mapping[str, Images] | None = None,
        other_rois: Mapping[str, Rois | None] | None = None,
        source: Source | None = "export",
    ) -> None:
        """Forget every frame and setting. Nothing of the last patient is delivered once this returns.

        >>> with sonoedge.Live(model, roi="full") as live:
        ...     live.push(result.images[0].crop)
        ...     live.new_patient(roi="full")
        >>> print(live.result())
        None
        """
        with self._delivering, self._changed:  # first, so that a refused argument cannot leave their result standing
            self._running: RunningResult | None = None
            self._result: Result | None = None
            self._error: InputError | None = None
            self._waiting, self._counts, self._status = None, Counts(), Status()
        running = RunningResult(self._model, roi, clinical, view, others or {}, other_rois or {}, source, self._latest)
        with self._changed:
            self._running = running

    def push(self, frame: Still) -> None:
        """Offer an encoded frame, an array or a PIL image. It is copied, and replaces any frame that still waits.

        >>> with sonoedge.Live(model, roi=(686, 480, 476, 354), source="photo") as live:
        ...     live.push(sonoedge.SAMPLE.read_bytes())
        """
        running = self._running
        if isinstance(frame, np.ndarray | Image.Image):
            frame = frame.copy()
        self._offer(running, in_memory(frame, "the frame"))

    def push_raw(self, buffer: Any, width: int, height: int, pixel_format: str, stride: int | None = None) -> None:
        """Offer a probe's buffer. `pixel_format` lists its bytes in memory order, and `stride` is the bytes in a row.

        >>> with sonoedge.Live(model, roi="full") as live:
        ...     live.push_raw(bytes(64 * 48 * 4), 64, 48, "bgra")
        >>> live.result().reasons[0].code
        'blank'
        """
        self._offer(self._running, from_buffer(buffer, width, height, pixel_format, stride))

    @property
    def counts(self) -> Counts:
        """What became of this patient's frames.

        >>> with sonoedge.Live(model, roi="full") as live:
        ...     live.push(result.images[0].crop)
        >>> live.counts
        Counts(pushed=1, ranked=1, dropped=0, repeated=0, failed=0)
        """
        return self._counts

    @property
    def status(self) -> Status:
        """Whether the latest frame was usable, and why not.

        >>> with sonoedge.Live(model, roi="full") as live:
        ...     live.push(result.images[0].crop)
        ...     _ = live.result(wait=True)
        ...     live.status.usable
        True
        """
        self._catch_up()
        return self._status

    def result(self, wait: bool = False) -> Result | None:
        """The latest result, or None before the first frame. `wait` first lets the pushed frames finish.

        It raises if the latest frame could not be read, or the worker has failed.

        >>> with sonoedge.Live(model, roi="full") as live:
        ...     live.push(result.images[0].crop)
        ...     live.result(wait=True).outcome
        'confident'
        """
        self._catch_up()
        with self._changed:
            if wait and self._worker and threading.current_thread() is not self._worker:
                # Counted now, as a probe that outruns the model always has another frame waiting.
                due = self._finished + self._busy + (self._waiting is not None)
                self._changed.wait_for(
                    lambda: self._crash or self._finished >= due or not (self._waiting or self._busy)
                )
            self._check_worker()
            if self._error:
                raise InputError(str(self._error)) from self._error
            return self._result

    def close(self) -> None:
        """Finish the last frame and stop. `result` still answers, and later frames are ignored.

        >>> live = sonoedge.Live(model, roi="full")
        >>> live.close()
        """
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        if self._worker is None:
            self._step()
        elif threading.current_thread() is not self._worker:
            self._worker.join()
        self._check_worker()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _check_worker(self) -> None:
        if self._crash:
            raise Error(f"Live judging stopped ({self._crash!r}). Mend that, and make a new Live.") from self._crash

    def _offer(self, running: RunningResult | None, frame: Still) -> None:
        """`running` is the patient's at the time when the frame came. The next may have begun while it was copied."""
        with self._changed:
            self._latest = frame
            if running and running is self._running and not (self._closed or self._crash):
                self._count(dropped=self._waiting is not None)
                self._waiting = frame, self._counts.pushed, time.monotonic()
                self._count(pushed=1)
                self._changed.notify_all()
        self._catch_up()

    def _count(self, **more: int) -> None:
        self._counts = replace(self._counts, **{name: getattr(self._counts, name) + n for name, n in more.items()})

    def _work(self) -> None:
        while not self._crash:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._closed, self._time_until_stale())
            if not self._step():
                return

    def _catch_up(self) -> None:
        """With no worker, the caller judges the frame that waits, and notices that the stream has gone stale."""
        if self._worker is None and not (self._closed or self._crash):
            self._step()

    def _step(self) -> bool:
        """False if there is no more to do."""
        with self._changed:
            if self._busy:  # a callback has called back
                return False
            running, waiting, self._waiting = self._running, self._waiting, None
            if waiting is None and self._closed:
                self._status = Status(stale=self._status.stale)
                return False
            self._busy = True
        try:
            if running and (waiting or self._time_until_stale() is not None):
                self._take(running, waiting)
        except Exception as error:  # it would be lost with the worker
            self._crash = error
        with self._changed:
            self._busy = False
            self._finished += 1
            self._changed.notify_all()
        return True

    def _time_until_stale(self) -> float | None:
        """None if there is nothing left to go stale, so that an idle stream uses no CPU."""
        last = self._running.last_usable if self._running else None
        return None if last is None or self._status.stale else last + STALE_AFTER - time.monotonic()

    def _take(self, running: RunningResult, waiting: tuple[Still, int, float] | None) -> None:
        """With no frame waiting, only time has passed."""
        fate, failure = None, self._error
        if waiting:
            try:
                fate, failure = "ranked" if running.add(*waiting) else "repeated", None
            except InputError as error:
                fate, failure = "failed", error
        now = waiting[2] if waiting else time.monotonic()
        stale = running.last_usable is not None and now >= running.last_usable + STALE_AFTER
        status = Status(False, running.status.reasons, True) if stale else running.status
        result = replace(running.result, stale=True) if stale and running.result else running.result
        with self._delivering:
            with self._changed:
                if running is not self._running:
                    return
                self._count(**({fate: 1} if fate else {}))
                news, moved = _gist(result) != _gist(self._result), status != self._status
                self._result, self._status, self._error = result, status, failure
            if self._on_status and moved:
                self._on_status(status)
            if self._on_result and result and news and running is self._running:
                self._on_result(result)


def _gist(result: Result | None) -> object:
    """What is worth announcing. The probabilities move with nearly every frame."""
    return result and (result.outcome, result.label, result.reasons)
