"""A result as a picture: each crop beside its heatmap. It shows the marked regions and nothing else."""

import textwrap
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from sonoedge.preprocess import BILINEAR
from sonoedge.result import ImageResult, Result

TILE = 480
MARGIN = 30
LINE = 34
CHARACTERS_PER_LINE = 82
PAPER, INK, FAINT_INK = "#12171d", "#f2f5f7", "#a9b4bf"
HEAT = np.array([255, 140, 0])
MAX_OPACITY = 0.55


def overlay(image: ImageResult, size: tuple[int, int]) -> Image.Image:
    """The crop at this size, tinted where the heatmap is high."""
    crop = image.crop.convert("RGB").resize(size, BILINEAR)
    if image.heatmap is None:
        return crop
    heat = np.asarray(Image.fromarray(image.heatmap).resize(size, BILINEAR))[..., None]
    opacity = MAX_OPACITY * heat**2
    return Image.fromarray((np.asarray(crop) * (1 - opacity) + HEAT * opacity).astype(np.uint8))


def draw(result: Result, headline: str, notes: Sequence[str]) -> Image.Image:
    lines = [line for note in notes for line in textwrap.wrap(note, CHARACTERS_PER_LINE)]
    sizes = [_fitted(image.crop.size) for image in result.images]
    top = 2 * MARGIN + LINE * (len(lines) + 2)
    page = Image.new("RGB", (2 * TILE + 3 * MARGIN, top + sum(h + LINE + MARGIN for _, h in sizes)), PAPER)
    pen = ImageDraw.Draw(page)
    small = _font(24)
    pen.text((MARGIN, MARGIN), headline, INK, _font(40))
    for row, line in enumerate(lines, 2):
        pen.text((MARGIN, MARGIN + row * LINE), line, FAINT_INK, small)
    for image, size in zip(result.images, sizes, strict=True):
        right = TILE + 2 * MARGIN
        page.paste(image.crop.convert("RGB").resize(size, BILINEAR), (MARGIN, top))
        page.paste(overlay(image, size), (right, top))
        pen.text((MARGIN, top + size[1] + 8), "Marked region", FAINT_INK, small)
        pen.text((right, top + size[1] + 8), _caption(image), FAINT_INK, small)
        top += size[1] + LINE + MARGIN
    return page


def _caption(image: ImageResult) -> str:
    if image.reasons:
        return f"Left out: {image.reasons[0].code.replace('_', ' ')}"
    return "This model has no heatmap" if image.heatmap is None else "Evidence for the likeliest finding"


def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    try:
        return ImageFont.load_default(size)
    except TypeError:  # before Pillow 10.1 it comes in one size
        return ImageFont.load_default()


def _fitted(size: tuple[int, int]) -> tuple[int, int]:
    scale = TILE / max(size)
    return max(round(size[0] * scale), 1), max(round(size[1] * scale), 1)
