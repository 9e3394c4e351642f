package sonoedge

import java.io.ByteArrayOutputStream
import java.io.InputStream
import java.security.DigestInputStream
import java.security.MessageDigest
import java.util.zip.ZipInputStream

private const val MAX_BYTES = 2L shl 30
private const val MAX_TEXT_BYTES = 8 shl 20
private const val CHUNK_BYTES = 1 shl 16
internal const val MANIFEST = "manifest.json"
internal const val CARD = "card.md"
internal const val SUMS = "SHA256SUMS"
internal const val SIGNATURE = "SIGNATURE"
internal const val TRIMMED = "TRIMMED"
private val UNLISTED = setOf(SUMS, SIGNATURE, TRIMMED)
private val TEXTS = UNLISTED + MANIFEST + CARD
private val GRAPH_ENDINGS = listOf(".onnx", ".tflite", ".mlpackage.zip")

/** A bundle's zip, read once, so that the bytes which are checked are the bytes which run. */
internal class Archive(stream: InputStream, backend: Backend) {
    private val parts = mutableMapOf<String, ByteArray>()
    private val sums = mutableMapOf<String, String>()
    val sha256: String

    init {
        val file = DigestInputStream(stream, sha256())
        val zip = ZipInputStream(file.buffered(CHUNK_BYTES))
        var total = 0L
        for (name in generateSequence { zip.nextEntry }.filterNot { it.isDirectory }.map { it.name }) {
            // Android's heap is small, so graphs in the other formats are summed but not kept.
            val wanted = name.endsWith(".${backend.code}") || GRAPH_ENDINGS.none { name.endsWith(it) }
            val kept = ByteArrayOutputStream()
            val sum = sha256()
            zip.forEachChunk { chunk, size ->
                total += size
                if (total > MAX_BYTES || (name in TEXTS && kept.size() + size > MAX_TEXT_BYTES)) {
                    throw BundleException("The bundle is too large at $name. The limits are 2 GiB, and 8 MiB of text.")
                }
                sum.update(chunk, 0, size)
                if (wanted) kept.write(chunk, 0, size)
            }
            require(sums.put(name, sum.digest().toHexString()) == null) { "it holds $name twice" }
            if (wanted) parts[name] = kept.toByteArray()
        }
        require(MANIFEST in parts) { "it has no $MANIFEST" }
        file.forEachChunk { _, size ->
            total += size
            require(total <= MAX_BYTES) { "it goes on long after its last file" }
        }
        sha256 = file.messageDigest.digest().toHexString()
    }

    operator fun contains(name: String): Boolean = name in sums

    /** Not yet held to its sum. */
    fun raw(name: String): ByteArray = requireNotNull(parts[name]) { "it has no $name" }

    /** Holds every file to its sum, and returns a way to read those that have one. */
    fun verified(): (String) -> ByteArray {
        val listed = raw(SUMS).decodeToString().lines().associate { it.drop(66) to it.take(64) }
        for ((name, sum) in sums - UNLISTED) {
            val sound = if (name in listed) listed[name] == sum else SIGNATURE !in this
            if (!sound) throw BundleException("The bundle's $name was altered or added. Get a fresh copy.")
        }
        return { name -> raw(name).also { require(name in listed && name !in UNLISTED) { "$name has no sum" } } }
    }
}

internal fun sha256(): MessageDigest = MessageDigest.getInstance("SHA-256")

private inline fun InputStream.forEachChunk(take: (ByteArray, Int) -> Unit) {
    val chunk = ByteArray(CHUNK_BYTES)
    while (true) take(chunk, read(chunk).takeIf { it >= 0 } ?: return)
}
