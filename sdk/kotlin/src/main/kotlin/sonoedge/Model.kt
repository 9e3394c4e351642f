package sonoedge

import java.io.InputStream

/** The same as that of the Python SDK, whose results this library gives. */
public const val VERSION: String = "0.2.0"

/** A loaded bundle. Several threads may share it. Close it to free the runtime. */
public class Model private constructor(bundle: Bundle, runtime: GraphRuntime, private val started: Started) :
    AutoCloseable {
    public val manifest: Manifest = bundle.manifest

    /** The model card, in Markdown. */
    public val card: String = bundle.card

    private val graph = started.keep(Runner(runtime, bundle.graph)).also { selfTest(bundle, it) }
    private val screens = started.keep(ScreenCheck(runtime)).also { it.selfTest() }
    private val locators = bundle.locators.mapValues { (view, graph) ->
        OrganLocator(checkNotNull(manifest.views.getValue(view).locator), started.keep(Runner(runtime, graph)))
    }

    public val provenance: Provenance =
        Provenance(VERSION, manifest.name, manifest.version, bundle.sha256, runtime.backend, screens.sha256)

    /** Judges one patient from one frame. */
    public fun predict(frame: Frame, box: Box, clinical: Map<String, Any?> = emptyMap()): Result =
        predict(listOf(Image(frame, box)), clinical)

    /**
     * Judges one patient from all of their images. Give every image in one call: trying one after another until a
     * negative comes defeats the guards. A `clinical` value is a number, text as it was typed, or null.
     */
    public fun predict(images: List<Image>, clinical: Map<String, Any?> = emptyMap()): Result {
        val values = manifest.encode(clinical)
        val byView = images.groupBy { viewNamed(it.view) }
        val crops = manifest.views.mapValues { (name, view) ->
            val given = byView[name] ?: throw InputException("No image of the $name was given. Pass at least one.")
            given.mapIndexed { index, image -> view.cut(image, image.name ?: "image ${index + 1}", screens) }
        }
        val scores = Scores(graph, manifest, crops.values.toList(), values)
        val decision = scores.evidence()?.let { manifest.decide(it) }
        val results = manifest.views.flatMap { (name, view) ->
            crops.getValue(name).map {
                val heatmap = Heatmap.of(scores.heatmapsOf(it), decision?.top ?: 0, it.pixels, view)
                val reasons = listOfNotNull(scores.reasonAgainst(it))
                ImageResult(it.name, name, it.box, it.clipFrame, it.pixels, reasons, heatmap)
            }
        }
        return Result(manifest, decision, results, values.missing, provenance)
    }

    /**
     * The box around the organ, if the view has a locator. `scan` must be the scan area alone, with no lettering.
     * Null means that the organ was not found. That is not a negative: show the manifest's `text.notFound`.
     */
    public fun findOrgan(scan: Frame, view: String? = null): Box? {
        val name = viewNamed(view)
        val locator = locators[name]?.takeIf { manifest.views.getValue(name).region == Region.BOX }
            ?: throw InputException("This model cannot find the box for the $name. Have the user draw it.")
        return locator.find(scan)
    }

    override fun close(): Unit = started.close()

    private fun viewNamed(name: String?): String {
        val views = manifest.views.keys
        return (name ?: views.singleOrNull())?.takeIf { it in views }
            ?: throw InputException("An image's view is $name. Give one of this model's: ${views.joinToString()}.")
    }

    public companion object {
        /**
         * Reads a .sono bundle, and proves that `runtime` gives its known answers. The caller closes the stream.
         *
         * With `sha256`, the file must have that SHA-256. With `trustedKeys`, which are the texts of .pub files, one
         * of those keys must have signed it. Both are checked before the runtime sees a graph.
         */
        public fun load(
            bundle: InputStream,
            runtime: GraphRuntime,
            sha256: String? = null,
            trustedKeys: List<String>? = null,
        ): Model {
            val contents = Bundle.read(bundle, runtime.backend, sha256, trustedKeys)
            val started = Started()
            return runCatching { Model(contents, runtime, started) }.onFailure { started.close() }.getOrThrow()
        }
    }
}

/** The graphs that have been started, so that a load which fails halfway frees them too. */
private class Started {
    private val all = mutableListOf<AutoCloseable>()

    fun <T : AutoCloseable> keep(graph: T): T = graph.also { all += it }

    fun close() = all.forEach { it.close() }
}
