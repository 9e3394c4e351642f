"""Where results go: the terminal, and files."""

import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from PIL import Image

from sonoedge.cli.arguments import CASES
from sonoedge.errors import InputError
from sonoedge.files import write_whole
from sonoedge.manifest import Text
from sonoedge.render import wording
from sonoedge.result import Result

CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
PICTURE_KINDS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG"}


def print_result(result: Result, text: Text, name: str, detailed: bool = True) -> None:
    lines = [
        f"{name}: {wording.headline(result, text)}",
        *wording.notes(result, text, detailed),
        *wording.images_used(result),
    ]
    print(*map(printable, lines), sep="\n  ", flush=True)


def printable(line: str) -> str:
    """Escape control characters, with which a file's name or an id could move the cursor or start a new line."""
    return CONTROLS.sub(lambda found: ascii(found[0])[1:-1], line.replace("\n", " "))


def check_table(output: Path | None, listing: Path | None, as_json: bool) -> None:
    """Check the output before the slow work. Requiring its suffix keeps a typing slip from overwriting a scan."""
    if output is None:
        return
    suffixes = (".jsonl", ".json") if as_json else (".csv",)
    if output.suffix.lower() not in suffixes or output.is_dir():
        raise InputError(f"Cannot write {output}. Name a file that ends in .csv, or with --json, in .jsonl.")
    if output.name.lower() == CASES or (listing and output.exists() and output.samefile(listing)):
        raise InputError(f"Writing {output} would take the place of a table of cases. Choose another name.")
    check_folder(output.parent)
    try:
        if output.exists():
            output.open("ab").close()  # it may be read-only, or locked by a spreadsheet
    except OSError as error:
        raise InputError(f"Cannot write {output}: {error.strerror}. Close it, or choose another name.") from error


def check_folder(folder: Path) -> None:
    """Only writing shows that one can write: permissions say nothing of a full disk or a read-only share."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder) as trial:
            trial.write(b"trial")
    except OSError as error:
        cause = "a file has that name" if isinstance(error, FileExistsError) else error.strerror
        raise InputError(f"Cannot write in {folder}: {cause}. Choose another folder.") from error


def check_pictures(outputs: Sequence[Path], inputs: Sequence[Path]) -> None:
    taken = {path.resolve() for path in inputs}
    for path in outputs:
        if path.suffix.lower() not in PICTURE_KINDS:
            raise InputError(f"Cannot draw {path}. End its name in .png or .jpg.")
        if path.resolve() in taken:
            raise InputError(f"Writing {path} would overwrite an input or another output. Choose another name.")
        taken.add(path.resolve())


def save_picture(image: Image.Image, path: Path) -> None:
    with write_whole(path) as file:
        image.save(file, PICTURE_KINDS[path.suffix.lower()], quality=95)
