"""The `predict` command. What a single photo does not need is imported late, as it would slow every start."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import click

import sonoedge
from sonoedge.backends import Backend
from sonoedge.cli.arguments import find_listing, typed_patients
from sonoedge.cli.commands import backend_option, json_option, model_option, source_option, trust_options
from sonoedge.cli.output import check_folder, check_pictures, check_table, print_result, save_picture
from sonoedge.errors import InputError
from sonoedge.manifest import Text
from sonoedge.result import Source
from sonoedge.screen.scan import check_source


@click.command()
@click.argument("inputs", nargs=-1, required=True)
@click.option("--one-patient", is_flag=True, help="Pool all inputs into one result.")
@model_option
@trust_options
@click.option(
    "--roi",
    multiple=True,
    help="[VIEW=]x,y,w,h in pixels, or 'full' for a crop. Once for all inputs, or for each.  "
    "[default: the view's own rule, if it has one]",
)
@click.option("--clinical", multiple=True, help="name=value, for a model that takes it. Once for each value.")
@source_option
@backend_option
@json_option
@click.option("--picture", type=Path, help="Draw the crops and heatmaps here.")
@click.option("--dicom-out", type=Path, help="Write a DICOM report and heatmap for each patient into this folder.")
@click.option("--manufacturer", help="Your company, for the DICOM files.  [default: sonoedge]")
@click.option("--device", help="Your product, for the DICOM files.  [default: sonoedge]")
@click.option("--output", "-o", type=Path, help="Write a row for each patient here: CSV, or with --json, JSON lines.")
@click.option("--workers", type=click.IntRange(1, 61), help="Processes for many patients.  [default: the cores]")
def predict(
    inputs: Sequence[str],
    one_patient: bool,
    model: Path | None,
    sha256: str | None,
    trusted_keys: Sequence[Path] | None,
    roi: Sequence[str],
    clinical: Sequence[str],
    source: Source | None,
    backend: Backend | None,
    as_json: bool,
    picture: Path | None,
    dicom_out: Path | None,
    manufacturer: str | None,
    device: str | None,
    output: Path | None,
    workers: int | None,
) -> None:
    """Judge photos of the screen, stills, clips or DICOM files, or all those of a cases.csv or a folder.

    Each file is of its own patient, and so is each subfolder of a folder. For a model with several views, write each
    file as VIEW=FILE: together they make one patient.
    """
    check_source(source)
    loaded = sonoedge.load(model, backend, sha256=sha256, trusted_keys=trusted_keys)
    manifest = loaded.manifest
    if listing := find_listing(inputs, one_patient):
        from sonoedge.cli.many import listed_patients

        if clinical or picture:
            raise InputError(f"--clinical and --picture are for one patient, and {listing} lists many. Name the files.")
        patients = listed_patients(listing, manifest, roi)
    else:
        patients = typed_patients(inputs, roi, clinical, manifest.views, one_patient)
    if picture and (len(patients) > 1 or output):
        raise InputError(f"--picture shows one patient, without --output; got {len(patients)}. Try --one-patient.")
    equipment = None
    if dicom_out:
        from sonoedge.hospital import Equipment  # a missing extra is named before the slow work

        equipment = Equipment(manufacturer or Equipment.manufacturer, device or Equipment.device)

    if listing or output:
        from sonoedge.batch import Job
        from sonoedge.cli.many import write_answers

        check_table(output, listing, as_json)
        if dicom_out:
            check_folder(dicom_out)
        # Pinned, so that each process runs the very file that was trusted here.
        job = Job(model, loaded.backend, source, dicom_out, loaded.provenance.sha256, equipment=equipment)
        write_answers(patients, job, manifest, workers, output, as_json)
        return
    check_pictures([picture] if picture else [], [file.image for file in patients[0].files])
    problems = []
    for patient in patients:
        try:
            result = patient.predict(loaded, source)
        except InputError as error:
            problems.append(str(error))
            continue
        if as_json:
            print(json.dumps(result.to_dict()), flush=True)
        else:
            print_result(result, manifest.text, patient.name)
        if picture:
            with _noting(problems, f"{picture} was not written"):
                _draw(result, manifest.text, picture)
        if dicom_out:
            from sonoedge.hospital import write_dicom

            with _noting(problems, f"The DICOM files of {patient.name} were not written"):
                write_dicom(result, manifest, dicom_out, [file.image for file in patient.files], "", equipment)
    if problems:
        raise InputError(" ".join(dict.fromkeys(problems)))


@contextmanager
def _noting(problems: list[str], failure: str) -> Iterator[None]:
    """If a file cannot be written, the other files are still written and the other patients judged."""
    try:
        yield
    except Exception as error:
        problems.append(f"{failure}: {str(error).rstrip('.') or type(error).__name__}.")


def _draw(result: sonoedge.Result, text: Text, path: Path) -> None:
    from sonoedge.render.picture import result_page, result_tiles

    save_picture(result_page(result, text, result_tiles(result, text.names)), path)
