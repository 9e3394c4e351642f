"""A desktop's file dialog, in the app's own look and languages."""

import itertools
import math
from pathlib import Path

from sonoedge_app.pages.blocks import Block, Button, Item, Page, Text, present
from sonoedge_app.pages.context import Context, back_button, do, register
from sonoedge_app.platforms import Platform, Reply
from sonoedge_app.storage.backup import SUFFIX
from sonoedge_app.storage.models import MAX_BYTES, Fetch, copy_of, copy_whole
from sonoedge_app.text.language import _

MOST_LISTED = 60
SUFFIXES = {"scan": "", "model": ".sono", "backup": SUFFIX}


@register
def open_browser(context: Context, wanted: str, shared: str = "") -> None:
    """To choose a file, or else a "folder" in which to save the shared one."""
    context.form.setdefault("folder", Path.cwd())
    context.form["typed"] = ""
    context.go("browser", wanted, shared)


@register
def browser(context: Context, wanted: str, shared: str) -> Page:
    folder, typed, suffix = context.form["folder"], context.form["typed"], SUFFIXES.get(wanted)

    def offers(path: Path) -> bool:
        is_wanted = path.is_dir() or (suffix is not None and path.name.lower().endswith(suffix))
        return typed.casefold() in path.name.casefold() and not path.name.startswith(".") and is_wanted

    def item(path: Path) -> Item:
        icon = "folder" if path.is_dir() else "insert_drive_file"
        return Item(_printable(path.name), do(choose_path, wanted, path.name), icon)

    listed: list[Block]
    try:
        paths = sorted(filter(offers, folder.iterdir()), key=lambda path: (not path.is_dir(), path.name.casefold()))
        more = Text(_("{count} more. Type part of a name.").format(count=len(paths) - MOST_LISTED), "small")
        listed = present(*map(item, paths[:MOST_LISTED]), len(paths) > MOST_LISTED and more)
    except OSError as error:
        listed = [Text(str(error.strerror), "small")]
    search = context.field("typed", "", hint=_("Name, or a whole path"), longest=4096, enter=do(choose_path, wanted))
    save = Button(_("Save here"), do(save_here, shared, busy=_("Saving…")), icon="file_download")
    return Page(
        _("Choose a folder") if shared else _("Choose a file"),
        [Text(_printable(str(folder)), "strong"), search, *listed],
        present(bool(shared) and save),
        back=back_button(None if shared else do(cancel_browser)),
        tools=[Button(_("Up"), do(choose_path, wanted, ".."), icon="arrow_upward")],
        key=_printable(str(folder)),
    )


@register
def choose_path(context: Context, wanted: str, name: str = "") -> None:
    path = context.form["folder"] / (name or Path(context.form["typed"].strip('" ')).expanduser())
    if path.is_dir():
        context.form.update(folder=path.resolve(), typed="")
    elif wanted in SUFFIXES:
        answer_with(context, copy_of(path, math.inf if wanted == "backup" else MAX_BYTES))


@register
def cancel_browser(context: Context) -> None:
    answer_with(context, None)


@register
def save_here(context: Context, shared: str) -> None:
    path, folder = Path(shared), context.form["folder"]
    names = (f"{path.stem}{f'-{number}' * (number > 1)}{path.suffix}" for number in itertools.count(1))
    copy = next(folder / name for name in names if not (folder / name).exists())
    copy_whole(path.open("rb"), copy)
    context.back()
    context.tell(_("Saved"), _printable(str(copy)))


def answer_with(context: Context, fetch: Fetch | None) -> None:
    assert isinstance(context.host, Platform)
    context.host.reply = Reply(fetch)
    context.back()


def _printable(name: str) -> str:
    """A file's name need not be valid Unicode."""
    return name.encode(errors="replace").decode()
