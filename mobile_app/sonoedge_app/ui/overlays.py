"""What covers a screen: progress, a message or a question."""

from collections.abc import Sequence
from typing import Any

from kivy.animation import Animation
from kivy.clock import Clock
from kivy.core.window import Window
from kivy.graphics import Color, SmoothLine
from kivy.metrics import dp
from kivy.uix.anchorlayout import AnchorLayout
from kivy.uix.widget import Widget

from sonoedge_app.text.palette import BRAND, CARD, STAGE
from sonoedge_app.ui.base import Column, Row, Text, paint, rgba
from sonoedge_app.ui.frame import scrolled


class Overlay(AnchorLayout):
    def __init__(self, panel: Widget, widest: float) -> None:
        super().__init__(padding=dp(20))
        paint(self, f"{STAGE}99")
        paint(panel, CARD, 16)
        panel.size_hint_max_x = dp(widest)
        self.add_widget(panel)

    def on_touch_down(self, touch: Any) -> bool:
        super().on_touch_down(touch)
        return True  # nothing reaches the screen below


class Busy(Overlay):
    def __init__(self, doing: str) -> None:
        self.wheel = Widget(size_hint=(None, None), size=(dp(32), dp(32)))
        with self.wheel.canvas:
            Color(*rgba(BRAND))
            self.arc = SmoothLine(width=dp(1.8))
        super().__init__(Row(self.wheel, Text(doing, 16), gap=16, pad=20), 300)
        self.opacity = 0
        Animation(opacity=1, duration=0.4, transition="in_quint").start(self)  # a quick job shows no flash
        Clock.schedule_interval(self._turn, 1 / 30)

    def _turn(self, _seconds: float) -> bool:
        start = Clock.get_boottime() * 300 % 360
        self.arc.circle = (*self.wheel.center, dp(13), start, start + 270)
        return self.parent is not None


class Dialog(Overlay):
    def __init__(self, title: str, lines: Sequence[str], buttons: Sequence[Widget]) -> None:
        words = Column(Text(title, 19, bold=True), *map(Text, lines), gap=10)
        view = scrolled(words, size_hint_y=None)
        words.bind(height=lambda _words, height: setattr(view, "height", min(height, Window.height - dp(160))))
        super().__init__(Column(view, (Column if buttons[2:] else Row)(*buttons), gap=20, pad=20), 440)
