"""Lines of meaningless text."""

import string
from functools import cache
from pathlib import Path

import cv2
import matplotlib
import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFont

from sonoedge.arrays import Pixels
from sonoedge_export.simulate.patterns import Colour, pick, resized

FONTS = ("DejaVuSans", "DejaVuSans-Bold", "DejaVuSansMono", "DejaVuSansMono-Bold", "DejaVuSerif", "cmss10", "cmtt10")
ALPHABETS = (string.ascii_lowercase, string.ascii_lowercase, string.ascii_uppercase, string.digits + ".:/-%")
LINES_PER_FONT = 12
LINE_SIZE = 1600, 24


class Pen:
    """Writes in one font, size and colour. Places and lengths are shares of the canvas."""

    def __init__(self, random: Generator, canvas: Pixels, height: float, ink: Colour) -> None:
        self.random, self.canvas, self.height, self.ink = random, canvas, height, ink
        self.font, self.stretch = pick(random, FONTS), random.uniform(0.8, 1.3)

    def write(self, x: float, y: float, length: float) -> None:
        rows, columns = self.canvas.shape[:2]
        top, left = max(round(y * rows), 0), max(round(x * columns), 0)
        paper = self.canvas[top : top + round(self.height * rows), left : left + round(length * columns)]
        if min(paper.shape[:2]) < 2:
            return
        line = _line(self.font, int(self.random.integers(LINES_PER_FONT)))
        taken = min(round(paper.shape[1] / paper.shape[0] * len(line) / self.stretch) + 1, line.shape[1])
        start = self.random.integers(line.shape[1] - taken + 1)
        cover = resized(line[:, start : start + taken], paper.shape[1::-1]).astype(np.float32) / 255
        paper[:] = cv2.blendLinear(paper, np.full_like(paper, self.ink), 1 - cover, cover)

    def paragraph(self, x: float, y: float, width: float, height: float, gaps: float = 0.15) -> None:
        for top in np.arange(y, y + height - self.height, self.height * self.random.uniform(1, 1.5)):
            if self.random.random() > gaps:
                self.write(x, top, width * self.random.uniform(0.2, 1))


@cache
def _line(font: str, number: int) -> Pixels:
    """Drawing glyphs is slow, so every line is a stretch of one of a few."""
    random = np.random.default_rng(number)
    words = ("".join(random.choice(list(pick(random, ALPHABETS)), random.integers(2, 9))) for _ in range(40))
    face = ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts", "ttf", f"{font}.ttf"), LINE_SIZE[1] - 3)
    line = Image.new("L", LINE_SIZE)
    ImageDraw.Draw(line).text((0, 0), " ".join(words), 255, face)
    return np.asarray(line)
