"""The .sono file: a zip of data, each part of which has its SHA-256 sum."""

import hashlib
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath

import numpy as np

from sonoedge.arrays import Pixels
from sonoedge.errors import BundleError
from sonoedge.files import write_whole
from sonoedge.manifest import Manifest

MANIFEST = "manifest.json"
CARD = "card.md"
KNOWN_IMAGES = "known_images.bin"
SUMS = "SHA256SUMS"
MAX_BYTES = 2 * 1024**3

ASSETS = Path(__file__).parent / "assets"
EMBEDDED = ASSETS / "biliary-atresia.sono"


@dataclass(frozen=True)
class Bundle:
    manifest: Manifest
    graphs: Mapping[str, bytes] = field(repr=False)  # by back end
    known_images: Pixels = field(repr=False)  # [image, height, width, channel]
    card: str = field(repr=False)

    def write(self, path: Path) -> None:
        parts = {
            MANIFEST: self.manifest.to_json().encode(),
            CARD: self.card.encode(),
            KNOWN_IMAGES: self.known_images.tobytes(),
            **{graph.file: self.graphs[backend] for backend, graph in self.manifest.graphs.items()},
        }
        parts[SUMS] = "".join(f"{_sum(data)}  {name}\n" for name, data in parts.items()).encode()
        # Stored, not deflated: weights barely shrink, and inflating them would slow every start.
        with write_whole(path) as file, zipfile.ZipFile(file, "w") as archive:
            for name, data in parts.items():
                archive.writestr(zipfile.ZipInfo(name), data)

    @staticmethod
    def read(path: Path) -> "Bundle":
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


def _unpack(archive: zipfile.ZipFile) -> Bundle:
    check_archive(archive)
    # First, because a newer format may keep its sums elsewhere.
    manifest = Manifest.from_json(archive.read(MANIFEST))
    sums = {line[66:]: line[:64] for line in archive.read(SUMS).decode().splitlines()}

    def verified(name: str) -> bytes:
        data = archive.read(name)
        if _sum(data) != sums.get(name):
            raise BundleError(f"{name} was altered: its SHA-256 sum does not match. Get a fresh copy.")
        return data

    verified(MANIFEST)
    (view,) = manifest.views.values()
    images = np.frombuffer(verified(KNOWN_IMAGES), np.uint8).reshape(-1, view.height, view.width, view.channels)
    for graph in manifest.graphs.values():
        if np.shape(graph.known_logits) != (len(images), manifest.members, len(manifest.classes)):
            raise BundleError(f"the known answers of {graph.file} do not fit its manifest. Export it again.")
    graphs = {backend: verified(graph.file) for backend, graph in manifest.graphs.items()}
    return Bundle(manifest, graphs, images, verified(CARD).decode())


def _sum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
