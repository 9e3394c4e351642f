"""Kivy's settings, which must be made before its window is imported."""

import locale
import logging
import os

from sonoedge import Error
from sonoedge_app import ASSETS

TITLE = "sonoedge"
DESKTOP_SIZE = (1100, 720)
SMALLEST = (320, 480)


def configure(phone: bool = False) -> None:
    # Kivy would otherwise parse our arguments, take over stderr and write logs into the home folder.
    os.environ.update(KIVY_NO_ARGS="1", KIVY_NO_CONFIG="1", KIVY_NO_FILELOG="1", KIVY_LOG_MODE="PYTHON")
    logging.getLogger("kivy").addHandler(logging.NullHandler())
    from kivy.config import Config

    Config.set("kivy", "exit_on_escape", 0)  # it is the Back key
    Config.set("graphics", "multisamples", 0)
    if phone:
        return
    os.environ.setdefault("KIVY_CLIPBOARD", "sdl2")
    os.environ.setdefault("SDL_VIDEO_X11_WMCLASS", TITLE)
    os.environ.setdefault("SDL_IME_SHOW_UI", "1")  # the candidates of a Chinese input method
    Config.set("kivy", "window_icon", str(ASSETS / "icon.png"))
    Config.set("input", "mouse", "mouse,disable_multitouch")
    Config.remove_option("input", "%(name)s")  # it reads a laptop's touchpad as a touch screen
    Config.setall("graphics", dict(zip(("width", "height"), DESKTOP_SIZE, strict=True)))
    Config.setall("graphics", dict(zip(("minimum_width", "minimum_height"), SMALLEST, strict=True)))
    try:
        from kivy.core.window import Window
    except SystemExit:
        Window = None
    if Window is None:
        raise Error("The app's window could not be opened. It needs a desktop with OpenGL 2.")


def set_plain_title() -> None:
    """In a UTF-8 locale, SDL gives X the title in an encoding that tools such as xdotool cannot read."""
    from kivy.core.window import Window

    own = locale.setlocale(locale.LC_CTYPE)
    locale.setlocale(locale.LC_CTYPE, "C")
    Window.set_title(TITLE)
    locale.setlocale(locale.LC_CTYPE, own)
