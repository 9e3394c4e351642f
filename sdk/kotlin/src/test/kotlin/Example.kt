package sonoedge.test

import sonoedge.Box
import sonoedge.Frame
import sonoedge.LiteRt
import sonoedge.Model
import sonoedge.Outcome
import sonoedge.PixelFormat
import java.io.InputStream

/** The example in docs/kotlin.md. */
internal fun example(bundle: InputStream, bytes: ByteArray, width: Int, height: Int, show: (String) -> Unit) {
    val model = bundle.use { Model.load(it, LiteRt()) } // once, and off the main thread

    val frame = Frame.of(bytes, width, height, PixelFormat.GRAY8)
    val result = model.predict(frame, Box(x = 107, y = 113, width = 397, height = 267))
    when (result.outcome) {
        Outcome.CONFIDENT -> show(model.manifest.text.findings[result.label].orEmpty())
        Outcome.UNCERTAIN, Outcome.UNUSABLE -> result.reasons.forEach { show(it.advice) }
    }
    show(result.advice)
}
