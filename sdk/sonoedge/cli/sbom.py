"""A CycloneDX 1.6 bill of materials for this installation and one bundle."""

import uuid
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from importlib import metadata
from typing import Any
from urllib.parse import quote

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from sonoedge.archive import checksum
from sonoedge.bundle import Bundle
from sonoedge.errors import InputError
from sonoedge.screen import locator
from sonoedge.version import __version__

SDK, MODEL, LOCATOR = "sonoedge", "sonoedge:model", "sonoedge:scan-locator"
# The SDK uses these whenever they are installed.
RUNTIME_EXTRAS = ("onnx", "tflite", "coreml", "openvino", "heic", "video", "dicom", "sign")

Component = dict[str, Any]


def bill_of_materials(bundle: Bundle, extras: Sequence[str] = ()) -> dict[str, Any]:
    needs = _installed_tree(extras)
    needs[SDK] |= {MODEL, LOCATOR}
    sdk = _library(SDK) | {"version": __version__, "purl": f"pkg:pypi/{SDK}@{__version__}"}
    files = {path.name: path.read_bytes() for path in sorted(locator.FOLDER.iterdir())}
    scan_locator = _model(LOCATOR, "scan-locator", __version__, files)
    parts = bundle.archive.parts if bundle.archive else bundle.parts()
    model = _model(MODEL, bundle.manifest.name, bundle.manifest.version, parts)
    return {
        "$schema": "http://cyclonedx.org/schema/bom-1.6.schema.json",
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "serialNumber": uuid.uuid4().urn,
        "version": 1,
        "metadata": {
            "timestamp": datetime.now(UTC).isoformat(timespec="seconds"),
            "tools": {"components": [{"type": "application", "name": SDK, "version": __version__}]},
            "component": sdk,
        },
        "components": [model | _hashed(bundle.sha256), scan_locator, *map(_library, sorted(needs.keys() - {SDK}))],
        "dependencies": [{"ref": name, "dependsOn": sorted(needs[name])} for name in sorted(needs)],
        # A wheel's metadata does not name the native libraries inside it.
        "compositions": [{"aggregate": "incomplete", "assemblies": sorted(needs)}],
    }


def _installed_tree(extras: Sequence[str]) -> dict[str, set[str]]:
    """For each installed package that the SDK leads to, the installed packages that it requires."""
    if not _is_installed(SDK):
        raise InputError("sonoedge was not installed by pip, so its requirements are unknown. Install it first.")
    known = metadata.metadata(SDK).get_all("Provides-Extra") or []
    for extra in (extra for extra in extras if extra not in known):
        raise InputError(f"There is no extra {extra!r}. Choose from: {', '.join(known)}.")
    needs: dict[str, set[str]] = {}
    waiting, seen = [(SDK, extra) for extra in ("", *RUNTIME_EXTRAS, *extras)], set()
    while waiting:
        name, extra = asked = waiting.pop()
        if asked in seen:
            continue
        seen.add(asked)
        needs.setdefault(name, set())
        for wanted in map(Requirement, metadata.requires(name) or ()):
            other = canonicalize_name(wanted.name)
            if (wanted.marker is None or wanted.marker.evaluate({"extra": extra})) and _is_installed(other):
                needs[name] |= {other} - {name}
                waiting += [(other, each) for each in ("", *wanted.extras)]
    return needs


def _is_installed(name: str) -> bool:
    return any(True for _ in metadata.distributions(name=name))


def _library(name: str) -> Component:
    about = metadata.metadata(name)
    version, fields = about["Version"], about.json
    component: Component = {"type": "library", "bom-ref": name, "name": name, "version": version}
    component["purl"] = f"pkg:pypi/{name}@{quote(version)}"
    if author := fields.get("author") or fields.get("author_email") or fields.get("maintainer"):
        component["authors"] = [{"name": author}]
    classified = [each.rpartition(" :: ")[2] for each in fields.get("classifier", ()) if each.startswith("License ::")]
    if expression := fields.get("license_expression"):
        component["licenses"] = [{"expression": expression}]
    elif names := classified or str(fields.get("license", "")).strip().splitlines()[:1]:  # some hold the whole text
        component["licenses"] = [{"license": {"name": each}} for each in names]
    return component


def _model(reference: str, name: str, version: str, files: Mapping[str, bytes]) -> Component:
    parts = [{"type": "file", "name": file, **_hashed(checksum(data))} for file, data in files.items()]
    kind = "machine-learning-model"
    return {"type": kind, "bom-ref": reference, "name": name, "version": version, "components": parts}


def _hashed(sha256: str) -> Component:
    return {"hashes": [{"alg": "SHA-256", "content": sha256}]}
