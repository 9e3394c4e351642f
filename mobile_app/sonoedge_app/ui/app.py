"""The window: it draws the navigator's page, and runs slow actions on one worker thread."""

import tempfile
import time
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

from kivy.app import App
from kivy.clock import Clock, mainthread
from kivy.core.window import Window
from kivy.uix.floatlayout import FloatLayout
from PIL import Image

from sonoedge import Error
from sonoedge_app.pages import blocks
from sonoedge_app.pages.blocks import Call, Page
from sonoedge_app.pages.context import Ask, Share
from sonoedge_app.pages.navigator import Navigator
from sonoedge_app.platforms import Platform
from sonoedge_app.text.palette import BRAND
from sonoedge_app.ui.base import rgba
from sonoedge_app.ui.blocks import draw
from sonoedge_app.ui.frame import Frame, is_wide
from sonoedge_app.ui.overlays import Busy, Dialog
from sonoedge_app.ui.window import TITLE, set_plain_title

BACK_KEY = 27
POLL_SECONDS = 0.1


class Sonoedge(App):
    title = TITLE

    def __init__(self, folder: Path, platform: Platform) -> None:
        super().__init__()
        self.platform, self.navigator, self.worker = platform, Navigator(folder, platform), ThreadPoolExecutor(1)
        self.busy: Busy | None = None
        self.dialog: Dialog | None = None
        self.asked: Ask | None = None
        self.left = time.time()

    def build(self) -> FloatLayout:
        Window.clearcolor = rgba(BRAND)  # it shows under the system's bars
        Window.softinput_mode = "below_target"
        Window.bind(on_keyboard=self._key, on_drop_file=self._dropped, size=Clock.create_trigger(self._resized))
        self.frame, root = Frame(Page(TITLE), self), FloatLayout()
        root.add_widget(self.frame)
        return root

    def on_start(self) -> None:
        set_plain_title()
        self.act(self.navigator.starting)  # only once there is a window, in which a failure can be told
        Clock.schedule_interval(self._poll, POLL_SECONDS)

    def on_pause(self) -> bool:
        self.left = time.time()
        return True

    def on_resume(self) -> None:
        self.navigator.was_away(time.time() - self.left)
        self.redraw()

    def open_settings(self, *_arguments: object) -> None:
        """Kivy's own panel, which F1 and the Menu key would open."""

    def act(self, call: Call, *value: Any) -> None:
        """While a slow action runs, the screen takes no input."""

        def finish(future: Future[Ask | Share | None]) -> None:
            self.root.remove_widget(self.busy)
            self.busy = None
            self._acted(future.result())

        if self.busy:
            return
        if not call.busy:
            self._acted(self.navigator.act(call, *value))
            return
        self.busy = Busy(call.busy)
        Window.release_all_keyboards()
        self.root.add_widget(self.busy)
        self.worker.submit(self.navigator.act, call, *value).add_done_callback(mainthread(finish))

    def picture(self, source: Call) -> Image.Image | None:
        return self.navigator.picture(source)

    def redraw(self) -> None:
        if self.busy:
            return
        page, earlier = self.navigator.page(), self.frame.page
        if page.key == earlier.key and self.frame.wide == is_wide():
            self.frame.show(page)
        else:
            Window.release_all_keyboards()
            self.root.remove_widget(self.frame)
            self.frame = Frame(page, self)
            self.root.add_widget(self.frame, len(self.root.children))
        self.frame.padding = self.platform.insets()
        self._show_dialog(page.dialog)

    def _acted(self, request: Ask | Share | None) -> None:
        # Decoded frames and unpacked graphs go where the next start will clear them, even after a kill.
        tempfile.tempdir = self.navigator.scratch or tempfile.tempdir
        follow_on, has_left = None, False
        try:
            if isinstance(request, Share):
                follow_on = self.platform.share(request.path, request.media_type)
            elif request:
                follow_on = self.platform.ask(request.wanted, request.target)
                self.asked, has_left = request, follow_on is None
        except (Error, OSError) as error:
            self.navigator.context.report(error)
        if follow_on:
            self.act(follow_on)
            return
        self.redraw()
        if has_left:  # a phone's camera is slow to open, and a second tap would lose the first's photo
            self.frame.disabled = True

    def _poll(self, _seconds: float) -> None:
        if self.asked and not self.busy and (reply := self.platform.poll()):
            asked, self.asked, self.frame.disabled = self.asked, None, False
            self.act(asked.then, reply.fetch)

    def _show_dialog(self, dialog: blocks.Dialog | None) -> None:
        if self.dialog:
            self.root.remove_widget(self.dialog)
        self.dialog = None
        if dialog:
            self.dialog = Dialog(dialog.title, dialog.lines, [draw(each, self) for each in dialog.buttons])
            Window.release_all_keyboards()
            self.root.add_widget(self.dialog)

    def _key(self, _window: Any, key: int, *_rest: object) -> bool:
        page = self.frame.page
        back = page.dialog.buttons[0] if page.dialog else page.back
        if key != BACK_KEY or not (self.busy or back):
            return False
        if back and not self.frame.disabled:
            self.act(back.action)
        return True

    def _dropped(self, _window: Any, name: bytes, *_place: object) -> None:
        if (drop := self.frame.page.drop) and not self.dialog:
            self.act(drop, name.decode())

    def _resized(self, _seconds: float) -> None:
        self.frame.padding = self.platform.insets()
        if self.frame.wide != is_wide():
            self.redraw()
