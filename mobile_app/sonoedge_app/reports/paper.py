"""The parts of a text PDF, on ReportLab."""

import io
import re
import unicodedata
from collections.abc import Sequence
from functools import cache
from html import escape
from pathlib import Path
from typing import Any

from PIL import Image
from reportlab import platypus, rl_config
from reportlab.lib.colors import HexColor
from reportlab.lib.styles import ParagraphStyle
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.ttfonts import TTFont

from sonoedge import write_whole
from sonoedge_app.reports.wording import Finding, ResultText
from sonoedge_app.text.palette import BRAND, FAINT_INK, INK, LINE, TONES
from sonoedge_app.text.typeset import ARROWS, CHINESE, FONTS, needs_noto

Part = Any  # a flowable

A4, MARGIN = (595.3, 841.9), 40  # points
WIDTH = A4[0] - 2 * MARGIN
BLANK = "_" * 24  # to fill in by hand
GAP = "___"  # the same, for a letter that the fonts lack

rl_config.useA85 = 0  # which would make each picture a quarter larger


def can_print(words: str) -> bool:
    """Whether the fonts have every letter."""
    for letter in unicodedata.normalize("NFC", words):
        if not (letter.isascii() or letter.isspace()):
            font = pdfmetrics.getFont(_font("chinese-regular" if needs_noto(letter) else "latin-regular"))
            if ord(letter) not in font.face.charToGlyph:
                return False
    return True


def text(words: str, size: float = 10.5, ink: str = INK, bold: bool = False, above: float = 0) -> Part:
    """Whatever was typed stays text, and is never read as markup."""
    weight = "bold" if bold else "regular"
    words = unicodedata.normalize("NFC", words)
    if not can_print(words):
        words = "".join(each if can_print(each) else GAP for each in words)
    markup = re.sub(
        f"[{CHINESE}{ARROWS}]+",
        lambda run: f'<font name="{_font(f"chinese-{weight}")}">{run[0]}</font>',
        escape(words, quote=False),
    )
    style = ParagraphStyle(
        "",
        fontName=_font(f"latin-{weight}"),
        fontSize=size,
        leading=1.32 * size,
        textColor=HexColor(ink),
        spaceBefore=above,
        wordWrap="CJK" if needs_noto(words) else None,
    )
    return platypus.Paragraph(markup.replace("\n", "<br/>"), style)


def heading(words: str) -> Part:
    return text(words, 12.5, BRAND, bold=True, above=10)


def small(lines: Sequence[str]) -> Part:
    return text(" ".join(lines), 8, FAINT_INK, above=5)


def rule(dashed: bool = False) -> Part:
    ink, dash = (FAINT_INK, (4, 3)) if dashed else (LINE, None)
    return platypus.HRFlowable("100%", 0.7, color=HexColor(ink), spaceBefore=7, spaceAfter=5, dash=dash)


def grid(cells: Sequence[Any], across: int, width: float = WIDTH) -> Part:
    padded = [*cells, *[""] * (-len(cells) % across)] or [""] * across
    rows = [padded[first : first + across] for first in range(0, len(padded), across)]
    return platypus.Table(rows, [width / across] * across, style=[_all("VALIGN", "TOP"), _all("LEFTPADDING", 0)])


def facts(findings: Sequence[Finding], across: int = 4, size: float = 11, width: float = WIDTH) -> Part:
    """A warning is marked in words too, since most clinics print in grey."""

    def cell(name: str, value: str, tone: str) -> list[Part]:
        ink, mark = (TONES[tone].on_tint, "(!) ") if tone == "urgent" else (INK, "")
        return [text(name, 0.8 * size, FAINT_INK), text(mark + value if value else BLANK, size, ink, bool(value))]

    return grid([cell(*finding) for finding in findings], across, width)


def banner(result: ResultText, size: float = 17) -> Part:
    look = TONES[result.tone]
    lines = [
        text(result.headline, size, look.on_tint, True),
        text(f"{result.kind} · {result.dateline}".strip(" ·"), 0.6 * size),
    ]
    style = [_all("BACKGROUND", HexColor(look.tint)), _all("BOX", 1.2, HexColor(look.on_tint)), _all("LEFTPADDING", 12)]
    style += [_all("TOPPADDING", 7), _all("BOTTOMPADDING", 9)]
    return platypus.Table([[lines]], [WIDTH], style=style, spaceBefore=7, spaceAfter=4)


def picture(image: Image.Image, width: float, height: float) -> Part:
    image.convert("RGB").save(jpeg := io.BytesIO(), "JPEG", quality=90)
    jpeg.seek(0)
    return platypus.Image(jpeg, width, height, kind="proportional", hAlign="LEFT")


def table(header: Sequence[str], rows: Sequence[Sequence[str]], shares: Sequence[float], width: float) -> Part:
    cells = [[text(cell, 8.5, bold=row is header) for cell in row] for row in (header, *rows)]
    style = [_all("VALIGN", "TOP"), _all("LEFTPADDING", 0), _all("LINEBELOW", 0.5, HexColor(LINE))]
    return platypus.LongTable(cells, [share * width for share in shares], repeatRows=1, style=style, spaceBefore=8)


def one_page(parts: Sequence[Part]) -> list[Part]:
    """Everything is made smaller if it would not fit."""
    return [platypus.KeepInFrame(WIDTH, A4[1] - 2 * MARGIN - 1, list(parts), mode="shrink")]


def write_pdf(path: Path, title: str, parts: Sequence[Part], size: tuple[float, float] = A4) -> Path:
    margins = dict.fromkeys(("leftMargin", "rightMargin", "topMargin", "bottomMargin"), MARGIN - 6)  # a frame pads by 6
    with write_whole(path) as file:
        platypus.SimpleDocTemplate(file, pagesize=size, title=title, author="sonoedge", **margins).build(list(parts))
    return path


def _all(command: str, *values: object) -> tuple[object, ...]:
    return command, (0, 0), (-1, -1), *values


@cache
def _font(name: str) -> str:
    pdfmetrics.registerFont(TTFont(name, str(FONTS / f"{name}.ttf")))
    return name
