"""The commands that need only the SDK."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from PIL import Image

import sonoedge
from sonoedge.bundle import ASSETS, EMBEDDED, Bundle
from sonoedge.cli import wording
from sonoedge.errors import InputError
from sonoedge.files import write_whole
from sonoedge.preprocess import parse_roi

if TYPE_CHECKING:  # drawing is imported late, as it would slow every start
    from sonoedge.picture import Tile

SAMPLE = ASSETS / "photo.jpg"
SAMPLE_BOX = (686, 480, 476, 354)
SAMPLE_NOTE = "The sample is a simulated photo of a generated phantom, not a patient."
PICTURE_KINDS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG"}

ModelOption = Annotated[Path | None, typer.Option(help="A .sono bundle.", show_default="the embedded model")]
BackendOption = Annotated[str | None, typer.Option(help="onnx, tflite or coreml.", show_default="best at hand")]
SourceOption = Annotated[str | None, typer.Option(help="photo or export.", show_default="told from the picture")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def demo(picture: Annotated[Path, typer.Option(help="Where to draw the result.")] = Path("demo.png")) -> None:
    """Run the embedded model on a simulated photo of a scanner, and draw each stage."""
    from sonoedge.picture import stage_tiles

    _check_outputs([picture], [SAMPLE])
    model = sonoedge.load()
    result = model.predict(SAMPLE, roi=SAMPLE_BOX)
    print(f"{model.manifest.text.title}, on {model.backend}. {SAMPLE_NOTE}\n")
    _print(model, result, SAMPLE.name)
    _draw(picture, model, result, stage_tiles(sonoedge.find_scan(SAMPLE), result.images[0]), SAMPLE_NOTE)
    print(f"\nWrote {picture}")


def predict(
    inputs: Annotated[list[Path], typer.Argument(help="Photos or exported stills, each of its own patient.")],
    one_patient: Annotated[bool, typer.Option("--one-patient", help="Pool all inputs into one result.")] = False,
    model: ModelOption = None,
    roi: Annotated[
        list[str] | None,
        typer.Option(help="x,y,w,h in pixels, or 'full' for a crop. Once for all inputs, or once for each."),
    ] = None,
    clinical: Annotated[list[str] | None, typer.Option(help="name=value, for a model that takes it.")] = None,
    source: SourceOption = None,
    backend: BackendOption = None,
    as_json: JsonOption = False,
    picture: Annotated[Path | None, typer.Option(help="Draw the crops and heatmaps here.")] = None,
) -> None:
    """Judge ultrasound images."""
    patients = [inputs] if one_patient else [[path] for path in inputs]
    boxes = [parse_roi(text) for text in roi or []]
    if len(boxes) == 1:
        boxes *= len(inputs)
    if len(boxes) not in (0, len(inputs)):
        raise InputError(f"Got {len(boxes)} --roi for {len(inputs)} inputs. Give one for all, or one for each.")
    if picture and len(patients) > 1:
        raise InputError(f"--picture shows one patient; got {len(patients)}. Give one input, or --one-patient.")
    _check_outputs([picture] if picture else [], inputs)
    values = dict(pair.partition("=")[::2] for pair in clinical or [])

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


def rectify(
    image: Annotated[Path, typer.Argument(help="A photo of the screen, or an exported still.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Where to write the scan.", show_default="NAME-scan.png")
    ] = None,
    picture: Annotated[
        Path | None, typer.Option(help="Where to draw what was found.", show_default="OUTPUT-found.png")
    ] = None,
    corners: Annotated[str | None, typer.Option(help="The display by hand: x,y four times, in any order.")] = None,
    source: SourceOption = None,
    backend: BackendOption = None,
    as_json: JsonOption = False,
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


def inspect(
    bundle: Annotated[Path | None, typer.Argument(help="A .sono bundle.", show_default="the embedded model")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the manifest instead.")] = False,
) -> None:
    """Verify a bundle's sums and print its model card."""
    from rich.console import Console
    from rich.markdown import Markdown

    contents = Bundle.read(bundle or EMBEDDED)
    if as_json:
        print(contents.manifest.to_json())
    else:
        Console().print(Markdown(contents.card))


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
