package sonoedge

import kotlin.math.floor

/** Evidence for the likeliest class, from 0 to 1, with the crop's width and height. */
public class Heatmap private constructor(
    public val width: Int,
    public val height: Int,
    private val framing: Framing,
    internal val cells: List<List<Float>>,
) {
    /** At one pixel of the crop. It is 0 where the model did not look. */
    public operator fun get(x: Int, y: Int): Float {
        val shown = framing.shown
        val across = ((x + 0.5) / width * framing.width - shown.x) / shown.width
        val down = ((y + 0.5) / height * framing.height - shown.y) / shown.height
        if (across !in 0.0..<1.0 || down !in 0.0..<1.0) return 0f
        return between(down, cells.size) { row -> between(across, cells[row].size) { cells[row][it] } }
    }

    private inline fun between(share: Double, count: Int, cell: (Int) -> Float): Float {
        val place = share * count - 0.5
        val before = floor(place).toInt()
        val weight = (place - before).toFloat()
        return cell(maxOf(before, 0)) * (1 - weight) + cell(minOf(before + 1, count - 1)) * weight
    }

    internal companion object {
        /** From each of a crop's runs. A network with no feature map gives a single cell, which points at nothing. */
        fun of(outputs: List<GraphRuntime.Output>, top: Int, crop: Frame, view: View): Heatmap? {
            val (_, _, rows, columns) = outputs.firstOrNull()?.shape ?: return null
            val size = rows * columns
            val sums = List(size) { cell -> outputs.map { it.values[top * size + cell] }.sum() }
            if (size == 1 || !sums.all { it.isFinite() }) return null
            val peak = sums.max()
            val cells = sums.map { if (it > 0) it / peak else 0f }.chunked(columns)
            return Heatmap(crop.width, crop.height, view.framingOf(crop), cells)
        }
    }
}
