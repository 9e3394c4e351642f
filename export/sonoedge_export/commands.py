"""The toolchain's commands. They import what they need late, so that `sonoedge --help` works without it."""

import json
from collections.abc import Sequence
from pathlib import Path

import click

import sonoedge
from sonoedge.backends import BACKENDS
from sonoedge.bundle import EMBEDDED, Bundle
from sonoedge.cli.commands import backend_option, json_option, model_option
from sonoedge.errors import InputError, needs_extra
from sonoedge_export.console import say
from sonoedge_export.console.quiet import quiet
from sonoedge_export.console.tables import show

PRECISIONS = click.Choice(["int8", "fp16", "fp32"], case_sensitive=False)

labels_per_image_option = click.option("--labels-per-image", is_flag=True, help="A patient may have several.")


@click.command()
@click.argument("recipe", type=Path)
@click.option("--output", "-o", type=Path, required=True, help="A folder for the run. Run again to resume.")
def train(recipe: Path, output: Path) -> None:
    """Train an ensemble, one member for each fold of the patients."""
    with needs_extra("export"):
        from sonoedge_export.recipe import Recipe

        settings = Recipe.read(recipe)
        from sonoedge_export.workflows.train import train_ensemble

    report = train_ensemble(settings, output)
    show(report.parts())
    say(f"Next: sonoedge export {report.recipe} -o model.sono")


@click.command()
@click.argument("recipe", type=Path)
@click.option("--output", "-o", type=Path, required=True, help="The .sono bundle to write.")
@click.option("--formats", default=",".join(BACKENDS), show_default=True, help="Separated by commas.")
@click.option("--precision", type=PRECISIONS, default="int8", show_default=True)
@click.option("--compact", is_flag=True, help="Distil the ensemble into one small network.")
@click.option("--work", type=Path, help="Keep the student and any locator here, so that a rerun resumes.")
def export(recipe: Path, output: Path, formats: str, precision: str, compact: bool, work: Path | None) -> None:
    """Convert PyTorch checkpoints into a calibrated bundle, and prove that it decides as they do."""
    names = {name.strip().lower() for name in formats.split(",")}
    if unknown := names - set(BACKENDS):
        raise InputError(f"There is no format {min(unknown)!r}. Choose from: {', '.join(BACKENDS)}.")
    _check_output(output, ".sono")
    with needs_extra("export"), quiet():
        from sonoedge_export.recipe import Recipe

        settings = Recipe.read(recipe)
        from sonoedge_export.gate.check import FailedGateError
        from sonoedge_export.workflows.export import export_bundle

    try:
        report = export_bundle(settings, sorted(names, key=BACKENDS.index), precision, compact, work)
    except FailedGateError as error:
        error.report.table().print()
        raise
    report.bundle.write(output)
    show(report.parts())
    say(f"Wrote {output}. To read its card: sonoedge inspect {output}")


@click.command()
@click.argument("cases", type=Path)
@click.option(
    "--model", "models", type=Path, multiple=True, help="A bundle; repeat to compare.  [default: the embedded model]"
)
@click.option("--split", help="A split, or 'all'.  [default: test, if any]")
@backend_option
@click.option(
    "--reader", "readers", metavar="COLUMN", multiple=True, help="A person's calls, alone and with the model."
)
@click.option("--by", metavar="COLUMN", multiple=True, help="Also measure each subgroup.")
@click.option("--shifts", is_flag=True, help="Also try other gain, contrast, blur and boxes.")
@click.option("--photos", is_flag=True, help="Also try a simulated phone photo of each image.")
@labels_per_image_option
@json_option
@click.option("--report", type=Path, help="Write a self-contained HTML report here.")
def evaluate(
    cases: Path,
    models: tuple[Path, ...],
    split: str | None,
    backend: str | None,
    readers: tuple[str, ...],
    by: tuple[str, ...],
    shifts: bool,
    photos: bool,
    labels_per_image: bool,
    as_json: bool,
    report: Path | None,
) -> None:
    """Measure a bundle on a cases.csv, and compare it with other bundles and with readers."""
    with needs_extra("export"):
        from sonoedge_export.evaluation.tables import tables
        from sonoedge_export.workflows.evaluate import evaluate_models

        if report:
            from sonoedge_export.evaluation.report import write_report

            _check_output(report, ".html", ".htm")

    loaded = {name: sonoedge.load(path, backend) for name, path in _by_name(models or [EMBEDDED]).items()}
    evaluation = evaluate_models(
        loaded, cases, split, labels_per_image=labels_per_image, shifts=shifts, photos=photos, readers=readers, by=by
    )
    if evaluation.caution:
        say(evaluation.caution)
    if as_json:
        print(json.dumps(evaluation.to_dict(), indent=2))
    else:
        show(tables(evaluation))
    if report:
        write_report(evaluation, cases.name, report)
        say(f"Wrote {report}")


@click.command()
@click.argument("cases", type=Path)
@model_option
@click.option("--output", "-o", type=Path, required=True, help="The new .sono bundle to write.")
@click.option("--prevalence", metavar="SHARE", help="Of the positive class, such as 5%.  [default: as in the cases]")
@click.option("--split", help="A split, or 'all'.  [default: calibration, if any]")
@backend_option
@labels_per_image_option
def calibrate(
    cases: Path,
    model: Path | None,
    output: Path,
    prevalence: str | None,
    split: str | None,
    backend: str | None,
    labels_per_image: bool,
) -> None:
    """Refit a bundle's temperature, offset and thresholds on a new site's labelled cases."""
    with needs_extra("calibrate"):
        from sonoedge_export.calibration.site import read_prevalence
        from sonoedge_export.workflows.recalibrate import recalibrate

    bundle = Bundle.read(source := model or EMBEDDED)
    if output.exists() and output.samefile(source):
        raise InputError(f"{output} is the bundle to refit, and cannot be rebuilt from the result. Name a new file.")
    _check_output(output, ".sono")
    share = None if prevalence is None else read_prevalence(prevalence, bundle.manifest)
    report = recalibrate(bundle, cases, split, prevalence=share, backend=backend, labels_per_image=labels_per_image)
    report.bundle.write(output)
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


def _by_name(paths: Sequence[Path]) -> dict[str, Path]:
    """By file name, or by the whole path where names repeat."""
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("The same --model is given twice. Give each bundle once.")
    distinct = len({path.stem for path in paths}) == len(paths)
    return {path.stem if distinct else str(path): path for path in paths}


def _check_output(path: Path, *suffixes: str) -> None:
    """Before the slow work. The suffix also keeps a slip from overwriting the recipe or the cases."""
    if path.suffix.lower() not in suffixes or path.is_dir():
        raise InputError(f"Cannot write {path}. Name a file that ends in {suffixes[0]}.")
    path.parent.mkdir(parents=True, exist_ok=True)
