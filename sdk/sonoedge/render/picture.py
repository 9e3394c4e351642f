"""Results as pictures. They show the scan and nothing legible outside it, where a banner may name the patient."""

import textwrap
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from sonoedge.manifest import Text
from sonoedge.preprocess import BILINEAR, Box
from sonoedge.regions.quality import WRONG_INPUTS
from sonoedge.render import wording
from sonoedge.result import ImageResult, Result
from sonoedge.screen.scan import Scan

TILE = 480
MARGIN = 30
LINE = 34
CHARACTERS_PER_LINE, CHARACTERS_PER_HEADLINE = 82, 48
FRAMES_SHOWN = 3
MAY_BE_BANNER = (*WRONG_INPUTS, "too_small", "invalid_output")
PAPER, INK, FAINT_INK = "#12171d", "#f2f5f7", "#a9b4bf"
DISPLAY_INK, AREA_INK, BOX_INK = "#4cc9f0", "#80ed99", "#ffd166"
HEAT = np.array([255, 140, 0])
MAX_OPACITY = 0.55
HIDING_BLUR = 1 / 60  # of the picture's longer side: about a line of text
LINE_OF_TEXT = 12  # pixels of an export, which a small crop's tile magnifies


class Tile(NamedTuple):
    image: Image.Image
    caption: str


def result_tiles(result: Result, names: Mapping[str, str] | None = None) -> list[Tile]:
    """Each crop under its view's name, then the same with its heatmap. Of a clip, a few frames."""
    tiles = []
    for image in _shown(result.images):
        view = (names or {}).get(image.view, image.view.replace("_", " "))
        title = view[:1].upper() + view[1:] + ("" if image.frame is None else f", frame {image.frame}")
        tiles += [Tile(_without_banner(image), title), Tile(_overlay(image), _caption(image))]
    return tiles


def stage_tiles(scan: Scan, image: ImageResult) -> list[Tile]:
    """From a photo to its heatmap. The whole photo is legible, so it must be of no patient."""
    if not (scan.plane and scan.bounds and scan.image):
        return found_tiles(scan)
    return [
        Tile(_outlined(_fitted(scan.picture.image), scan, image.box), "1. Display, scan area and your box"),
        Tile(_fitted(scan.plane.view(scan.bounds)), "2. Rectified"),
        Tile(_fitted(scan.image), "3. Reflection removed"),
        Tile(_overlay(image), f"4. {_caption(image)}"),
    ]


def found_tiles(scan: Scan) -> list[Tile]:
    """Where the display and the scan are, and then the scan."""
    whole = _fitted(scan.picture.image)
    hidden = _illegible(whole)
    if scan.area is None or scan.image is None:
        return [Tile(_outlined(hidden, scan), "No scan was found")]
    mask = Image.new("L", whole.size)
    ImageDraw.Draw(mask).polygon(_scaled(scan.area, scan, whole), 255)
    return [
        Tile(_outlined(Image.composite(whole, hidden, mask), scan), "Display (blue) and scan area (green)"),
        Tile(_fitted(scan.image), "Rectified and cleaned" if scan.plane else "Cropped"),
    ]


def result_page(result: Result, text: Text, tiles: Sequence[Tile], *more: str) -> Image.Image:
    return page(wording.headline(result, text), [*wording.notes(result, text), *more, wording.RESEARCH_ONLY], tiles)


def page(headline: str, notes: Sequence[str], tiles: Sequence[Tile]) -> Image.Image:
    """The tiles go two to a row, under the words."""
    title = textwrap.wrap(headline, CHARACTERS_PER_HEADLINE)
    lines = [line for note in notes for line in textwrap.wrap(note, CHARACTERS_PER_LINE)]
    rows = [tiles[first : first + 2] for first in range(0, len(tiles), 2)]
    heights = [max(tile.image.height for tile in row) for row in rows]
    top = 2 * MARGIN + LINE * (len(lines) + 2 * len(title))
    sheet = Image.new("RGB", (2 * TILE + 3 * MARGIN, top + sum(height + LINE + MARGIN for height in heights)), PAPER)
    pen, small = ImageDraw.Draw(sheet), _font(24)
    pen.text((MARGIN, MARGIN), "\n".join(title), INK, _font(40), spacing=LINE // 2)
    for number, line in enumerate(lines, 2 * len(title)):
        pen.text((MARGIN, MARGIN + number * LINE), line, FAINT_INK, small)
    for row, height in zip(rows, heights, strict=True):
        for left, tile in zip((MARGIN, TILE + 2 * MARGIN), row, strict=False):
            sheet.paste(tile.image, (left, top + (height - tile.image.height) // 2))
            pen.text((left, top + height + 8), tile.caption, FAINT_INK, small)
        top += height + LINE + MARGIN
    return sheet


def _shown(images: Sequence[ImageResult]) -> list[ImageResult]:
    """Every still, and each clip's first, middle and last frames that were judged."""
    shown: list[ImageResult] = []
    for (_, _, still), group in groupby(images, lambda image: (image.name, image.view, image.frame is None)):
        parts = list(group)
        if not still:
            parts = sorted([part for part in parts if not part.reasons] or parts[:1], key=lambda part: part.frame or 0)
            parts = [parts[place] for place in np.unique(np.linspace(0, len(parts) - 1, FRAMES_SHOWN).astype(int))]
        shown += parts
    return shown


def _overlay(image: ImageResult) -> Image.Image:
    """The crop, tinted where the heatmap is high."""
    crop = _without_banner(image)
    if image.heatmap is None:
        return crop
    heat = np.asarray(Image.fromarray(image.heatmap).resize(crop.size, BILINEAR))[..., None]
    opacity = MAX_OPACITY * heat**2
    return Image.fromarray((np.asarray(crop) * (1 - opacity) + HEAT * opacity).astype(np.uint8))


def _without_banner(image: ImageResult) -> Image.Image:
    """The crop, blurred unless the model took it for a scan. A margin around the caller's box is always blurred."""
    crop, (left, top, *size) = _fitted(image.crop), image.box
    doubted = _was_skipped(image) or any(reason.code in MAY_BE_BANNER for reason in image.reasons)
    if not (doubted or image.drawn_box):
        return crop
    scale = TILE / max(*size, 1)
    hidden = _illegible(crop, LINE_OF_TEXT * scale)
    if image.drawn_box and not doubted:
        x, y, width, height = image.drawn_box
        x0, y0, x1, y1 = (round(side * scale) for side in (x - left, y - top, x - left + width, y - top + height))
        hidden.paste(crop.crop((x0, y0, x1, y1)), (x0, y0))
    return hidden


def _was_skipped(image: ImageResult) -> bool:
    """Another view had no usable image to go with it."""
    return image.evidence is None and not image.reasons


def _illegible(tile: Image.Image, blur: float = 0) -> Image.Image:
    return tile.filter(ImageFilter.GaussianBlur(max(blur, HIDING_BLUR * TILE)))


def _outlined(tile: Image.Image, scan: Scan, box: Box | None = None) -> Image.Image:
    pen = ImageDraw.Draw(tile)
    for corners, ink in ((scan.display, DISPLAY_INK), (scan.area, AREA_INK)):
        if corners:
            pen.line(_scaled([*corners, corners[0]], scan, tile), ink, 2)
    if box:
        x, y, width, height = box
        pen.rectangle(_scaled([(x, y), (x + width, y + height)], scan, tile), None, BOX_INK, 2)
    return tile


def _scaled(points: Sequence[tuple[float, float]], scan: Scan, tile: Image.Image) -> list[tuple[float, float]]:
    scale = tile.width / scan.picture.size[0]
    return [(x * scale, y * scale) for x, y in points]


def _caption(image: ImageResult) -> str:
    if image.reasons:
        return f"Left out: {image.reasons[0].code.replace('_', ' ')}"
    if _was_skipped(image):
        return "Not judged: another view is unusable"
    return "This model has no heatmap" if image.heatmap is None else "Evidence for the likeliest finding"


def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    try:
        return ImageFont.load_default(size)
    except TypeError:  # before Pillow 10.1 it comes in one size
        return ImageFont.load_default()


def _fitted(image: Image.Image) -> Image.Image:
    scale = TILE / max(image.size)
    return image.resize((max(round(image.width * scale), 1), max(round(image.height * scale), 1)), BILINEAR).convert(
        "RGB"
    )
