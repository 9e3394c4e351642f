"""Train the scan locator and save it into the SDK. The README beside this file says how."""

from pathlib import Path
from typing import Annotated

import typer

from sonoedge.screen.locator import FOLDER
from sonoedge_export.locator.network import Locator
from sonoedge_export.locator.saving import save_locator
from sonoedge_export.locator.training import train_locator
from sonoedge_export.simulate.library import Library, read_pictures, read_screens

AREAS = Path(__file__).with_name("areas.csv")


def main(
    data: Annotated[Path, typer.Argument(help="Holds the folders scans, screens and pictures.")],
    minutes: float = 90,
    progress: Annotated[Path, typer.Option(help="Run again to resume from here.")] = Path("runs/scan-locator.progress"),
) -> None:
    scans, pictures = read_pictures(data / "scans", "L"), read_pictures(data / "pictures", "RGB")
    library, network = Library(scans, read_screens(AREAS, data / "screens"), pictures), Locator()
    train_locator(network, library, minutes, progress)
    save_locator(network, library, FOLDER)


if __name__ == "__main__":
    typer.run(main)
