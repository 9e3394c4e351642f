"""`sonoedge app`, with a thread that answers app_window.py: a line of JSON in, and a line out."""

import faulthandler
import json
import os
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from queue import Queue
from typing import Any

from sonoedge_app.ui.window import configure

configure()

from kivy.base import EventLoop  # noqa: E402
from kivy.clock import Clock  # noqa: E402
from kivy.core.window import Window  # noqa: E402
from kivy.input.motionevent import MotionEvent  # noqa: E402
from kivy.input.provider import MotionEventProvider  # noqa: E402
from kivy.uix.scrollview import ScrollView  # noqa: E402

from sonoedge_app.platforms.desktop import Desktop  # noqa: E402
from sonoedge_app.ui.app import Sonoedge  # noqa: E402
from sonoedge_app.ui.base import Text  # noqa: E402
from sonoedge_app.ui.controls import Entry, Tappable  # noqa: E402
from sonoedge_app.ui.viewer import Viewer  # noqa: E402

SETTLING_FRAMES = 3
PATIENCE = 60  # seconds


class Finger(MotionEvent):
    def depack(self, place: list[float]) -> None:
        self.is_touch, self.profile = True, ["pos"]
        self.sx, self.sy = place[0] / Window.width, 1 - place[1] / Window.height
        super().depack(place)


class TouchScreen(MotionEventProvider):
    """X has one pointer, so several fingers enter where a touch screen's driver would put them."""

    def __init__(self) -> None:
        super().__init__("fingers", None)
        self.events: list[tuple[str, int, list[float]]] = []
        self.fingers: dict[int, Finger] = {}

    def update(self, dispatch_fn: Any) -> None:
        if self.events:
            kind, number, place = self.events.pop(0)
            if kind == "begin":
                self.fingers[number] = Finger(self.device, number, place, is_touch=True, type_id="touch")
            self.fingers[number].move(place)
            dispatch_fn(kind, self.fingers[number])


def bounds(widget: Any) -> list[float]:
    left, top = widget.to_window(widget.x, widget.top)
    return [left, Window.height - top, widget.width, widget.height]


def widgets() -> Iterator[Any]:
    yield from (app.dialog or app.frame).walk(restrict=True)


def describe(widget: Any) -> dict[str, Any] | None:
    if isinstance(widget, Text):
        widest = max(map(widget.measure, widget.text.split("\n")))
        return {"kind": "text", "name": widget.words, "needs": widest, "font": widget.font_name}
    if isinstance(widget, Tappable):
        words = [each.words for each in widget.walk(restrict=True) if isinstance(each, Text)]
        return {"kind": "control", "name": getattr(widget, "name", None) or words[0], "enabled": not widget.disabled}
    if isinstance(widget, Entry):
        return {"kind": "control", "name": widget.name, "value": widget.text}
    if isinstance(widget, Viewer):
        (left, bottom), (width, height) = widget.frame.pos, widget.frame.size
        handles = (
            [] if widget.points is None else (widget.to_screen(widget.points) * (1, -1) + (0, Window.height)).tolist()
        )
        picture = [left, Window.height - bottom - height, width, height]
        return {"kind": "viewer", "name": "", "picture": picture, "handles": handles}
    return None


def answer(verb: str, argument: Any) -> Any:
    if verb == "touch":
        touch_screen.events += argument
    elif verb == "drop":  # as SDL reports it
        Window.dispatch("on_drop_file", argument.encode(), 0, 0)
    elif verb == "reveal":
        widget = [each for each in widgets() if describe(each)][argument]
        for view in (each for each in widgets() if isinstance(each, ScrollView)):
            if widget in view.walk(restrict=True) and view.children[0].height > view.height:
                view.scroll_to(widget, animate=False)
    elif verb == "scroll":  # to this many windowfuls down
        for view in (each for each in widgets() if isinstance(each, ScrollView)):
            view.scroll_y = max(1 - argument * (view.height - 40) / max(view.children[0].height - view.height, 1), 0)
    return [{**facts, "bounds": bounds(widget)} for widget in widgets() if (facts := describe(widget))]


def serve() -> None:
    """Each answer waits until the app is idle, and its layout has stopped moving."""
    replies: Queue[Any] = Queue()
    for line in sys.stdin:
        verb, argument = json.loads(line)
        earlier, calm = None, 0
        faulthandler.dump_traceback_later(PATIENCE, exit=True)
        while calm < SETTLING_FRAMES:
            touched = touch_screen.events or any(event.is_touch for event in EventLoop.touches)
            idle = started.is_set() and not (app.busy or touched or app.platform.reply)
            asked = (verb, argument) if idle else None
            Clock.schedule_once(lambda _seconds, asked=asked: replies.put(asked and answer(*asked)), 0.02)
            state = replies.get()
            verb = "look" if idle else verb
            earlier, calm = state, calm + 1 if idle and state == earlier else 0
        faulthandler.cancel_dump_traceback_later()
        print(json.dumps(earlier), flush=True)
    os._exit(0)


if __name__ == "__main__":
    folder, width, height, camera = sys.argv[1:]
    Window.size, Window.left, Window.top = (int(width), int(height)), 0, 0
    app, touch_screen, started = (
        Sonoedge(Path(folder), Desktop(camera)),
        TouchScreen(),
        threading.Event(),
    )
    app.bind(on_start=lambda _app: Clock.schedule_once(lambda _seconds: started.set()) and None)
    EventLoop.add_input_provider(touch_screen)
    threading.Thread(target=serve, daemon=True).start()
    app.run()
