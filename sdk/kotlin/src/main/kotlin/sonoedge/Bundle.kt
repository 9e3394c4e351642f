package sonoedge

import org.json.JSONException
import java.io.IOException
import java.io.InputStream
import java.nio.ByteBuffer
import java.nio.ByteOrder

/** The parts of a .sono file that one back end needs, checked against their sums but not run. */
internal class Bundle private constructor(archive: Archive, backend: Backend) {
    val sha256 = archive.sha256

    // First, because a newer format may keep its sums elsewhere.
    val manifest = parseJson("its manifest", archive.raw(MANIFEST)).record(::Manifest)
    private val part = archive.verified().also { it(MANIFEST) }
    val card = part(CARD).decodeToString()

    private val formats = if (TRIMMED in archive) setOf(archive.raw(TRIMMED).decodeToString().trim()) else null
    private val saved = manifest.graphs.filterKeys { formats == null || it in formats }
    private val settings = saved[backend.code] ?: throw BackendException(
        "This bundle has no ${backend.code} graph; it has: ${saved.keys.joinToString()}. Export it in that format.",
    )
    val graph = part(settings.file)
    val known = settings.known

    /** By view. */
    val locators: Map<String, ByteArray> = manifest.views.entries.mapNotNull { (name, view) ->
        view.locator?.let { name to part(requireNotNull(it.files[backend.code]) { "a locator lacks a graph" }) }
    }.toMap()

    private val cases = known.getValue(LOGITS).values.size

    /** For each case, a tensor for each view. */
    val knownImages: List<List<Frame>> = manifest.views.values.mapIndexed { index, view ->
        split("${numbered("known_images", index)}.bin", view.tensorWidth * view.tensorHeight * view.channels)
            .map { Frame(view.tensorWidth, view.tensorHeight, view.channels, it) }
    }.let { views -> List(cases) { case -> views.map { it[case] } } }

    val knownClinical: List<FloatArray> = List(cases) { FloatArray(manifest.clinicalWidth) }

    init {
        val shape = listOf(1, manifest.members, manifest.classes.size)
        require(known.getValue(LOGITS).shape == shape && known.values.all { it.values.size == cases }) {
            "its known answers do not fit its manifest"
        }
        if (manifest.clinical.isNotEmpty()) {
            split("known_clinical.bin", Float.SIZE_BYTES * manifest.clinicalWidth).forEachIndexed { case, bytes ->
                ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN).asFloatBuffer().get(knownClinical[case])
            }
        }
    }

    private fun split(name: String, size: Int): List<ByteArray> {
        val bytes = part(name)
        require(bytes.size.toLong() == size.toLong() * cases) { "$name does not fit its manifest" }
        return List(cases) { bytes.copyOfRange(it * size, (it + 1) * size) }
    }

    companion object {
        fun read(stream: InputStream, backend: Backend, sha256: String?, trustedKeys: List<String>?): Bundle = try {
            val trusted = trustedKeys?.flatMap(::publicKeysIn)
            val archive = Archive(stream, backend)
            if (sha256 != null && !sha256.trim().equals(archive.sha256, ignoreCase = true)) {
                throw BundleException("The bundle's SHA-256 is ${archive.sha256}, not $sha256. Get the right file.")
            }
            trusted?.let { archive.checkSigner(it) }
            Bundle(archive, backend)
        } catch (error: IOException) {
            throw damaged(error)
        } catch (error: JSONException) {
            throw damaged(error)
        } catch (error: IllegalArgumentException) {
            throw damaged(error)
        } catch (error: StackOverflowError) { // from JSON that nests without end
            throw damaged(error)
        }

        private fun damaged(error: Throwable) = BundleException(
            "The file is damaged or is not a .sono bundle (${error.message?.take(120)}). Get a fresh copy.",
            error,
        )
    }
}
