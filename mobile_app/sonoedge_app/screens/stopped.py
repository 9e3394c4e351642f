"""What shows in place of the home screen when the app cannot start."""

from typing import TYPE_CHECKING

from sonoedge_app.language import _
from sonoedge_app.store import is_damage
from sonoedge_app.trouble import explain
from sonoedge_app.widgets.base import notice
from sonoedge_app.widgets.controls import Button
from sonoedge_app.widgets.page import Page

if TYPE_CHECKING:
    from sonoedge_app.app import Sonoedge


def screen(app: "Sonoedge", error: BaseException) -> Page:
    title, *lines = explain(error, app.folder)
    actions = [
        Button(_("Recover"), app.recover, icon="history") if is_damage(error) else None,
        Button(_("Try again"), app.open_folder, "secondary"),
    ]
    return Page("sonoedge", [notice("doubt", *lines, title=title)], actions)
