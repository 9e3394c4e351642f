"""The app's icons and its drawings. Each is drawn large and shrunk, which smooths its edges."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from sonoedge_app import ASSETS
from sonoedge_app.text.palette import BRAND, BRAND_TINT, CARD, INK, MARK, STAGE
from sonoedge_app.text.typeset import font_for

STORE_ICONS = Path(__file__).parents[1] / "mobile_app" / "icons"
TISSUE, WALL = "#5d6a73", "#e8edf0"
SKIN, CREASE, LIVER = "#d9a77c", "#a8744b", "#a5624f"

Point = tuple[float, float]
Bounds = tuple[float, float, float, float]


def draw_all() -> None:
    STORE_ICONS.mkdir(exist_ok=True)
    _save(_logo(BRAND, 0.68), 256, ASSETS / "icon.png")
    _save(_logo(BRAND, 0.68).convert("RGB"), 1024, STORE_ICONS / "icon.png")  # iOS refuses transparency
    _save(_logo(None, 0.46), 432, STORE_ICONS / "foreground.png")  # Android may mask all but the middle
    _save(Image.new("RGB", (432, 432), BRAND), 432, STORE_ICONS / "background.png")
    _save(_logo(BRAND, 0.3), 512, STORE_ICONS / "splash.png")
    (ASSETS / "guide").mkdir(exist_ok=True)
    _save(_probe_position(), 1000, ASSETS / "guide/gallbladder-probe.png")
    _save(_look_alikes(), 1000, ASSETS / "guide/gallbladder-look-alikes.png")
    _save(_well_placed_box(), 1000, ASSETS / "well-placed-box.png")
    _save(_how_to_photograph(), 1000, ASSETS / "how-to-photograph.png")


def _logo(ground: str | None, share: float) -> Image.Image:
    """A sector scan, between the corners of a viewfinder."""
    mark = Image.new("RGBA", (1400, 1400), f"{CARD}00")
    pen = ImageDraw.Draw(mark)
    for radius, ink in ((820, CARD), (620, None), (560, CARD), (380, None), (320, CARD)):
        pen.pieslice((700 - radius, 270 - radius, 700 + radius, 270 + radius), 54, 126, ink or f"{CARD}00")
    for x, across in ((0, 1), (1400, -1)):
        for y, down in ((0, 1), (1400, -1)):
            for width, height in ((340, 96), (96, 340)):
                (left, right), (top, bottom) = sorted((x, x + across * width)), sorted((y, y + down * height))
                pen.rounded_rectangle((left, top, right, bottom), 48, MARK)
    margin = round(700 / share - 700)
    padded = ImageOps.expand(mark, margin, f"{CARD}00")
    return Image.alpha_composite(Image.new("RGBA", padded.size, ground), padded) if ground else padded


def _organ(page: Image.Image, bounds: Bounds) -> None:
    shape = Image.new("RGBA", (900, 900), f"{WALL}00")
    ImageDraw.Draw(shape).ellipse((30, 290, 870, 610), STAGE, WALL, 30)
    turned = shape.rotate(28, Image.Resampling.BICUBIC)
    left, top, right, bottom = map(round, bounds)
    fitted = turned.crop(turned.getbbox()).resize((right - left, bottom - top))
    page.paste(fitted, (left, top), fitted)


def _well_placed_box() -> Image.Image:
    page = Image.new("RGB", (2000, 840), TISSUE)
    _organ(page, (702, 229, 1298, 611))
    pen, (left, top, right, bottom) = ImageDraw.Draw(page), (622, 159, 1378, 681)
    pen.rectangle((left - 7, top - 7, right + 7, bottom + 7), None, MARK, 14)
    for x in (left, right):
        for y in (top, bottom):
            pen.circle((x, y), 36, MARK)
    return page


def _how_to_photograph() -> Image.Image:
    """A phone, held level, that the scanner's screen fills."""
    page = Image.new("RGB", (3000, 1260), BRAND_TINT)
    pen = ImageDraw.Draw(page)
    pen.rounded_rectangle((520, 130, 2480, 1130), 130, INK)
    pen.rounded_rectangle((600, 190, 2110, 1070), 50, "#aebcc5")
    pen.rounded_rectangle((690, 250, 2020, 1010), 24, STAGE)
    pen.pieslice((715, -320, 1995, 960), 48, 132, TISSUE)
    _organ(page, (1210, 640, 1510, 830))
    for top, length in ((320, 190), (380, 130), (440, 160)):
        pen.rounded_rectangle((750, top, 750 + length, top + 22), 11, TISSUE)
    pen.rounded_rectangle((676, 236, 2034, 1024), 34, None, MARK, 16)
    pen.circle((2295, 630), 110, None, CARD, 16)
    pen.circle((2295, 630), 78, CARD)
    return page


def _probe_position() -> Image.Image:
    """A baby on its back, seen from the front, so that its right is on the picture's left."""
    page = Image.new("RGB", (3000, 1800), BRAND_TINT)
    pen = ImageDraw.Draw(page)
    for side in (-1, 1):
        for limb in ([(400, 720), (690, 600), (740, 330)], [(220, 1620), (430, 1900)]):
            _stroke(pen, [(1600 + side * x, y) for x, y in limb], SKIN, 200 if limb[2:] else 300)
    pen.rounded_rectangle((1170, 580, 2030, 1700), 280, SKIN)
    pen.circle((1600, 330), 290, SKIN)
    pen.chord((1170, 1180, 2030, 1800), 0, 180, CARD)
    for side in (-1, 1):
        pen.arc((1550 + side * 110, 270, 1650 + side * 110, 350), 20, 160, INK, 14)
        pen.circle((1600 + side * 220, 800), 16, CREASE)
    pen.arc((1540, 400, 1660, 480), 30, 150, INK, 14)
    pen.circle((1600, 1380), 18, CREASE)
    pen.polygon(_curve([(1230, 900), (1560, 870), (1830, 930), (1560, 1070), (1260, 1220)], True), LIVER)
    for side in (-1, 1):
        _stroke(pen, _curve([(1600 + side * x, y) for x, y in ((0, 900), (110, 1020), (400, 1130))]), CARD, 20)
    pen.polygon(_curve([(1500, 1040), (1490, 1160), (1400, 1240), (1360, 1150)], True), "#2f8f5b")
    pen.circle((1420, 1150), 175, None, MARK, 24)
    _stroke(pen, _curve([(850, 1500), (560, 1720), (300, 1450), (-50, 1600)]), INK, 30)
    _stroke(pen, [(1210, 1280), (850, 1500)], BRAND, 150)
    _stroke(pen, [(1225, 1150), (1335, 1330)], INK, 90)
    return page


def _look_alikes() -> Image.Image:
    """Under the skin and the liver: the gallbladder, a branching vein, and a loop of bowel."""
    page = Image.new("RGB", (3000, 1800), TISSUE)
    pen, random = ImageDraw.Draw(page), np.random.default_rng(0)
    for y in (70, 160, 240):
        _stroke(pen, _curve([(-50, y), (900, y + 60), (2000, y - 40), (3050, y + 30)]), "#aebcc5", 26)
    sac = _curve([(200, 760), (520, 440), (1100, 600), (1560, 900), (1480, 960), (950, 880), (480, 1060)], True)
    pen.polygon(sac, STAGE)
    _stroke(pen, [*sac, sac[0]], WALL, 22)
    veins = (
        [(-80, 1650), (700, 1380), (1500, 1250), (2100, 800), (2500, 420)],
        [(1500, 1240), (2200, 1000), (3080, 800)],
    )
    for ink, extra in ((WALL, 40), (STAGE, 0)):
        for vein, width in zip(veins, (140, 90), strict=True):
            _stroke(pen, _curve(vein), ink, width + extra)
    pen.polygon(_curve([(1950, 1500), (2200, 1180), (2850, 1220), (2880, 1680), (2250, 1760)], True), "#2b363d")
    for x, y, radius in random.uniform((2160, 1300, 8), (2760, 1640, 26), (45, 3)):
        pen.circle((x, y), radius, WALL)
    font = ImageFont.truetype(font_for("1", bold=True), 170)
    for number, place in enumerate(((1250, 480), (480, 1290), (1870, 1580)), 1):
        pen.circle(place, 125, MARK if number == 1 else CARD)
        pen.text(place, str(number), INK, font, "mm")
    return page


def _curve(points: Sequence[Point], closed: bool = False) -> list[Point]:
    """Smoothed by cutting its corners."""
    line = np.array(points, float)
    for _round in range(4):
        ends = np.roll(line, -1, 0)
        cut = np.stack([0.75 * line + 0.25 * ends, 0.25 * line + 0.75 * ends], 1).reshape(-1, 2)
        line = cut if closed else np.vstack([line[0], cut[:-2], line[-1]])
    return [(x, y) for x, y in line.tolist()]


def _stroke(pen: ImageDraw.ImageDraw, points: Sequence[Point], ink: str, width: int) -> None:
    pen.line(points, ink, width)
    for point in points:
        pen.circle(point, width / 2 - 1, ink)


def _save(image: Image.Image, width: int, path: Path) -> None:
    image.resize((width, round(width * image.height / image.width)), Image.Resampling.LANCZOS).save(path, optimize=True)
