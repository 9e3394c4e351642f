"""The saved exams, a page at a time."""

from functools import cache, partial
from typing import TYPE_CHECKING

from kivy.uix.widget import Widget

from sonoedge_app import recovery
from sonoedge_app.cases import write_cases
from sonoedge_app.exam import Exam
from sonoedge_app.language import _, name_of, words_of
from sonoedge_app.palette import FAINT_INK, TONES
from sonoedge_app.screens import result
from sonoedge_app.verdict import verdict_of
from sonoedge_app.widgets.base import Column, Icon, Row, Text, card, paint
from sonoedge_app.widgets.controls import Button, Field, item
from sonoedge_app.widgets.page import Page

if TYPE_CHECKING:
    from sonoedge_app.app import Sonoedge

PAGE = 12


class History:
    def __init__(self, app: "Sonoedge") -> None:
        self.app, self.store = app, app.session.store
        self.manifest_of = cache(self.store.manifest)
        self.words, self.skip = "", 0

    def open(self) -> None:
        self.app.show(self._screen)

    def _screen(self) -> Page:
        self.list = Column()
        self._fill()
        search = Field("", self.words, self._search, _("Search by patient ID, date or note"), prose=True)
        scope = Text(_("Of the model in use. Only an exam with a confirmed diagnosis is a case."), 12, FAINT_INK)
        scope.halign = "center"
        export = Button(_("Export cases"), self._export, "secondary", "file_download")
        return Page(_("History"), [search, self.list, self._damaged()], [export, scope], back=self.app.show_exam)

    def _damaged(self) -> Widget | None:
        """What a recovery has set aside."""
        app = self.app
        if not recovery.has_kept(app.folder):
            return None

        def share() -> None:
            pack = partial(recovery.pack_kept, app.folder, app.session.outbox)
            app.work(_("Exporting…"), pack, lambda path: app.platform.share(path, "application/zip"))

        def delete() -> None:
            recovery.delete_kept(app.folder)
            app.session.empty_outbox()
            self.open()

        def ask_to_delete() -> None:
            warning = _("Exams that were not recovered will be lost. This cannot be undone.")
            app.tell(_("Delete the damaged file?"), warning, confirm=Button(_("Delete"), delete, "danger"))

        return card(
            Text(_("It may hold exams that are missing here. A technician may be able to read them."), 14),
            Row(Button(_("Share"), share, "secondary", "share"), Button(_("Delete"), ask_to_delete, "plain", "delete")),
            title=_("A damaged history is kept"),
        )

    def _search(self, words: str) -> None:
        self.words, self.skip = words, 0
        self._fill()

    def _turn(self, pages: int) -> None:
        self.skip += pages * PAGE
        self.open()

    def _fill(self) -> None:
        exams = list(self.store.search(self.words, PAGE + 1, self.skip))
        newer = Button(_("Newer"), partial(self._turn, -1), "plain", "arrow_back") if self.skip else None
        older = Button(_("Older"), partial(self._turn, 1), "plain", "arrow_forward") if exams[PAGE:] else None
        self.list.clear_widgets()
        self.list.hold(*map(self._line, exams[:PAGE]), Row(newer, older))
        if not exams:
            words = _("No exam matches.") if self.words else _("Each exam is saved here when it has its result.")
            self.list.hold(Icon("history", FAINT_INK, 48, pos_hint={"center_x": 0.5}))
            self.list.hold(Text(words, 15, FAINT_INK, halign="center"))

    def _line(self, exam: Exam) -> Widget:
        manifest = self.manifest_of(exam.model)
        verdict = verdict_of(exam, manifest)
        look = TONES[verdict.tone]
        icon = Icon(look.icon, look.on_tint, 24)
        badge = Row(icon, pad=8, size_hint_x=None)
        badge.bind(minimum_width=badge.setter("width"))
        paint(badge, look.tint, 20)
        confirmed = _("Confirmed: {finding}").format(finding=name_of(exam.diagnosis, words_of(manifest)))
        return item(
            lambda: self.app.show(lambda: result.screen(self.app, exam, self.open)),
            badge,
            Text(_("Sample") if exam.sample else exam.patient or _("No patient ID"), 16, bold=True),
            Text(verdict.headline, 14, look.on_tint),
            Text(confirmed, 13) if exam.diagnosis else None,
            Text(exam.when, 12, FAINT_INK),
        )

    def _export(self) -> None:
        session = self.app.session
        self.app.work(
            _("Exporting…"),
            lambda: write_cases(self.store, session.manifest, session.outbox),
            lambda path: self.app.platform.share(path, "application/zip"),
        )
