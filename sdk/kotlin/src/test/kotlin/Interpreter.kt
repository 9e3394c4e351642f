package org.tensorflow.lite

import sonoedge.GraphRuntime
import sonoedge.test.PythonRuntime
import java.nio.ByteBuffer
import java.nio.ByteOrder

internal class Tensor(private val shape: List<Int>) {
    fun shape(): IntArray = shape.toIntArray()
}

/** A stand-in with the signatures and buffer rules of LiteRT's Java class. Desktop LiteRT does the arithmetic. */
internal class Interpreter(model: ByteBuffer, options: Options) : AutoCloseable {
    class Options {
        var threadCount = -1

        fun setNumThreads(count: Int): Options = apply { threadCount = count }
    }

    init {
        require(model.isDirect && model.order() == ByteOrder.nativeOrder() && options.threadCount > 0)
    }

    private val session = PythonRuntime.Session("tflite", ByteArray(model.capacity()).also { model.get(it) })

    fun getSignatureKeys(): Array<String> = arrayOf(KEY)

    fun getSignatureOutputs(key: String): Array<String> = shapes(key).keys.toTypedArray()

    fun getOutputTensorFromSignature(name: String, key: String): Tensor = Tensor(shapes(key).getValue(name))

    fun runSignature(inputs: Map<String, Any>, outputs: Map<String, Any>, key: String) {
        val results = session.run(inputs.mapValues { GraphRuntime.Input(emptyList(), it.value as ByteBuffer) })
        for (name in shapes(key).keys) results.getValue(name).values.forEach((outputs[name] as ByteBuffer)::putFloat)
    }

    override fun close() = session.close()

    private fun shapes(key: String) = session.outputShapes.also { require(key == KEY) }

    private companion object {
        const val KEY = "serving_default"
    }
}
