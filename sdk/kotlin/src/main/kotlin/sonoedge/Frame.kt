package sonoedge

import java.nio.ByteBuffer

private const val MAX_FRAME_PIXELS = 36_000_000 // 8K video

/** In pixels of the upright frame. */
public data class Box(val x: Int, val y: Int, val width: Int, val height: Int)

/** Each name lists a pixel's bytes in the order that they have in memory. Alpha is ignored. */
public enum class PixelFormat(internal val depth: Int, internal vararg val places: Int) {
    GRAY8(1, 0),
    RGB(3, 0, 1, 2),
    BGR(3, 2, 1, 0),
    RGBA(4, 0, 1, 2),
    BGRA(4, 2, 1, 0),
    ARGB(4, 1, 2, 3),
    ABGR(4, 3, 2, 1),
}

/** An upright picture in 8-bit grey or RGB. It holds its own copy of the pixels. */
public class Frame internal constructor(
    public val width: Int,
    public val height: Int,
    internal val channels: Int,
    internal val bytes: ByteArray = ByteArray(width * height * channels),
) {
    /** The box for a frame that is already the crop. */
    public val whole: Box get() = Box(0, 0, width, height)

    /** The colours, row by row, as Android's `Bitmap.createBitmap` takes them. */
    public fun toArgb(): IntArray = IntArray(width * height) { pixel ->
        (0..2).fold(0xFF) { colour, channel -> colour shl 8 or this[pixel % width, pixel / width, channel % channels] }
    }

    internal operator fun get(x: Int, y: Int, channel: Int): Int =
        bytes[(y * width + x) * channels + channel].toInt() and 0xFF

    public companion object {
        /** The buffer's remaining bytes. `stride` is the number of bytes from one row to the next. */
        public fun of(
            buffer: ByteBuffer,
            width: Int,
            height: Int,
            format: PixelFormat,
            stride: Int = width * format.depth,
        ): Frame {
            checkSize(width, height)
            val row = width * format.depth
            val full = maxOf(stride, row).toLong() * height
            // A longer buffer is refused too: it is the sign of a wrong format or stride, which shears the picture.
            if (stride < row || buffer.remaining() !in full - stride + row..full) {
                throw InputException(
                    "The frame has ${buffer.remaining()} bytes, but ${width}x$height $format with a stride of " +
                        "$stride takes $full. Check its size, pixel format and stride.",
                )
            }
            val start = buffer.position()
            return draw(width, height, format.places.size) { x, y, channel ->
                buffer[start + y * stride + x * format.depth + format.places[channel]].toInt()
            }
        }

        public fun of(
            bytes: ByteArray,
            width: Int,
            height: Int,
            format: PixelFormat,
            stride: Int = width * format.depth,
        ): Frame = of(ByteBuffer.wrap(bytes), width, height, format, stride)

        /** From the colours that Android's `Bitmap.getPixels` gives. */
        public fun ofArgb(colours: IntArray, width: Int, height: Int): Frame {
            checkSize(width, height)
            if (colours.size != width * height) {
                throw InputException("The frame has ${colours.size} pixels, not ${width}x$height. Check its size.")
            }
            return draw(width, height, 3) { x, y, channel -> colours[y * width + x] shr 16 - 8 * channel }
        }

        private fun checkSize(width: Int, height: Int) {
            if (minOf(width, height) < 1 || width.toLong() * height > MAX_FRAME_PIXELS) {
                throw InputException("The frame is ${width}x$height. It must have from 1 pixel to 36 megapixels.")
            }
        }
    }
}

internal inline fun draw(width: Int, height: Int, channels: Int, level: (x: Int, y: Int, channel: Int) -> Int): Frame {
    val bytes = ByteArray(width * height * channels)
    var at = 0
    for (y in 0..<height) {
        for (x in 0..<width) {
            for (channel in 0..<channels) bytes[at++] = level(x, y, channel).toByte()
        }
    }
    return Frame(width, height, channels, bytes)
}

internal fun Frame.crop(box: Box): Frame =
    draw(box.width, box.height, channels) { x, y, channel -> this[box.x + x, box.y + y, channel] }

/** Colour as grey, or grey repeated as colour. */
internal fun Frame.withChannels(count: Int): Frame = when (count) {
    channels -> this

    3 -> draw(width, height, 3) { x, y, _ -> this[x, y, 0] }

    else -> draw(width, height, 1) { x, y, _ ->
        (19595 * this[x, y, 0] + 38470 * this[x, y, 1] + 7471 * this[x, y, 2] + 32768) shr 16
    }
}
