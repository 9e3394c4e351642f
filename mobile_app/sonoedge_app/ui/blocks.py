"""A widget for each kind of block. When a page changes, only the blocks that differ are drawn again."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Protocol

from kivy.metrics import dp
from kivy.uix.widget import Widget
from PIL import Image

from sonoedge_app.pages import blocks
from sonoedge_app.pages.blocks import Block, Call
from sonoedge_app.text.palette import BRAND, CARD, FAINT_INK, INK, LINE, STAGE, TONES
from sonoedge_app.text.typeset import needs_noto
from sonoedge_app.ui.base import Column, Icon, Picture, Row, Text, paint
from sonoedge_app.ui.controls import FIELD_EDGE, Button, Entry, Meter, Segment, Tappable

STYLES = {"title": (21, True), "heading": (17, True), "strong": (15, True), "body": (15, False), "small": (13, False)}


class Shell(Protocol):
    def act(self, call: Call, *value: Any) -> None: ...

    def picture(self, source: Call) -> Image.Image | None: ...


def fill(box: Row, wanted: Sequence[Block], shell: Shell) -> Row:
    """A field that is being typed in keeps its widget, and so its keyboard."""
    spare, widgets = list(box.children), []
    for block in wanted:
        widget = next((each for each in reversed(spare) if _identity(each.block) == _identity(block)), None)
        if widget is None:
            widget = draw(block, shell)
        else:
            spare.remove(widget)
            if widget.block != block:
                widget.update(block)
        widget.block = block
        widgets.append(widget)
    if widgets != box.children[::-1]:
        box.clear_widgets()
        box.hold(*widgets)
    return box


def draw(block: Block, shell: Shell) -> Widget:
    return DRAWERS[type(block)](block, shell)


def _identity(block: Block) -> object:
    """Blocks with the same one can share a widget."""
    if isinstance(block, blocks.Card | blocks.Group | blocks.Row):
        return replace(block, blocks=[])
    return replace(block, value="") if isinstance(block, blocks.Field) else block


def _holder(box: Row, block: Any, shell: Shell, outer: Widget | None = None) -> Widget:
    outer = outer or box
    outer.update = lambda changed: fill(box, changed.blocks, shell)
    outer.update(block)
    return outer


def _card(block: blocks.Card, shell: Shell) -> Widget:
    inner = Column(gap=12)
    box = Column(Text(block.title, 13, FAINT_INK, bold=True) if block.title else None, inner, pad=14)
    paint(box, CARD, 14, LINE)
    return _holder(inner, block, shell, box)


def _text(block: blocks.Text, _shell: Shell) -> Widget:
    size, bold = STYLES.get(block.style, STYLES["body"])
    ink = TONES[block.tone].on_tint if block.tone else FAINT_INK if block.style == "small" else INK
    words = Text(block.words, size, ink, bold)
    if block.style != "bullet":
        return words
    dot = Column(Icon("circle", BRAND, 7), pad=(0, size * (0.52 if needs_noto(block.words) else 0.36), 0, 0))
    dot.size_hint_x, dot.width = None, dp(7)
    return Row(dot, words, gap=10, top=True)


def _notice(block: blocks.Notice, _shell: Shell) -> Widget:
    look = TONES[block.tone]
    heading = Text(block.title, 16, look.on_tint, bold=True) if block.title else None
    words = Column(heading, *(Text(line, 14) for line in block.lines), gap=4)
    icon = Icon("warning" if block.tone == "doubt" else look.icon, look.on_tint, 20)
    box = Row(icon, words, gap=10, pad=12, top=True)
    paint(box, look.tint, 12)
    return box


def _banner(block: blocks.Banner, _shell: Shell) -> Widget:
    look = TONES[block.tone]
    words = Column(
        Text(block.kind, 13, look.on_ground, True),
        Text(block.headline, 24 if len(block.headline) < 22 else 20, look.on_ground, True),
        Text(block.dateline, 14, look.on_ground) if block.dateline else None,
        gap=3,
    )
    banner = Row(Icon(look.icon, look.on_ground, 38), words, gap=12, pad=14)
    paint(banner, look.ground, 14)
    return banner


def _fact(block: blocks.Fact, _shell: Shell) -> Widget:
    stressed = block.tone != "neutral"
    value = Text(block.value, 14, TONES[block.tone].on_tint if stressed else INK, stressed, halign="right")
    return Row(Text(block.name, 14, FAINT_INK), value, top=True)


def _meter(block: blocks.Meter, _shell: Shell) -> Widget:
    figure = Text(block.figure, 17, bold=True, fit=True)
    return Column(Row(Text(block.name, 14), figure), Meter(block.share, BRAND), gap=4)


def _picture(block: blocks.Picture, shell: Shell) -> Widget:
    caption = Text(block.caption, 12, FAINT_INK) if block.caption else None
    return Column(Picture(shell.picture(block.source), block.shape, STAGE), caption, gap=4)


def _button(block: blocks.Button, shell: Shell) -> Widget:
    button = Button(block.words, partial(shell.act, block.action), block.kind, block.icon)
    button.disabled = not block.enabled
    return button


def _item(block: blocks.Item, shell: Shell) -> Widget:
    look = TONES[block.tone]
    badge = Row(Icon(block.icon or look.icon, look.on_tint, 22), pad=8, size_hint_x=None, width=dp(38))
    paint(badge, look.tint, 19)
    lines = Column(
        Text(block.title, 16, bold=True),
        Text(block.status, 14, look.on_tint) if block.status else None,
        Text(block.detail, 13, FAINT_INK) if block.detail else None,
        gap=2,
    )
    row = Tappable(partial(shell.act, block.action), badge, lines, Icon("chevron_right", FAINT_INK), gap=10, pad=10)
    paint(row, CARD, 12, LINE)
    return row


def _field(block: blocks.Field, shell: Shell) -> Widget:
    entry = Entry(block.hint, block.value, block.longest, block.keys)
    entry.name = block.title or block.unit or block.hint
    unit = Text(block.unit, 14, FAINT_INK, fit=True) if block.unit else None
    line = Row(entry, unit, gap=0, pad=(0, 0, 8 * bool(unit), 0))
    paint(line, CARD, 10, FIELD_EDGE)
    box = Column(Text(block.title, 15, bold=True) if block.title else None, line, gap=6)

    def typed(_entry: Entry, text: str) -> None:
        if text != box.block.value:
            shell.act(block.change, text)

    def update(changed: blocks.Field) -> None:
        box.block = changed
        if not entry.focus or (not changed.value and entry.text.strip()):  # a page may trim or pad what is typed
            entry.text = changed.value

    box.block, box.update = block, update
    entry.bind(text=typed, on_text_validate=lambda _entry: shell.act(block.enter) if block.enter else None)
    return box


def _choice(block: blocks.Choice, shell: Shell) -> Widget:
    def radio(option: blocks.Option) -> Tappable:
        chosen = option.key == block.chosen
        dot = Icon("radio_button_checked", BRAND) if chosen else Icon("radio_button_unchecked", FAINT_INK)
        return Tappable(partial(shell.act, block.change, option.key), dot, Text(option.words, bold=chosen), gap=10)

    def segment(option: blocks.Option) -> Segment:
        choose, size = partial(shell.act, block.change, option.key), 14 if block.across < 4 else 13
        return Segment(option.words, choose, option.swatches, option.key == block.chosen, size)

    if not block.across:
        return Column(*map(radio, block.options), gap=0)
    lines = [block.options[first : first + block.across] for first in range(0, len(block.options), block.across)]
    return Column(*(_level(Row(*map(segment, line), gap=6)) for line in lines), gap=6)


def _level(row: Row) -> Row:
    """Its parts all take the height of the tallest."""

    def follow(*_changed: object) -> None:
        tallest = max(max(part.minimum_height for part in row.children), dp(48))
        for part in row.children:
            part.height = tallest

    for part in row.children:
        part.bind(minimum_height=follow, height=follow)
    return row


DRAWERS: dict[type, Callable[[Any, Shell], Widget]] = {
    blocks.Text: _text,
    blocks.Notice: _notice,
    blocks.Banner: _banner,
    blocks.Fact: _fact,
    blocks.Meter: _meter,
    blocks.Picture: _picture,
    blocks.Button: _button,
    blocks.Item: _item,
    blocks.Field: _field,
    blocks.Choice: _choice,
    blocks.Card: _card,
    blocks.Group: lambda block, shell: _holder(Column(gap=5), block, shell),
    blocks.Row: lambda block, shell: _holder(Row(top=True), block, shell),
}
