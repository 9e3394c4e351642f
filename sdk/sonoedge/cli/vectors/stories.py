"""Exams in which one safety rule after another decides the outcome."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import nan
from typing import Any

from sonoedge.cli.vectors import steps
from sonoedge.cli.vectors.leanings import NEGATIVE, POSITIVE, edges
from sonoedge.manifest import Manifest
from sonoedge.regions.quality import WRONG_INPUTS
from sonoedge.scoring.moves import MOVES

PASSED = (-0.5, -0.4, -0.3, -0.2)


@dataclass(frozen=True)
class Shot:
    """A picture and its box, and what the graph is to make of them."""

    leaning: float = 0  # a run leans by the sum over its views
    scores: tuple[float, ...] = PASSED  # of the wrong-input check
    moved: "tuple[int, Shot] | None" = None  # one move of the box, and what the graph makes of that
    picture: str | None = None  # a special one, by name. Otherwise, equal shots get the same generated scan


@dataclass(frozen=True)
class Story:
    about: str
    shots: dict[str, list[Shot]]  # by view. A view that is left out gets one plain shot
    values: dict[str, Any]


CLEAR, ILL = Shot(NEGATIVE), Shot(POSITIVE)
REFUSED = (0.5, *PASSED[1:])


def stories(manifest: Manifest) -> Iterator[Story]:
    typed, views = [vector["values"] for vector in steps.clinical(manifest)] or [{}], list(manifest.views)
    thresholds = edges(manifest)
    unclear = Shot(thresholds[1] if thresholds else 0)  # it just fails to clear the patient
    for view in views:
        for about, shots in (*_of_any_view(unclear), *_of_pixels()):
            yield Story(about, {view: shots}, typed[0])
    first = views[0]
    for about, shots in _of_several(unclear):
        yield Story(about, {first: shots}, typed[0])
    for leaning in thresholds:
        yield Story("one picture beside a threshold", {first: [Shot(leaning)]}, typed[0])
    for about, shots, values in _of_values(manifest, typed):
        yield Story(about, {first: shots}, values)
    if len(views) > 1:
        for count, about in ((2, "every combination of two views"), (5, "too many combinations")):
            mild = [Shot(-0.7 * turn) for turn in range(count)]
            yield Story(about, {first: mild[:4], views[-1]: mild}, typed[0])
        spoilt = {first: [CLEAR, Shot(NEGATIVE + 1)], views[-1]: [Shot(), Shot(1, REFUSED)]}
        yield Story("a refused picture spoils each of its runs", spoilt, typed[0])
        yield Story("a view with no usable picture", {first: [CLEAR], views[-1]: [Shot(picture="flat")]}, typed[0])


def _of_any_view(unclear: Shot) -> Iterator[tuple[str, list[Shot]]]:
    yield "a clear negative", [CLEAR]
    yield "a clear positive", [ILL]
    for place, code in enumerate(WRONG_INPUTS):
        scores = tuple(0.9 if at == place else 0.1 for at in range(len(WRONG_INPUTS)))
        yield f"{code} has the highest score", [replace(CLEAR, scores=scores)]
    yield "one score is just above 0", [replace(ILL, scores=(*PASSED[1:], 0.001))]
    yield "scores of exactly 0 pass", [replace(CLEAR, scores=(0,) * len(PASSED))]
    yield "a logit is NaN", [Shot(nan)]
    yield "a score is NaN", [replace(CLEAR, scores=(*PASSED[1:], nan))]
    for move in range(len(MOVES)):
        yield f"move {move + 1} of the box does not clear", [replace(CLEAR, moved=(move, unclear))]
    yield "a moved box is refused", [replace(CLEAR, moved=(0, replace(CLEAR, scores=REFUSED)))]
    yield "a moved box gives NaN", [replace(CLEAR, moved=(3, Shot(nan)))]
    yield "a positive need not survive the moves", [replace(ILL, moved=(1, CLEAR))]


def _of_pixels() -> Iterator[tuple[str, list[Shot]]]:
    for picture in ("15 wide", "16 wide", "flat", "faint", "faint in green", "outside", "partly outside"):
        yield f"the picture is {picture}", [replace(CLEAR, picture=picture)]
    yield "the box holds a whole screen", [replace(CLEAR, picture="screen")]
    for picture in ("screen in a wide frame", "small screen"):
        yield f"the box holds a {picture}", [replace(CLEAR, picture=picture)]
    yield "a large crop is no screen", [replace(CLEAR, picture="large")]


def _of_several(unclear: Shot) -> Iterator[tuple[str, list[Shot]]]:
    fragile, refused_ill = replace(CLEAR, moved=(2, unclear)), replace(ILL, scores=REFUSED)
    yield "a clear negative, repeated", [CLEAR] * 3
    yield "repeating a picture adds no certainty", [unclear] * 16
    yield "repeating a picture does not escape the moves", [fragile] * 3
    yield "one picture that clears by itself is enough", [fragile, Shot(NEGATIVE + 1)]
    yield "a refused picture counts against a negative", [CLEAR, refused_ill]
    yield "a refused picture does not help a negative", [unclear, *[replace(CLEAR, scores=REFUSED)] * 3]
    yield "a refused picture does not count against a positive", [ILL, replace(CLEAR, scores=REFUSED)]
    yield "a picture with invalid outputs is only left out", [CLEAR, replace(ILL, scores=(nan, *PASSED[1:]))]
    yield "a blank picture is only left out", [CLEAR, replace(ILL, picture="flat")]
    yield "each reason is given once", [refused_ill, Shot(picture="flat"), refused_ill]
    yield "one positive picture among many", [*[CLEAR] * 39, ILL]
    yield "most pictures lean negative, but the mean is positive", [Shot(-1)] * 3 + [ILL] * 2
    yield "most pictures lean positive, but the mean is negative", [Shot(1)] * 3 + [CLEAR] * 2
    yield "a tie in the vote", [Shot(-1), ILL]


def _of_values(manifest: Manifest, typed: list[dict[str, Any]]) -> Iterator[tuple[str, list[Shot], dict[str, Any]]]:
    for name, wanted in manifest.clinical.items():
        wrong = f"not {' '.join(wanted.choices)}" if wanted.choices else 2 * wanted.high - wanted.low
        yield f"{name} is not allowed", [CLEAR], {**typed[0], name: wrong}
        yield f"{name} is missing", [CLEAR], {**typed[1], name: None}
    for leaning in edges(manifest, image_only=True) if manifest.image_only else ():
        yield "one picture beside a threshold, with no values", [Shot(leaning)], {}
