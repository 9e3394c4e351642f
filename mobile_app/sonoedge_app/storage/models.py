"""The models on this device: the embedded one, and each that was imported."""

import hashlib
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import IO, Literal, NamedTuple

import sonoedge
from sonoedge import EMBEDDED, BackendError, Bundle, write_whole
from sonoedge_app import OWNERS_KEYS
from sonoedge_app.storage.history import History

MAX_BYTES = 2 * 1024**3
Fetch = Callable[[Path], object]  # writes what the clinician chose to this path


def copy_whole(source: IO[bytes], target: Path) -> None:
    """Close `source`. A kill leaves no half of a clip, which could pass for a whole one."""
    with source, write_whole(target) as copy:
        shutil.copyfileobj(source, copy)


def copy_of(path: Path, limit: float = MAX_BYTES) -> Fetch:
    def fetch(copy: Path) -> None:
        try:
            if path.stat().st_size > limit:
                raise sonoedge.InputError(f"{path.name} is over {limit / 1024**3:g} GB, which is the limit. Trim it.")
            copy_whole(path.open("rb"), copy)
        except OSError as error:
            raise sonoedge.InputError(f"Cannot copy {path.name}: {error.strerror}. Choose a file.") from error

    return fetch


class Origin(NamedTuple):
    kind: Literal["embedded", "trusted", "signed", "unchecked", "unsigned"]
    signer: str = ""  # a key's fingerprint


class ModelStore:
    """Models go by their files' SHA-256. One comes into use only after it has passed its known answers here.

    With trusted keys, each model but the embedded one must be signed with one of them. A build's own keys are final.
    """

    model: sonoedge.Model
    in_use: str

    def __init__(self, folder: Path, history: History, trusted_keys: Sequence[Path] = ()) -> None:
        self.folder, self.history = folder, history
        self.trusted_keys = [OWNERS_KEYS] if OWNERS_KEYS.exists() else trusted_keys or None
        self.embedded = sha256_of(EMBEDDED)
        self.arriving = folder / "arriving"
        self.arriving.unlink(missing_ok=True)

    def installed(self) -> list[str]:
        """A file that was put in the folder by hand has passed no check, and is not listed."""
        return [sha256 for sha256 in self.history.known_models() if self._path(sha256).exists()]

    def use(self, sha256: str) -> None:
        model = sonoedge.Model(self._read(self._path(sha256), sha256))
        self.history.remember_model(sha256, model.manifest)
        if self.embedded not in self.history.known_models():  # an update brought it while another was in use
            self.history.remember_model(self.embedded, Bundle.read(EMBEDDED).manifest)
        self.history.set("model", "" if sha256 == self.embedded else sha256)  # an update may change the embedded one
        self.model, self.in_use = model, sha256

    def add(self, fetch: Fetch) -> str:
        """Import a bundle. It stays unused until the clinician has chosen it."""
        try:
            fetch(self.arriving)
            bundle = self._read(self.arriving, sha256 := sha256_of(self.arriving))
            self._origin(bundle)  # refuses a signature that does not hold
            self.history.remember_model(sha256, sonoedge.Model(bundle).manifest)
            if sha256 != self.embedded:
                self.arriving.replace(self._path(sha256))
        finally:
            self.arriving.unlink(missing_ok=True)
        return sha256

    def remove(self, sha256: str) -> None:
        self._path(sha256).unlink()

    def card(self, sha256: str) -> tuple[str, Origin]:
        bundle = self._read(self._path(sha256), sha256)
        return bundle.card, self._origin(bundle)

    def _read(self, path: Path, sha256: str) -> Bundle:
        """Pinned, since visits are stored under that sum."""
        return Bundle.read(path, sha256=sha256, trusted_keys=None if sha256 == self.embedded else self.trusted_keys)

    def _origin(self, bundle: Bundle) -> Origin:
        if bundle.sha256 == self.embedded:
            return Origin("embedded")
        try:
            signer = bundle.signer()
        except BackendError:  # an old browser. With trusted keys, it has refused the bundle already
            return Origin("unchecked")
        return Origin("trusted" if self.trusted_keys else "signed", signer) if signer else Origin("unsigned")

    def _path(self, sha256: str) -> Path:
        return EMBEDDED if sha256 == self.embedded else self.folder / f"{sha256}.sono"


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
