package sonoedge

private const val MIN_SIDE = 16
private const val MIN_SPREAD = 2.0 // standard deviation, in grey levels

/** One frame of a patient, and the box around what the model should read. */
public class Image(
    public val frame: Frame,
    public val box: Box,
    /** Which of the manifest's views it shows. A model with one view does not need it. */
    public val view: String? = null,
    /** What the result and any error call it. */
    public val name: String? = null,
    /** Its number in a clip or a live stream, if it is from one. Such frames have their own voting rule. */
    public val clipFrame: Int? = null,
)

/** What the model reads of one image. It is unusable if it has a `reason`. */
internal class Crop(
    val name: String,
    val clipFrame: Int?,
    val box: Box,
    val pixels: Frame,
    val tensor: Frame,
    val reason: Reason?,
)

internal fun View.cut(image: Image, name: String, screens: ScreenCheck): Crop {
    val drawn = image.frame.clip(image.box, name)
    if (screens.isWholeScreen(image.frame, drawn)) {
        val blank = Frame(width, height, 1) // nothing is kept, as a banner could name the patient
        return Crop(name, image.clipFrame, drawn, blank, blank, Reason.WHOLE_SCREEN)
    }
    val box = image.frame.widen(drawn, margin)
    val pixels = image.frame.crop(box)
    val tensor = tensorOf(pixels)
    val reason = when {
        minOf(box.width, box.height) < MIN_SIDE -> Reason.TOO_SMALL
        (0..<channels).all { isFlat(tensor, it) } -> Reason.BLANK
        else -> null
    }
    return Crop(name, image.clipFrame, box, pixels, tensor, reason)
}

private fun View.isFlat(tensor: Frame, channel: Int): Boolean {
    var sum = 0.0
    var squares = 0.0
    for (y in 0..<height) {
        for (x in 0..<width) {
            val level = tensor[x, y, channel] - tensor[0, 0, channel]
            sum += level
            squares += level * level
        }
    }
    return squares - sum * sum / (width * height) < MIN_SPREAD * MIN_SPREAD * width * height
}
