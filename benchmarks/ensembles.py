"""A recipe's ensemble on crops: sonoedge's bundles, beside the same checkpoints through other toolchains."""

import time
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import click
import numpy as np
import runtimes
from peers import Peers
from timing import Job, Timer, check_confident, leaning

import sonoedge
from sonoedge import backends
from sonoedge.arrays import Pixels
from sonoedge.bundle import Bundle
from sonoedge.decision import softmax
from sonoedge.manifest.tensors import LOGITS
from sonoedge_export.console import say, track
from sonoedge_export.console.tables import TextTable
from sonoedge_export.data.cases import cases_of, in_split
from sonoedge_export.data.dataset import Dataset, load_dataset
from sonoedge_export.data.loader import CaseLoader
from sonoedge_export.evaluation.metrics import auc
from sonoedge_export.networks.ensemble import load_ensemble
from sonoedge_export.recipe import Recipe
from sonoedge_export.workflows.export import RANGE_IMAGES, export_bundle, sample
from sonoedge_export.workflows.train import train_ensemble

NEGATIVE = ", a negative"


def compare(
    recipe: Recipe, folder: Path, files: Sequence[Path], wanted: Sequence[str], threads: Sequence[int], timer: Timer
) -> TextTable:
    view, *others = recipe.views.values()
    if others or recipe.clinical or view.standardise or recipe.network.enlarge:
        raise click.ClickException("The peers take one view, with no clinical values, standardise or enlarge.")
    if not recipe.network.checkpoints:
        recipe = Recipe.read(train_ensemble(recipe, folder).recipe)
    files = files or [_exported(recipe, folder / f"{name}.sono", name == "compact") for name in ("INT8", "compact")]
    bundles = {
        f"sonoedge {path.stem}, {backend}": (bundle, backend)
        for path, bundle in zip(files, map(Bundle.read, files), strict=True)
        for backend in runtimes.BACKENDS
        if backends.format_of(backend) in bundle.graphs
    }
    cases, normalised = cases_of(recipe), partial(runtimes.normalised, mean=view.mean, std=view.std)
    members = load_ensemble(recipe).members
    if any(member.ending != "logits" for member in members):
        raise click.ClickException("The peers take networks that end in logits.")
    samples = normalised(sample(in_split(cases, "train"), recipe).images[0][:RANGE_IMAGES])
    peers = Peers([member.network for member in members], samples, folder, wanted)
    test = load_dataset(in_split(cases, "test"), CaseLoader.of_recipe(recipe))

    times = []
    for count in threads:
        started = peers.start(count)
        models = {name: sonoedge.Model(bundle, backend, count) for name, (bundle, backend) in bundles.items()}
        times.append(timer.milliseconds(_jobs(started, models, _accepted_crop(recipe, test, models))))

    inputs = normalised(test.images[0])
    logits = {name: [peer.run(each[None]) for each in track(inputs, name)] for name, peer in started.items()}
    logits |= {name: [model.run(each[None])[LOGITS] for each in test.images[0]] for name, model in models.items()}
    pooled = {name: softmax(np.concatenate(rows)).mean(1) for name, rows in logits.items()}
    reference = softmax(peers.reference(inputs)).mean(1)
    drift = {name: np.abs(given - reference).max(1).mean() for name, given in pooled.items()}
    sizes = peers.sizes | {name: len(bundle.graphs[backends.format_of(on)]) for name, (bundle, on) in bundles.items()}

    def against_best(values: Mapping[str, float], name: str) -> float:
        return values[name] / min((values[peer] for peer in started if "INT8" in peer), default=np.nan)

    def speed(taken: Mapping[str, float], name: str) -> str:
        return f"{taken[name]:.2f} ({1 / against_best(taken, name):.2f}x)" if name in taken else ""

    rows = [
        [
            name,
            *(speed(taken, name + kind) for taken in times for kind in ("", NEGATIVE)),
            f"{sizes[name] / 1e6:.1f} ({1 / against_best(sizes, name):.1f}x)",
            f"{drift[name]:.4f} ({against_best(drift, name):.2f}x)",
            f"{auc(pooled[name], test.labels, recipe.positive_index):.3f}",
        ]
        for name in pooled
    ]
    timed = [f"ms{kind}, threads: {count} (faster)" for count in threads for kind in ("", NEGATIVE)]
    title = f"{recipe.name}: {len(test.cases)} test images. Ratios are to the best INT8 peer."
    return TextTable(title, ["", *timed, "MB (smaller)", "Drift (as much)", "AUC"], rows)


def _exported(recipe: Recipe, path: Path, compact: bool) -> Path:
    if not path.exists():
        start, processor_start = time.monotonic(), time.process_time()
        export_bundle(recipe, backends.BACKENDS, "int8", compact, path.parent).bundle.write(path)
        say(f"{path}: {time.monotonic() - start:.0f} s to export, {time.process_time() - processor_start:.0f} s of CPU")
    return path


def _accepted_crop(recipe: Recipe, test: Dataset, models: Mapping[str, sonoedge.Model]) -> Pixels:
    """The first that passes every model's checks under every move of its box, so that no run is left out."""
    loader, negatives = CaseLoader.of_recipe(recipe), [leaning(model, True) for model in models.values()]
    for case in test.cases:
        image, (x, y, width, height) = loader.in_context(case)
        crop = np.ascontiguousarray(np.asarray(image)[y : y + height, x : x + width])
        if all(model.predict(crop, "full").outcome == "confident" for model in negatives):
            return crop
    raise click.ClickException("No test case passes the checks, so timing one would flatter sonoedge.")


def _jobs(peers: Mapping[str, runtimes.Peer], models: Mapping[str, sonoedge.Model], crop: Pixels) -> dict[str, Job]:
    jobs: dict[str, Job] = {name: partial(peer.judge, crop) for name, peer in peers.items()}
    for name, model in models.items():
        for kind in ("", NEGATIVE):
            predict = jobs[name + kind] = partial(leaning(model, kind == NEGATIVE).predict, crop, "full")
            check_confident(predict(), "The crop")
    return jobs
