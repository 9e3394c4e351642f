"""What a scanner draws around and over its scan."""

import numpy as np
from numpy.random import Generator

from sonoedge.arrays import Pixels
from sonoedge.screen.geometry import Bounds
from sonoedge_export.simulate.lettering import Pen
from sonoedge_export.simulate.patterns import between, block, colour, field, scrawl, slices
from sonoedge_export.simulate.tissue import make_tissue


def annotate(random: Generator, canvas: Pixels, area: Bounds) -> None:
    """Draw a banner, settings, a ruler and a grey bar around the scan."""
    left, top, right, bottom = area
    pen = Pen(random, canvas, between(random, 0.016, 0.04), colour(random, 130, vivid=0.15))
    for y, room in ((0, top), (1, 1 - bottom)):  # the banner and the footer
        height = min(room, random.uniform(0.04, 0.13))
        if random.random() < 0.45:
            block(canvas, 0, y * (1 - height), 1, height, colour(random, 20, 130, 0.5))
        for x in random.uniform(0, 0.85, random.integers(4)):
            pen.paragraph(x, y * (1 - height), random.uniform(0.1, 0.3), max(height, pen.height * 1.1), 0)
    for x, room in ((0, left), (1, 1 - right)):
        width = min(max(room, 0.06), random.uniform(0.07, 0.2))
        start = x * (1 - width)
        if room > 0.06 and random.random() < 0.25:  # a menu, or thumbnails of earlier scans
            block(canvas, start, top, width, 1, colour(random, 10, 80))
            for y in np.arange(top + 0.01, random.uniform(0.3, 0.9), 0.12):
                part = canvas[slices((start + 0.01, y, start + width - 0.01, y + 0.1), canvas.shape[1::-1])]
                part[:] = make_tissue(random, part.shape[1::-1])[..., None] if x else colour(random, 30, 140)
        if random.random() < 0.7:
            pen.paragraph(start + 0.005, random.uniform(0.05, 0.3), width, random.uniform(0.1, 0.7))
    beside = [left - random.uniform(0.015, 0.1), right + random.uniform(0.005, 0.08)]
    ruler, bar = np.clip(random.permutation(beside), 0.003, 0.975)
    if random.random() < 0.8:
        for number, y in enumerate(np.linspace(top, bottom, random.integers(5, 30))):
            block(canvas, ruler, y, 0.004 if number % 5 else 0.01, 0.002, pen.ink)
        if random.random() < 0.3:
            block(canvas, ruler, top, 0, bottom - top, pen.ink)
    if random.random() < 0.6:
        strip = canvas[slices((bar, top, bar + 0.02, random.uniform(top + 0.15, bottom)), canvas.shape[1::-1])]
        strip[:] = np.linspace(255, 0, len(strip))[:, None, None]
    block(canvas, left + random.uniform(-0.03, 0.2), top, 0.015, 0.02, colour(random, 150, vivid=0.8))


def add_measurements(random: Generator, canvas: Pixels, area: Bounds) -> None:
    """Calipers, a Doppler box and a heart trace."""
    corner, sides = np.array(area[:2]), np.subtract(area[2:], area[:2])
    ink = colour(random, 200, vivid=0.5)
    if random.random() < 0.25:
        scrawl(random, canvas, corner + sides * random.uniform(0.2, 0.8, (2, 2)), ink, 1)
        x, y = corner + sides * random.uniform(0, 0.8, 2)
        Pen(random, canvas, 0.03, ink).paragraph(x, y, 0.15, 0.1)
    if random.random() < 0.12:
        start, end = corner + sides * random.uniform(0.1, 0.4, 2), corner + sides * random.uniform(0.6, 0.9, 2)
        block(canvas, start[0], start[1], end[0] - start[0], end[1] - start[1], ink, 1)
        part = canvas[slices((*start, *end), canvas.shape[1::-1])]
        flow = field(random, part.shape[1::-1], between(random, 4, 20))
        part[flow > 1.2], part[flow < -1.5] = (255, random.integers(220), 0), (0, random.integers(200), 255)
    if random.random() < 0.08:
        beats = np.stack([np.linspace(0.05, 0.7, 80), 0.95 - 0.04 * random.random(80) ** 8], 1)
        scrawl(random, canvas, beats, ink)
