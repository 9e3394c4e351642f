"""The history and the imported models as one file, encrypted with a passphrase. docs/phones.md has its format."""

import itertools
import secrets
import sqlite3
import struct
import tempfile
import unicodedata
import zipfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import BinaryIO, Protocol

from sonoedge import Error, InputError, write_whole
from sonoedge_app.records import today
from sonoedge_app.storage.history import HISTORY, History, is_damage
from sonoedge_app.storage.merge import merge
from sonoedge_app.storage.models import ModelStore, copy_whole, sha256_of
from sonoedge_app.text.language import _

SUFFIX = ".sonobackup"
MAGIC = b"sonoedge backup 1\n"
HEADER = struct.Struct(f">{len(MAGIC)}s16sI")  # then the salt, and PBKDF2's rounds
ROUNDS, MOST_ROUNDS = 600_000, 10_000_000
SEGMENT, TAG = 1024**2, 16  # bytes. A phone cannot hold a whole history in memory
SHORTEST_PASSPHRASE = 10
THIS_DEVICES = ("draft", "pin", "pin_failures")  # settings that are not backed up


class Cipher(Protocol):
    """Each platform supplies these from its own library."""

    def stretch(self, secret: bytes, salt: bytes, rounds: int) -> bytes:
        """32 bytes of PBKDF2-HMAC-SHA256."""

    def seal(self, key: bytes, nonce: bytes, plain: bytes) -> bytes:
        """AES-256-GCM, with its tag at the end."""

    def unseal(self, key: bytes, nonce: bytes, sealed: bytes) -> bytes | None:
        """None if the tag does not hold."""


def write_backup(models: ModelStore, cipher: Cipher, passphrase: str, folder: Path) -> Path:
    if len(passphrase) < SHORTEST_PASSPHRASE:
        raise InputError(_("The passphrase needs at least {count} characters.").format(count=SHORTEST_PASSPHRASE))
    path, salt = folder / f"sonoedge-{today()}{SUFFIX}", secrets.token_bytes(16)
    key = _key(cipher, passphrase, salt, ROUNDS)
    with tempfile.TemporaryDirectory(dir=folder) as scratch, Path(scratch, "plain.zip").open("w+b") as plain:
        with closing(sqlite3.connect(copy := Path(scratch, HISTORY))) as snapshot:
            models.history.db.backup(snapshot)
            with snapshot:
                snapshot.executemany("DELETE FROM settings WHERE name = ?", zip(THIS_DEVICES))
        with zipfile.ZipFile(plain, "w") as archive:
            for each in (copy, *models.folder.glob("*.sono")):
                archive.write(each, each.name)
        copy.unlink()
        plain.seek(0)
        with write_whole(path) as file:
            file.write(HEADER.pack(MAGIC, salt, ROUNDS))
            for nonce, segment in _segments(plain, SEGMENT):
                file.write(cipher.seal(key, nonce, segment))
    return path


def check_backup(path: Path) -> tuple[bytes, int]:
    """Its salt and rounds, if it is a backup at all."""
    with path.open("rb") as file:
        magic, salt, rounds = HEADER.unpack(file.read(HEADER.size).ljust(HEADER.size, b"\0"))
    if magic != MAGIC or not 0 < rounds <= MOST_ROUNDS:
        raise InputError(_("That file is not a backup that this app can read."))
    return salt, rounds


def restore(path: Path, models: ModelStore, cipher: Cipher, passphrase: str, folder: Path) -> int:
    """Merge a backup into the history, in one transaction. Return how many visits were new."""
    key = _key(cipher, passphrase, *check_backup(path))
    with tempfile.TemporaryDirectory(dir=folder) as scratch, Path(scratch, "plain.zip").open("w+b") as plain:
        with path.open("rb") as file:
            file.seek(HEADER.size)
            for number, (nonce, sealed) in enumerate(_segments(file, SEGMENT + TAG)):
                segment = cipher.unseal(key, nonce, sealed) if len(sealed) >= TAG else None
                if segment is None:
                    cut = _("The backup is damaged or cut short. Copy it again.")
                    raise InputError(cut if number else _("The passphrase is wrong, or the backup is damaged."))
                plain.write(segment)
        with zipfile.ZipFile(plain) as archive:
            copy_whole(archive.open(HISTORY), Path(scratch, HISTORY))
            for name in set(archive.namelist()) - {HISTORY}:  # a model is checked again when it is put to use
                copy_whole(archive.open(name), model := Path(scratch, "model"))
                model.replace(models.folder / f"{sha256_of(model)}.sono")
        try:
            with closing(History(Path(scratch, HISTORY))) as other:
                return merge(other, models.history)
        except (Error, sqlite3.Error) as error:
            if is_damage(error):  # which must not be taken for damage to this device's own history
                raise InputError(_("The backup is damaged or cut short. Copy it again.")) from error
            raise


def _key(cipher: Cipher, passphrase: str, salt: bytes, rounds: int) -> bytes:
    """Two keyboards may store one accent in two ways."""
    return cipher.stretch(unicodedata.normalize("NFKC", passphrase).encode(), salt, rounds)


def _segments(file: BinaryIO, size: int) -> Iterator[tuple[bytes, bytes]]:
    """Each nonce has the segment's number, and whether it is the last, so none can be moved or cut off."""
    segment = file.read(size)
    for number in itertools.count():
        following = file.read(size)
        yield number.to_bytes(11, "big") + bytes([not following]), segment
        if not following:
            return
        segment = following
