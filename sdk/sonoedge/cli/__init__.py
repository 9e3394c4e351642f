"""The `sonoedge` command."""

import signal
import sys

import typer

from sonoedge.cli import commands
from sonoedge.errors import Error

OWN_COMMANDS = {"demo": commands.demo, "predict": commands.predict, "inspect": commands.inspect}


def main() -> None:
    app = typer.Typer(
        help="Ultrasound AI that runs offline, and says when not to trust it.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    for name, command in OWN_COMMANDS.items():
        app.command(name)(command)
    if OWN_COMMANDS.keys().isdisjoint(sys.argv[1:2]):  # searching for entry points would slow `predict`
        from importlib.metadata import entry_points

        for entry in entry_points(group="sonoedge.commands"):
            app.command(entry.name)(entry.load())
    # Leave as on Ctrl-C, so that drafts and temporary folders are removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        app()
    except (Error, OSError) as error:
        sys.exit(f"error: {' '.join(str(error).split())}")
