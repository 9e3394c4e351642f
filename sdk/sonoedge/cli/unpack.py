"""A bundle as plain files, for an app with no Python."""

import json
import tempfile
from pathlib import Path

from sonoedge.backends.coreml import unzip_package
from sonoedge.bundle import Bundle
from sonoedge.cli.vectors import make_vectors
from sonoedge.errors import InputError
from sonoedge.manifest.schema import json_schema
from sonoedge.result import ADVICE
from sonoedge.screen import locator

SCHEMA, REASONS = "manifest.schema.json", "reasons.json"
PACKAGE = ".mlpackage.zip"


def unpack(bundle: Bundle, folder: Path) -> None:
    """The folder appears whole or not at all, and never mixes the files of two models."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is there already. Name a new or empty folder.")
    files = {
        **bundle.parts(),
        **make_vectors(bundle.manifest),
        **{f"{locator.FOLDER.name}/{path.name}": path.read_bytes() for path in locator.FOLDER.iterdir()},
        SCHEMA: json.dumps(json_schema(), indent=2).encode(),
        REASONS: json.dumps(ADVICE, indent=2).encode(),
    }
    target = folder.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=target.parent) as scratch:
        unfinished = Path(scratch) / "unpacked"
        for name, data in files.items():
            (unfinished / name).parent.mkdir(parents=True, exist_ok=True)
            (unfinished / name).write_bytes(data)
            if name.endswith(PACKAGE):
                unzip_package(data, Path(scratch)).rename(unfinished / name.removesuffix(".zip"))
        if target.exists():  # it may be the working folder, which must not be swapped from under the shell
            for path in list(unfinished.iterdir()):
                path.rename(target / path.name)
        else:
            unfinished.rename(target)
