"""Train the scan locator and save it into the SDK. The README beside this file says how."""

from pathlib import Path

import click

from sonoedge.screen.locator import FOLDER
from sonoedge_export.locators.scan_saving import save_locator
from sonoedge_export.locators.scan_training import train_locator
from sonoedge_export.locators.unet import ScanLocator
from sonoedge_export.simulate.library import Library, read_pictures, read_screens

AREAS = Path(__file__).with_name("areas.csv")


@click.command()
@click.argument("data", type=Path)
@click.option("--minutes", default=90.0)
@click.option("--progress", type=Path, default="runs/scan-locator.progress", help="Run again to resume from here.")
def main(data: Path, minutes: float, progress: Path) -> None:
    """DATA holds the folders scans, screens and pictures."""
    scans, pictures = read_pictures(data / "scans", "L"), read_pictures(data / "pictures", "RGB")
    library, network = Library(scans, read_screens(AREAS, data / "screens"), pictures), ScanLocator()
    train_locator(network, library, minutes, progress)
    save_locator(network, library, FOLDER)


if __name__ == "__main__":
    main()
