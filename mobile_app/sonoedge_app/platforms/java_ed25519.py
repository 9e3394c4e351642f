"""Ed25519 from Bouncy Castle, as Android has its own only from version 13. Import this on the main thread."""

from jnius import autoclass

Ed25519 = autoclass("org.bouncycastle.math.ec.rfc8032.Ed25519")


def verify(key: bytes, signature: bytes, message: bytes) -> bool:
    return bool(Ed25519.verify(signature, 0, key, 0, message, 0, len(message)))
