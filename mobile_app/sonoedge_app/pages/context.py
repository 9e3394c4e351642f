"""What a screen may see and do. Screens, actions and pictures are functions of this, and are called by name."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Protocol, TypeVar

from PIL import Image

from sonoedge import Clip
from sonoedge_app import ASSETS
from sonoedge_app.pages.blocks import Button, ButtonKind, Call, Dialog, Field
from sonoedge_app.pages.trouble import explain
from sonoedge_app.storage.backup import Cipher
from sonoedge_app.storage.history import History, is_damage
from sonoedge_app.text.language import _
from sonoedge_app.workflow.clinic import Clinic
from sonoedge_app.workflow.visit import Visit

Function = TypeVar("Function", bound=Callable[..., Any])
Wanted = Literal["photo", "scan", "model", "backup"]  # from the camera, or else a file that exists

REGISTRY: dict[str, Callable[..., Any]] = {}


class Host(Cipher, Protocol):
    trusted_keys: Sequence[Path]

    def decode(self, path: Path) -> Path | Image.Image | Clip: ...

    def locale(self) -> str: ...


@dataclass(frozen=True)
class Ask:
    """For the host to get a file. It then passes `then` a function that writes the file to a path, or None."""

    wanted: Wanted
    target: Path  # where a camera may write by itself
    then: Call


@dataclass(frozen=True)
class Share:
    path: Path
    media_type: str


class Context:
    clinic: Clinic  # once the folder has opened

    def __init__(self, folder: Path, host: Host) -> None:
        self.folder, self.host = folder, host
        self.stack = [Call("home")]
        self.form: dict[str, Any] = {}  # what was typed or chosen, and is not stored
        self.dialog: Dialog | None = None
        self.request: Ask | Share | None = None
        self.failure: BaseException | None = None  # why the app could not start
        self.locked = False

    @property
    def history(self) -> History:
        return self.clinic.history

    @property
    def visit(self) -> Visit:
        assert self.clinic.visit is not None
        return self.clinic.visit

    def go(self, screen: str, *args: str) -> None:
        """Going to a screen that is already behind this one goes back to it."""
        call = Call(screen, args)
        self.stack = [*self.stack[: self.stack.index(call) if call in self.stack else None], call]

    def back(self) -> None:
        self.stack = self.stack[:-1] or [Call("home")]

    def tell(self, title: str, *lines: str) -> None:
        self.dialog = Dialog(title, list(lines), [Button(_("OK"), do(close), "secondary")])

    def confirm(self, title: str, line: str, words: str, action: Call, kind: ButtonKind = "danger") -> None:
        self.dialog = Dialog(title, [line], [Button(_("Cancel"), do(close), "secondary"), Button(words, action, kind)])

    def report(self, error: BaseException) -> None:
        title, *lines = explain(error, self.folder)
        if is_damage(error):
            self.confirm(title, "\n".join(lines), _("Recover"), recovery_call(), "primary")
        else:
            self.tell(title, *lines)

    def field(self, name: str, title: str, **more: Any) -> Field:
        """One whose text is kept in `form`."""
        return Field(title, self.form.get(name, ""), do(fill, name), **more)


def register(function: Function) -> Function:
    known = REGISTRY.setdefault(function.__name__, function)
    if known.__module__ != function.__module__:
        raise NameError(f"{function.__name__} is registered twice")
    return function


def do(function: Callable[..., Any], *args: str, busy: str = "") -> Call:
    return Call(function.__name__, args, busy)


def go(screen: str, *args: str) -> Call:
    return do(open_screen, screen, *args)


def back_button(action: Call | None = None) -> Button:
    return Button(_("Back"), action or do(go_back), icon="arrow_back")


def recovery_call() -> Call:
    return Call("recover", busy=_("Recovering the history…"))


@register
def open_screen(context: Context, screen: str, *args: str) -> None:
    context.go(screen, *args)


@register
def go_back(context: Context) -> None:
    context.back()


@register
def close(context: Context) -> None:
    """Any action closes the dialog."""


@register
def fill(context: Context, name: str, value: Any) -> None:
    context.form[name] = value


@register
def set_setting(context: Context, name: str, value: str) -> None:
    context.history.set(name, value.strip())


@register
def drawing(context: Context, name: str) -> Image.Image:
    return Image.open(ASSETS / f"{name}.png")
