package sonoedge

import org.tensorflow.lite.Interpreter
import java.nio.ByteBuffer
import java.nio.ByteOrder

/** Runs graphs on the CPU with `com.google.ai.edge.litert:litert:1.4.1`. */
public class LiteRt(private val threads: Int = 4) : GraphRuntime {
    override val backend: Backend = Backend.TFLITE

    override fun start(graph: ByteArray): GraphRuntime.Session = object : GraphRuntime.Session {
        private val model = direct(graph.size).also { it.duplicate().put(graph) }
        private val interpreter = Interpreter(model, Interpreter.Options().apply { setNumThreads(threads) })
        private val key = interpreter.getSignatureKeys().single()
        private val shapes = interpreter.getSignatureOutputs(key).associateWith {
            interpreter.getOutputTensorFromSignature(it, key).shape().toList()
        }

        override fun run(inputs: Map<String, GraphRuntime.Input>): Map<String, GraphRuntime.Output> {
            val sinks = shapes.mapValues { direct(it.value.fold(Float.SIZE_BYTES, Int::times)) }
            val floats = sinks.mapValues { it.value.asFloatBuffer() } // before LiteRT moves each position to the end
            interpreter.runSignature(inputs.mapValues { it.value.bytes }, sinks, key)
            return floats.mapValues { (name, buffer) ->
                GraphRuntime.Output(shapes.getValue(name), FloatArray(buffer.capacity()).also { buffer.get(it) })
            }
        }

        override fun close() = interpreter.close()
    }

    private fun direct(size: Int) = ByteBuffer.allocateDirect(size).order(ByteOrder.nativeOrder())
}
