"""sonoedge beside its peers, in one process and taking turns. docs/benchmarks.md explains the figures.

Each part imports what it needs, since only `crops` needs PyTorch.
"""

from collections.abc import Iterable
from pathlib import Path

import click
from timing import Timer, keep_freed_memory

from sonoedge_export.console import results
from sonoedge_export.console.tables import TextTable

FOLDER = Path("runs/benchmarks")
PEERS = ("torch", "onnx-fp32", "onnx", "openvino", "litert")

existing = click.Path(exists=True, dir_okay=False, path_type=Path)
media_option = click.option("--media", type=Path, default=FOLDER / "media", help="Where the inputs are kept.")
threads_option = click.option("--threads", type=int, multiple=True, default=[1], help="Repeat it for several tables.")
clock_option = click.option("--cpu-time", is_flag=True, help="For a busy machine, and only with one thread.")


@click.group()
@click.option("--fresh-pages", is_flag=True, help="Let freed memory go back to the system, as it usually does.")
def main(fresh_pages: bool) -> None:
    """Single calls with cold caches. What a part builds is kept for the next run."""
    if not fresh_pages:
        keep_freed_memory()


@main.command()
@click.argument("recipe", type=existing)
@click.option("--folder", type=Path, help="Where the peers and bundles are kept.  [default: runs/benchmarks/NAME]")
@click.option("--bundle", "bundles", type=existing, multiple=True, help="Time these, and export none.")
@click.option("--peer", "peers", type=click.Choice(PEERS), multiple=True, default=PEERS, help="[default: all]")
@click.option("--rounds", default=25, show_default=True)
@threads_option
@clock_option
def crops(
    recipe: Path,
    folder: Path | None,
    bundles: tuple[Path, ...],
    peers: tuple[str, ...],
    rounds: int,
    threads: tuple[int, ...],
    cpu_time: bool,
) -> None:
    """Speed, size, drift and AUC. Train if RECIPE has no checkpoints, export, and build the peers."""
    from ensembles import compare

    from sonoedge_export.recipe import Recipe

    read = Recipe.read(recipe)
    _print([compare(read, folder or FOLDER / read.name, bundles, peers, threads, Timer(rounds, cpu_time))])


@main.command()
@click.argument("peer", type=existing)
@click.option("--rounds", default=9, show_default=True)
@media_option
@threads_option
@clock_option
def photos(peer: Path, rounds: int, media: Path, threads: tuple[int, ...], cpu_time: bool) -> None:
    """12 MP photos. PEER is the ensemble that follows OpenCV, such as the int8.onnx or nncf.xml that `crops` builds."""
    from photos import compare

    _print(compare(media, peer, count, Timer(rounds, cpu_time)) for count in threads)


@main.command()
@click.option("--rounds", default=3, show_default=True)
@media_option
@threads_option
@clock_option
def clips(rounds: int, media: Path, threads: tuple[int, ...], cpu_time: bool) -> None:
    """Videos and DICOM cines."""
    from clips import compare

    _print(compare(media, count, Timer(rounds, cpu_time)) for count in threads)


@main.command()
@click.option("--rounds", default=5, show_default=True)
@media_option
def starts(rounds: int, media: Path) -> None:
    """The cold start and the peak memory of the command."""
    from processes import cold_starts

    _print([cold_starts(media, rounds)])


def _print(tables: Iterable[TextTable]) -> None:
    for table in tables:
        results.print(f"\n{table.title}\n\n{table.markdown()}", soft_wrap=True)


if __name__ == "__main__":
    main()
