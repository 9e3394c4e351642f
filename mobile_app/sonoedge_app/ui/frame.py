"""The frame of every screen. Its actions stay in reach at the bottom, and a wide window gets two columns."""

from functools import partial

from kivy.clock import Clock
from kivy.core.window import Window
from kivy.effects.scroll import ScrollEffect
from kivy.metrics import dp
from kivy.uix.boxlayout import BoxLayout
from kivy.uix.scrollview import ScrollView
from kivy.uix.widget import Widget

from sonoedge_app.pages.blocks import Button, Page, Stage
from sonoedge_app.text.palette import BRAND, BRAND_TINT, CARD, FAINT_INK, LINE, PAGE, STAGE
from sonoedge_app.ui.base import Column, Picture, Row, Text, paint, rgba
from sonoedge_app.ui.blocks import Shell, fill
from sonoedge_app.ui.controls import Tool
from sonoedge_app.ui.editors import BoxEditor, CornerEditor

SIDE, ONE_COLUMN, TWO_COLUMNS = 380, 620, 1120  # widths
TALL = 720  # a window from this height has room for more than its stage
LIVE_RATE = 15  # frames a second


def is_wide() -> bool:
    return bool(Window.width >= dp(600) and Window.width > Window.height)


class Frame(BoxLayout):
    def __init__(self, page: Page, shell: Shell) -> None:
        super().__init__(orientation="vertical")
        self.shell, self.wide = shell, is_wide()
        self.bar, self.stage, self.tools = Row(gap=2, least=56), BoxLayout(), Row(gap=0)
        self.body, self.aside, self.actions = Column(gap=12), Column(gap=12), Column()
        self.two_columns = bool(page.aside and self.wide and not page.stage)
        paint(self.bar, BRAND)
        paint(self.tools, STAGE)
        self.footer = Column(gap=0)
        paint(self.footer, CARD)
        paint(line := Widget(size_hint_y=None, height=1), LINE)
        self.footer_parts = line, _centred(self.actions, ONE_COLUMN, 8)
        picture = _stack(self.stage, self.tools)
        if page.stage and self.wide:
            side = _stack(scrolled(Column(self.body, pad=16)), self.footer)
            side.size_hint_x, side.size_hint_max_x = 0.9, dp(SIDE)
            content = _stack(picture, side, across=True)
        elif page.stage:
            self.body.spacing, words = dp(4), Column(self.body, pad=(12, 8))
            above = scrolled(words, size_hint_y=None)
            words.bind(height=lambda _words, height: setattr(above, "height", min(height, Window.height * 0.3)))
            self.actions.spacing = 0
            content = _stack(above, picture, self.footer)
        else:
            columns = Row(self.body, self.aside, gap=16, top=True) if self.two_columns else self.body
            centred = _centred(columns, *((TWO_COLUMNS, 20) if self.two_columns else (ONE_COLUMN, 12)))
            content = _stack(scrolled(centred), self.footer)
        paint(content, PAGE)
        self.add_widget(self.bar)
        self.add_widget(content)
        self.page = Page("")
        self.show(page)

    def show(self, page: Page) -> None:
        earlier, self.page = self.page, page
        if any(getattr(page, part) != getattr(earlier, part) for part in ("title", "subtitle", "back", "tools")):
            self._draw_bar(page)
        is_cramped = page.stage and not self.wide and Window.height < dp(TALL)
        fill(self.body, page.body if self.two_columns or is_cramped else [*page.body, *page.aside], self.shell)
        fill(self.aside, page.aside if self.two_columns else [], self.shell)
        fill(self.actions, page.actions, self.shell)
        if bool(page.actions) != bool(self.footer.children):
            self.footer.clear_widgets()
            self.footer.hold(*(self.footer_parts if page.actions else ()))
        if stage := page.stage:
            if not earlier.stage or (stage.source, stage.mode) != (earlier.stage.source, earlier.stage.mode):
                self.stage.clear_widgets()
                self.stage.add_widget(self._stage(stage))
            if not earlier.stage or stage.tools != earlier.stage.tools:
                self.tools.clear_widgets()
                self.tools.hold(*map(self._tool, stage.tools))

    def _draw_bar(self, page: Page) -> None:
        under = Text(page.subtitle, 12, BRAND_TINT) if page.subtitle else None
        words = Column(Text(page.title, 18 if page.back else 21, CARD, bold=True), under, gap=0)
        back, tools = self._tool(page.back) if page.back else None, [*map(self._tool, page.tools)]
        for tool in filter(None, (back, *tools)):
            tool.size_hint_x, tool.width = None, tool.size_hint_min_x
        self.bar.padding = dp(4 if back else 14), dp(4), dp(4), dp(4)
        self.bar.spacing = dp(6 if back else 0)
        self.bar.clear_widgets()
        self.bar.hold(back, words, *tools)

    def _tool(self, button: Button) -> Tool:
        tool = Tool(button.words, partial(self.shell.act, button.action), button.icon)
        tool.disabled = not button.enabled
        return tool

    def _stage(self, stage: Stage) -> Widget:
        image = self.shell.picture(stage.source)
        if image and stage.change and stage.mode == "box":
            return BoxEditor(image, stage.points, partial(self.shell.act, stage.change))
        if image and stage.change and stage.mode == "corners":
            return CornerEditor(image, stage.extent, stage.points, partial(self.shell.act, stage.change))
        view = Picture(image)

        def refresh(_seconds: float) -> bool:
            frame = self.shell.picture(stage.source)
            if frame and frame is not view.image:
                view.show(frame)
            return self.parent is not None

        if stage.mode == "live":
            Clock.schedule_interval(refresh, 1 / LIVE_RATE)
        return view


def scrolled(content: Widget, **more: object) -> ScrollView:
    view = ScrollView(
        do_scroll_x=False,
        effect_cls=ScrollEffect,
        always_overscroll=False,
        scroll_wheel_distance=dp(60),
        scroll_timeout=200,
        bar_width=dp(4),
        bar_margin=dp(2),
        bar_color=rgba(FAINT_INK),
        bar_inactive_color=rgba(f"{FAINT_INK}66"),
        **more,
    )
    view.add_widget(content)
    return view


def _centred(part: Widget, widest: float, above: float) -> Column:
    column = Column(part)

    def pad(*_changed: object) -> None:
        column.padding = max((column.width - dp(widest)) // 2, dp(12 if column.width < dp(360) else 16)), dp(above)

    column.bind(width=pad)
    pad()
    return column


def _stack(*parts: Widget | None, across: bool = False) -> BoxLayout:
    box = BoxLayout(orientation="horizontal" if across else "vertical")
    for part in filter(None, parts):
        box.add_widget(part)
    return box
