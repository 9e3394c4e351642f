"""The window's frame: which screen shows, and the one worker thread on which anything slow runs."""

import sqlite3
import tempfile
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from kivy.app import App
from kivy.base import ExceptionHandler, ExceptionManager
from kivy.clock import Clock, mainthread
from kivy.core.window import Window
from kivy.uix.floatlayout import FloatLayout

from sonoedge import Error
from sonoedge_app import language, recovery
from sonoedge_app.language import _
from sonoedge_app.library import Fetch, copy_of
from sonoedge_app.palette import BRAND
from sonoedge_app.platforms import Platform, Reply, Wanted
from sonoedge_app.screens import exam, home, mark, models, result, review, stopped
from sonoedge_app.session import Session
from sonoedge_app.store import is_damage
from sonoedge_app.trouble import explain
from sonoedge_app.widgets.base import rgba
from sonoedge_app.widgets.controls import Button
from sonoedge_app.widgets.overlays import Busy, Dialog
from sonoedge_app.widgets.page import Page, is_wide
from sonoedge_app.window import TITLE, set_plain_title

Outcome = TypeVar("Outcome")
BACK_KEY = 27


class StorageFaults(ExceptionHandler):
    """A full disk or a damaged history, met on the window's own thread, gives a message and no crash."""

    def __init__(self, app: "Sonoedge") -> None:
        self.app = app

    def handle_exception(self, exception: BaseException) -> Any:
        if not isinstance(exception, sqlite3.Error | OSError | Error):
            return ExceptionManager.RAISE
        self.app.report(exception)
        return ExceptionManager.PASS


class Sonoedge(App):
    title = TITLE
    session: Session  # once the folder has opened

    def __init__(self, folder: Path, platform: Callable[["Sonoedge"], Platform]) -> None:
        super().__init__()
        self.folder, self.platform = folder, platform(self)
        language.use(self.platform.locale())
        self.worker = ThreadPoolExecutor(1)
        self.busy: Busy | None = None
        self.dialog: Dialog | None = None
        self.screen: Callable[[], Page] = lambda: Page(TITLE)

    def build(self) -> FloatLayout:
        Window.clearcolor = rgba(BRAND)  # it shows under the system's bars
        Window.softinput_mode = "below_target"
        Window.bind(on_keyboard=self._key, on_drop_file=self._dropped, size=Clock.create_trigger(self._resized))
        ExceptionManager.add_handler(StorageFaults(self))
        self.page = self.screen()
        return FloatLayout()

    def on_start(self) -> None:
        set_plain_title()
        self.redraw()
        self.open_folder()

    def open_folder(self) -> None:
        """Only once there is a window, in which a failure can be told."""
        self.work(_("Checking the model…"), self._open_session, self._started, self._not_started)

    def recover(self) -> None:
        self.show(lambda: Page(TITLE))  # the last screen reads the history that is about to be closed

        def job() -> int:
            self._close_session()
            return recovery.recover(self.folder)

        def recovered(count: int) -> None:
            def tell(_outcome: None) -> None:
                self.show_exam()
                found = _("Exams in the new history: {count}.").format(count=count)
                kept = _("Some exams or pictures may be missing. The damaged file is kept: see History.")
                self._announce_draft(found, kept)
                if not self.dialog:
                    self.tell(_("The history was recovered"), found, kept)

            self.work(_("Checking the model…"), self._open_session, tell, self._not_started)

        self.work(_("Recovering the history…"), job, recovered, self._not_started)

    def open_settings(self, *_arguments: object) -> None:
        """Kivy's own panel, which F1 and the Menu key would open."""

    def show(self, screen: Callable[[], Page]) -> None:
        page = screen()  # first, so that a screen that cannot be read leaves the last one in place
        Window.release_all_keyboards()
        self.root.remove_widget(self.page)
        self.screen, self.page, self.wide = screen, page, is_wide()
        self.page.padding = self.platform.insets()
        self.root.add_widget(self.page, len(self.root.children))

    def redraw(self) -> None:
        self.show(self.screen)

    def show_exam(self) -> None:
        """Whichever screen the exam in progress has reached."""
        session = self.session
        if finished := session.finished:
            self.show(lambda: result.screen(self, finished, self.new_exam))
        elif session.capture and session.draft.pending:
            screen = mark.screen if session.draft.pending.step == "mark" else review.screen
            self.show(lambda: screen(self))
        elif session.draft.is_begun or session.refusal:
            self.show(lambda: exam.screen(self))
        else:
            self.show(lambda: home.screen(self))

    def new_exam(self) -> None:
        self.session.discard()
        self.show_exam()

    def work(
        self,
        doing: str,
        job: Callable[[], Outcome],
        then: Callable[[Outcome], object],
        otherwise: Callable[[BaseException], object] | None = None,
    ) -> None:
        """Run `job` off the window's thread. The screen takes no input meanwhile."""

        def finish(future: Future[Outcome]) -> None:
            self.root.remove_widget(self.busy)
            self.busy = None
            if error := future.exception():
                (otherwise or self.report)(error)
            else:
                then(future.result())

        Window.release_all_keyboards()
        self.busy = Busy(doing)
        self.root.add_widget(self.busy)
        self.worker.submit(job).add_done_callback(mainthread(finish))

    def step(self, doing: str, job: Callable[[], object]) -> None:
        """Work on the exam. Its screen is drawn anew even after a failure, so that no earlier result stays."""

        def failed(error: BaseException) -> None:
            self.show_exam()
            self.report(error)

        self.work(doing, job, lambda _outcome: self.show_exam(), failed)

    def add_image(self, wanted: Wanted, view: str) -> None:
        def reply(fetch: Fetch | None) -> None:
            if fetch:
                self.receive(fetch)
            else:
                self.session.cancel()
                self.show_exam()

        self.ask(wanted, self.session.expect(view), reply)

    def ask(self, wanted: Wanted, target: Path, reply: Reply) -> None:
        def replied(fetch: Fetch | None) -> None:
            self.page.disabled = False
            reply(fetch)

        self.page.disabled = True  # a phone's camera is slow to open, and a second tap would lose the first's photo
        try:
            self.platform.ask(wanted, target, replied)
        except (Error, OSError) as error:
            replied(None)
            self.report(error)

    def receive(self, fetch: Fetch) -> None:
        self.step(_("Finding the scan…"), lambda: self.session.receive(fetch))

    def tell(self, title: str, *lines: str, confirm: Button | None = None, decline: str = "") -> None:
        self.close_dialog()
        self.dialog = Dialog(title, lines, self.close_dialog, confirm, decline)
        self.root.add_widget(self.dialog)

    def close_dialog(self) -> None:
        if self.dialog:
            self.root.remove_widget(self.dialog)
        self.dialog = None

    def report(self, error: BaseException) -> None:
        self.tell(
            *explain(error, self.folder), confirm=Button(_("Recover"), self.recover) if is_damage(error) else None
        )

    def _open_session(self) -> None:
        self._close_session()
        self.session = Session(self.folder, self.platform.decode)
        # Decoded frames and unpacked graphs go where the next start will clear them, even after a kill.
        tempfile.tempdir = str(self.session.outbox)
        language.use(self.session.store.setting("language") or self.platform.locale())
        self.session.start()

    def _close_session(self) -> None:
        if hasattr(self, "session"):
            self.session.store.close()
            del self.session

    def _not_started(self, error: BaseException) -> None:
        if is_damage(error) or not hasattr(getattr(self, "session", None), "draft"):
            self.show(lambda: stopped.screen(self, error))
        else:  # the embedded model has taken over, or a photo could not be opened again
            self.show_exam()
            self.report(error)

    def _started(self, _outcome: None) -> None:
        self.show_exam()
        self._announce_draft()

    def _announce_draft(self, *more: str) -> None:
        if self.session.draft.is_begun:  # whoever opens the app may have the next patient on the couch
            title, discard = _("An unfinished exam is open"), Button(_("Discard"), self.new_exam, "danger")
            warning = _("Continue only if this is the same patient.")
            self.tell(title, warning, *more, confirm=discard, decline=_("Continue"))

    def _key(self, _window: Any, key: int, *_rest: object) -> bool:
        if key != BACK_KEY or not (self.busy or self.dialog or self.page.back):
            return False
        if self.dialog:
            self.close_dialog()
        elif self.page.back and not (self.busy or self.page.disabled):
            self.page.back()
        return True

    def _dropped(self, _window: Any, name: bytes, *_place: object) -> None:
        path = Path(name.decode())
        if self.busy or self.dialog:
            return
        if path.suffix.lower() == ".sono" and self.page.takes_model:
            models.add(self, copy_of(path))
        elif self.page.takes_view:
            self.session.expect(self.page.takes_view)
            self.receive(copy_of(path))

    def _resized(self, _seconds: float) -> None:
        self.page.padding = self.platform.insets()
        if self.wide != is_wide() and not self.busy:
            self.redraw()
