package sonoedge

import kotlin.math.abs
import kotlin.math.exp
import kotlin.math.ln
import kotlin.math.round

private const val SMALLEST_PROBABILITY = 1e-12 // keeps logarithms finite

/** By member, then class. */
internal typealias Logits = List<List<Double>>

/** One pass of the graph. `moved` has its logits under each small move of the box, or null where that is refused. */
internal class Run(val logits: Logits, val moved: Lazy<List<Logits?>>)

/** What the graph made of one patient. `refused` are the runs that the wrong-input check left out. */
internal data class Evidence(
    val runs: List<Run>,
    val refused: List<Logits>,
    val imageOnly: Boolean,
    val fromClip: Boolean,
    val fromPhoto: Boolean = false,
)

internal class Decision(
    val members: List<List<Double>>,
    val uncalibrated: List<Double>,
    val probabilities: List<Double>,
    val uncertainty: Double,
    val vote: Int?,
    val reasons: List<Reason>,
) {
    val top = probabilities.likeliest()
}

/** Averages, calibrates and applies the guards, with the bundle's numbers for this kind of exam. */
internal fun Manifest.decide(evidence: Evidence): Decision {
    val numbers = imageOnly?.takeIf { evidence.imageOnly } ?: calibration
    val share = vote.clips?.takeIf { evidence.fromClip } ?: vote.stills
    return Judge(numbers, weights, positive?.let { classes.indexOf(it) }, share).decide(evidence)
}

private data class Judge(val numbers: Calibration, val weights: List<Double>, val positive: Int?, val share: Double?) {
    fun decide(evidence: Evidence): Decision {
        val logits = evidence.runs.map { it.logits }
        val probabilities = pool(logits)
        val top = probabilities.likeliest()
        val alone = logits.map { pool(listOf(it)) }
        val vote = if (alone.size > 1) vote(alone.map { it.likeliest() }, top) else top
        val missable = positive?.takeIf { it != top } // the class that an answer would rule out
        val reasons = buildList {
            if (!isSure(probabilities)) add(Reason.HIGH_UNCERTAINTY)
            if (missable != null && !rulesOut(missable, evidence)) add(Reason.CANNOT_RULE_OUT)
            if (vote != top) add(Reason.IMAGES_DISAGREE)
            if (missable != null && alone.any { it.likeliest() == missable && isSure(it) }) add(Reason.POSITIVE_IMAGE)
            if (missable != null && isEmpty()) lastDoubt(missable, evidence)?.let { add(it) }
        }
        val members = membersOf(logits)
        val counted = vote.takeIf { share != null }
        return Decision(members, mean(members, weights), probabilities, entropy(probabilities), counted, reasons)
    }

    /** The check may refuse the very picture in which the organ looks ill, so leaving that out must never help. */
    private fun rulesOut(disease: Int, evidence: Evidence): Boolean {
        val logits = evidence.runs.map { it.logits }
        return listOf(logits, logits + evidence.refused).all { pool(it)[disease] < limit(evidence) } &&
            numbers.inherited.let { it == null || clears(copy(numbers = it).decide(evidence)) }
    }

    /** Neither redrawing the box nor showing one picture many times may earn a negative. */
    private fun lastDoubt(disease: Int, evidence: Evidence): Reason? {
        if (evidence.runs.size == 1) {
            val moves = if (numbers.boxMoves) evidence.runs[0].moved.value else emptyList()
            val survives = moves.all { it != null && pool(listOf(it))[disease] < limit(evidence) }
            return Reason.DEPENDS_ON_BOX.takeUnless { survives }
        }
        var doubt = Reason.CANNOT_RULE_OUT
        for (run in evidence.runs.sortedBy { pool(listOf(it.logits))[disease] }) { // the moves cost four passes
            val alone = decide(evidence.copy(runs = listOf(run), refused = emptyList()))
            if (clears(alone)) return null
            if (Reason.DEPENDS_ON_BOX in alone.reasons) doubt = Reason.DEPENDS_ON_BOX
        }
        return doubt
    }

    /** The class with the most runs, where a tie goes to `top`. Given a `share`, that many make it positive. */
    private fun vote(calls: List<Int>, top: Int): Int {
        val votes = MutableList(numbers.offsets.size) { each -> calls.count { it == each } }
        if (share != null && positive != null) {
            if (votes[positive] >= round(share * calls.size * 1e6) / 1e6) return positive
            votes[positive] = -1
        }
        return if (votes[top] == votes.max()) top else votes.indexOf(votes.max())
    }

    private fun clears(decision: Decision) = decision.reasons.isEmpty() && decision.top != positive

    private fun isSure(probabilities: List<Double>) = entropy(probabilities) <= numbers.maxUncertainty

    private fun limit(evidence: Evidence) =
        minOf(numbers.clearBelow, if (evidence.fromPhoto) numbers.clearPhotosBelow else 1.0)

    private fun membersOf(runs: List<Logits>) = weights.indices.map { member -> mean(runs.map { softmax(it[member]) }) }

    /** More runs add no certainty, as they may repeat. */
    private fun pool(runs: List<Logits>): List<Double> {
        val pooled = mean(membersOf(runs), weights)
        return softmax(pooled.zip(numbers.offsets) { each, offset -> log(each) / numbers.temperature + offset })
    }
}

private fun List<Double>.likeliest(): Int = indices.maxBy { this[it] }

private fun log(probability: Double) = ln(maxOf(probability, SMALLEST_PROBABILITY))

private fun softmax(logits: List<Double>): List<Double> {
    val highest = logits.max()
    val odds = logits.map { exp(it - highest) }
    val total = odds.sum()
    return odds.map { it / total }
}

private fun mean(rows: List<List<Double>>, weights: List<Double> = rows.map { 1.0 }): List<Double> =
    rows[0].indices.map { column -> rows.indices.sumOf { rows[it][column] * weights[it] } / weights.sum() }

/** From 0, where one class is certain, to 1, where all are equally likely. */
private fun entropy(probabilities: List<Double>): Double =
    minOf(abs(probabilities.sumOf { it * log(it) }) / ln(probabilities.size.toDouble()), 1.0)
