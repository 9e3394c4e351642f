package sonoedge

import kotlin.math.abs

/** Refuses a runtime that gets any known answer wrong, or a graph with an output that this library would ignore. */
internal fun selfTest(bundle: Bundle, runner: Runner) {
    val views = 0..<bundle.manifest.views.size
    val heatmaps = views.map { numbered(HEATMAP, it) }
    val checks = views.map { numbered(WRONG_INPUT, it) }
    bundle.knownImages.forEachIndexed { case, tensors ->
        val outputs = runner.run(tensors, bundle.knownClinical[case])
        for ((name, known) in bundle.known) checkAnswer(name, outputs[name], known, case)
        heatmaps.find { outputs[it]?.shape?.size != 4 }?.let { wrongAnswer("it gives no $it") }
        for ((name, output) in outputs - LOGITS - heatmaps.toSet()) {
            if (name !in checks || output.values.size !in 1..WRONG_INPUTS.size) {
                throw BundleException("This library does not implement the graph's $name ${output.shape}. Upgrade it.")
            }
        }
    }
}

private fun checkAnswer(name: String, output: GraphRuntime.Output?, known: KnownOutput, case: Int) {
    if (output == null) wrongAnswer("it gives no $name")
    if (output.shape != known.shape) wrongAnswer("$name has the shape ${output.shape}, not ${known.shape}")
    val sample = output.values.slice(output.values.indices step known.step)
    if (sample.size != known.values[case].size) wrongAnswer("$name has ${output.values.size} numbers")
    val worst = sample.zip(known.values[case]) { given, wanted -> abs(given - wanted) }.max()
    if (!(worst <= known.tolerance)) wrongAnswer("$name off by ${worst.toFloat()}, limit ${known.tolerance.toFloat()}")
}

internal fun wrongAnswer(problem: String): Nothing =
    throw BackendException("The runtime gets the known answers wrong on this device ($problem). Use another.")
