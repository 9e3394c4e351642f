package sonoedge

import org.json.JSONArray
import kotlin.math.abs

private const val SIDE = 256 // of the scan locator's input
private const val GRID = 64 // of its maps
private const val CELL = SIDE / GRID
private const val CELLS = GRID * GRID
private const val BLOCKS = 4 // along each side of a known map
private const val TOLERANCE = 0.05 // of the span of a known map
private const val MOST_OF_FRAME = 0.4
private const val MIN_SCREEN_SIDE = 192.0
private const val MIN_SCREEN_ASPECT = 1.2
private const val CLEARLY_PHOTO = 9 // logits
private const val CLEARLY_DISPLAY = 8
private const val MIN_DISPLAY = 0.05 // shares of the cells
private const val MOSTLY_SCAN = 0.8
private const val ALL_SCAN = 0.93
private const val MIN_STROKE = 50 // grey levels
private const val MIN_LETTERED_CELLS = 20

/** Tells a scanner's whole screen from a crop. The model might answer for one, though it never learnt from any. */
internal class ScreenCheck(runtime: GraphRuntime) : AutoCloseable {
    val sha256: String
    private val locator: Runner

    init {
        val graph = resource("model.${runtime.backend.code}")
        sha256 = sha256().digest(graph).toHexString()
        locator = Runner(runtime, graph)
    }

    /** By the mean of each block of each map, as single cells differ too much between processors. */
    fun selfTest() {
        val small = Frame(GRID, GRID, 3, resource("known_image.bin"))
        val maps = look(draw(SIDE, SIDE, 3) { x, y, channel -> small[x / CELL, y / CELL, channel] })
        val known = Field("the known means", JSONArray(resource("known_means.json").decodeToString())).items
        val side = GRID / BLOCKS
        val right = maps.size == known.size && maps.zip(known).all { (map, rows) ->
            val sums = DoubleArray(BLOCKS * BLOCKS)
            for (cell in map.indices) sums[cell / GRID / side * BLOCKS + cell % GRID / side] += map[cell].toDouble()
            val wanted = rows.items.flatMap { it.numbers }
            val limit = TOLERANCE * (wanted.max() - wanted.min())
            wanted.indices.all { abs(sums[it] / (side * side) - wanted[it]) <= limit }
        }
        if (!right) wrongAnswer("the scan locator's maps are off by over 5%")
    }

    fun isWholeScreen(frame: Frame, box: Box): Boolean {
        val (shorter, longer) = listOf(box.width, box.height).sorted()
        val oblong = longer >= maxOf(MIN_SCREEN_SIDE, MIN_SCREEN_ASPECT * shorter) && shorter >= MIN_SCREEN_SIDE / 2
        val large = longer >= SIDE && shorter >= SIDE / 2
        val fillsFrame = box.width * box.height >= MOST_OF_FRAME * frame.width * frame.height
        return fillsFrame && (oblong || large) && isScreen(thumbnail(frame.crop(box)).withChannels(3))
    }

    override fun close() = locator.close()

    private fun look(thumbnail: Frame): List<List<Float>> {
        val maps = locator.run(listOf(thumbnail))["maps"]?.values?.takeIf { values -> values.all { it.isFinite() } }
            ?: throw BackendException("The scan locator gives no valid numbers on this device. Use another runtime.")
        return maps.asList().chunked(CELLS)
    }

    private fun isScreen(thumbnail: Frame): Boolean {
        val (display, area, _, _, photo) = look(thumbnail)
        val scan = area.count { it > 0 }.toDouble() / CELLS
        return when {
            scan >= ALL_SCAN -> false
            photo.average() > CLEARLY_PHOTO -> true
            display.count { it > CLEARLY_DISPLAY } <= MIN_DISPLAY * CELLS -> false
            scan < MOSTLY_SCAN -> true
            else -> area.indices.count { area[it] <= 0 && thumbnail.hasStroke(it) } >= MIN_LETTERED_CELLS
        }
    }
}

private fun resource(name: String): ByteArray {
    val stream = ScreenCheck::class.java.getResourceAsStream("/scan-locator/$name")
        ?: throw BackendException("The library was built without scan-locator/$name. Add it to its resources.")
    return stream.use { it.readBytes() }
}

private fun thumbnail(crop: Frame): Frame {
    if (minOf(crop.width, crop.height) < 2 * SIDE) return crop.resample(SIDE, SIDE)
    val picked = crop.resample(3 * SIDE, 3 * SIDE, Filter.NEAREST)
    return draw(SIDE, SIDE, crop.channels) { x, y, channel ->
        val sum = (0..<9).sumOf { picked[3 * x + it % 3, 3 * y + it / 3, channel] }
        ((sum + 4L) * ((1 shl 24) / 9) shr 24).toInt() // the mean, as Pillow's `reduce` rounds it
    }
}

private fun Frame.hasStroke(cell: Int): Boolean = (0..<CELL * CELL).any {
    val (x, y) = cell % GRID * CELL + it % CELL to cell / GRID * CELL + it / CELL
    abs(this[maxOf(x - 1, 0), y, 1] - 2 * this[x, y, 1] + this[minOf(x + 1, SIDE - 1), y, 1]) > MIN_STROKE
}
