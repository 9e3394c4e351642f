"""What a page is made of. All of it is plain data, which `to_plain` turns into JSON's types."""

from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any, Literal

from sonoedge_app.plans import Tone

ButtonKind = Literal["primary", "secondary", "plain", "danger", "alert"]


@dataclass(frozen=True)
class Call:
    """A registered screen, action or picture, by name. An action that is `busy` is slow, and those words say why."""

    name: str
    args: tuple[str, ...] = ()
    busy: str = ""


@dataclass(frozen=True)
class Text:
    words: str
    style: Literal["title", "heading", "strong", "body", "small", "bullet"] = "body"
    tone: Tone | None = None


@dataclass(frozen=True)
class Notice:
    tone: Tone
    lines: list[str]
    title: str = ""


@dataclass(frozen=True)
class Banner:
    tone: Tone
    kind: str
    headline: str
    dateline: str


@dataclass(frozen=True)
class Fact:
    name: str
    value: str
    tone: Tone = "neutral"


@dataclass(frozen=True)
class Meter:
    name: str
    share: float
    figure: str


@dataclass(frozen=True)
class Picture:
    source: Call
    caption: str = ""
    shape: float = 0.75  # height over width


@dataclass(frozen=True)
class Button:
    words: str
    action: Call
    kind: ButtonKind = "primary"
    icon: str = ""
    enabled: bool = True


@dataclass(frozen=True)
class Item:
    """A line of a list, which opens something."""

    title: str
    action: Call
    icon: str = ""  # by default, its tone's
    status: str = ""  # in its tone's colour
    detail: str = ""
    tone: Tone = "neutral"


@dataclass(frozen=True)
class Field:
    """`change` gets the whole text at each keystroke. `enter` gets nothing."""

    title: str
    value: str
    change: Call
    hint: str = ""
    unit: str = ""
    keys: Literal["text", "plain", "digits", "secret", "pin"] = "text"
    longest: int = 60
    enter: Call | None = None


@dataclass(frozen=True)
class Option:
    key: str
    words: str
    swatches: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Choice:
    """`change` gets the key. With `across`, that many options share a line."""

    options: list[Option]
    chosen: str
    change: Call
    across: int = 0


@dataclass(frozen=True)
class Row:
    blocks: list["Block"]


@dataclass(frozen=True)
class Group:
    """Blocks that belong together, with no frame."""

    blocks: list["Block"]


@dataclass(frozen=True)
class Card:
    blocks: list["Block"]
    title: str = ""


Block = Text | Notice | Banner | Fact | Meter | Picture | Button | Item | Field | Choice | Row | Group | Card


@dataclass(frozen=True)
class Stage:
    """A picture that takes the room left over. `change` gets a box as x, y, width and height, or four corners."""

    source: Call
    mode: Literal["plain", "live", "box", "corners"] = "plain"
    extent: tuple[int, int] = (1, 1)  # the size in whose pixels the points are
    points: Any = None
    change: Call | None = None
    tools: list[Button] = field(default_factory=list)


@dataclass(frozen=True)
class Dialog:
    title: str
    lines: list[str]
    buttons: list[Button]  # the first is what Back does


@dataclass(frozen=True)
class Page:
    """`aside` follows `body`, or stands beside it on a wide screen. `actions` stay in reach at the bottom.

    With a `stage`, a small screen leaves `aside` out.
    """

    title: str
    body: list[Block] = field(default_factory=list)
    actions: list[Block] = field(default_factory=list)
    subtitle: str = ""
    back: Button | None = None
    tools: list[Button] = field(default_factory=list)
    aside: list[Block] = field(default_factory=list)
    stage: Stage | None = None
    drop: Call | None = None  # gets a file that was dropped on the window
    dialog: Dialog | None = None
    key: str = ""  # while it stays the same, the page keeps its place and its keyboard


def present(*blocks: "Block | Literal[False] | None") -> list[Block]:
    return [block for block in blocks if block]


def to_plain(part: Any) -> Any:
    if is_dataclass(part):
        return {"type": type(part).__name__} | {each.name: to_plain(getattr(part, each.name)) for each in fields(part)}
    return [to_plain(each) for each in part] if isinstance(part, list | tuple) else part
