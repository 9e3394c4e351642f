package sonoedge

private const val MAX_COMBINATIONS = 16

/** In the order of a graph's scores. An older graph has only the first, or none. */
internal val WRONG_INPUTS = listOf(Reason.WRONG_INPUT, Reason.BOX_TOO_TIGHT, Reason.BOX_TOO_LOOSE, Reason.TURNED)

/** Which crop of each view goes into each run: every combination or, if those are too many, each crop in turn. */
internal fun combine(counts: List<Int>): List<List<Int>> = when {
    0 in counts -> emptyList()

    counts.fold(1.0) { product, count -> product * count } > MAX_COMBINATIONS ->
        List(counts.max()) { turn -> counts.map { turn % it } }

    else -> counts.fold(listOf(emptyList())) { runs, count -> runs.flatMap { run -> List(count) { run + it } } }
}

/** What the graph makes of one patient's crops, which are listed by view. */
internal class Scores(
    private val graph: Runner,
    private val manifest: Manifest,
    crops: List<List<Crop>>,
    private val clinical: ClinicalTensor,
) {
    private val views = manifest.views.values.toList()
    private val usable = crops.map { view -> view.filter { it.reason == null } }
    private val tried = combine(usable.map { it.size }).map { Pass(usable.zip(it) { view, index -> view[index] }) }

    /** A crop that the graph refuses once spoils all of its runs. */
    private val refusals = buildMap {
        for (pass in tried) pass.crops.zip(pass.reasons) { crop, reason -> reason?.let { getOrPut(crop) { it } } }
    }
    private val kept = tried.filter { pass -> pass.crops.none { it in refusals } }

    fun reasonAgainst(crop: Crop): Reason? = crop.reason ?: refusals[crop]

    /** One for each usable run that the crop took part in. */
    fun heatmapsOf(crop: Crop): List<GraphRuntime.Output> =
        kept.filter { crop in it.crops }.map { it.outputs.getValue(numbered(HEATMAP, it.crops.indexOf(crop))) }

    /** Null if no run is usable. */
    fun evidence(): Evidence? = Evidence(
        runs = kept.map { pass -> Run(logitsOf(pass.outputs), lazy { pass.moved() }) },
        refused = tried.filter { it.isWrongInput }.map { logitsOf(it.outputs) },
        imageOnly = clinical.missing.isNotEmpty(),
        fromClip = kept.any { pass -> pass.crops.any { it.clipFrame != null } },
    ).takeIf { kept.isNotEmpty() }

    private fun logitsOf(outputs: Outputs): Logits =
        outputs.getValue(LOGITS).values.map { it.toDouble() }.chunked(manifest.classes.size)

    private inner class Pass(val crops: List<Crop>) {
        val outputs = graph.run(crops.map { it.tensor }, clinical.values)
        val reasons = views.indices.map { outputs.reasonAgainst(it) }

        /** Whether it was refused although its logits are sound. */
        val isWrongInput = reasons.filterNotNull().let { it.isNotEmpty() && Reason.INVALID_OUTPUT !in it }

        fun moved(): List<Logits?> = MOVES.map { (first, last) ->
            val boxed = views.indices.filter { views[it].region == Region.BOX }
            val tensors = crops.mapIndexed { at, crop ->
                if (at in boxed) views[at].move(crop.tensor, first, last) else crop.tensor
            }
            val moved = graph.run(tensors, clinical.values)
            logitsOf(moved).takeIf { boxed.all { moved.reasonAgainst(it) == null } }
        }
    }
}

private fun Outputs.reasonAgainst(view: Int): Reason? {
    val scores = this[numbered(WRONG_INPUT, view)]?.values ?: floatArrayOf(-1f)
    if (!(scores + getValue(LOGITS).values).all { it.isFinite() }) return Reason.INVALID_OUTPUT
    val highest = scores.indices.maxBy { scores[it] }
    return WRONG_INPUTS[highest].takeIf { scores[highest] > 0 }
}
