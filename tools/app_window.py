"""The real app in a virtual X server, worked with real pointer and key events. For the tests and the manual."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date, timedelta
from pathlib import Path
from typing import Any

from PIL import Image, ImageGrab

PROBE = Path(__file__).with_name("app_probe.py")
PROGRAMS = ("Xvfb", "xdotool")
SAMPLE_ORGAN = (0.17, 0.24), (0.80, 0.74)  # corners of a box, in shares of the sample's scan

Point = Sequence[float]


@contextmanager
def virtual_screen(size: str = "1280x960") -> Iterator[str]:
    """Yield its DISPLAY."""
    line = ["Xvfb", "-displayfd", "1", "-screen", "0", f"{size}x24", "-nolisten", "tcp", "-noreset"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        assert server.stdout is not None
        try:
            yield f":{server.stdout.readline().strip()}"
        finally:
            server.terminate()


class AppWindow:
    """Places are in the window's pixels. `camera` is a file that stands in for a webcam."""

    def __init__(
        self, display: str, folder: Path, size: tuple[int, int] = (360, 640), density: int = 1, camera: str = "none"
    ) -> None:
        self.display, self.size = display, (size[0] * density, size[1] * density)
        self.environment = os.environ | {"DISPLAY": display, "LC_ALL": "C.UTF-8", "LP_NUM_THREADS": "0"}
        self.process = subprocess.Popen(
            [sys.executable, "-OO", PROBE, folder, *map(str, self.size), camera],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            cwd=folder.parent,
            env=self.environment | {"KIVY_METRICS_DENSITY": str(density), "KIVY_DPI": str(96 * density)},
        )
        self.ask("look")

    def ask(self, verb: str, argument: Any = None) -> None:
        assert self.process.stdin is not None
        assert self.process.stdout is not None
        print(json.dumps([verb, argument]), file=self.process.stdin, flush=True)
        reply = self.process.stdout.readline()
        assert reply, "the app has crashed"
        self.widgets: list[dict[str, Any]] = json.loads(reply)

    def kill(self) -> None:
        self.process.kill()
        self.process.communicate()

    @property
    def words(self) -> str:
        return "\n".join(widget["name"] for widget in self.widgets if widget["kind"] == "text")

    @property
    def viewer(self) -> dict[str, Any]:
        return next(widget for widget in self.widgets if widget["kind"] == "viewer")

    def find(self, name: str, nth: int = 0) -> dict[str, Any]:
        """A control, scrolled into view."""
        places = [at for at, each in enumerate(self.widgets) if (each["kind"], each["name"]) == ("control", name)]
        assert places, f"no {name!r} among:\n{self.words}"
        self.ask("reveal", places[nth])
        return self.widgets[places[nth]]

    def tap(self, name: str, nth: int = 0) -> None:
        left, top, width, height = self.find(name, nth)["bounds"]
        self.pointer("mousemove", round(left + width / 2), round(top + height / 2), "click", 1)

    def type(self, name: str, text: str) -> None:
        self.tap(name)
        self.pointer("type", "--delay", 2, "--", text)

    def enter_birth(self, days_ago: int) -> None:
        born = date.today() - timedelta(days_ago)
        for name, number in (("Day", born.day), ("Month", born.month), ("Year", born.year)):
            self.type(name, str(number))

    def choose_file(self, path: Path) -> None:
        entry = next(widget["name"] for widget in self.widgets if "value" in widget)
        self.type(entry, str(path))
        self.pointer("key", "Return")

    def drag(self, start: Point, end: Point) -> None:
        places = ([round(a + (b - a) * share) for a, b in zip(start, end, strict=True)] for share in (0, 0.5, 1))
        first, middle, last = (["mousemove", *place, "sleep", 0.04] for place in places)
        self.pointer(*first, "mousedown", 1, "sleep", 0.04, *middle, *last, "mouseup", 1)

    def draw_box(self, corners: Sequence[Point] = SAMPLE_ORGAN) -> None:
        left, top, width, height = self.viewer["picture"]
        self.drag(*((left + x * width, top + y * height) for x, y in corners))

    def pointer(self, *commands: object) -> None:
        subprocess.run(["xdotool", *map(str, commands)], env=self.environment, check=True)
        time.sleep(0.05)
        self.ask("look")

    def screenshot(self) -> Image.Image:
        return ImageGrab.grab((0, 0, *self.size), xdisplay=self.display)
