"""The toolchain's commands. They import what they need late, so that `sonoedge --help` works without it."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

import sonoedge
from sonoedge.backends import BACKENDS
from sonoedge.cli.commands import BackendOption, JsonOption, ModelOption
from sonoedge.errors import InputError, needs_extra
from sonoedge_export.console import say

RecipeArgument = Annotated[Path, typer.Argument(help="A recipe.toml.")]


class Precision(StrEnum):
    INT8 = "int8"
    FP16 = "fp16"
    FP32 = "fp32"


def train(
    recipe: RecipeArgument,
    output: Annotated[Path, typer.Option("--output", "-o", help="A folder for the run. Run again to resume.")],
) -> None:
    """Train an ensemble, one member for each fold of the patients."""
    with needs_extra("export"):
        from sonoedge_export.recipe import Recipe

        settings = Recipe.read(recipe)
        from sonoedge_export.training.folds import train_ensemble

    say(f"Next: sonoedge export {train_ensemble(settings, output)} -o model.sono")


def export(
    recipe: RecipeArgument,
    output: Annotated[Path, typer.Option("--output", "-o", help="The .sono bundle to write.")],
    formats: Annotated[str, typer.Option(help="Separated by commas.")] = ",".join(BACKENDS),
    precision: Annotated[Precision, typer.Option(case_sensitive=False)] = Precision.INT8,
    compact: Annotated[bool, typer.Option("--compact", help="Distil the ensemble into one small network.")] = False,
    work: Annotated[Path | None, typer.Option(help="Keep the student here, so that a rerun resumes.")] = None,
) -> None:
    """Convert PyTorch checkpoints into a calibrated bundle, and prove that it decides as they do."""
    from sonoedge_export.quiet import quiet

    names = {name.strip().lower() for name in formats.split(",")}
    if unknown := names - set(BACKENDS):
        raise InputError(f"There is no format {min(unknown)!r}. Choose from: {', '.join(BACKENDS)}.")
    _check_output(output, ".sono")
    with needs_extra("export"), quiet():
        from sonoedge_export.recipe import Recipe

        settings = Recipe.read(recipe)
        from sonoedge_export.exporter import export_bundle

    export_bundle(settings, sorted(names, key=BACKENDS.index), precision.value, compact, work).write(output)
    say(f"Wrote {output}. To read its card: sonoedge inspect {output}")


def evaluate(
    cases: Annotated[Path, typer.Argument(help="A cases.csv.")],
    model: ModelOption = None,
    split: Annotated[str | None, typer.Option(help="A split, or 'all'.", show_default="test, if any")] = None,
    backend: BackendOption = None,
    shifts: Annotated[bool, typer.Option("--shifts", help="Also try other gain, contrast, blur and boxes.")] = False,
    photos: Annotated[bool, typer.Option("--photos", help="Also try a simulated phone photo of each image.")] = False,
    labels_per_image: Annotated[bool, typer.Option("--labels-per-image", help="A patient may have several.")] = False,
    as_json: JsonOption = False,
    report: Annotated[Path | None, typer.Option(help="Write a self-contained HTML report here.")] = None,
) -> None:
    """Measure a bundle on labelled cases, by patient and by image."""
    with needs_extra("export"):
        from sonoedge_export.cases import read_cases
        from sonoedge_export.evaluation import measure
        from sonoedge_export.evaluation.tables import tables

        if report:
            from sonoedge_export.evaluation.report import write_report

            _check_output(report, ".html", ".htm")

    loaded = sonoedge.load(model, backend)
    (view,) = loaded.manifest.views
    split, chosen = measure.choose_split(read_cases(cases, loaded.manifest.classes, view, labels_per_image), split)
    say(f"{loaded.manifest.name} on {loaded.backend}: {len(chosen)} images, split: {split}.")
    if not chosen[0].cells.get("roi"):
        say(f"There is no roi column, so each image is taken to be the crop of the {view}.")
    evaluation = measure.evaluate(loaded.manifest, loaded.backend, loaded.run, chosen, split, shifts, photos)
    if evaluation.caution:
        say(evaluation.caution)
    if as_json:
        print(json.dumps(evaluation.to_dict(), indent=2))
    else:
        for table in tables(evaluation):
            table.print()
    if report:
        write_report(evaluation, cases.name, report)
        say(f"Wrote {report}")


def phantoms(
    folder: Annotated[Path, typer.Argument(help="Where to put the images and their cases.csv.")],
    patients: Annotated[int, typer.Option(min=1, max=100_000)] = 700,
) -> None:
    """Generate labelled gallbladder phantoms, to try the toolchain without patient data."""
    with needs_extra("export"):
        from sonoedge_export.simulate.cohort import write_cohort

    say(f"Wrote {write_cohort(folder, patients)}")


def _check_output(path: Path, *suffixes: str) -> None:
    """Before the slow work. The suffix also keeps a slip from overwriting the recipe or the cases."""
    if path.suffix.lower() not in suffixes or path.is_dir():
        raise InputError(f"Cannot write {path}. Name a file that ends in {suffixes[0]}.")
    path.parent.mkdir(parents=True, exist_ok=True)
