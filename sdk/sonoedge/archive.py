"""The zip that holds a bundle's parts: its limits, its sums, and whether it is the file that its user trusts."""

import hashlib
import io
import os
import re
import zipfile
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath

from sonoedge.errors import BundleError
from sonoedge.signing import Signature

MANIFEST, CARD, SUMS = "manifest.json", "card.md", "SHA256SUMS"
SIGNATURE = "SIGNATURE"
TRIMMED = "TRIMMED"  # names the one format that was kept of a signed bundle
UNLISTED = (SUMS, SIGNATURE, TRIMMED)
MAX_BYTES, MAX_TEXT_BYTES = 2 * 1024**3, 8 * 1024**2


@dataclass(frozen=True)
class Archive:
    """A .sono file's parts, exactly as it stores them."""

    parts: Mapping[str, bytes] = field(repr=False)
    sha256: str  # of the whole file

    @staticmethod
    def unzip(data: bytes, pinned: str | None = None) -> "Archive":
        sha256 = checksum(data)
        if pinned not in (None, sha256):
            raise BundleError(f"its SHA-256 is {sha256}, not {pinned}. Get the file that you expected.")
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            check_archive(archive)
            archive.getinfo(MANIFEST)  # before inflating a zip of something else
            files = [entry for entry in archive.infolist() if not entry.is_dir()]
            return Archive({entry.filename: _read(archive, entry) for entry in files}, sha256)

    def part(self, name: str) -> bytes:
        if name not in self.parts:
            raise KeyError(f"it has no {name}")
        return self.parts[name]

    def listed(self, name: str) -> bytes:
        """A part of a `verified` archive that has a sum."""
        if name in UNLISTED or name not in self.parts:
            raise BundleError(f"its {name} is missing, or has no SHA-256 sum. Get a fresh copy.")
        return self.parts[name]

    def signature(self) -> Signature | None:
        return Signature.from_json(self.parts[SIGNATURE], self.part(SUMS)) if SIGNATURE in self.parts else None

    def check_signer(self, trusted: list[bytes]) -> None:
        signature = self.signature()
        if signature is None:
            raise BundleError("nobody signed it. Get a copy that is signed with a trusted key.")
        signer = signature.signer()
        if signature.key not in trusted:
            raise BundleError(f"it is signed with the key {signer}, which is not trusted here. Do not use this file.")

    def verified(self) -> "Archive":
        """With only the parts that the sums vouch for. A signed file may hold no others."""
        sums = {line[66:]: line[:64] for line in self.part(SUMS).decode().splitlines()}
        for name, data in self.parts.items():
            if name in sums and checksum(data) != sums[name]:
                raise BundleError(f"{name} was altered: its SHA-256 sum does not match. Get a fresh copy.")
            if name not in sums and name not in UNLISTED and SIGNATURE in self.parts:
                raise BundleError(f"it holds {name!r}, which its signature does not cover. Get a fresh copy.")
        return Archive(
            {name: data for name, data in self.parts.items() if name in sums or name in UNLISTED}, self.sha256
        )


def read_file(path: Path) -> bytes:
    """Read once, so that the bytes which are checked are the bytes which run."""
    with path.open("rb") as file:
        if (size := os.fstat(file.fileno()).st_size) > MAX_BYTES + MAX_TEXT_BYTES:
            raise BundleError(f"it has {size:,} bytes; the limit is {MAX_BYTES:,}. Export a smaller model.")
        return file.read(size)


def zipped(parts: Mapping[str, bytes]) -> bytes:
    if (size := sum(map(len, parts.values()))) > MAX_BYTES:
        raise BundleError(
            f"The bundle would hold {size:,} bytes; the limit is {MAX_BYTES:,}. Export fewer formats, or INT8."
        )
    # Stored, not deflated: weights barely shrink, and inflating them would slow every start.
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, data in parts.items():
            entry = zipfile.ZipInfo(name)
            entry.create_system = 3  # Windows would write 0, and so give the file another SHA-256
            archive.writestr(entry, data)
    return file.getvalue()


def with_sums(parts: dict[str, bytes]) -> dict[str, bytes]:
    return parts | {SUMS: "".join(f"{checksum(data)}  {name}\n" for name, data in parts.items()).encode()}


def checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def parse_sha256(text: str) -> str:
    """As `sha256sum` or PowerShell prints it: in either case, and perhaps with the file's name after it."""
    found = re.match(r"[\s\ufeff]*(?:sha256:)?([0-9a-f]{64})(\s|$)", text.lower()) if isinstance(text, str) else None
    if not found:
        raise BundleError(f"sha256 is {text!r:.80}. Give the 64 hexadecimal digits that `sha256sum` prints.")
    return found[1]


def check_archive(archive: zipfile.ZipFile) -> None:
    """Refuse a zip that is too large, is ambiguous, or would write outside the folder it is unpacked in."""
    for name, count in Counter(archive.namelist()).items():
        location = PureWindowsPath(name)  # understands both separators, and drive letters
        if location.anchor or ".." in location.parts:
            raise BundleError(f"it names {name!r}, which lies outside the bundle. Do not use this file.")
        if count > 1:  # zip readers differ on which one they take
            raise BundleError(f"it holds {name!r} twice. Do not use this file.")
    if (size := sum(entry.file_size for entry in archive.infolist())) > MAX_BYTES:
        raise BundleError(f"it unpacks to {size:,} bytes; the limit is {MAX_BYTES:,}. Export a smaller model.")
    for entry in archive.infolist():
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # the others inflate without bound
            raise BundleError(f"{entry.filename!r} is neither stored nor deflated. Get a fresh copy.")


def _read(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
    """No more than its header declares, since the limits were checked against that."""
    name, size = entry.filename, entry.file_size
    if name in (MANIFEST, CARD, *UNLISTED) and size > MAX_TEXT_BYTES:
        raise BundleError(f"its {name} has {size:,} bytes; the limit is {MAX_TEXT_BYTES:,}. Export it again.")
    with archive.open(entry) as file:
        return file.read(size)
