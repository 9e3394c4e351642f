package sonoedge

import java.text.Normalizer
import kotlin.math.ln1p

private val THOUSANDS_OR_DECIMALS = Regex("[1-9][0-9]{0,2},[0-9]{3}")
private val DECIMAL = Regex("[+-]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][+-]?[0-9]+)?") // Java would also take "5d"

/** With any value `missing`, the answer is from the images alone. */
internal class ClinicalTensor(val values: FloatArray, val missing: List<String>)

/** Takes numbers, or text as people type it. If the values are optional, the tensor ends in a flag of 1. */
internal fun Manifest.encode(given: Map<String, Any?>): ClinicalTensor {
    val typed = given.mapKeys { (key, _) ->
        clinical.keys.find { it.equals(key.trim(), ignoreCase = true) }
            ?: throw InputException("There is no clinical value named \"${key.take(40)}\". ${needs()}")
    }
    if (typed.size < given.size) throw InputException("A clinical value was given twice. Give it once.")
    val numbers = clinical.mapValues { (name, wanted) -> wanted.read(name, typed[name]) }
    val missing = numbers.filterValues { it == null }.keys.toList()
    if (missing.isNotEmpty()) {
        if (!clinicalOptional) throw InputException("No value was given for ${missing.joinToString()}. ${needs()}")
        return ClinicalTensor(FloatArray(clinicalWidth), missing)
    }
    val scaled = numbers.values.filterNotNull()
    return ClinicalTensor(FloatArray(clinicalWidth) { scaled.getOrElse(it) { 1.0 }.toFloat() }, missing)
}

/** Standardised, or null if it is blank or NaN. */
private fun Clinical.read(name: String, value: Any?): Double? {
    val text = plain(value?.toString().orEmpty()).trim()
    if (text.lowercase() in setOf("", "nan")) return null
    fun refuse(hint: String): Nothing = throw InputException("$name is \"${text.take(40)}\". Give ${allowed()}$hint")
    val number = when {
        choices.isNotEmpty() -> choices.entries.find { plain(it.key).equals(text, true) }?.value ?: refuse(".")

        THOUSANDS_OR_DECIMALS.matches(text) -> refuse(", with a point for decimals and no comma for thousands.")

        !DECIMAL.matches(text) -> refuse(".")

        else -> {
            val measured = text.replace(',', '.').toDouble()
            if (measured !in low..high) refuse(". Check its unit.")
            if (log) ln1p(measured) else measured
        }
    }
    return (number - mean) / std
}

private fun plain(text: String): String = Normalizer.normalize(text, Normalizer.Form.NFKC) // as for full-width digits

private fun Clinical.allowed(): String =
    choices.keys.joinToString(" or ").ifEmpty { "a number from $low to $high $unit".trim() }

private fun Manifest.needs(): String {
    val each = clinical.entries.joinToString("; ") { (name, wanted) -> "$name (${wanted.allowed()})" }
    return "This model takes ${each.ifEmpty { "no clinical values" }}."
}
