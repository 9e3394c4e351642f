package sonoedge

import kotlin.math.abs
import kotlin.math.ceil
import kotlin.math.floor

private const val ONE = 2048 // OpenCV's linear weights are whole numbers that add up to this
private const val SHARPNESS = -0.75 // of its cubic filter

/** The old pixels that one new pixel reads, and their weights. */
private class Taps(first: Double, count: Int, old: Int, weight: (place: Double) -> Double) {
    val places = IntArray(count) { (first.toInt() + it).coerceIn(0, old - 1) }
    val weights = DoubleArray(count) { weight(first + it) }
    val whole = IntArray(count) { nearest(weights[it] * ONE) }

    inline fun sum(level: (Int) -> Double): Double = places.indices.sumOf { level(places[it]) * weights[it] }
}

/** What `cv2.resize` gives at this size, of which only the box `kept` is worked out. */
internal fun Frame.resampleAsOpenCv(newWidth: Int, newHeight: Int, filter: Filter, kept: Box): Frame {
    val enlarges = filter == Filter.OPENCV_AREA && (width < newWidth || height < newHeight)
    val columns = List(kept.width) { taps(filter, enlarges, width, newWidth, kept.x + it) }
    val rows = List(kept.height) { taps(filter, enlarges, height, newHeight, kept.y + it) }
    if (filter == Filter.OPENCV_LINEAR || enlarges) {
        return draw(kept.width, kept.height, channels) { x, y, channel ->
            val (column, row) = columns[x] to rows[y]
            val quarters = (0..1).sumOf { down ->
                val line = (0..1).sumOf { this[column.places[it], row.places[down], channel] * column.whole[it] }
                ((line shr 4) * row.whole[down]) shr 16
            }
            (quarters + 2) shr 2
        }
    }
    val halved = width == 2 * newWidth && height == 2 * newHeight // only then does OpenCV round a half up
    return draw(kept.width, kept.height, channels) { x, y, channel ->
        val level = columns[x].sum { column -> rows[y].sum { row -> this[column, row, channel].toDouble() } }
        nearest(if (halved) floor(level + 0.5) else level).coerceIn(0, 255)
    }
}

private fun taps(filter: Filter, enlarges: Boolean, old: Int, new: Int, pixel: Int): Taps {
    val zoom = new.toDouble() / old
    val scale = 1 / zoom
    val first = floor(pixel * scale)
    val middle = (pixel + 0.5) * scale - 0.5
    return when {
        enlarges -> {
            val share = maxOf(pixel + 1 - (first + 1) * zoom, 0.0) % 1
            Taps(first, 2, old) { if (it == first) 1 - share else share }
        }

        filter == Filter.OPENCV_AREA -> Taps(first, ceil(scale).toInt() + 1, old) {
            maxOf(minOf(it + 1, (pixel + 1) * scale) - maxOf(it, pixel * scale), 0.0) / scale
        }

        filter == Filter.OPENCV_LINEAR -> Taps(floor(middle), 2, old) { 1 - abs(it - middle) }

        filter == Filter.OPENCV_CUBIC -> Taps(floor(middle) - 1, 4, old) { sharpCubic(abs(it - middle)) }

        else -> Taps(first, 1, old) { 1.0 }
    }
}

private fun sharpCubic(far: Double): Double = when {
    far <= 1 -> ((SHARPNESS + 2) * far - SHARPNESS - 3) * (far * far) + 1
    else -> SHARPNESS * (far - 1) * ((far - 2) * (far - 2))
}
