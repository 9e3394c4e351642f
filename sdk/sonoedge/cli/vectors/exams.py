"""Vectors from pictures and boxes to a result."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import product
from typing import Any

import numpy as np
from PIL import Image

from sonoedge.arrays import Floats, Pixels
from sonoedge.bundle import SAMPLE
from sonoedge.cli.vectors.files import Files, Vector, pattern
from sonoedge.cli.vectors.leanings import logits_for
from sonoedge.cli.vectors.resizes import cut
from sonoedge.cli.vectors.script import judge
from sonoedge.cli.vectors.stories import Shot, Story, stories
from sonoedge.clinical import encode
from sonoedge.errors import InputError
from sonoedge.manifest import Manifest
from sonoedge.manifest.tensors import CLINICAL, HEATMAP, IMAGE, LOGITS, WRONG_INPUT, numbered
from sonoedge.preprocess import Box
from sonoedge.scoring.moves import MOVES, move_view

SCANS, HEATMAP_SHAPE = 5, (2, 3)


def exams(manifest: Manifest, files: Files) -> Iterator[Vector]:
    writer = _Writer(manifest, files)
    for story in stories(manifest):
        exam = writer.exam(story)
        yield exam | judge(manifest, exam, files)


def _pictures() -> dict[str, tuple[Pixels, Box]]:
    scan, large = pattern((140, 180, 3)), pattern((200, 280, 1))
    with Image.open(SAMPLE) as photo:  # simulated, and of a generated scan
        screen, small = np.asarray(photo.reduce(4)), np.asarray(photo.reduce(7))
    whole = 0, 0, screen.shape[1], screen.shape[0]

    def halves(*steps: int) -> tuple[Pixels, Box]:
        """Each channel's standard deviation is half its step."""
        return np.asarray(100 + np.indices((64, 64, 1))[1] // 32 * steps, np.uint8), (0, 0, 64, 64)

    return {
        **{f"scan {turn}": (scan, (12 + 13 * turn, 45 - 9 * turn, 100 - 5 * turn, 80)) for turn in range(SCANS)},
        "15 wide": (scan[:, :15], (0, 0, 15, 40)),
        "16 wide": (scan[:, :16], (0, 0, 16, 40)),
        "flat": halves(3),
        "faint": halves(6),
        "faint in green": halves(0, 12, 0),
        "outside": (scan, (-76, 20, 100, 80)),
        "partly outside": (scan, (-75, 20, 100, 80)),
        "screen": (screen, whole),
        "screen in a wide frame": (np.pad(screen, [(0, 0), (0, 7 * screen.shape[1] // 5), (0, 0)]), whole),
        "small screen": (small, (0, 0, small.shape[1], small.shape[0])),
        "large": (large, (0, 0, 280, 200)),
    }


class _Writer:
    def __init__(self, manifest: Manifest, files: Files) -> None:
        self.manifest, self.files, self.pictures = manifest, files, _pictures()
        self.tensors = cache(self._tensors)

    def exam(self, story: Story) -> Vector:
        shots = {view: story.shots.get(view, [Shot()]) for view in self.manifest.views}
        # For each view, the picture of each different shot.
        named = [
            {shot: shot.picture or f"scan {turn}" for turn, shot in enumerate(dict.fromkeys(each))}
            for each in shots.values()
        ]
        images = []
        for (view, each), names in zip(shots.items(), named, strict=True):
            for image, box in (self.pictures[names[shot]] for shot in each):
                images.append({"view": view, "image": self.files.add(image), "shape": image.shape, "box": box})
        passes = []
        with suppress(InputError):  # the exam is refused before the graph runs
            values = encode(story.values, self.manifest.clinical, self.manifest.clinical_optional).vector
            # A port may run the moves in any order, and those that it does not need.
            for move, run in product([None, *range(len(MOVES))], product(*(each.items() for each in named))):
                passes.append(self._pass(run, move, values))
        return {"about": story.about, "images": images, "values": story.values, "passes": passes}

    def _pass(self, run: Sequence[tuple[Shot, str]], move: int | None, values: Floats) -> Vector:
        manifest, leaning = self.manifest, 0.0
        inputs: Vector = {CLINICAL: values.tolist()} if manifest.clinical else {}
        outputs = {}
        for at, ((name, view), (shot, picture)) in enumerate(zip(manifest.views.items(), run, strict=True)):
            own_move = move if view.region == "box" else None
            seen = shot.moved[1] if shot.moved and shot.moved[0] == own_move else shot
            inputs[numbered(IMAGE, at)] = self.tensors(name, picture)[own_move]
            random = np.random.default_rng([at, *"".join(picture for _, picture in run).encode()])
            outputs[numbered(HEATMAP, at)] = _listed(random.integers(-3, 9, (len(manifest.classes), *HEATMAP_SHAPE)))
            outputs[numbered(WRONG_INPUT, at)] = _listed(seen.scores)
            leaning += seen.leaning
        return {"inputs": inputs, "outputs": {LOGITS: _listed(logits_for(manifest, leaning)), **outputs}}

    def _tensors(self, name: str, picture: str) -> dict[int | None, str]:
        """The files of a picture's tensor, by move."""
        view = self.manifest.views[name]
        tensor = cut(view, *self.pictures[picture]).tensor
        moved = ((move, move_view(tensor, view, *corners)) for move, corners in enumerate(MOVES))
        return {move: self.files.add(each) for move, each in [(None, tensor), *moved]}


def _listed(values: Any) -> Any:
    """As a batch of one. JSON has no NaN, so that is null."""
    batch: Any = np.array([values], float)
    return np.where(np.isnan(batch), np.array(None), batch).tolist()
