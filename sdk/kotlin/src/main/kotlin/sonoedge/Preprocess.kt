package sonoedge

import kotlin.math.round

private const val MIN_SHARE_INSIDE = 0.25
private const val MAX_PADDED_SIDE = 4096.0

/** How far the top left and the bottom right corner go, in shares of the box: tighter, looser, and shifted. */
internal val MOVES = listOf(0.075 to -0.075, -0.09 to 0.09, 0.08 to 0.08, -0.08 to -0.08)

/** A half goes to the even number, as in Python. */
internal fun nearest(number: Double): Int = round(number).toInt()

/** The part of a box that lies inside the frame. */
internal fun Frame.clip(box: Box, name: String): Box {
    val (left, top) = maxOf(box.x, 0) to maxOf(box.y, 0)
    val across = maxOf(minOf(box.x.toLong() + box.width, width.toLong()) - left, 0L)
    val down = maxOf(minOf(box.y.toLong() + box.height, height.toLong()) - top, 0L)
    if (minOf(box.width, box.height) < 1 || across * down < MIN_SHARE_INSIDE * box.width * box.height) {
        throw InputException(
            "Under 25% of $box lies inside $name, which is ${width}x$height. Give it in pixels of the upright frame.",
        )
    }
    return Box(left, top, across.toInt(), down.toInt())
}

/** The SDK works in shares of the frame, and so does this: which way half a pixel goes depends on it. */
internal fun Frame.widen(box: Box, margin: Double): Box {
    fun widened(start: Int, length: Int, side: Int): Pair<Int, Int> {
        val (near, far) = start * (1.0 / side) to (start + length) * (1.0 / side)
        val added = margin * (far - near)
        val first = nearest((near - added) * side).coerceIn(0, side - 1)
        return first to maxOf(minOf(nearest((far + added) * side), side) - first, 1)
    }
    val (x, across) = widened(box.x, box.width, width)
    val (y, down) = widened(box.y, box.height, height)
    return Box(x, y, across, down)
}

/** The view's picture of a crop, above those of any others that it has. */
internal fun View.tensorOf(crop: Frame): Frame =
    stack(parts.map { it.pictureOf(crop.withChannels(minOf(crop.channels, it.channels))) })

/** The tensor under a small move of the box. Each of its pictures moves by itself, and is mirrored beyond its edge. */
internal fun View.move(tensor: Frame, first: Double, last: Double): Frame {
    val tops = parts.runningFold(0) { top, part -> top + part.height }
    return stack(parts.zip(tops) { part, top -> tensor.crop(Box(0, top, part.width, part.height)).move(first, last) })
}

/** The size that a crop is brought to, and the box in it that the picture shows. A padded one sticks out. */
internal class Framing(val width: Int, val height: Int, val shown: Box)

internal fun View.framingOf(crop: Frame): Framing = when (resize) {
    Resize.STRETCH -> centred(width, height)

    Resize.STRETCH_CROP -> centred(shortSide, shortSide)

    Resize.CROP -> {
        val shorter = minOf(crop.width, crop.height)
        val (across, down) = listOf(crop.width, crop.height).map { (shortSide.toDouble() * it / shorter).toInt() }
        centred(across, down)
    }

    Resize.PAD -> { // a long thin crop would be padded to gigabytes, so it is shrunk first
        val shrink = minOf(MAX_PADDED_SIDE / maxOf(crop.width, crop.height), 1.0)
        val (across, down) = listOf(crop.width, crop.height).map { maxOf(nearest(it * shrink), 1) }
        val aspect = width.toDouble() / height
        val (columns, rows) = maxOf(nearest(down * aspect) - across, 0) to maxOf(nearest(across / aspect) - down, 0)
        Framing(across, down, Box(-(columns / 2), -(rows / 2), across + columns, down + rows))
    }
}

private fun View.centred(across: Int, down: Int) =
    Framing(across, down, Box(nearest((across - width) / 2.0), nearest((down - height) / 2.0), width, height))

private fun View.pictureOf(crop: Frame): Frame {
    val framing = framingOf(crop)
    val shown = framing.shown
    return when {
        resize == Resize.STRETCH -> stretch(crop)

        resize == Resize.PAD -> {
            val shrunk = crop.resample(framing.width, framing.height)
            stretch(shrunk.extend(shown) { at, side -> at.coerceIn(0, side - 1) })
        }

        filter.isOpenCv -> crop.resampleAsOpenCv(framing.width, framing.height, filter, shown)

        else -> {
            fun span(start: Int, length: Int, old: Int, new: Int): Span {
                val scale = old.toDouble() / new
                return Span(start * scale, minOf((start + length) * scale, old.toDouble()))
            }
            val across = span(shown.x, width, crop.width, framing.width)
            crop.resample(width, height, filter, across, span(shown.y, height, crop.height, framing.height))
        }
    }
}

private fun View.stretch(crop: Frame): Frame = when {
    filter.isOpenCv -> crop.resampleAsOpenCv(width, height, filter, Box(0, 0, width, height))
    else -> crop.resample(width, height, filter)
}

private fun View.stack(pictures: List<Frame>): Frame {
    val tensor = Frame(tensorWidth, tensorHeight, channels)
    var row = 0
    for (picture in pictures.map { it.withChannels(channels) }) {
        val length = picture.width * channels
        for (y in 0..<picture.height) {
            picture.bytes.copyInto(tensor.bytes, row++ * tensor.width * channels, y * length, (y + 1) * length)
        }
    }
    return tensor
}

private fun Frame.move(first: Double, last: Double): Frame {
    val (columns, rows) = width / 8 + 1 to height / 8 + 1
    val mirrored = extend(Box(-columns, -rows, width + 2 * columns, height + 2 * rows)) { at, side ->
        minOf(maxOf(at, -at - 1), 2 * side - at - 1)
    }
    fun span(pad: Int, side: Int) = Span(pad + nearest(first * side), pad + side + nearest(last * side))
    return mirrored.resample(width, height, Filter.BILINEAR, span(columns, width), span(rows, height))
}

/** A box that sticks out of the frame. `inside` says which pixel stands for each place along a side. */
private inline fun Frame.extend(box: Box, inside: (at: Int, side: Int) -> Int): Frame =
    draw(box.width, box.height, channels) { x, y, channel ->
        this[inside(box.x + x, width), inside(box.y + y, height), channel]
    }
