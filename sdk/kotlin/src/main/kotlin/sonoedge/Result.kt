package sonoedge

import org.json.JSONObject

public enum class Outcome { CONFIDENT, UNCERTAIN, UNUSABLE }

/** Why there is no confident answer. Codes are stable; the wording may change. */
public enum class Reason(public val advice: String) {
    HIGH_UNCERTAINTY("The model cannot tell the findings apart here."),
    CANNOT_RULE_OUT("The model lacks the evidence to rule the disease out."),
    IMAGES_DISAGREE("The images, counted one by one, point to another finding than their average does."),
    POSITIVE_IMAGE("One of the images, taken alone, clearly suggests the disease."),
    DEPENDS_ON_BOX("A slightly different box would not rule the disease out. Take another view, and do not redraw."),
    BOX_TOO_TIGHT("The box seems to cut the organ. Draw it around the whole organ, with a little room on each side."),
    BOX_TOO_LOOSE("The box seems much too large. Draw it around the organ alone, with a little room on each side."),
    WHOLE_SCREEN("This seems to be a whole screen, and not a crop. Draw a box around the organ alone."),
    TURNED("The picture seems to be on its side or upside down. Turn it so that the skin is at the top."),
    WRONG_INPUT("The box does not seem to hold the organ that this model reads. Check the scan and the box."),
    TOO_SMALL("The marked region is too small. Zoom in on the organ, or hold the phone closer."),
    BLANK("The marked region is blank. Put the box around the organ."),
    INVALID_OUTPUT("The model gave no valid number for this image. Try another image."),
    ;

    public val code: String get() = name.lowercase()
}

/** The software and the files that gave a result. */
public data class Provenance(
    val sdk: String,
    val model: String,
    /** The model's. */
    val version: String,
    /** Of the bundle's file. */
    val sha256: String,
    val backend: Backend,
    /** The SHA-256 of its graph. */
    val scanLocator: String,
)

/** One image's part in a result. An image with reasons was left out. */
public class ImageResult internal constructor(
    public val name: String,
    public val view: String,
    /** What was cropped, with the view's margin. */
    public val box: Box,
    public val clipFrame: Int?,
    public val crop: Frame,
    public val reasons: List<Reason>,
    public val heatmap: Heatmap?,
)

/** The decision for one patient. Act on `label`, never on the larger probability: uncertain is not negative. */
public class Result internal constructor(
    manifest: Manifest,
    decision: Decision?,
    public val images: List<ImageResult>,
    /** Clinical values. With any of these, the answer is from the images alone. */
    public val missing: List<String>,
    public val provenance: Provenance,
) {
    public val reasons: List<Reason> = decision?.reasons ?: images.flatMap { it.reasons }.distinct()

    /** Only when the outcome is confident. */
    public val label: String? = decision?.takeIf { reasons.isEmpty() }?.let { manifest.classes[it.top] }
    public val outcome: Outcome = when {
        decision == null -> Outcome.UNUSABLE
        label == null -> Outcome.UNCERTAIN
        else -> Outcome.CONFIDENT
    }

    /** What to do next, in the bundle's words. */
    public val advice: String = when (outcome) {
        Outcome.UNUSABLE -> manifest.text.unusable
        Outcome.UNCERTAIN -> manifest.text.uncertain
        Outcome.CONFIDENT -> manifest.text.advice[label].orEmpty()
    }
    public val probabilities: Map<String, Double>? = decision?.let { manifest.classes.zip(it.probabilities).toMap() }
    public val uncalibrated: Map<String, Double>? = decision?.let { manifest.classes.zip(it.uncalibrated).toMap() }
    public val uncertainty: Double? = decision?.uncertainty

    /** Each member's probabilities, before calibration. */
    public val members: List<List<Double>>? = decision?.members

    /** Where the bundle has a voting rule. It is no answer: act on `label`. */
    public val vote: String? = decision?.vote?.let { manifest.classes[it] }

    /** Everything but the pixels, with the fields of the Python SDK's `to_dict`. */
    public fun toJson(): JSONObject = JSONObject(
        mapOf(
            "outcome" to outcome.name.lowercase(),
            "label" to label,
            "probabilities" to probabilities,
            "uncalibrated" to uncalibrated,
            "uncertainty" to uncertainty,
            "members" to members,
            "vote" to vote,
            "image_only" to missing.isNotEmpty(),
            "missing" to missing,
            "reasons" to reasons.map { it.fields() },
            "advice" to advice,
            "images" to images.map { it.fields() },
            "provenance" to provenance.fields(),
        ),
    )

    override fun toString(): String = "Result(outcome=$outcome, label=$label, reasons=$reasons)"
}

private fun Reason.fields() = mapOf("code" to code, "advice" to advice)

private fun Provenance.fields() = mapOf(
    "sdk" to sdk,
    "model" to model,
    "version" to version,
    "sha256" to sha256,
    "backend" to backend.code,
    "scan_locator" to scanLocator,
)

private fun ImageResult.fields() = mapOf(
    "name" to name,
    "view" to view,
    "source" to "export",
    "box" to listOf(box.x, box.y, box.width, box.height),
    "frame" to clipFrame,
    "reasons" to reasons.map { it.fields() },
)
