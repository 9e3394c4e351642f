"""Text, icons, pictures and the boxes that hold them. Sizes are in dp, and a box is as tall as what it holds."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from kivy.core.text import Label as CoreLabel
from kivy.graphics import Color, Rectangle, SmoothLine, SmoothRoundedRectangle
from kivy.graphics.texture import Texture
from kivy.metrics import dp, sp
from kivy.uix.boxlayout import BoxLayout
from kivy.uix.label import Label
from kivy.uix.widget import Widget
from kivy.utils import get_color_from_hex as rgba
from PIL import Image

from sonoedge_app.text.icons import ICONS
from sonoedge_app.text.palette import BRAND, INK, STAGE
from sonoedge_app.text.typeset import FONTS, font_for, needs_noto, wrap

__all__ = ["TARGET", "Column", "Icon", "Picture", "Row", "Text", "paint", "rgba"]

TARGET = 48  # the least that a finger can be asked to hit
LARGEST_TEXTURE = 2048  # which every phone can draw
MIDDLE, TOP = {"center_y": 0.5}, {"top": 1}

Padding = float | Sequence[float]


def paint(widget: Widget, ground: str | None, radius: float = 0, border: str | None = None) -> Color:
    """Give a widget a background, and return its colour."""
    with widget.canvas.before:
        colour = Color(*rgba(ground or "#00000000"))
        shape = SmoothRoundedRectangle(radius=[dp(radius)]) if radius and ground else Rectangle()
        Color(*rgba(border or "#00000000"))
        outline = SmoothLine(width=dp(0.6)) if border else None

    def follow(*_changed: object) -> None:
        shape.pos, shape.size = widget.pos, widget.size
        if outline and min(widget.size) > 2 * dp(radius):
            outline.rounded_rectangle = (*widget.pos, *widget.size, dp(radius))

    widget.bind(pos=follow, size=follow)
    follow()
    return colour


@cache
def _ruler(font: str, size: float) -> CoreLabel:
    ruler = CoreLabel(font_name=font, font_size=size)
    ruler.resolve_font_name()
    return ruler


class Text(Label):
    """Wraps to its width, or with `fit` takes the width of its one line. It never reads markup."""

    def __init__(
        self, words: str, size: float = 15, ink: str = INK, bold: bool = False, fit: bool = False, **more: Any
    ) -> None:
        more.setdefault("disabled_color", rgba(ink))  # Kivy's own is white
        super().__init__(font_size=sp(size), color=rgba(ink), size_hint=(None if fit else 1, None), height=0, **more)
        self.strong, self.fit = bold, fit
        self.say(words)
        self.bind(width=self._break_lines, texture_size=self._take_size)

    def say(self, words: str) -> None:
        self.words, self.font_name = words, str(font_for(words, self.strong))
        self._break_lines()

    def measure(self, words: str) -> float:
        return float(_ruler(self.font_name, self.font_size).get_extents(words)[0])

    def _break_lines(self, *_changed: object) -> None:
        lines = [self.words] if self.fit else wrap(self.words, max(self.width - 1, self.font_size), self.measure)
        self.line_height = 1.0 if needs_noto(self.words) or len(lines) == 1 else 1.16  # Noto has leading of its own
        self.text, self.text_size = "\n".join(lines), (None if self.fit else self.width, None)

    def _take_size(self, *_changed: object) -> None:
        self.size = (self.texture_size[0] if self.fit else self.width), self.texture_size[1]


class Icon(Label):
    def __init__(self, name: str, ink: str = BRAND, size: float = 22, **more: Any) -> None:
        more.setdefault("disabled_color", rgba(ink))
        super().__init__(font_name=str(FONTS / "icons.ttf"), font_size=dp(size), size_hint=(None, None), **more)
        self.size = dp(size), dp(size)
        self.change(name, ink)

    def change(self, name: str, ink: str) -> None:
        self.text, self.color = chr(ICONS[name]), rgba(ink)


class Row(BoxLayout):
    def __init__(
        self, *parts: Widget | None, gap: float = 8, pad: Padding = 0, least: float = 0, top: bool = False, **more: Any
    ) -> None:
        padding = [dp(each) for each in pad] if isinstance(pad, Sequence) else dp(pad)
        super().__init__(spacing=dp(gap), padding=padding, size_hint_y=None, height=dp(least), **more)
        self.bind(minimum_height=lambda _box, height: setattr(self, "height", max(height, dp(least))))
        self.alignment = TOP if top else MIDDLE
        self.hold(*parts)

    def hold(self, *parts: Widget | None) -> None:
        for part in filter(None, parts):
            if self.orientation == "horizontal" and not part.pos_hint:
                part.pos_hint = self.alignment
            self.add_widget(part)


class Column(Row):
    def __init__(self, *parts: Widget | None, **more: Any) -> None:
        super().__init__(*parts, orientation="vertical", **more)


class Picture(Widget):
    """An image, whole. Given `shape`, its height is that share of its width."""

    def __init__(self, image: Image.Image | None, shape: float = 0, ground: str = STAGE, **more: Any) -> None:
        super().__init__(**more)
        paint(self, ground)
        with self.canvas:
            Color(1, 1, 1)
            self.frame = Rectangle(size=(0, 0))
        if shape:
            self.size_hint_y = None
            self.height = self.width * shape
            self.bind(width=lambda _picture, width: setattr(self, "height", round(width * shape)))
        self.image: Image.Image | None = None
        self.bind(pos=self.place, size=self.place)
        if image:
            self.show(image)

    def show(self, image: Image.Image) -> None:
        self.image, self.pixels = image, image.convert("RGBA")
        self.pixels.thumbnail((LARGEST_TEXTURE, LARGEST_TEXTURE))
        texture = Texture.create(self.pixels.size, "rgba")
        texture.flip_vertical()
        texture.add_reload_observer(self._fill)  # Android may drop its textures while the camera is open
        self._fill(texture)
        self.frame.texture = texture
        self.place()

    def place(self, *_changed: object) -> None:
        if self.image:
            zoom = min(self.width / self.image.width, self.height / self.image.height)
            width, height = self.frame.size = self.image.width * zoom, self.image.height * zoom
            # Not from `center`, which Kivy may not yet have updated.
            self.frame.pos = self.x + (self.width - width) / 2, self.y + (self.height - height) / 2

    def _fill(self, texture: Texture) -> None:
        texture.blit_buffer(self.pixels.tobytes(), colorfmt="rgba")
