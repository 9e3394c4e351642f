package sonoedge.test

import org.json.JSONObject
import sonoedge.Backend
import sonoedge.Field
import sonoedge.GraphRuntime
import java.nio.ByteBuffer
import java.nio.ByteOrder
import kotlin.io.encoding.Base64

internal val Field.bytes: ByteArray get() = Base64.decode(text)
internal val Field.int: Int get() = whole(Int.MIN_VALUE..Int.MAX_VALUE)
internal val Field.ints: List<Int> get() = items.map { it.int }

internal operator fun Field.get(name: String): Field = entries.getValue(name)

internal fun Field.optional(name: String): Field? = entries[name]?.takeUnless { it.isNull }

internal fun send(vararg fields: Pair<String, Any?>) = println(JSONObject(fields.toMap()))

internal fun receive(): Field? = readlnOrNull()?.let { Field("the message", JSONObject(it)) }

private fun ask(vararg fields: Pair<String, Any?>): Field {
    send(*fields)
    return checkNotNull(receive()).also { reply -> reply.optional("failed")?.let { error(it.text) } }
}

/** Has the Python process that started this one run the graphs, as no runtime for Java is packaged with the compiler. */
internal class PythonRuntime(override val backend: Backend) : GraphRuntime {
    override fun start(graph: ByteArray) = Session(backend.code, graph)

    class Session(backend: String, graph: ByteArray) : GraphRuntime.Session {
        private val started = ask("start" to backend, "graph" to Base64.encode(graph))
        val outputShapes = started["shapes"].byName { it.ints }

        override fun run(inputs: Map<String, GraphRuntime.Input>): Map<String, GraphRuntime.Output> {
            val sent = inputs.mapValues { (_, input) ->
                val buffer = input.bytes
                require(buffer.isDirect && buffer.order() == ByteOrder.nativeOrder())
                val bytes = ByteArray(buffer.capacity()).also { buffer.get(it) }
                mapOf("shape" to input.shape, "bytes" to Base64.encode(bytes))
            }
            return ask("run" to started["session"].int, "inputs" to sent).byName { output ->
                val floats = ByteBuffer.wrap(output["bytes"].bytes).order(ByteOrder.nativeOrder()).asFloatBuffer()
                GraphRuntime.Output(output["shape"].ints, FloatArray(floats.capacity()).also { floats.get(it) })
            }
        }

        override fun close() {
            ask("close" to started["session"].int)
        }
    }
}
