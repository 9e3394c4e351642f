"""Fonts and line breaks, for the screen and for paper. Kivy breaks lines only at spaces."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

from sonoedge_app import ASSETS

FONTS = ASSETS / "fonts"
CHINESE = "\u2e80-\u9fff\uff00-\uffef"
ARROWS = "\u2190-\u2199"  # which Roboto lacks
OPENING, CLOSING = "\uff08\u201c\u300a", "\uff0c\u3002\u3001\uff1a\uff1b\uff01\uff1f\uff09\u201d\u300b"
# A Latin word or one Chinese character, with the marks that must stay on its line.
UNBROKEN = re.compile(rf"[{OPENING}]*(?:(?:[^\s{CHINESE}]|\u00a0)+|\S)[{CLOSING}]*\s*")
SENTENCE_END = re.compile("(?<=[.!?])\\s+(?=[A-Z\u00c0-\u00dd])|(?<=[\u3002\uff01\uff1f])\\s*")


def needs_noto(text: str) -> bool:
    return bool(re.search(f"[{CHINESE}{ARROWS}]", text))


def font_for(text: str, bold: bool = False) -> Path:
    """Kivy never falls back to a second font, and Noto's Chinese lacks many European letters."""
    weight = "bold" if bold else "regular"
    return FONTS / (f"chinese-{weight}.ttf" if needs_noto(text) else f"latin-{weight}.ttf")


def sentences(text: str) -> list[str]:
    return [sentence for sentence in SENTENCE_END.split(text.strip()) if sentence]


def wrap(text: str, width: float, measure: Callable[[str], float]) -> list[str]:
    lines = []
    for paragraph in text.splitlines():
        line = ""
        for piece in _pieces(paragraph, width, measure):
            if line and measure((line + piece).rstrip()) > width:
                lines.append(line.rstrip())
                line = ""
            line += piece
        lines.append(line.rstrip())
    return lines


def _pieces(paragraph: str, width: float, measure: Callable[[str], float]) -> Iterator[str]:
    for piece in UNBROKEN.findall(paragraph):
        yield from [piece] if measure(piece.rstrip()) <= width else piece
