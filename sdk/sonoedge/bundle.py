"""The .sono file: a zip of data, each part of which has its SHA-256 sum."""

import os
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sonoedge.archive import (
    CARD,
    MANIFEST,
    SIGNATURE,
    SUMS,
    TRIMMED,
    Archive,
    checksum,
    parse_sha256,
    read_file,
    with_sums,
    zipped,
)
from sonoedge.arrays import Feeds
from sonoedge.errors import BundleError
from sonoedge.files import write_whole
from sonoedge.manifest import Manifest
from sonoedge.manifest.tensors import numbered
from sonoedge.signing import Key, Keys, Signature, public_keys

BundleFile = str | os.PathLike[str] | bytes | bytearray | memoryview  # its path, or its contents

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
    # What it was read from. `dataclasses.replace` does not copy this, so a changed bundle has no signature.
    archive: Archive | None = field(default=None, init=False, repr=False, compare=False)

    @property
    def sha256(self) -> str:
        """Of the file that it was read from, or else of the file that `write` would make.

        >>> len(sonoedge.Bundle.read(sonoedge.EMBEDDED).sha256)
        64
        """
        return self.archive.sha256 if self.archive else checksum(self.to_bytes())

    def signer(self) -> str | None:
        """The fingerprint of the key that signed it, or None. A signature that does not hold raises a `BundleError`.

        >>> sonoedge.Bundle.read(sonoedge.EMBEDDED).signer() is None
        True
        """
        try:
            signature = self.archive and self.archive.signature()
            return signature.signer() if signature else None
        except BundleError as error:
            raise BundleError(f"Cannot trust this bundle: {error}") from error

    def signed(self, key: Key) -> "Bundle":
        """A copy signed with this private key, in place of any earlier signature. No other part changes.

        >>> sonoedge.Bundle.read("model.sono").signed("lab.key").write("signed.sono")  # doctest: +SKIP
        """
        self.signer()  # a new signature must not hide that the last one was broken
        parts = self.archive.parts if self.archive else self.parts()
        return Bundle.read(zipped({**parts, SIGNATURE: Signature.make(key, parts[SUMS]).to_json()}))

    def trimmed(self, format: str) -> "Bundle":
        """A copy with only this format's graphs. A signature still holds, as no part that is left has changed.

        >>> list(sonoedge.Bundle.read(sonoedge.EMBEDDED).trimmed("tflite").graphs)
        ['tflite']
        """
        if format not in self.graphs:
            raise BundleError(f"This bundle has no {format} graph; it has: {', '.join(self.graphs)}. Export it again.")
        manifest = _with_only(self.manifest, format)
        if stored := self._signed_parts():
            dropped = _graph_files(self.manifest) - _graph_files(manifest)
            kept = {name: data for name, data in stored.items() if name not in dropped}
            return Bundle.read(zipped({**kept, TRIMMED: f"{format}\n".encode()}))
        locators = {view: {format: graphs[format]} for view, graphs in self.locators.items()}
        return replace(self, manifest=manifest, graphs={format: self.graphs[format]}, locators=locators)

    def parts(self) -> dict[str, bytes]:
        """Each file in the bundle, by name, in the newest format and with no signature.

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
        return with_sums(parts)

    def to_bytes(self) -> bytes:
        """The .sono file. A signed bundle keeps its parts as they were signed; any other gets new sums.

        >>> sonoedge.load(sonoedge.Bundle.read(sonoedge.EMBEDDED).to_bytes()).card == model.card
        True
        """
        return zipped(self._signed_parts() or self.parts())

    def write(self, path: str | os.PathLike[str]) -> None:
        """Save it as a .sono file.

        >>> sonoedge.Bundle.read(sonoedge.EMBEDDED).write("copy.sono")
        """
        data = self.to_bytes()
        with write_whole(Path(path)) as file:
            file.write(data)

    @staticmethod
    def read(path: BundleFile, *, sha256: str | None = None, trusted_keys: Keys | None = None) -> "Bundle":
        """Open a .sono file or its bytes. One that is damaged, altered or too new raises a `BundleError`.

        So does one that lacks this `sha256`, or that none of the `trusted_keys` signed. Every bundle is opened here.

        >>> sonoedge.Bundle.read(sonoedge.EMBEDDED).manifest.positive
        'ba'
        """
        if not isinstance(path, str | os.PathLike | bytes | bytearray | memoryview):
            raise BundleError(f"The model is a {type(path).__name__}. Give the path of a .sono file, or its bytes.")
        pinned = None if sha256 is None else parse_sha256(sha256)
        trusted = None if trusted_keys is None else public_keys(trusted_keys)
        name = path if isinstance(path, str | os.PathLike) else "the model"
        try:
            data = read_file(Path(path)) if isinstance(path, str | os.PathLike) else bytes(path)
            archive = Archive.unzip(data, pinned)
            if trusted is not None:
                archive.check_signer(trusted)
            return _unpack(archive)
        except BundleError as error:
            raise BundleError(f"Cannot load {name}: {error}") from error
        except OSError as error:
            raise BundleError(f"Cannot open {name}: {error.strerror}. Give the path of a .sono file.") from error
        except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, RuntimeError, OverflowError) as error:
            cause = error.args[0] if error.args else "cut short"
            raise BundleError(
                f"Cannot load {name}: it is damaged or is not a .sono bundle ({cause}). Get a fresh copy."
            ) from error

    def _signed_parts(self) -> Mapping[str, bytes] | None:
        return self.archive.parts if self.archive and SIGNATURE in self.archive.parts else None


def _unpack(archive: Archive) -> Bundle:
    # First, because a newer format may keep its sums elsewhere.
    manifest = Manifest.from_json(archive.part(MANIFEST))
    archive = archive.verified()
    verified = archive.listed
    verified(MANIFEST)
    if TRIMMED in archive.parts:
        manifest = _with_only(manifest, archive.parts[TRIMMED].decode().strip())
    known = tuple(np.frombuffer(verified(file), kind).reshape(shape) for file, kind, shape in _known_layouts(manifest))
    for graph in manifest.graphs.values():
        if any(np.shape(graph.known_logits) != (len(feed), manifest.members, len(manifest.classes)) for feed in known):
            raise BundleError(f"the known answers of {graph.file} do not fit its manifest. Export it again.")
    graphs = {backend: verified(graph.file) for backend, graph in manifest.graphs.items()}
    locators = {
        view: {backend: verified(file) for backend, file in files.items()}
        for view, files in _locator_files(manifest).items()
    }
    bundle = Bundle(manifest, graphs, known, verified(CARD).decode(), locators)
    object.__setattr__(bundle, "archive", archive)
    return bundle


def _with_only(manifest: Manifest, format: str) -> Manifest:
    views = {
        name: replace(view, locator=replace(view.locator, files={format: view.locator.files[format]}))
        for name, view in manifest.views.items()
        if view.locator
    }
    return replace(manifest, graphs={format: manifest.graphs[format]}, views={**manifest.views, **views})


def _graph_files(manifest: Manifest) -> set[str]:
    locators = {file for files in _locator_files(manifest).values() for file in files.values()}
    return locators | {graph.file for graph in manifest.graphs.values()}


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
