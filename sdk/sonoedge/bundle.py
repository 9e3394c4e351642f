"""The .sono file: a zip of data, each part of which has its SHA-256 sum."""

import hashlib
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

import numpy as np

from sonoedge.arrays import Feeds
from sonoedge.errors import BundleError
from sonoedge.files import write_whole
from sonoedge.manifest import Manifest
from sonoedge.manifest.tensors import numbered

MANIFEST = "manifest.json"
CARD = "card.md"
SUMS = "SHA256SUMS"
MAX_BYTES, MAX_TEXT_BYTES = 2 * 1024**3, 8 * 1024**2

ASSETS = Path(__file__).parent / "assets"
EMBEDDED = ASSETS / "biliary-atresia.sono"  # the model that `load()` opens by default
SAMPLE = ASSETS / "photo.jpg"  # for that model: a simulated photo of a generated scan


@dataclass(frozen=True)
class Bundle:
    """A .sono file's contents, checked against their sums but not run.

    >>> sonoedge.Bundle.read(sonoedge.EMBEDDED).card == model.card
    True
    """

    manifest: Manifest
    graphs: Mapping[str, bytes] = field(repr=False)  # by back end
    known_inputs: Feeds = field(repr=False)
    card: str = field(repr=False)
    locators: Mapping[str, Mapping[str, bytes]] = field(default_factory=dict, repr=False)  # by view, then back end

    def parts(self) -> dict[str, bytes]:
        """Each file in the bundle, by name.

        >>> "model.onnx" in sonoedge.Bundle.read(sonoedge.EMBEDDED).parts()
        True
        """
        known = zip(_known_layouts(self.manifest), self.known_inputs, strict=True)
        parts = {
            MANIFEST: self.manifest.to_json().encode(),
            CARD: self.card.encode(),
            **{layout.file: feed.astype(layout.kind).tobytes() for layout, feed in known},
            **{graph.file: self.graphs[backend] for backend, graph in self.manifest.graphs.items()},
        }
        for name, files in _locator_files(self.manifest).items():
            parts |= {file: self.locators[name][backend] for backend, file in files.items()}
        return parts | {SUMS: "".join(f"{_sum(data)}  {name}\n" for name, data in parts.items()).encode()}

    def write(self, path: Path) -> None:
        """Save it as a .sono file, with new sums.

        >>> sonoedge.Bundle.read(sonoedge.EMBEDDED).write(Path("copy.sono"))
        """
        parts = self.parts()
        if (size := sum(map(len, parts.values()))) > MAX_BYTES:
            raise BundleError(
                f"{path} would hold {size:,} bytes; the limit is {MAX_BYTES:,}. Export fewer formats, or INT8."
            )
        # Stored, not deflated: weights barely shrink, and inflating them would slow every start.
        with write_whole(path) as file, zipfile.ZipFile(file, "w") as archive:
            for name, data in parts.items():
                archive.writestr(zipfile.ZipInfo(name), data)

    @staticmethod
    def read(path: Path) -> "Bundle":
        """Open a .sono file. One that is damaged, altered or too new raises a `BundleError`.

        >>> sonoedge.Bundle.read(sonoedge.EMBEDDED).manifest.positive
        'ba'
        """
        try:
            with zipfile.ZipFile(path) as archive:
                return _unpack(archive)
        except BundleError as error:
            raise BundleError(f"Cannot load {path}: {error}") from error
        except OSError as error:
            raise BundleError(f"Cannot open {path}: {error.strerror}. Give the path of a .sono file.") from error
        except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, RuntimeError) as error:
            raise BundleError(
                f"{path} is damaged or is not a .sono bundle ({error.args[0] if error.args else 'cut short'}). "
                "Get a fresh copy."
            ) from error


def check_archive(archive: zipfile.ZipFile) -> None:
    """Refuse a zip that is too large, or that would write outside the folder it is unpacked in."""
    for name in archive.namelist():
        location = PureWindowsPath(name)  # understands both separators, and drive letters
        if location.anchor or ".." in location.parts:
            raise BundleError(f"it names {name!r}, which lies outside the bundle. Do not use this file.")
    if (size := sum(entry.file_size for entry in archive.infolist())) > MAX_BYTES:
        raise BundleError(f"it unpacks to {size:,} bytes; the limit is {MAX_BYTES:,}. Export a smaller model.")
    for entry in archive.infolist():
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # the others inflate without bound
            raise BundleError(f"{entry.filename!r} is neither stored nor deflated. Get a fresh copy.")


def _read(archive: zipfile.ZipFile, name: str) -> bytes:
    """No more than its header declares, since the limits were checked against that."""
    size = archive.getinfo(name).file_size
    if name in (MANIFEST, CARD, SUMS) and size > MAX_TEXT_BYTES:
        raise BundleError(f"its {name} has {size:,} bytes; the limit is {MAX_TEXT_BYTES:,}. Export it again.")
    with archive.open(name) as file:
        return file.read(size)


def _unpack(archive: zipfile.ZipFile) -> Bundle:
    check_archive(archive)
    # First, because a newer format may keep its sums elsewhere.
    manifest = Manifest.from_json(_read(archive, MANIFEST))
    sums = {line[66:]: line[:64] for line in _read(archive, SUMS).decode().splitlines()}

    def verified(name: str) -> bytes:
        data = _read(archive, name)
        if _sum(data) != sums.get(name):
            raise BundleError(f"{name} was altered: its SHA-256 sum does not match. Get a fresh copy.")
        return data

    verified(MANIFEST)
    known = tuple(np.frombuffer(verified(file), kind).reshape(shape) for file, kind, shape in _known_layouts(manifest))
    for graph in manifest.graphs.values():
        if any(np.shape(graph.known_logits) != (len(feed), manifest.members, len(manifest.classes)) for feed in known):
            raise BundleError(f"the known answers of {graph.file} do not fit its manifest. Export it again.")
    graphs = {backend: verified(graph.file) for backend, graph in manifest.graphs.items()}
    locators = {
        view: {backend: verified(file) for backend, file in files.items()}
        for view, files in _locator_files(manifest).items()
    }
    return Bundle(manifest, graphs, known, verified(CARD).decode(), locators)


class _Layout(NamedTuple):
    file: str
    kind: str
    shape: tuple[int, ...]


def _known_layouts(manifest: Manifest) -> list[_Layout]:
    layouts = [
        _Layout(f"{numbered('known_images', index)}.bin", "u1", (-1, *view.shape))
        for index, view in enumerate(manifest.views.values())
    ]
    width = manifest.clinical_width
    return [*layouts, _Layout("known_clinical.bin", "<f4", (-1, width))] if width else layouts


def _locator_files(manifest: Manifest) -> dict[str, dict[str, str]]:
    return {name: view.locator.files for name, view in manifest.views.items() if view.locator}


def _sum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
