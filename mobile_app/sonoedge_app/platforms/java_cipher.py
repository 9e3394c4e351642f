"""AES-GCM from Java's own library, for Android."""

from typing import Any

from jnius import JavaException, autoclass, cast

Cipher = autoclass("javax.crypto.Cipher")
Parameters = autoclass("javax.crypto.spec.GCMParameterSpec")
SecretKey = autoclass("javax.crypto.spec.SecretKeySpec")

TAG_BITS = 128


class JavaCipher:
    def seal(self, key: bytes, nonce: bytes, plain: bytes) -> bytes:
        return _run(Cipher.ENCRYPT_MODE, key, nonce, plain)

    def unseal(self, key: bytes, nonce: bytes, sealed: bytes) -> bytes | None:
        try:
            return _run(Cipher.DECRYPT_MODE, key, nonce, sealed)
        except JavaException:
            return None


def _run(mode: Any, key: bytes, nonce: bytes, data: bytes) -> bytes:
    cipher = Cipher.getInstance("AES/GCM/NoPadding")
    parameters = cast("java.security.spec.AlgorithmParameterSpec", Parameters(TAG_BITS, nonce))
    cipher.init(mode, cast("java.security.Key", SecretKey(key, "AES")), parameters)
    return bytes(cipher.doFinal(data).tostring())
