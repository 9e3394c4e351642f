"""The models on this device, and their cards."""

import re
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING

from kivy.uix.widget import Widget

from sonoedge_app.language import _, words_of
from sonoedge_app.library import Fetch
from sonoedge_app.palette import BRAND, FAINT_INK, TONES
from sonoedge_app.screens.parts import bullet
from sonoedge_app.trouble import explain
from sonoedge_app.widgets.base import Icon, Row, Text, card, notice
from sonoedge_app.widgets.controls import Button, item
from sonoedge_app.widgets.page import Page

if TYPE_CHECKING:
    from sonoedge_app.app import Sonoedge

TABLE_RULE = re.compile(r"[|\s:-]+")
LONGEST_CARD, LONGEST_LINE = 400, 1500  # lines and characters: more would not fit a phone's textures


def screen(app: "Sonoedge") -> Page:
    library = app.session.library

    def line(sha256: str) -> Widget:
        manifest, in_use = app.session.store.manifest(sha256), sha256 == library.in_use
        return item(
            partial(open_card, app, sha256),
            Icon("check_circle", TONES["clear"].ground, 28) if in_use else Icon("layers", FAINT_INK, 28),
            Text(words_of(manifest).title, 16, bold=True),
            Text(_("Version {version}").format(version=f"{manifest.version} · {sha256[:12]}"), 13, FAINT_INK),
            Text(_("In use"), 13, TONES["clear"].ground, bold=True) if in_use else None,
        )

    def choose() -> None:
        app.ask("model", library.arriving, lambda fetch: add(app, fetch) if fetch else None)

    bring = Button(_("Import a .sono file"), choose, icon="add")
    return Page(_("Models"), [*map(line, library.installed())], [bring], back=app.show_exam, takes_model=True)


def add(app: "Sonoedge", fetch: Fetch) -> None:
    app.work(_("Checking the model…"), lambda: app.session.library.add(fetch), partial(open_card, app))


def open_card(app: "Sonoedge", sha256: str) -> None:
    library = app.session.library

    def back() -> None:
        app.show(lambda: screen(app))

    def remove() -> None:
        library.remove(sha256)
        back()

    def ask_to_remove() -> None:
        app.tell(
            _("Remove this model?"), _("Its exams stay in the history."), confirm=Button(_("Remove"), remove, "danger")
        )

    def use() -> None:
        app.work(_("Checking the model…"), lambda: app.session.use_model(sha256), lambda _none: app.show_exam())

    def page(body: list[Widget], can_use: bool) -> Page:
        is_spare = sha256 not in (library.in_use, library.embedded)
        return Page(
            _("Model card"),
            [*body, Text(f"SHA-256 {sha256}", 12, FAINT_INK)],
            [Button(_("Use this model"), use, icon="check") if can_use and sha256 != library.in_use else None],
            back=back,
            tools=[Button("", ask_to_remove, "bar", "delete", name=_("Remove")) if is_spare else None],
        )

    def failed(error: BaseException) -> None:
        """The cause may pass, and this may be the clinic's only copy. Removing it is for the clinician to choose."""
        lines = _("The model's file is kept."), explain(error, app.folder)[-1]
        app.show(lambda: page([notice("doubt", *lines, title=_("The card could not be opened"))], can_use=False))

    def opened(markdown: str) -> None:
        app.show(lambda: page(_sections(markdown), can_use=True))

    app.work(_("Checking the model…"), lambda: library.card(sha256), opened, failed)


def _sections(markdown: str) -> list[Widget]:
    """The little Markdown that export writes: headings, lists and tables."""
    lines = [line[:LONGEST_LINE] for line in markdown.splitlines()[:LONGEST_CARD] if line.strip()]
    sections: list[list[Widget]] = [[]]
    for is_table, run in groupby(lines, lambda line: line.startswith("|")):
        if is_table:
            sections[-1] += _table([line.strip("|").split("|") for line in run if not TABLE_RULE.fullmatch(line)])
            continue
        for line in run:
            marks, _space, words = line.partition(" ")
            if marks == "##":
                sections.append([])
            sizes = {"#": 19, "##": 17, "###": 14}
            if marks in sizes:
                sections[-1].append(Text(words, sizes[marks], BRAND, bold=True))
            else:
                sections[-1].append(bullet(words, 14) if marks == "-" else Text(line, 14))
    return [card(*section) for section in sections if section]


def _table(rows: list[list[str]]) -> list[Widget]:
    def cells(row: list[str], bold: bool) -> Row:
        texts = [Text(cell.strip(), 12, bold=bold) for cell in row]
        texts[0].size_hint_x = 1.4  # the row's name
        return Row(*texts, top=True)

    if rows and len(rows[0]) > 4:  # a phone has no room for many columns, and a table has few rows
        rows = [list(column) for column in zip(*rows, strict=False)]
    return [cells(row, number == 0) for number, row in enumerate(rows)]
