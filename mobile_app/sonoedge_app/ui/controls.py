"""What can be tapped or typed in."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

from kivy.app import App
from kivy.graphics import Color, SmoothRoundedRectangle
from kivy.metrics import dp, sp
from kivy.uix.behaviors import ButtonBehavior
from kivy.uix.textinput import TextInput
from kivy.uix.widget import Widget

from sonoedge_app.text.palette import BRAND, BRAND_TINT, CARD, FAINT_INK, INK, LINE, TONES
from sonoedge_app.text.typeset import font_for
from sonoedge_app.ui.base import TARGET, Column, Icon, Row, Text, paint, rgba

Action = Callable[[], object]
Kind = Literal["primary", "secondary", "plain", "danger", "alert"]

STYLES: dict[Kind, tuple[str | None, str]] = {  # ground and ink
    "primary": (BRAND, CARD),
    "secondary": (BRAND_TINT, BRAND),
    "plain": (None, BRAND),
    "danger": (TONES["urgent"].ground, CARD),
    "alert": (None, TONES["urgent"].on_tint),
}
FIELD_EDGE, DISABLED = "#7d8d97", "#e7ebee"
# On Android, only "text" allows Chinese, but its suggestions can enter a word twice. "number" has no decimal point.
KEYBOARDS = {"text": "text", "plain": "null", "secret": "null", "digits": "number", "pin": "number"}


class Tappable(ButtonBehavior, Row):
    def __init__(self, action: Action, *parts: Widget | None, least: float = TARGET, **more: Any) -> None:
        super().__init__(least=least, **more)
        self.hold(*parts)
        self.action = action
        self.bind(state=self._dim)

    def on_release(self) -> None:
        # With two fingers down, the first to lift may have covered, replaced or disabled this screen.
        uppermost = App.get_running_app().root.children[0]
        if not self.disabled and self in uppermost.walk(restrict=True):
            self.action()

    def _dim(self, *_changed: object) -> None:
        self.opacity = 0.7 if self.state == "down" else 1


class Button(Tappable):
    def __init__(self, words: str, action: Action, kind: Kind = "primary", icon: str = "") -> None:
        ground, ink = STYLES[kind]
        self.name, self.label = words, Text(words, 15, ink, True, halign="center", disabled_color=rgba(FAINT_INK))
        self.icon = Icon(icon, ink, 20, disabled_color=rgba(FAINT_INK)) if icon else None
        super().__init__(action, self.icon, self.label, least=50 if ground else TARGET)
        colour = paint(self, ground, 12)
        if ground:
            self.bind(disabled=lambda _button, off: setattr(colour, "rgba", rgba(DISABLED if off else ground)))
        self.bind(width=self._centre)
        self._centre()

    def _centre(self, *_changed: object) -> None:
        """The icon gives way where the words would otherwise need a second line."""
        words, icon = self.label.measure(self.name) + 3, dp(28)
        has_icon = self.icon is not None and words + icon + dp(12) <= self.width
        if self.icon and has_icon != bool(self.icon.parent):
            self.add_widget(self.icon, 1) if has_icon else self.remove_widget(self.icon)
        self.padding = max((self.width - words - icon * has_icon) // 2, dp(6)), dp(6)


Button.__name__ = "FlatButton"  # Kivy gives its grey look to any class that is named Button


class Tool(Tappable):
    """An icon over its name."""

    def __init__(self, words: str, action: Action, icon: str, ink: str = CARD) -> None:
        self.name, label = words, Text(words, 11, ink, True, fit=True, pos_hint={"center_x": 0.5})
        stack = Column(Icon(icon, ink, 22, pos_hint={"center_x": 0.5}), label, gap=1)
        super().__init__(action, stack)
        self.size_hint_min_x = max(label.measure(words) + dp(12), dp(TARGET))
        self.bind(disabled=lambda _tool, off: setattr(stack, "opacity", 0.4 if off else 1))


class Segment(Tappable):
    """One of the options that share a line."""

    def __init__(self, words: str, action: Action, swatches: Sequence[str], chosen: bool, size: float) -> None:
        self.name, self.chosen, self.label = words, chosen, Text(words, size, CARD if chosen else INK, chosen)
        self.label.halign = "center"
        colours = Row(*map(_swatch, swatches), gap=2, pad=(2, 0)) if swatches else None
        super().__init__(action, Column(colours, self.label, gap=4), pad=(3, 6))
        paint(self, BRAND if chosen else CARD, 10, BRAND if chosen else FIELD_EDGE)


def _swatch(colour: str) -> Widget:
    swatch = Widget(size_hint_y=None, height=dp(24))
    paint(swatch, colour, 5, LINE)
    return swatch


class Entry(TextInput):
    def __init__(self, hint: str, value: str, longest: int, keys: str) -> None:
        self.longest = longest
        super().__init__(
            text=value,
            hint_text=hint,
            multiline=False,
            write_tab=False,
            input_type=KEYBOARDS[keys],
            password=keys in ("secret", "pin"),
            password_mask="\u2022",
            font_size=sp(16),
            background_color=(0, 0, 0, 0),
            foreground_color=rgba(INK),
            hint_text_color=rgba(FAINT_INK),
            cursor_color=rgba(BRAND),
            use_bubble=False,
            use_handles=False,
            size_hint_y=None,
            height=dp(TARGET),
        )
        self.bind(text=self._set_font, line_height=self._set_font)
        self._set_font()

    def insert_text(self, substring: str, from_undo: bool = False) -> None:
        super().insert_text(substring[: max(self.longest - len(self.text), 0)], from_undo)

    def _set_font(self, *_changed: object) -> None:
        self.font_name = str(font_for(self.text or self.hint_text))
        self.padding = dp(12), max((self.height - self.line_height) // 2 - 1, 0), dp(4), 0


class Meter(Widget):
    def __init__(self, share: float, ink: str) -> None:
        super().__init__(size_hint_y=None, height=dp(8))
        paint(self, LINE, 4)
        with self.canvas:
            Color(*rgba(ink))
            bar = SmoothRoundedRectangle(radius=[dp(4)])

        def follow(*_changed: object) -> None:
            bar.pos, bar.size = self.pos, (max(self.width * share, self.height), self.height)

        self.bind(pos=follow, size=follow)
