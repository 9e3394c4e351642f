"""The toolchain's commands. Each parses its arguments, calls the Python API and prints the report."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from sonoedge.backends import BACKENDS, Backend
from sonoedge.cli.commands import backend_option, json_option, model_option, trust_options
from sonoedge.errors import needs_extra
from sonoedge_export import api
from sonoedge_export.console import say
from sonoedge_export.console.tables import show
from sonoedge_export.errors import GateError

PRECISIONS = click.Choice(api.PRECISIONS, case_sensitive=False)


def _pairs(context: click.Context, option: click.Parameter, given: Sequence[str]) -> dict[str, str]:
    pairs = [each.partition("=")[::2] for each in given]
    if not all(map(all, pairs)) or len(dict(pairs)) < len(pairs):
        raise click.BadParameter(f"Write each once, as {option.metavar}.")
    return dict(pairs)


def layout_options(command: Callable[..., None]) -> Callable[..., None]:
    """How the cases are kept, as a recipe's [data] says it."""
    paired: dict[str, Any] = {"multiple": True, "callback": _pairs}
    for option in (
        click.option("--labels-per-image", is_flag=True, help="A patient may have several."),
        click.option("--image-is-patient", is_flag=True, help="With no patient column: no two images share one."),
        click.option("--label", "labels", metavar="CODE=CLASS", help="Such as 1=malignant.", **paired),
        click.option("--column", "columns", metavar="OURS=YOURS", help="Such as patient=id.", **paired),
    ):
        command = option(command)
    return command


@click.command()
@click.argument("recipe", type=Path)
@click.option("--output", "-o", type=Path, required=True, help="A folder for the run. Run again to resume.")
def train(recipe: Path, output: Path) -> None:
    """Train an ensemble, one member for each fold of the patients."""
    report = api.train(recipe, output)
    show(report.parts())
    say(f"Next: sonoedge export {report.recipe} -o model.sono")


@click.command()
@click.argument("recipe", type=Path)
@click.option("--output", "-o", type=Path, help="The .sono bundle to write.")
@click.option("--formats", default=",".join(BACKENDS), show_default=True, help="Separated by commas.")
@click.option("--precision", type=PRECISIONS, default="int8", show_default=True)
@click.option("--compact", is_flag=True, help="Distil the ensemble into one small network.")
@click.option("--work", type=Path, help="Keep finished work here, so that a rerun reuses it.")
@click.option("--check", is_flag=True, help="Take only the quick steps, and write nothing.")
def export(
    recipe: Path, output: Path | None, formats: str, precision: str, compact: bool, work: Path | None, check: bool
) -> None:
    """Convert PyTorch checkpoints into a calibrated bundle, and prove that it decides as they do."""
    if check:
        show(api.check(recipe, formats=formats, precision=precision, compact=compact).parts())
        return
    if output is None:
        raise click.UsageError("Missing option '--output' / '-o'.")
    try:
        report = api.export(recipe, output=output, formats=formats, precision=precision, compact=compact, work=work)
    except GateError as error:
        show(error.shown)
        raise
    show(report.parts())
    say(f"Wrote {output}. To read its card: sonoedge inspect {output}")


@click.command()
@click.argument("cases", type=Path)
@click.option(
    "--model", "models", type=Path, multiple=True, help="A bundle; repeat to compare.  [default: the embedded model]"
)
@click.option("--split", help="A split, or 'all'.  [default: test, if any]")
@backend_option
@trust_options
@click.option(
    "--reader", "readers", metavar="COLUMN", multiple=True, help="A person's calls, alone and with the model."
)
@click.option("--by", metavar="COLUMN", multiple=True, help="Also measure each subgroup.")
@click.option("--shifts", is_flag=True, help="Also try other gain, contrast, blur and boxes.")
@click.option("--photos", is_flag=True, help="Also try a simulated phone photo of each image.")
@layout_options
@json_option
@click.option("--report", type=Path, help="Write a self-contained HTML report here.")
def evaluate(
    cases: Path,
    models: tuple[Path, ...],
    split: str | None,
    backend: Backend | None,
    sha256: str | None,
    trusted_keys: tuple[Path, ...] | None,
    readers: tuple[str, ...],
    by: tuple[str, ...],
    shifts: bool,
    photos: bool,
    as_json: bool,
    report: Path | None,
    **layout: Any,
) -> None:
    """Measure a bundle on a cases.csv, and compare it with other bundles and with readers."""
    found = api.evaluate(
        cases,
        models,
        split=split,
        backend=backend,
        sha256=sha256,
        trusted_keys=trusted_keys,
        readers=readers,
        by=by,
        shifts=shifts,
        photos=photos,
        report=report,
        **layout,
    )
    if caution := found.evaluation.caution:
        say(caution)
    if as_json:
        print(json.dumps(found.to_dict(), indent=2))
    else:
        show(part for part in found.parts() if part != caution)
    if report:
        say(f"Wrote {report}")


@click.command()
@click.argument("cases", type=Path)
@model_option
@click.option("--output", "-o", type=Path, required=True, help="The new .sono bundle to write.")
@click.option("--prevalence", metavar="SHARE", help="Of the positive class, such as 5%.  [default: as in the cases]")
@click.option("--split", help="A split, or 'all'.  [default: calibration, if any]")
@backend_option
@trust_options
@layout_options
def calibrate(
    cases: Path,
    model: Path | None,
    output: Path,
    prevalence: str | None,
    split: str | None,
    backend: Backend | None,
    sha256: str | None,
    trusted_keys: tuple[Path, ...] | None,
    **layout: Any,
) -> None:
    """Refit a bundle's temperature, offset and thresholds on a new site's labelled cases."""
    report = api.calibrate(
        cases,
        model,
        output,
        prevalence=prevalence,
        split=split,
        backend=backend,
        sha256=sha256,
        trusted_keys=trusted_keys,
        **layout,
    )
    show(report.parts())
    say(f"Wrote {output}, version {report.bundle.manifest.version}. To read its card: sonoedge inspect {output}")


@click.command()
@click.argument("folder", type=Path)
@click.option("--patients", type=click.IntRange(1, 100_000), default=700, show_default=True)
def phantoms(folder: Path, patients: int) -> None:
    """Generate labelled gallbladder phantoms and their cases.csv, to try the toolchain without patient data."""
    with needs_extra("export"):
        from sonoedge_export.simulate.cohort import write_cohort

    say(f"Wrote {write_cohort(folder, patients)}")
