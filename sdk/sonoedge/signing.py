"""Ed25519 keys, and signatures of a bundle's sums. docs/bundle.md specifies them."""

import base64
import hashlib
import json
import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from sonoedge.errors import BundleError, needs_extra
from sonoedge.files import read_text

ALGORITHM = "ed25519"
CONTEXT = b"sonoedge bundle signature 1\n"  # so that nothing else which a key has signed passes for a bundle
KEY_HEADER = bytes.fromhex("302a300506032b6570032100")  # RFC 8410: every Ed25519 public key's DER starts so
KEY_BYTES, SIGNATURE_BYTES = 32, 64
PEM_START = "-----BEGIN "
PUBLIC_PEM = re.compile(r"-----BEGIN PUBLIC KEY-----([^-]*)-----END PUBLIC KEY-----")

Key = str | bytes | os.PathLike[str]  # a key file's path, or what the file holds
Keys = Key | Iterable[Key]
Verifier = Callable[[bytes, bytes, bytes], bool]


@dataclass(frozen=True)
class Signature:
    """What a bundle claims. It proves nothing until `signer` has checked it."""

    key: bytes
    value: bytes
    message: bytes

    @staticmethod
    def make(private_key: Key, sums: bytes) -> "Signature":
        with needs_extra("sign"):
            from cryptography.exceptions import UnsupportedAlgorithm
            from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
            from cryptography.hazmat.primitives.serialization import load_pem_private_key

        name, text = _key_text(private_key)
        try:
            secret = load_pem_private_key(text.encode(), password=None)
        except TypeError as error:
            raise BundleError(f"{name} is locked with a password. Unlock a copy with `openssl pkey`.") from error
        except (ValueError, UnsupportedAlgorithm):
            secret = None
        if not isinstance(secret, Ed25519PrivateKey):
            raise BundleError(f"{name} is not an Ed25519 private key. Give the .key file that `sonoedge keygen` wrote.")
        return Signature(secret.public_key().public_bytes_raw(), secret.sign(CONTEXT + sums), CONTEXT + sums)

    @staticmethod
    def from_json(text: bytes, sums: bytes) -> "Signature":
        try:
            fields = json.loads(text)
            key, value = bytes.fromhex(fields["key"]), bytes.fromhex(fields["signature"])
            if (fields["algorithm"], len(key), len(value)) != (ALGORITHM, KEY_BYTES, SIGNATURE_BYTES):
                raise ValueError("not Ed25519")
        except (ValueError, TypeError, KeyError, RecursionError) as error:
            raise BundleError("its signature is damaged, or is not Ed25519. Get a fresh copy.") from error
        return Signature(key, value, CONTEXT + sums)

    def to_json(self) -> bytes:
        return json.dumps({"algorithm": ALGORITHM, "key": self.key.hex(), "signature": self.value.hex()}).encode()

    def signer(self) -> str:
        if _verify(self.key, self.value, self.message) is not True:  # a promise or a Java object is no answer
            raise BundleError("its signature does not hold: it was changed after signing. Do not use this file.")
        return _fingerprint(self.key)


def use_verifier(verify: Verifier) -> None:
    """Check signatures with the host's own Ed25519, where the `cryptography` package cannot be installed.

    `verify(key, signature, message)` gets a raw public key of 32 bytes, and returns True if the signature holds.

    >>> sonoedge.use_verifier(lambda key, signature, message: MyKey(key).holds(signature, message))  # doctest: +SKIP
    """
    global _verify
    _verify = verify


def fingerprints(keys: Keys) -> list[str]:
    """The short name of each public key, for people to compare. A key is a .pub file's path, or its contents.

    >>> public = "-----BEGIN PUBLIC KEY-----MCowBQYDK2VwAyEAGb9ECWmEzf6FQbrBZ9w7lshQhqowtrbLDFw4rXAxZuE="
    >>> sonoedge.fingerprints(public + "-----END PUBLIC KEY-----")
    ['a1e9 1560 54e0 4fac 899a e9f2 7513 2cdc']
    """
    return [_fingerprint(key) for key in public_keys(keys)]


def public_keys(keys: Keys) -> list[bytes]:
    """As raw bytes. Reading them needs no library, so a phone or a browser can."""
    return [raw for key in listed(keys) for raw in _public_keys_in(*_key_text(key))]


def listed(keys: Keys) -> tuple[Key, ...]:
    """A lone key is not taken for a list of its letters."""
    each = (keys,) if isinstance(keys, str | bytes | os.PathLike) or not isinstance(keys, Iterable) else tuple(keys)
    if not each:
        raise BundleError("The list of trusted keys is empty, so no bundle can be trusted. Give a .pub file.")
    return each


def make_keys(private: Path, public: Path) -> None:
    """Neither file may exist: a lost private key cannot be made again."""
    with needs_extra("sign"):
        from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
        from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat

    for path in filter(os.path.lexists, (private, public)):
        raise BundleError(f"{path} is there already, and a key is never replaced. Choose another name.")
    secret = Ed25519PrivateKey.generate()
    private.parent.mkdir(parents=True, exist_ok=True)
    for path, mode, text in (
        (private, 0o600, secret.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())),
        (public, 0o644, secret.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)),
    ):
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())


def _key_text(key: Key) -> tuple[str, str]:
    """A name for messages, and the text. No message may repeat the text, as it could be a private key."""
    if isinstance(key, bytes):
        return "A key", key.replace(b"\0", b"").decode("ascii", "ignore")  # with any byte order mark, or UTF-16
    if not isinstance(key, str | os.PathLike):
        raise BundleError(f"A key is a {type(key).__name__}. Give a key file's path, or its contents.")
    if isinstance(key, str) and (PEM_START in key or not key.strip() or "\0" in key):
        return "A key", key
    return str(key), read_text(Path(key), BundleError)


def _public_keys_in(name: str, text: str) -> list[bytes]:
    if "PRIVATE KEY-----" in text:
        raise BundleError(f"{name} is a private key. Keep it secret, and give its .pub file.")
    try:
        found = [base64.b64decode(body) for body in PUBLIC_PEM.findall(text)]
    except ValueError:
        found = []
    if not found or any(der[:-KEY_BYTES] != KEY_HEADER for der in found):
        raise BundleError(f"{name} is not an Ed25519 public key. Give the .pub file that `sonoedge keygen` wrote.")
    return [der[-KEY_BYTES:] for der in found]


def _fingerprint(key: bytes) -> str:
    return hashlib.sha256(KEY_HEADER + key).digest()[:16].hex(" ", 2)


def _verify_with_cryptography(key: bytes, signature: bytes, message: bytes) -> bool:
    with needs_extra("sign"):
        from cryptography.exceptions import InvalidSignature
        from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

    try:
        Ed25519PublicKey.from_public_bytes(key).verify(signature, message)
    except InvalidSignature:
        return False
    return True


_verify: Verifier = _verify_with_cryptography
