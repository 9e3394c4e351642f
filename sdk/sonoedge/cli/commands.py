"""The small commands that need only the SDK."""

import json
import re
from collections.abc import Callable, Sequence
from pathlib import Path

import click

import sonoedge
from sonoedge.backends import BACKENDS, Backend
from sonoedge.bundle import EMBEDDED, SAMPLE, Bundle
from sonoedge.cli.output import check_pictures, print_result, save_picture
from sonoedge.errors import BackendError, InputError, MissingExtraError
from sonoedge.preprocess import parse_roi
from sonoedge.render import wording
from sonoedge.result import Source

SAMPLE_BOX = (686, 480, 476, 354)
SAMPLE_NOTE = "The sample is a simulated photo of a generated phantom, not a patient."

model_option = click.option("--model", type=Path, help="A .sono bundle.  [default: the embedded model]")
backend_option = click.option("--backend", help="onnx, tflite, coreml or openvino.  [default: the best at hand]")
source_option = click.option("--source", help="photo or export.  [default: told from the picture]")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
sha256_option = click.option("--sha256", help="Refuse a bundle whose file has another SHA-256.")
keys_option = click.option(
    "--trusted-key",
    "trusted_keys",
    type=Path,
    multiple=True,
    callback=lambda _context, _option, keys: keys or None,
    help="Refuse a bundle that this .pub key did not sign. Once for each key.",
)


def trust_options(command: Callable[..., None]) -> Callable[..., None]:
    return sha256_option(keys_option(command))


@click.command()
@click.option("--picture", type=Path, default="demo.png", show_default=True, help="Where to draw the result.")
def demo(picture: Path) -> None:
    """Run the embedded model on a simulated photo of a scanner, and draw each stage."""
    from sonoedge.render.picture import result_page, stage_tiles

    check_pictures([picture], [SAMPLE])
    model = sonoedge.load()
    result = model.predict(SAMPLE, roi=SAMPLE_BOX)
    print(f"{model.manifest.text.title}, on {model.backend}. {SAMPLE_NOTE}\n")
    print_result(result, model.manifest.text, SAMPLE.name, detailed=False)
    tiles = stage_tiles(sonoedge.find_scan(SAMPLE), result.images[0])
    save_picture(result_page(result, model.manifest.text, tiles, SAMPLE_NOTE), picture)
    print(f"\nWrote {picture}")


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
    source: Source | None,
    backend: Backend | None,
    as_json: bool,
) -> None:
    """Write the scan area alone, rectified and cleaned, and a picture of where it was found."""
    from sonoedge.render.picture import found_tiles, page

    output = output or Path(f"{image.stem}-scan.png")
    picture = picture or output.with_name(f"{output.stem}-found.png")
    check_pictures([output, picture], [image])
    numbers = None if corners is None else re.findall(r"[^\s,;()\[\]]+", corners)
    scan = sonoedge.find_scan(image, numbers, source, backend)
    advice = [reason.advice for reason in scan.reasons]
    save_picture(page(wording.finding(scan), advice, found_tiles(scan)), picture)
    if as_json:
        print(json.dumps(scan.to_dict()))
    if scan.image is None:
        raise InputError(f"No scan was found in {image}; see {picture}. Take the photo again, or give --corners.")
    save_picture(scan.image, output)
    if not as_json:
        print(f"{image}: {wording.finding(scan)}", *advice, f"Wrote {output} and {picture}", sep="\n  ")


@click.command()
@click.argument("bundle", type=Path, required=False)
@click.option("--json", "as_json", is_flag=True, help="Print the manifest instead.")
@trust_options
def inspect(bundle: Path | None, as_json: bool, sha256: str | None, trusted_keys: Sequence[Path] | None) -> None:
    """Verify a bundle's sums and signature, and print its model card. By default, the embedded model's."""
    from rich.console import Console
    from rich.markdown import Markdown

    contents = Bundle.read(bundle or EMBEDDED, sha256=sha256, trusted_keys=trusted_keys)
    try:
        signed = f"Signed with the key {signer}." if (signer := contents.signer()) else "Nobody signed it."
    except MissingExtraError as error:
        signed = f"Its signature was not checked: {error}"
    if as_json:
        print(contents.manifest.to_json())
    else:
        Console().print(Markdown(contents.card))
        print(f"\nSHA-256: {contents.sha256}\n{signed}")


@click.command()
@click.argument("bundle", type=Path, required=False)
@click.option("--output", "-o", type=Path, help="A new or empty folder.  [default: the bundle's name]")
@trust_options
def unpack(bundle: Path | None, output: Path | None, sha256: str | None, trusted_keys: Sequence[Path] | None) -> None:
    """Write a bundle's graphs, manifest and known answers as plain files, for an app with no Python."""
    from sonoedge.cli.unpack import unpack

    folder = output or Path((bundle or EMBEDDED).stem)
    unpack(Bundle.read(bundle or EMBEDDED, sha256=sha256, trusted_keys=trusted_keys), folder)
    print(f"Wrote {folder}: {', '.join(sorted(path.name for path in folder.iterdir()))}")


@click.command()
@click.argument("image", type=Path, required=False)
@click.option("--roi", help="x,y,w,h in pixels of IMAGE, or 'full' for a crop.  [default: each view's own rule]")
@model_option
@trust_options
@click.option("--backend", help="onnx, tflite, coreml or openvino.  [default: each of the first three]")
@click.option("--threads", type=click.IntRange(min=1), help="[default: the cores, up to 4]")
@click.option("--rounds", type=click.IntRange(1, 1000), default=20, show_default=True)
@json_option
def benchmark(
    image: Path | None,
    roi: str | None,
    model: Path | None,
    sha256: str | None,
    trusted_keys: Sequence[Path] | None,
    backend: Backend | None,
    threads: int | None,
    rounds: int,
    as_json: bool,
) -> None:
    """Time each stage and back end on this device, on IMAGE or the demo's photo."""
    from sonoedge.cli.timing import time_stages

    bundle = Bundle.read(model or EMBEDDED, sha256=sha256, trusted_keys=trusted_keys)
    manifest = bundle.manifest
    box = parse_roi(roi) if roi else None if image else SAMPLE_BOX
    if box is None and any(view.needs_box for view in manifest.views.values()):
        raise InputError(f"Give --roi for {image}: x,y,width,height, or full.")
    times: dict[str, dict[str, float]] = {}
    refusals = []
    for name in [backend] if backend else filter(manifest.graphs.__contains__, BACKENDS):
        try:
            times[name] = time_stages(model, bundle, name, threads, image or SAMPLE, box, rounds)
        except BackendError as error:
            refusals.append(f"Not timed: {error}")
    if not times:
        raise BackendError(" ".join(refusals))
    print(json.dumps(times) if as_json else "\n".join([*wording.timings(times), *refusals]))
