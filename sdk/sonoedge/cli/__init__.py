"""The `sonoedge` command. It is built on Click, as Typer would add two thirds to its start-up time."""

import gc
import io
import signal
import sys

import click

from sonoedge.cli import bundles, commands
from sonoedge.cli.output import printable
from sonoedge.cli.predict import predict
from sonoedge.errors import Error
from sonoedge.version import __version__

OWN_COMMANDS = [commands.demo, predict, commands.rectify, commands.inspect, commands.benchmark, commands.unpack]
OWN_COMMANDS += [bundles.keygen, bundles.sign, bundles.trim, bundles.sbom]


def main() -> None:
    gc.freeze()  # searching what was imported for garbage takes a twentieth of a cold start
    app = click.Group(commands=OWN_COMMANDS, help="Ultrasound AI that runs offline, and says when not to trust it.")
    click.version_option(__version__, prog_name="sonoedge", message="%(prog)s %(version)s")(app)
    # Searching for entry points would slow every `predict`.
    if not {"--version", *(command.name for command in OWN_COMMANDS)}.intersection(sys.argv[1:2]):
        from importlib.metadata import entry_points

        for entry in entry_points(group="sonoedge.commands"):
            app.add_command(entry.load(), entry.name)
    # Leave as on Ctrl-C, so that temporary files and folders are removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name that this terminal cannot spell must not cost the result
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        sys.exit(app(sys.argv[1:] or ["--help"], "sonoedge", standalone_mode=False))
    except click.Abort:
        sys.exit(128 + signal.SIGINT)
    except click.ClickException as error:
        problem = f"{error.format_message()} See --help."
    except (Error, OSError) as error:
        problem = str(error)
    sys.exit(f"error: {printable(' '.join(problem.split()))}")
