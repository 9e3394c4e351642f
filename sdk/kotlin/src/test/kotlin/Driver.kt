package sonoedge.test

import sonoedge.Backend
import sonoedge.Box
import sonoedge.Evidence
import sonoedge.Field
import sonoedge.Frame
import sonoedge.Image
import sonoedge.LiteRt
import sonoedge.MOVES
import sonoedge.Model
import sonoedge.PixelFormat
import sonoedge.Run
import sonoedge.SonoedgeException
import sonoedge.View
import sonoedge.clip
import sonoedge.combine
import sonoedge.crop
import sonoedge.decide
import sonoedge.detect
import sonoedge.encode
import sonoedge.move
import sonoedge.tensorOf
import sonoedge.widen
import java.io.File
import java.security.Security
import kotlin.concurrent.thread
import kotlin.io.encoding.Base64

private val models = mutableListOf<Model>()

/** Calls the library for the tests in tests/integration/kotlin. They send a line of JSON, and get one back. */
internal fun main() {
    for (request in generateSequence(::receive)) {
        try {
            send("answer" to answer(request))
        } catch (error: SonoedgeException) {
            send("refused" to error.javaClass.simpleName, "message" to error.message)
        }
    }
}

private fun answer(request: Field): Any? {
    val model by lazy { models[request["model"].int] }
    return when (val call = request["call"].text) {
        "load" -> load(request)

        "close" -> model.close().let { null }

        "predict" -> predict(model, request)

        "threads" -> onThreads { predict(model, request) }

        "find_organ" -> model.findOrgan(frame(request["frame"]), request.optional("view")?.text)?.sides

        "colours" -> frame(request["frame"]).run { Frame.ofArgb(toArgb(), width, height).toArgb().toList() }

        "example" -> frame(request["frame"]).run {
            buildList { example(File(request["path"].text).inputStream(), bytes, width, height) { add(it) } }
        }

        "resize" -> resize(request)

        "locator" -> locator(request)

        "clinical" -> model.manifest.encode(values(request)).values.map { it.toDouble() }

        "runs" -> combine(request["counts"].ints)

        "decision" -> decision(model, request)

        else -> error(call)
    }
}

private fun load(request: Field): Int {
    val backend = request["backend"].choice<Backend>()
    val runtime = if (backend == Backend.TFLITE) LiteRt() else PythonRuntime(backend)
    val keys = request.optional("trusted_keys")?.items?.map { it.text }
    val removed = request.optional("without_provider")?.let { Security.getProvider(it.text) }
    removed?.let { Security.removeProvider(it.name) }
    try {
        models += File(request["path"].text).inputStream().use {
            Model.load(it, runtime, sha256 = request.optional("sha256")?.text, trustedKeys = keys)
        }
    } finally {
        removed?.let { Security.addProvider(it) }
    }
    return models.lastIndex
}

private fun predict(model: Model, request: Field): Map<String, Any?> {
    val images = request["images"].items.map {
        val (view, name) = it.optional("view")?.text to it.optional("name")?.text
        Image(frame(it["frame"]), box(it["box"]), view, name, it.optional("clip_frame")?.int)
    }
    val result = model.predict(images, values(request))
    val heatmaps = result.images.map { it.heatmap }
    return mapOf(
        "result" to result.toJson(),
        "heatmaps" to heatmaps.map { it?.cells },
        "crops" to result.images.map { Base64.encode(it.crop.bytes) },
        "diagonals" to heatmaps.map { map -> map?.let { List(it.width) { x -> it[x, x * it.height / it.width] } } },
    )
}

private fun onThreads(call: () -> Any): List<Any?> {
    val answers = arrayOfNulls<Any>(4)
    answers.indices.map { thread { answers[it] = call() } }.forEach { it.join() }
    return answers.toList()
}

private fun resize(request: Field): Map<String, Any> {
    val view = request["settings"].record(::View)
    val frame = frame(request["frame"])
    val box = frame.widen(frame.clip(box(request["box"]), "the frame"), view.margin)
    val tensor = view.tensorOf(frame.crop(box))
    val moved = MOVES.map { (first, last) -> view.move(tensor, first, last).bytes }.reduce { all, one -> all + one }
    return mapOf("cropped" to box.sides, "tensor" to Base64.encode(tensor.bytes), "moved" to Base64.encode(moved))
}

private fun locator(request: Field): List<Int>? {
    val rows = request["organ"].table
    val (width, height) = request["size"].ints
    return detect(rows.flatten(), rows[0].size, request["threshold"].number, Box(0, 0, width, height))?.sides
}

private fun decision(model: Model, request: Field): Map<String, Any?> {
    val runs = request["logits"].items.zip(request["moved"].items) { logits, moved ->
        Run(logits.table, lazy { moved.items.map { it.table } })
    }
    val (imageOnly, fromClip, fromPhoto) = listOf("image_only", "from_clip", "from_photo").map { request[it].flag }
    val refused = request["refused"].items.map { it.table }
    val decision = model.manifest.decide(Evidence(runs, refused, imageOnly, fromClip, fromPhoto))
    val classes = model.manifest.classes
    return mapOf(
        "probabilities" to decision.probabilities,
        "uncertainty" to decision.uncertainty,
        "vote" to decision.vote?.let { classes[it] },
        "reasons" to decision.reasons.map { it.code },
        "label" to classes[decision.top].takeIf { decision.reasons.isEmpty() },
    )
}

private val Field.table get() = items.map { it.numbers }
private val Box.sides get() = listOf(x, y, width, height)

private fun box(field: Field) = field.ints.let { (x, y, width, height) -> Box(x, y, width, height) }

private fun frame(field: Field): Frame {
    val (width, height, stride) = listOf("width", "height", "stride").map { field[it].int }
    return Frame.of(field["bytes"].bytes, width, height, field["format"].choice<PixelFormat>(), stride)
}

private fun values(request: Field): Map<String, Any?> = request.optional("values")?.byName { value ->
    if (value.isNull) null else runCatching<Any> { value.number }.getOrElse { value.text }
}.orEmpty()
