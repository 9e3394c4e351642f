package sonoedge

import kotlin.Double.Companion.MAX_VALUE
import kotlin.Double.Companion.MIN_VALUE

private const val FORMAT_VERSION = 3
private const val MAX_MEMBERS = 1 shl 16
private const val MAX_VIEWS = 9
private const val MAX_OTHERS = 15
private val SIDES = 1..4096
private val COUNTS = 1..Int.MAX_VALUE

/** What a bundle says about itself. docs/bundle.md specifies each field. */
public class Manifest internal constructor(fields: Fields) {
    private val format = fields.required("format_version").whole(COUNTS)

    init {
        if (format > FORMAT_VERSION) {
            throw BundleException(
                "The bundle has format $format, and this library reads up to $FORMAT_VERSION. Upgrade it.",
            )
        }
        fields.ignore("targets", "protocol") // neither plays a part in a Result
    }

    public val name: String = fields.required("name").text
    public val version: String = fields.required("version").text
    public val classes: List<String> = fields.required("classes").items.map { it.text }

    /** The class that must not be missed, if there is one. */
    public val positive: String? = fields.optional("positive")?.text
    public val views: Map<String, View> = fields.required("views").byName { it.record(::View) }
    public val clinical: Map<String, Clinical> = fields.optional("clinical")?.byName { it.record(::Clinical) }.orEmpty()
    public val text: Text = Text(Fields(fields.required("text").entries))

    /** By language, such as "zh_CN". */
    public val translations: Map<String, Text> =
        fields.optional("translations")?.byName { Text(Fields(it.entries)) }.orEmpty()

    internal val members = fields.required("members").whole(1..MAX_MEMBERS)
    internal val weights = fields.optional("weights")?.items.orEmpty().map { it.within(MIN_VALUE..1e6) }
        .ifEmpty { List(members) { 1.0 } }
    internal val calibration = calibrationOf(fields.required("calibration"))
    internal val imageOnly = fields.optional("image_only")?.let(::calibrationOf)
    internal val vote = fields.optional("vote")?.record(::Vote) ?: Vote(Fields(emptyMap()))
    internal val graphs = fields.required("graphs").byName { it.record(::Graph) }
    internal val clinicalWidth = clinical.size + if (imageOnly == null) 0 else 1

    /** Whether the model can answer from the images alone when a clinical value is missing. */
    public val clinicalOptional: Boolean get() = imageOnly != null

    init {
        require(classes.size >= 2 && classes.distinct() == classes) { "classes needs two or more different names" }
        require(positive == null || positive in classes) { "the positive class is not among classes" }
        require(views.size in 1..MAX_VIEWS) { "it needs from 1 to $MAX_VIEWS views" }
        require(weights.size == members) { "weights needs one number for each member" }
        require(imageOnly == null || clinical.isNotEmpty()) { "image_only needs clinical values to do without" }
    }

    private fun calibrationOf(field: Field): Calibration = field.record {
        val temperatures = 0.001..MAX_VALUE
        val own = Calibration(
            temperature = required("temperature_single").within(temperatures),
            offsets = required("offsets").numbers,
            maxUncertainty = required("max_uncertainty").share,
            clearBelow = required("clear_below").share,
            clearPhotosBelow = optional("clear_photos_below")?.share ?: 1.0,
            boxMoves = optional("box_moves")?.flag ?: false,
            inherited = optional("inherited")?.let(::calibrationOf),
        )
        require(own.offsets.size == classes.size) { "offsets needs one number for each class" }
        // Formats 1 and 2 had a second temperature. If it was the higher, dropping it would clear more patients.
        val several = if (format < 3) required("temperature_several").within(temperatures) else 0.0
        if (several > own.temperature) own.copy(inherited = own.copy(temperature = several)) else own
    }
}

/** One kind of image that the model reads, and the size at which it reads it. */
public class View internal constructor(fields: Fields) {
    public val width: Int = fields.required("width").whole(SIDES)
    public val height: Int = fields.required("height").whole(SIDES)

    /** What a box should hold. */
    public val region: Region = fields.optional("region")?.choice<Region>() ?: Region.BOX
    internal val channels = fields.required("channels").whole(1..3)
    internal val resize = fields.optional("resize")?.choice<Resize>() ?: Resize.STRETCH
    internal val shortSide = fields.optional("short_side")?.whole(0..SIDES.last) ?: 0
    internal val margin = fields.optional("margin")?.share ?: 0.0
    internal val filter = fields.optional("interpolation")?.choice<Filter>() ?: Filter.BILINEAR
    internal val locator = fields.optional("locator")?.record(::Locator)
    private val others: List<View> = fields.optional("others")?.items.orEmpty().map { it.record(::View) }

    /** Each has a picture in the tensor, below that of the last. */
    internal val parts: List<View> get() = listOf(this) + others
    internal val tensorWidth: Int get() = parts.maxOf { it.width }
    internal val tensorHeight: Int get() = parts.sumOf { it.height }

    init {
        fields.ignore("frames") // the share of a clip to choose, and this library takes no clips
        require(channels != 2) { "channels must be 1 or 3" }
        require(resize !in setOf(Resize.CROP, Resize.STRETCH_CROP) || shortSide >= maxOf(width, height)) {
            "short_side is smaller than its view"
        }
        require(others.size <= MAX_OTHERS && tensorHeight in SIDES) { "a view's others are too many or too tall" }
        require(others.all { it.others.isEmpty() && it.channels <= channels }) { "a view's others do not fit it" }
    }
}

/** The organ, the whole scan area, or its elastography colour map. */
public enum class Region { BOX, SCAN, COLOUR }

internal enum class Resize { STRETCH, PAD, CROP, STRETCH_CROP }

/** One clinical value: a number from `low` to `high`, or else one of the words in `choices`. */
public class Clinical internal constructor(fields: Fields) {
    public val unit: String = fields.optional("unit")?.text.orEmpty()
    public val low: Double = fields.optional("low")?.number ?: 0.0
    public val high: Double = fields.optional("high")?.number ?: 0.0
    public val choices: Map<String, Double> = fields.optional("choices")?.byName { it.number }.orEmpty()
    internal val log = fields.optional("log")?.flag ?: false
    internal val mean = fields.optional("mean")?.number ?: 0.0
    internal val std = fields.optional("std")?.within(MIN_VALUE..MAX_VALUE) ?: 1.0

    init {
        require(choices.isNotEmpty() || low < high) { "a clinical value needs choices, or a range that rises" }
        require(!log || low >= 0) { "with log, a clinical value's range must not start below 0" }
    }
}

/** The model's own words for the clinician. `findings` and `advice` are by class, and `names` by view or value. */
public class Text internal constructor(fields: Fields) {
    public val title: String = fields.optional("title")?.text.orEmpty()
    public val use: String = fields.optional("use")?.text.orEmpty()
    public val findings: Map<String, String> = fields.optional("findings")?.byName { it.text }.orEmpty()
    public val advice: Map<String, String> = fields.optional("advice")?.byName { it.text }.orEmpty()
    public val names: Map<String, String> = fields.optional("names")?.byName { it.text }.orEmpty()
    public val uncertain: String =
        fields.optional("uncertain")?.text ?: "This is not a negative result. Get an expert's review."
    public val unusable: String =
        fields.optional("unusable")?.text ?: "No image could be judged. Take another, or get an expert's review."
    public val notFound: String = fields.optional("not_found")?.text
        ?: "An organ that cannot be found is not a negative result. Get an expert's review."
}

internal data class Calibration(
    val temperature: Double,
    val offsets: List<Double>,
    val maxUncertainty: Double,
    val clearBelow: Double,
    val clearPhotosBelow: Double,
    val boxMoves: Boolean,
    val inherited: Calibration?,
)

internal class Vote(fields: Fields) {
    val stills = fields.optional("stills")?.within(MIN_VALUE..1.0)
    val clips = fields.optional("clips")?.within(MIN_VALUE..1.0)
}

internal class Locator(fields: Fields) {
    val width = fields.required("width").whole(SIDES)
    val height = fields.required("height").whole(SIDES)
    val files = fields.required("files").byName { it.text }
    val threshold = fields.optional("threshold")?.share ?: 0.5
}

/** For each test image, every `step`th number of one output. */
internal class KnownOutput(val shape: List<Int>, val step: Int, val values: List<List<Double>>, val tolerance: Double)

internal class Graph(fields: Fields) {
    val file = fields.required("file").text
    val known: Map<String, KnownOutput>

    init {
        fields.ignore("precision")
        val logits = fields.required("known_logits").items.map { image -> image.items.map { it.numbers } }
        require(logits.isNotEmpty() && logits[0].isNotEmpty()) { "known_logits is empty" }
        val shape = listOf(1, logits[0].size, logits[0][0].size)
        val others = fields.optional("known_outputs")?.byName { output ->
            output.record {
                KnownOutput(
                    required("shape").items.map { it.whole(COUNTS) },
                    required("step").whole(COUNTS),
                    required("values").items.map { it.numbers },
                    required("tolerance").number,
                )
            }
        }
        val tolerance = fields.required("tolerance").number
        known = others.orEmpty() + (LOGITS to KnownOutput(shape, 1, logits.map { it.flatten() }, tolerance))
    }
}
