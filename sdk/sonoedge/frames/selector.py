"""The best frames so far, in memory that does not grow with their number."""

from bisect import bisect
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Generic, Protocol, TypeVar

from sonoedge.regions import quality
from sonoedge.regions.cropper import Candidate, Crop

MAX_KEPT = 256
LUCKY = 0.05  # of the frames of another organ may pass the model's check by chance
RUNNERS_UP = 4
# Among many frames, some of another organ pass the wrong-input check, but only just. The right one's mean is far lower.
MAX_MEAN_WRONG_INPUT_SCORE = -0.22
NOTABLE = 0.1  # of the frames must share a fault, for it to be given as a reason


class Judged(Protocol):
    @property
    def codes(self) -> Sequence[str]: ...

    @property
    def wrong_input_score(self) -> float | None: ...


Verdict = TypeVar("Verdict", bound=Judged)


@dataclass
class _Entry(Generic[Verdict]):
    rank: tuple[float, float]  # the lowest is the best
    frame: int
    state: Candidate | Verdict
    region: Crop | None = None  # once it is judged


class FrameSelector(Generic[Verdict]):
    """Frames rank by their organ's area, then by clarity. One that proves unusable gives its place to the next.

    `judge` sees a frame once at most, and only if it comes to be among the best `share`.
    """

    def __init__(self, share: float, judge: Callable[[Crop], Verdict]) -> None:
        self._share, self._judge = share, judge
        self._count = self._added = 0
        self._entries: list[_Entry[Verdict]] = []
        self._refusals: Counter[tuple[str, ...]] = Counter()
        self._examples: dict[tuple[str, ...], _Entry[Verdict]] = {}
        self._doubted: Verdict | None = None

    def add(self, draft: Candidate, frame: int) -> bool:
        """Returns whether the frame is among the best so far, or nearly."""
        self._count += 1
        self._added += 1
        if draft.codes:
            self._refuse(_Entry((0, 0), frame, draft))
            return False
        entry: _Entry[Verdict] = _Entry((-draft.organ, -quality.clarity(draft.glimpse)), frame, draft)
        place = bisect(self._entries, entry.rank, key=lambda each: each.rank)
        self._entries.insert(place, entry)
        if len(self._entries) > MAX_KEPT:
            self._settle()  # first, so that no frame is dropped for the sake of unusable ones
            del self._entries[MAX_KEPT:]
        return place < min(self._wanted + RUNNERS_UP, MAX_KEPT)

    def pass_over(self) -> None:
        """Count a frame that is not worth ranking."""
        self._count += 1

    def best(self) -> list[Verdict]:
        """In the order of the clip. If no frame is usable, one for each common reason."""
        chosen = self._settle()
        wrong = sum(self._refusals[code,] for code in quality.WRONG_INPUTS)
        if not chosen or (len(chosen) < LUCKY * wrong and len(chosen) < self._wanted):
            least = min(NOTABLE * self._added, max(self._refusals.values(), default=0))
            chosen = [self._examples[codes] for codes, count in self._refusals.items() if count >= least]
        elif self._only_just_pass(chosen):
            assert chosen[0].region is not None
            self._doubted = self._doubted or self._judge(replace(chosen[0].region, codes=["wrong_input"]))
            return [self._doubted]
        return [self._verdict(entry) for entry in sorted(chosen, key=lambda entry: entry.frame)]

    def _only_just_pass(self, chosen: list[_Entry[Verdict]]) -> bool:
        scores = [score for entry in chosen if (score := self._verdict(entry).wrong_input_score) is not None]
        return sum(scores) > MAX_MEAN_WRONG_INPUT_SCORE * len(scores)

    @property
    def _wanted(self) -> int:
        return min(max(round(self._share * self._count), 1), MAX_KEPT)

    def _settle(self) -> list[_Entry[Verdict]]:
        sound = 0
        while sound < min(self._wanted, len(self._entries)):
            if self._verdict(self._entries[sound]).codes:
                self._refuse(self._entries.pop(sound))
            else:
                sound += 1
        return self._entries[:sound]

    def _verdict(self, entry: _Entry[Verdict]) -> Verdict:
        if isinstance(entry.state, Candidate):
            entry.region = replace(entry.state.finish(), frame=entry.frame)
            entry.state = self._judge(entry.region)
        return entry.state

    def _refuse(self, entry: _Entry[Verdict]) -> None:
        codes = tuple(entry.state.codes)
        self._refusals[codes] += 1
        self._examples.setdefault(codes, entry)
