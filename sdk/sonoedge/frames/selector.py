"""The best frames so far, in memory that does not grow with their number."""

from bisect import bisect
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Generic, Protocol, TypeVar

from sonoedge.frames.cropper import Candidate
from sonoedge.regions import quality
from sonoedge.regions.cropper import Crop

MAX_KEPT = 256
MAX_HELD = 40_000_000  # samples, in all the frames that are not yet finished
LUCKY = 0.05  # this share of another organ's frames may pass the wrong-input check by chance
RUNNERS_UP = 4
# Frames of another organ that do pass the check only just pass it. The right organ's mean score is far lower.
MAX_MEAN_WRONG_INPUT_SCORE = -0.22
NOTABLE = 0.1  # a reason is reported only if this share of the frames have it


class CheckedFrame(Protocol):
    @property
    def codes(self) -> Sequence[str]: ...

    @property
    def wrong_input_score(self) -> float | None: ...


Checked = TypeVar("Checked", bound=CheckedFrame)


@dataclass
class _Frame(Generic[Checked]):
    rank: tuple[float, float]  # the lowest is the best
    number: int
    state: Candidate | Checked
    crop: Crop | None = None  # once it is checked


class FrameSelector(Generic[Checked]):
    """Frames rank by their organ's area, then by clarity. One that proves unusable gives its place to the next.

    `check` runs the graph. It sees a frame once at most, and only if the frame gets among the best `share`.
    """

    def __init__(self, share: float, check: Callable[[Crop], Checked]) -> None:
        self._share, self._check = share, check
        self._seen = self._added = 0
        self._held = 0  # at most, as some may since have been finished or dropped
        self._ranked: list[_Frame[Checked]] = []
        self._refusals: Counter[tuple[str, ...]] = Counter()  # by reason codes
        self._examples: dict[tuple[str, ...], _Frame[Checked]] = {}  # the first frame with each
        self._wrong_organ: Checked | None = None

    def add(self, candidate: Candidate, number: int) -> bool:
        """Returns whether the frame is among the best so far, or nearly."""
        self._seen += 1
        self._added += 1
        if candidate.codes:
            self._refuse(_Frame((0, 0), number, candidate))
            return False
        rank = -candidate.organ_share, -quality.clarity(candidate.preview)
        place = bisect(self._ranked, rank, key=lambda frame: frame.rank)
        self._ranked.insert(place, _Frame(rank, number, candidate))
        if len(self._ranked) > MAX_KEPT:
            self._best_usable()  # first, so that unusable frames do not push out usable ones
            del self._ranked[MAX_KEPT:]
        self._held += candidate.held
        if self._held > MAX_HELD:
            self._spare_memory()
        return place < min(self._wanted + RUNNERS_UP, MAX_KEPT)

    def skip(self) -> None:
        """Count a frame that is not worth ranking."""
        self._seen += 1

    def best(self) -> list[Checked]:
        """In the order of the clip. If no frame is usable, one unusable frame for each common reason."""
        chosen = self._best_usable()
        wrong = sum(self._refusals[code,] for code in quality.WRONG_INPUTS)
        if not chosen or (len(chosen) < LUCKY * wrong and len(chosen) < self._wanted):
            least = min(NOTABLE * self._added, max(self._refusals.values(), default=0))
            chosen = [self._examples[codes] for codes, count in self._refusals.items() if count >= least]
        elif self._only_just_pass(chosen):
            assert chosen[0].crop is not None
            self._wrong_organ = self._wrong_organ or self._check(replace(chosen[0].crop, codes=["wrong_input"]))
            return [self._wrong_organ]
        return [self._checked(frame) for frame in sorted(chosen, key=lambda frame: frame.number)]

    def _spare_memory(self) -> None:
        """The best are finished first, as they are the likeliest to be needed."""
        waiting = [(frame, frame.state) for frame in self._ranked if isinstance(frame.state, Candidate)]
        self._held = sum(candidate.held for _, candidate in waiting)
        for frame, candidate in waiting:
            if self._held > MAX_HELD and candidate.held:
                frame.state = Candidate.of(candidate.finish())
                self._held -= candidate.held

    def _only_just_pass(self, chosen: list[_Frame[Checked]]) -> bool:
        scores = [score for frame in chosen if (score := self._checked(frame).wrong_input_score) is not None]
        return sum(scores) > MAX_MEAN_WRONG_INPUT_SCORE * len(scores)

    @property
    def _wanted(self) -> int:
        return min(max(round(self._share * self._seen), 1), MAX_KEPT)

    def _best_usable(self) -> list[_Frame[Checked]]:
        """Check frames from the top, and drop the unusable ones, until enough have passed."""
        passed = 0
        while passed < min(self._wanted, len(self._ranked)):
            if self._checked(self._ranked[passed]).codes:
                self._refuse(self._ranked.pop(passed))
            else:
                passed += 1
        return self._ranked[:passed]

    def _checked(self, frame: _Frame[Checked]) -> Checked:
        if isinstance(frame.state, Candidate):
            frame.crop = replace(frame.state.finish(), frame=frame.number)
            frame.state = self._check(frame.crop)
        return frame.state

    def _refuse(self, frame: _Frame[Checked]) -> None:
        codes = tuple(frame.state.codes)
        self._refusals[codes] += 1
        self._examples.setdefault(codes, frame)
