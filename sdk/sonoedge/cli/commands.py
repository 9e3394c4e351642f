"""The commands that need only the SDK."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click
from PIL import Image

import sonoedge
from sonoedge.bundle import ASSETS, EMBEDDED, Bundle
from sonoedge.cli import wording
from sonoedge.errors import BackendError, InputError
from sonoedge.files import write_whole
from sonoedge.preprocess import parse_roi

if TYPE_CHECKING:  # drawing is imported late, as it would slow every start
    from sonoedge.picture import Tile

SAMPLE = ASSETS / "photo.jpg"
SAMPLE_BOX = (686, 480, 476, 354)
SAMPLE_NOTE = "The sample is a simulated photo of a generated phantom, not a patient."
PICTURE_KINDS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG"}

model_option = click.option("--model", type=Path, help="A .sono bundle.  [default: the embedded model]")
backend_option = click.option("--backend", help="onnx, tflite or coreml.  [default: the best at hand]")
source_option = click.option("--source", help="photo or export.  [default: told from the picture]")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


@click.command()
@click.option("--picture", type=Path, default="demo.png", show_default=True, help="Where to draw the result.")
def demo(picture: Path) -> None:
    """Run the embedded model on a simulated photo of a scanner, and draw each stage."""
    from sonoedge.picture import stage_tiles

    _check_outputs([picture], [SAMPLE])
    model = sonoedge.load()
    result = model.predict(SAMPLE, roi=SAMPLE_BOX)
    print(f"{model.manifest.text.title}, on {model.backend}. {SAMPLE_NOTE}\n")
    _print(model, result, SAMPLE.name)
    _draw(picture, model, result, stage_tiles(sonoedge.find_scan(SAMPLE), result.images[0]), SAMPLE_NOTE)
    print(f"\nWrote {picture}")


@click.command()
@click.argument("inputs", type=Path, nargs=-1, required=True)
@click.option("--one-patient", is_flag=True, help="Pool all inputs into one result.")
@model_option
@click.option("--roi", multiple=True, help="x,y,w,h in pixels, or 'full' for a crop. Once for all inputs, or for each.")
@click.option("--clinical", multiple=True, help="name=value, for a model that takes it.")
@source_option
@backend_option
@json_option
@click.option("--picture", type=Path, help="Draw the crops and heatmaps here.")
def predict(
    inputs: Sequence[Path],
    one_patient: bool,
    model: Path | None,
    roi: Sequence[str],
    clinical: Sequence[str],
    source: str | None,
    backend: str | None,
    as_json: bool,
    picture: Path | None,
) -> None:
    """Judge photos of the screen, or exported stills. Each is of its own patient."""
    patients = [inputs] if one_patient else [[path] for path in inputs]
    boxes = [parse_roi(text) for text in roi]
    if len(boxes) == 1:
        boxes *= len(inputs)
    if len(boxes) not in (0, len(inputs)):
        raise InputError(f"Got {len(boxes)} --roi for {len(inputs)} inputs. Give one for all, or one for each.")
    if picture and len(patients) > 1:
        raise InputError(f"--picture shows one patient; got {len(patients)}. Give one input, or --one-patient.")
    _check_outputs([picture] if picture else [], inputs)
    values = dict(pair.partition("=")[::2] for pair in clinical)

    loaded = sonoedge.load(model, backend)
    for index, paths in enumerate(patients):
        result = loaded.predict(paths, boxes[index : index + len(paths)] or None, values, source)
        if picture:
            from sonoedge.picture import result_tiles

            _draw(picture, loaded, result, result_tiles(result))
        if as_json:
            print(json.dumps(result.to_dict()))
        else:
            _print(loaded, result, ", ".join(map(str, paths)))


@click.command()
@click.argument("image", type=Path)
@click.option("--output", "-o", type=Path, help="Where to write the scan.  [default: NAME-scan.png]")
@click.option("--picture", type=Path, help="Where to draw what was found.  [default: OUTPUT-found.png]")
@click.option("--corners", help="The display by hand: x,y four times, in any order.")
@source_option
@backend_option
@json_option
def rectify(
    image: Path,
    output: Path | None,
    picture: Path | None,
    corners: str | None,
    source: str | None,
    backend: str | None,
    as_json: bool,
) -> None:
    """Write the scan area alone, rectified and cleaned, and a picture of where it was found."""
    from sonoedge.picture import found_tiles, page

    output = output or Path(f"{image.stem}-scan.png")
    picture = picture or output.with_name(f"{output.stem}-found.png")
    _check_outputs([output, picture], [image])
    numbers = None if corners is None else re.findall(r"[^\s,;()\[\]]+", corners)
    scan = sonoedge.find_scan(image, numbers, source, backend)
    advice = [reason.advice for reason in scan.reasons]
    _save(page(wording.finding(scan), advice, found_tiles(scan)), picture)
    if as_json:
        print(json.dumps(scan.to_dict()))
    if scan.image is None:
        raise InputError(f"No scan was found in {image}; see {picture}. Take the photo again, or give --corners.")
    _save(scan.image, output)
    if not as_json:
        print(f"{image}: {wording.finding(scan)}", *advice, f"Wrote {output} and {picture}", sep="\n  ")


@click.command()
@click.argument("bundle", type=Path, required=False)
@click.option("--json", "as_json", is_flag=True, help="Print the manifest instead.")
def inspect(bundle: Path | None, as_json: bool) -> None:
    """Verify a bundle's sums and print its model card. By default, the embedded model's."""
    from rich.console import Console
    from rich.markdown import Markdown

    contents = Bundle.read(bundle or EMBEDDED)
    if as_json:
        print(contents.manifest.to_json())
    else:
        Console().print(Markdown(contents.card))


@click.command()
@click.argument("image", type=Path, required=False)
@click.option("--roi", help="x,y,w,h in pixels of IMAGE, or 'full' for a crop.")
@model_option
@click.option("--backend", help="onnx, tflite or coreml.  [default: each that runs here]")
@click.option("--threads", type=click.IntRange(min=1), help="[default: the cores, up to 4]")
@click.option("--rounds", type=click.IntRange(1, 1000), default=20, show_default=True)
@json_option
def benchmark(
    image: Path | None,
    roi: str | None,
    model: Path | None,
    backend: str | None,
    threads: int | None,
    rounds: int,
    as_json: bool,
) -> None:
    """Time each stage and back end on this device, on IMAGE or the demo's photo."""
    from sonoedge.timing import time_stages

    if image and not roi:
        raise InputError(f"Give --roi for {image}: x,y,width,height, or full.")
    times, refusals = {}, []
    for name in [backend] if backend else Bundle.read(model or EMBEDDED).graphs:
        try:
            times[name] = time_stages(
                model, name, threads, image or SAMPLE, parse_roi(roi) if roi else SAMPLE_BOX, rounds
            )
        except BackendError as error:
            refusals.append(f"Not timed: {error}")
    if not times:
        raise BackendError(" ".join(refusals))
    print(json.dumps(times) if as_json else "\n".join([*wording.timings(times), *refusals]))


def _print(model: sonoedge.Model, result: sonoedge.Result, source: str) -> None:
    print(f"{source}: {wording.headline(result, model.manifest.text)}")
    for line in wording.notes(result) + wording.left_out(result):
        print(f"  {line}")


def _draw(path: Path, model: sonoedge.Model, result: sonoedge.Result, tiles: "Sequence[Tile]", *more: str) -> None:
    from sonoedge.picture import page

    notes = [*wording.notes(result), *more, "Research software, not a medical device."]
    _save(page(wording.headline(result, model.manifest.text), notes, tiles), path)


def _check_outputs(outputs: Sequence[Path], inputs: Sequence[Path]) -> None:
    taken = {path.resolve() for path in inputs}
    for path in outputs:
        if path.suffix.lower() not in PICTURE_KINDS:
            raise InputError(f"Cannot draw {path}. End its name in .png or .jpg.")
        if path.resolve() in taken:
            raise InputError(f"Writing {path} would overwrite an input or another output. Choose another name.")
        taken.add(path.resolve())


def _save(image: Image.Image, path: Path) -> None:
    with write_whole(path) as file:
        image.save(file, PICTURE_KINDS[path.suffix.lower()], quality=95)
