package sonoedge

import kotlin.math.PI
import kotlin.math.abs
import kotlin.math.sin
import kotlin.math.withSign

private const val PRECISION_BITS = 22

/** Android's own scaling gives other numbers than any of these. The first four are Pillow's. */
internal enum class Filter {
    BILINEAR,
    BICUBIC,
    LANCZOS,
    NEAREST,
    OPENCV_LINEAR,
    OPENCV_AREA,
    OPENCV_CUBIC,
    OPENCV_NEAREST,
    ;

    val isOpenCv: Boolean get() = this >= OPENCV_LINEAR
}

/** A stretch of one axis. Pillow holds its ends as float32. */
internal class Span(start: Number, end: Number) {
    val start = start.toFloat().toDouble()
    val length = (end.toFloat() - start.toFloat()).toDouble()
}

/** Pillow 13's `Image.resize`, to the last bit. */
internal fun Frame.resample(
    newWidth: Int,
    newHeight: Int,
    filter: Filter = Filter.BILINEAR,
    across: Span = Span(0, width),
    down: Span = Span(0, height),
): Frame {
    val columns = kernels(filter, across, width, newWidth)
    val rows = kernels(filter, down, height, newHeight)

    fun Frame.alongRows() = draw(newWidth, height, channels) { x, y, at -> columns[x].blend { this[it, y, at] } }

    fun Frame.alongColumns() = draw(width, newHeight, channels) { x, y, at -> rows[y].blend { this[x, it, at] } }

    // Each pass rounds and clips, so their order shows in the result.
    val heightFirst = height - newHeight > maxOf(2 * (width - newWidth), 0)
    return if (heightFirst) alongColumns().alongRows() else alongRows().alongColumns()
}

/** The weights, in whole numbers, of the old pixels from `first` on. */
private class Kernel(val first: Int, val weights: IntArray) {
    inline fun blend(level: (Int) -> Int): Int {
        var sum = 1 shl PRECISION_BITS - 1
        for (tap in weights.indices) sum += weights[tap] * level(first + tap)
        return (sum shr PRECISION_BITS).coerceIn(0, 255)
    }
}

private fun kernels(filter: Filter, span: Span, old: Int, new: Int): List<Kernel> {
    val scale = span.length / new
    if (filter == Filter.NEAREST) { // Pillow adds the steps up, which rounds differently from multiplying
        val centres = generateSequence(span.start + scale / 2) { it + scale }.take(new)
        return centres.map { Kernel(minOf(it.toInt(), old - 1), intArrayOf(1 shl PRECISION_BITS)) }.toList()
    }
    val (support, weightAt) = when (filter) {
        Filter.BICUBIC -> 2 to ::cubic
        Filter.LANCZOS -> 3 to ::lanczos
        else -> 1 to ::triangle
    }
    val stretch = maxOf(scale, 1.0)
    return List(new) { pixel ->
        val centre = span.start + (pixel + 0.5) * scale
        val first = maxOf((centre - support * stretch + 0.5).toInt(), 0)
        val end = minOf((centre + support * stretch + 0.5).toInt(), old)
        val weights = DoubleArray(end - first) { weightAt(abs((first + it - centre + 0.5) * (1 / stretch))) }
        val total = weights.sum()
        Kernel(first, IntArray(weights.size) { inWholeNumbers(weights[it] / total) })
    }
}

private fun inWholeNumbers(weight: Double): Int = (weight * (1 shl PRECISION_BITS) + 0.5.withSign(weight)).toInt()

private fun triangle(far: Double): Double = maxOf(1 - far, 0.0)

private fun cubic(far: Double): Double = when {
    far < 1 -> (1.5 * far - 2.5) * far * far + 1
    far < 2 -> -0.5 * (((far - 5) * far + 8) * far - 4)
    else -> 0.0
}

private fun lanczos(far: Double): Double = if (far < 3) sinc(far) * sinc(far / 3) else 0.0

private fun sinc(x: Double): Double = if (x == 0.0) 1.0 else sin(PI * x) / (PI * x)
