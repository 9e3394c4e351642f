"""The `sonoedge` command."""

import signal
import sys
from collections.abc import Callable

import typer

from sonoedge.cli import commands
from sonoedge.errors import Error

OWN_COMMANDS: list[Callable[..., None]] = [commands.demo, commands.predict, commands.rectify, commands.inspect]


def main() -> None:
    app = typer.Typer(
        help="Ultrasound AI that runs offline, and says when not to trust it.",
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    for command in OWN_COMMANDS:
        app.command()(command)
    # Searching for entry points would slow every `predict`.
    if not any(command.__name__ in sys.argv[1:2] for command in OWN_COMMANDS):
        from importlib.metadata import entry_points

        for entry in entry_points(group="sonoedge.commands"):
            app.command(entry.name)(entry.load())
    # Leave as on Ctrl-C, so that drafts and temporary folders are removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        sys.exit(app(sys.argv[1:] or ["--help"], standalone_mode=False))
    except typer.TyperException as error:
        problem = f"{error.format_message()} See --help."
    except (Error, OSError) as error:
        problem = str(error)
    sys.exit(f"error: {' '.join(problem.split())}")
