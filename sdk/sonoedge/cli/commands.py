"""The commands that need only the SDK."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer
from PIL import Image

import sonoedge
from sonoedge.bundle import ASSETS, EMBEDDED, Bundle
from sonoedge.cli import wording
from sonoedge.errors import InputError
from sonoedge.files import write_whole
from sonoedge.preprocess import parse_roi

SAMPLE = ASSETS / "phantom.png"
SAMPLE_BOX = (107, 113, 397, 267)
SAMPLE_NOTE = "The sample is a generated phantom, not a patient."

ModelOption = Annotated[Path | None, typer.Option(help="A .sono bundle.", show_default="the embedded model")]
BackendOption = Annotated[str | None, typer.Option(help="onnx, tflite or coreml.", show_default="best at hand")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def demo(picture: Annotated[Path, typer.Option(help="Where to draw the result.")] = Path("demo.png")) -> None:
    """Run the embedded model on a generated phantom, and draw the result."""
    model = sonoedge.load()
    result = model.predict(SAMPLE, roi=SAMPLE_BOX)
    print(f"{model.manifest.text.title}, on {model.backend}. {SAMPLE_NOTE}\n")
    _print(model, result, SAMPLE.name)
    _draw(model, result, picture, [SAMPLE_NOTE])
    print(f"\nWrote {picture}")


def predict(
    inputs: Annotated[list[Path], typer.Argument(help="Still images, each of its own patient.")],
    one_patient: Annotated[bool, typer.Option("--one-patient", help="Pool all inputs into one result.")] = False,
    model: ModelOption = None,
    roi: Annotated[
        list[str] | None,
        typer.Option(help="x,y,w,h in pixels, or 'full' for a crop. Once for all inputs, or once for each."),
    ] = None,
    clinical: Annotated[list[str] | None, typer.Option(help="name=value, for a model that takes it.")] = None,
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
    if picture and picture.resolve() in {path.resolve() for path in inputs}:
        raise InputError(f"--picture would overwrite the input {picture}. Choose another name.")
    values = dict(pair.partition("=")[::2] for pair in clinical or [])

    loaded = sonoedge.load(model, backend)
    for index, paths in enumerate(patients):
        result = loaded.predict(paths, boxes[index : index + len(paths)] or None, values)
        if picture:
            _draw(loaded, result, picture)
        if as_json:
            print(json.dumps(result.to_dict()))
        else:
            _print(loaded, result, ", ".join(map(str, paths)))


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


def _draw(model: sonoedge.Model, result: sonoedge.Result, path: Path, more: Sequence[str] = ()) -> None:
    from sonoedge.picture import draw

    kind = Image.registered_extensions().get(path.suffix.lower())
    if kind not in ("PNG", "JPEG"):
        raise InputError(f"Cannot draw {path}. End its name in .png or .jpg.")
    notes = [*wording.notes(result), *more, "Research software, not a medical device."]
    with write_whole(path) as file:
        draw(result, wording.headline(result, model.manifest.text), notes).save(file, kind)
