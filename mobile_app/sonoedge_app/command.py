"""`sonoedge app`. Every `sonoedge --help` imports this, so Kivy is imported late."""

import os
import sys
from contextlib import closing
from pathlib import Path

import click

from sonoedge import Error, fingerprints


@click.command()
@click.option("--folder", type=Path, help="Where the history and models are kept.  [default: your settings folder]")
@click.option("--camera", type=click.IntRange(min=0), default=0, show_default=True, help="Which webcam to use.")
@click.option("--trusted-key", "keys", type=Path, multiple=True, help="Import only models that this .pub key signed.")
def app(folder: Path | None, camera: int, keys: tuple[Path, ...]) -> None:
    """Open the clinician's app."""
    if keys:
        fingerprints(keys)  # refuses a wrong file now, and not at the first import
    if sys.platform == "linux" and not os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER"}:
        raise Error("There is no screen to open the app on: DISPLAY is not set. Run it from a desktop.")
    from sonoedge_app.workflow.clinic import claim

    folder = folder or Path(click.get_app_dir("sonoedge"))
    with closing(claim(folder)):
        try:
            from sonoedge_app.ui.window import configure

            configure()
            from sonoedge_app.platforms.desktop import Desktop
            from sonoedge_app.ui.app import Sonoedge
        except ModuleNotFoundError as error:
            line = f'{sys.executable} -m pip install "sonoedge[app]"'
            raise Error(f"{error.name} is not installed. Run: {line}") from error
        Sonoedge(folder, Desktop(camera, keys)).run()
