package sonoedge

import kotlin.math.abs
import kotlin.math.tanh

/** A bundle's own small segmenter, which finds a view's organ on a scan. */
internal class OrganLocator(private val settings: Locator, private val runner: Runner) {
    fun find(scan: Frame): Box? {
        val organ = runner.run(listOf(scan.withChannels(1).resample(settings.width, settings.height)))["organ"]
        if (organ == null || !organ.values.all { it.isFinite() }) {
            throw BackendException("The organ locator gives no valid numbers on this device. Use another runtime.")
        }
        return detect(organ.values.map { it.toDouble() }, organ.shape.last(), settings.threshold, scan.whole)
    }
}

/** The box around the patch with the most evidence, from a grid of logits over `scan`. */
internal fun detect(logits: List<Double>, columns: Int, threshold: Double, scan: Box): Box? {
    val probabilities = logits.map { (1 + tanh(it / 2)) / 2 }
    val peak = probabilities.max()
    if (peak <= threshold) return null
    val excess = probabilities.map { it - peak / 2 }
    val patch = patches(excess.indices.filter { excess[it] > 0 }, columns).maxBy { cells -> cells.sumOf { excess[it] } }
    val rows = excess.mapIndexed { cell, value -> if (cell in patch) value else -abs(value) }.chunked(columns)
    val (left, right) = extent(List(columns) { column -> rows.maxOf { it[column] } }, scan.width)
    val (top, bottom) = extent(rows.map { it.max() }, scan.height)
    return Box(left, top, right - left, bottom - top)
}

/** Sets of these cells that touch by their sides. */
private fun patches(cells: List<Int>, columns: Int): List<Set<Int>> = buildList {
    val left = cells.toMutableSet()
    for (seed in cells) {
        if (!left.remove(seed)) continue
        val patch = mutableListOf(seed)
        var next = 0
        while (next < patch.size) {
            val cell = patch[next++]
            val beside = listOf(cell - 1, cell + 1).filter { it / columns == cell / columns }
            patch += (beside + (cell - columns) + (cell + columns)).filter { left.remove(it) }
        }
        add(patch.toSet())
    }
}

/** The pixels between which a profile is positive. Its ends lie between cells, as a cell is many pixels wide. */
private fun extent(profile: List<Double>, pixels: Int): Pair<Int, Int> {
    val (first, last) = profile.indexOfFirst { it > 0 } to profile.indexOfLast { it > 0 }
    fun reach(inside: Int, outside: Int) = profile.getOrNull(outside)?.let { profile[inside] / (profile[inside] - it) }
    val start = first + 0.5 - (reach(first, first - 1) ?: 0.5)
    val end = last + 0.5 + (reach(last, last + 1) ?: 0.5)
    val near = minOf(nearest(start * pixels / profile.size), pixels - 1)
    return near to maxOf(nearest(end * pixels / profile.size), near + 1)
}
