"""Colours, for the screen and for paper. Each text colour has a contrast of at least 4.5 to 1 on its ground."""

from typing import NamedTuple

BRAND, BRAND_TINT = "#0b5a75", "#e1eff4"
PAGE, CARD, LINE = "#f2f5f7", "#ffffff", "#d3dce2"
INK, FAINT_INK = "#14232c", "#52636e"
STAGE, MARK = "#0d151a", "#ffd166"  # behind a scan, and drawn on it


class Look(NamedTuple):
    ground: str
    on_ground: str
    tint: str
    on_tint: str
    icon: str


TONES = {
    "urgent": Look("#b3261e", CARD, "#fcebe9", "#9c1f18", "warning"),
    "doubt": Look("#ffc94d", "#2e2100", "#fff4d9", "#6b4a00", "schedule"),
    "clear": Look("#1d6b50", CARD, "#e3f3ec", "#17573f", "check_circle"),
    "neutral": Look(BRAND, CARD, BRAND_TINT, BRAND, "info"),
}
