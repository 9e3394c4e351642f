package sonoedge

import java.security.GeneralSecurityException
import java.security.KeyFactory
import java.security.Signature
import java.security.SignatureException
import java.security.spec.X509EncodedKeySpec
import kotlin.io.encoding.Base64

private const val CONTEXT = "sonoedge bundle signature 1\n"
private const val KEY_HEADER = "302a300506032b6570032100" // RFC 8410: every Ed25519 public key's DER starts so
private val KEY = Regex("$KEY_HEADER[0-9a-f]{64}")
private val PEM = Regex("-----BEGIN PUBLIC KEY-----([^-]*)-----END PUBLIC KEY-----")

/** The DER, in hexadecimal, of each key in the text of a .pub file. No message repeats it, as it could be private. */
internal fun publicKeysIn(text: String): List<String> {
    val keys = PEM.findAll(text).map { runCatching { Base64.Mime.decode(it.groupValues[1]).toHexString() } }.toList()
    if (keys.isEmpty() || keys.any { !KEY.matches(it.getOrDefault("")) }) {
        throw BundleException("A trusted key is not an Ed25519 public key. Give the text of a .pub file.")
    }
    return keys.map { it.getOrThrow() }
}

internal fun Archive.checkSigner(trusted: List<String>) {
    if (SIGNATURE !in this) throw BundleException("Nobody signed the bundle. Get a copy signed with a trusted key.")
    val fields = Fields(parseJson(SIGNATURE, raw(SIGNATURE)).entries)
    require(fields.required("algorithm").text == "ed25519") { "its signature is not Ed25519" }
    val key = (KEY_HEADER + fields.required("key").text).hexToByteArray()
    if (key.toHexString() !in trusted) {
        val fingerprint = sha256().digest(key).toHexString(0, 16).chunked(4).joinToString(" ")
        throw BundleException("The bundle names the key $fingerprint, which is not trusted here. Do not use this file.")
    }
    if (!holds(key, fields.required("signature").text.hexToByteArray(), CONTEXT.encodeToByteArray() + raw(SUMS))) {
        throw BundleException("The bundle's signature does not hold: it was changed after signing. Do not use it.")
    }
}

private fun holds(key: ByteArray, signature: ByteArray, message: ByteArray): Boolean = try {
    Signature.getInstance("Ed25519").run {
        initVerify(KeyFactory.getInstance("Ed25519").generatePublic(X509EncodedKeySpec(key)))
        update(message)
        verify(signature)
    }
} catch (error: SignatureException) {
    false
} catch (error: GeneralSecurityException) {
    throw BundleException(
        "This device cannot check Ed25519 signatures. Add a security provider that can, or pin the bundle's sha256.",
        error,
    )
}
