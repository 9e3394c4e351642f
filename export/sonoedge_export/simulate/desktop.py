"""What a display shows when it shows no scan."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from sonoedge.arrays import Pixels
from sonoedge.screen.geometry import Size
from sonoedge_export.simulate.lettering import Pen
from sonoedge_export.simulate.patterns import (
    any_part,
    between,
    block,
    clutter,
    colour,
    flat,
    gradient,
    pick,
    scrawl,
)


def make_desktop(random: Generator, size: Size, pictures: Sequence[Pixels] = ()) -> Pixels:
    """A console, windows, an instrument's traces or a picture. `pictures` are everyday RGB photos."""
    kind = random.random()
    if kind < 0.45:
        return _console(random, size)
    if kind < 0.58:
        return _instrument(random, size)
    canvas = everyday(random, size, pictures) if random.random() < 0.55 else gradient(random, size, 30)
    if random.random() < 0.25:  # a plain colour, at full strength
        canvas = flat(
            size, tuple(random.permutation(np.array([random.integers(160, 256), random.integers(200), 0])).tolist())
        )
    if random.random() < 0.25:  # a night sky, or a film's black bars
        block(canvas, 0, 0, 1, random.uniform(0.08, 0.6), (0, 0, 0))
    for _ in range(random.integers(4)):
        _window(random, canvas)
    _bars(random, canvas)
    if random.random() < 0.4:
        for y in np.arange(0.03, random.uniform(0.1, 0.9), 0.11):
            block(canvas, 0.025, y, 0.035, 0.05, colour(random, 80, vivid=0.8))
    return canvas


def everyday(random: Generator, size: Size, pictures: Sequence[Pixels]) -> Pixels:
    if not pictures or random.random() < 0.55:
        return clutter(random, size)
    return np.ascontiguousarray(any_part(random, pick(random, pictures), size, 0.25)[..., random.permutation(3)])


def _console(random: Generator, size: Size) -> Pixels:
    canvas = flat(size, (0, 0, 0) if random.random() < 0.75 else colour(random, 20, 200, 0.8))
    margin = pick(random, (0.0, 0.0, 0.005, 0.02, random.uniform(0, 0.12)))
    pen = Pen(random, canvas, between(random, 0.02, 0.055), colour(random, 170))
    pen.paragraph(margin, margin, random.uniform(0.4, 1) - margin, pick(random, (1, random.uniform(0.1, 1))) - margin)
    if random.random() < 0.3:
        _window(random, canvas)
    if random.random() < 0.25:  # a menu's frame, with one line chosen
        inset = random.uniform(0.005, 0.1)
        block(canvas, inset, inset, 1 - 2 * inset, random.uniform(0.5, 1 - 2 * inset), pen.ink, 1)
        block(canvas, inset, random.uniform(0.1, 0.4), random.uniform(0.2, 1 - 2 * inset), pen.height, pen.ink)
    if random.random() < 0.3:
        pen.write(margin, 1 - margin - pen.height, random.uniform(0.5, 1))
    if random.random() < 0.25:
        _bars(random, canvas)
    return canvas


def _instrument(random: Generator, size: Size) -> Pixels:
    canvas = flat(size, colour(random, 0, 25))
    rule, step = colour(random, 50, 160), random.uniform(0.06, 0.12)
    for place in np.arange(step, 1 - step / 2, step):
        block(canvas, place, step, 0, 1 - 2 * step, rule)
        block(canvas, step / 2, place, 1 - step, 0, rule)
    across = np.linspace(0.03, 0.95, 120)
    for _ in range(random.integers(1, 4)):
        wave = np.sin(across * between(random, 5, 150)) * np.sin(across * random.uniform(0, 9)) ** 2
        trace = random.uniform(0.3, 0.7) + between(random, 0.02, 0.4) * wave
        scrawl(random, canvas, np.stack([across, trace], 1), colour(random, 200, vivid=0.9), 3)
    if random.random() < 0.6:
        side = random.uniform(0.8, 0.9)
        block(canvas, side, 0, 1, 1, colour(random, 60, 220, 0.8))
        Pen(random, canvas, 0.04, colour(random)).paragraph(side + 0.01, 0.05, 0.98 - side, 0.9, 0.4)
    _bars(random, canvas)
    return canvas


def _window(random: Generator, canvas: Pixels) -> None:
    width, height = random.uniform(0.2, 0.95, 2)
    x, y = (pick(random, (0, 0.5, random.random(), random.random())) * (1 - side) for side in (width, height))
    dark = random.random() < 0.3
    block(canvas, x, y, width, height, colour(random, 0, 40) if dark else colour(random, 170, vivid=0.15))
    block(canvas, x, y, width, 0.035, colour(random, 40, 220, 0.7))
    block(canvas, x, y, width, height, colour(random), 1)
    pen = Pen(random, canvas, between(random, 0.018, 0.045), colour(random, 180) if dark else colour(random, 0, 70))
    columns = random.integers(1, 3)
    for left in x + np.arange(columns) * width / columns:
        pen.paragraph(left + 0.01, y + 0.05, width / columns - 0.02, height * random.uniform(0.3, 1) - 0.05)


def _bars(random: Generator, canvas: Pixels) -> None:
    height = random.uniform(0.025, 0.07)
    for y in (0, 1 - height):
        if random.random() < 0.55:
            block(canvas, 0, y, 1, height, colour(random, vivid=0.5))
            Pen(random, canvas, height * 0.7, colour(random)).write(0.01, y, random.uniform(0.2, 1))
