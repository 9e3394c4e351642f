package sonoedge

import org.json.JSONArray
import org.json.JSONObject

/** A value in parsed JSON. Reading it as the wrong type throws an `IllegalArgumentException` that names it. */
internal class Field(private val name: String, private val value: Any?) {
    val text: String get() = value as? String ?: refuse()
    val flag: Boolean get() = value as? Boolean ?: refuse()
    val number: Double get() = (value as? Number)?.toDouble()?.takeIf { it.isFinite() } ?: refuse()
    val share: Double get() = within(0.0..1.0)
    val numbers: List<Double> get() = items.map { it.number }

    val items: List<Field>
        get() = (value as? JSONArray ?: refuse()).run { List(length()) { Field(name, opt(it)) } }

    val entries: Map<String, Field>
        get() = (value as? JSONObject ?: refuse()).run {
            keys().asSequence().associateWith { Field(it, opt(it)) }
        }

    val isNull: Boolean get() = value == JSONObject.NULL

    fun whole(range: IntRange): Int = (value as? Int)?.takeIf { it in range } ?: refuse()

    fun within(range: ClosedFloatingPointRange<Double>): Double = number.takeIf { it in range } ?: refuse()

    inline fun <reified T : Enum<T>> choice(): T = enumValues<T>().find { it.name.lowercase() == text } ?: refuse()

    fun <T> byName(read: (Field) -> T): Map<String, T> = entries.mapValues { read(it.value) }

    /** Reads an object. A field that `read` leaves unread is refused, as it could change a result. */
    fun <T> record(read: Fields.() -> T): T {
        val fields = Fields(entries)
        val record = fields.read()
        fields.unread.firstOrNull()?.let {
            throw BundleException(
                "The bundle sets \"$it\" in $name, which this library does not implement. Upgrade it.",
            )
        }
        return record
    }

    fun refuse(): Nothing = throw IllegalArgumentException("$name cannot be ${value.toString().take(40)}")
}

internal class Fields(private val entries: Map<String, Field>) {
    val unread = entries.keys.toMutableSet()

    fun optional(name: String): Field? {
        unread -= name
        return entries[name]?.takeUnless { it.isNull }
    }

    fun required(name: String): Field = requireNotNull(optional(name)) { "$name is missing" }

    fun ignore(vararg names: String) {
        unread -= names.toSet()
    }
}

internal fun parseJson(name: String, bytes: ByteArray): Field {
    // The order of a manifest's keys is the order of the tensors. Android's org.json keeps it, but json.org's does not.
    if (JSONObject("""{"z": 0, "a": 0, "m": 0}""").keys().asSequence().joinToString("") != "zam") {
        throw BundleException("This org.json loses the order of keys. Put Android's own on the class path.")
    }
    return Field(name, JSONObject(bytes.decodeToString()))
}
