package sonoedge

import java.nio.ByteBuffer
import java.nio.ByteOrder

/** The formats of graph that a runtime can take. */
public enum class Backend {
    TFLITE,
    ONNX,
    ;

    /** As a manifest and a result spell it. */
    public val code: String get() = name.lowercase()
}

/** What the app supplies: a way to run a graph. Loading holds it to the bundle's known answers. */
public interface GraphRuntime {
    public val backend: Backend

    public fun start(graph: ByteArray): Session

    /** One started graph. It is never called from two threads at once. */
    public interface Session : AutoCloseable {
        /** Takes every input of the graph by name, and returns every output by name. */
        public fun run(inputs: Map<String, Input>): Map<String, Output>
    }

    /** `bytes` is direct and in native order. It holds float32 for `clinical`, and uint8 for an image. */
    public class Input(public val shape: List<Int>, public val bytes: ByteBuffer)

    /** The library keeps `values`, so the next run must not write into the same array. */
    public class Output(public val shape: List<Int>, public val values: FloatArray)
}

internal typealias Outputs = Map<String, GraphRuntime.Output>

internal const val LOGITS = "logits"
internal const val HEATMAP = "heatmap"
internal const val WRONG_INPUT = "wrong_input"

/** The first view's tensor has the plain name, and the next ones end in 2, 3 and so on. */
internal fun numbered(name: String, view: Int): String = if (view == 0) name else "$name${view + 1}"

/** A graph on the app's runtime, which threads may share. */
internal class Runner(private val runtime: GraphRuntime, graph: ByteArray) : AutoCloseable {
    private var session: GraphRuntime.Session? = explained { runtime.start(graph) }

    @Synchronized
    fun run(tensors: List<Frame>, clinical: FloatArray = FloatArray(0)): Outputs {
        val open = checkNotNull(session) { "The model is closed. Load it again." }
        val inputs = buildMap {
            tensors.forEachIndexed { view, tensor ->
                val bytes = direct(tensor.bytes.size).also { it.duplicate().put(tensor.bytes) }
                val shape = listOf(1, tensor.height, tensor.width, tensor.channels)
                put(numbered("image", view), GraphRuntime.Input(shape, bytes))
            }
            if (clinical.isNotEmpty()) {
                val bytes = direct(Float.SIZE_BYTES * clinical.size).also { it.asFloatBuffer().put(clinical) }
                put("clinical", GraphRuntime.Input(listOf(1, clinical.size), bytes))
            }
        }
        return explained { open.run(inputs) }
    }

    @Synchronized
    override fun close() {
        session?.close()
        session = null
    }

    private fun direct(size: Int) = ByteBuffer.allocateDirect(size).order(ByteOrder.nativeOrder())

    private fun <T> explained(call: () -> T): T = try {
        call()
    } catch (error: Exception) { // the runtimes' exceptions share no other base
        throw BackendException("The ${runtime.backend.code} runtime cannot run this graph (${error.message}).", error)
    }
}
