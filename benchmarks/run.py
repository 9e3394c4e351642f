"""sonoedge beside its peers, in one process and taking turns. docs/benchmarks.md explains the figures."""

import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import click
import cv2
import numpy as np
import opencv_scanner
import processes
from peers import Peer, Peers
from PIL import Image

import sonoedge
from sonoedge.arrays import Floats, Pixels
from sonoedge.backends import BACKENDS
from sonoedge.bundle import Bundle
from sonoedge.cli.timing import milliseconds
from sonoedge.decision import softmax
from sonoedge.manifest.tensors import LOGITS
from sonoedge.preprocess import Roi, to_tensor
from sonoedge_export.console import results, say, track
from sonoedge_export.console.tables import TextTable
from sonoedge_export.data.cases import cases_of, in_split
from sonoedge_export.data.dataset import Dataset, load_dataset
from sonoedge_export.data.loader import CaseLoader
from sonoedge_export.evaluation.metrics import auc
from sonoedge_export.networks.ensemble import load_ensemble
from sonoedge_export.recipe import Recipe
from sonoedge_export.simulate.library import Library
from sonoedge_export.simulate.phantom import make_phantom
from sonoedge_export.simulate.photo import Conditions, photograph
from sonoedge_export.simulate.vendor import make_screen
from sonoedge_export.workflows.export import RANGE_IMAGES, export_bundle, sample
from sonoedge_export.workflows.train import train_ensemble

THREADS = (1, 2)
RUNTIMES: tuple[sonoedge.Backend, ...] = ("onnx", "tflite")
CROP_ROUNDS, PHOTO_ROUNDS = 25, 15
PHOTO_SEED = 1  # one in which OpenCV finds the screen too, so that both do the whole job
BURST = 5  # calls in a row, as in a clip or a batch: taking turns after each would time the cache's misses

Job = Callable[[], object]


@click.command()
@click.argument("recipe_file", type=Path)
@click.option(
    "--photos/--no-photos", default=True, help="Also time the embedded model on photos and from a cold start."
)
def main(recipe_file: Path, photos: bool) -> None:
    """Train if RECIPE_FILE has no checkpoints, export, build the peers and compare. Files are kept in runs/."""
    recipe = Recipe.read(recipe_file)
    view, *others = recipe.views.values()
    if others or recipe.clinical or view.standardise or recipe.network.enlarge:
        raise click.ClickException("The peers take one view, with no clinical values, standardise or enlarge.")
    folder = Path("runs/benchmarks", recipe.name)
    if not recipe.network.checkpoints:
        recipe = Recipe.read(train_ensemble(recipe, folder).recipe)
    bundles = {name: _exported(recipe, folder / f"{name}.sono", name == "compact") for name in ("INT8", "compact")}
    cases = cases_of(recipe)
    samples = _normalised(sample(in_split(cases, "train"), recipe).images[0][:RANGE_IMAGES], recipe)
    members = load_ensemble(recipe).members
    if any(member.ending != "logits" for member in members):
        raise click.ClickException("The peers take networks that end in logits.")
    peers = Peers([member.network for member in members], samples, folder)

    tables = [_on_crops(recipe, bundles, peers, load_dataset(in_split(cases, "test"), CaseLoader.of_recipe(recipe)))]
    if photos:
        inputs = _inputs(folder)
        tables += [_on_photo(recipe, peers, *inputs["12 MP photo"]), processes.cold_starts(inputs, folder)]
    for table in tables:
        results.print(f"\n{table.title}\n\n{table.markdown()}", soft_wrap=True)


def _exported(recipe: Recipe, path: Path, compact: bool) -> Bundle:
    if not path.exists():
        start, processor_start = time.monotonic(), time.process_time()
        export_bundle(recipe, BACKENDS, "int8", compact, path.parent).bundle.write(path)
        say(f"{path}: {time.monotonic() - start:.0f} s to export, {time.process_time() - processor_start:.0f} s of CPU")
    return Bundle.read(path)


def _normalised(tensors: Pixels, recipe: Recipe) -> Floats:
    (view,) = recipe.views.values()
    mean, std = (np.array(values, np.float32) for values in (view.mean, view.std))
    return np.ascontiguousarray(((tensors.astype(np.float32) / 255 - mean) / std).transpose(0, 3, 1, 2))


def _by_hand(peer: Peer, recipe: Recipe, region: Pixels) -> Floats:
    """All that a peer does with a crop: resize, normalise, run and average."""
    (view,) = recipe.views.values()
    tensor = to_tensor(Image.fromarray(region), view.on_device)
    pooled: Floats = softmax(peer(_normalised(tensor[None], recipe))).mean(1)
    return pooled


def _on_crops(recipe: Recipe, bundles: Mapping[str, Bundle], peers: Peers, test: Dataset) -> TextTable:
    image, (x, y, width, height) = CaseLoader.of_recipe(recipe).in_context(test.cases[0])
    crop = np.asarray(image)[y : y + height, x : x + width]
    times = []
    for threads in THREADS:
        started = peers.start(threads)
        models = {
            f"sonoedge {name}, {runtime}": sonoedge.Model(bundle, runtime, threads)
            for name, bundle in bundles.items()
            for runtime in RUNTIMES
        }
        if any(model.predict(crop, "full").probabilities is None for model in models.values()):
            raise click.ClickException("The first test case is unusable, so timing it would flatter sonoedge.")
        jobs: dict[str, Job] = {name: partial(_by_hand, peer, recipe, crop) for name, peer in started.items()}
        jobs |= {name: partial(model.predict, crop, "full") for name, model in models.items()}
        bursts = milliseconds({name: partial(_repeat, job) for name, job in jobs.items()}, CROP_ROUNDS)
        times.append({name: taken / BURST for name, taken in bursts.items()})

    inputs = _normalised(test.images[0], recipe)[:, None]
    logits = {name: [peer(each) for each in track(inputs, name)] for name, peer in started.items()}
    logits |= {name: [model.run(each[None])[LOGITS] for each in test.images[0]] for name, model in models.items()}
    pooled = {name: softmax(np.concatenate(rows)).mean(1) for name, rows in logits.items()}
    drift = {name: np.abs(given - pooled["PyTorch FP32"]).max(1).mean() for name, given in pooled.items()}
    sizes = {name: path.stat().st_size for name, path in peers.files.items()} | {
        f"sonoedge {name}, {runtime}": len(bundle.graphs[runtime])
        for name, bundle in bundles.items()
        for runtime in RUNTIMES
    }

    def against_best(values: Mapping[str, float], name: str) -> float:
        return values[name] / min(values[peer] for peer in started if "INT8" in peer)

    rows = [
        [
            name,
            *(f"{each[name]:.2f} ({1 / against_best(each, name):.2f}x)" for each in times),
            f"{sizes[name] / 1e6:.1f} ({1 / against_best(sizes, name):.1f}x)",
            f"{drift[name]:.4f} ({against_best(drift, name):.2f}x)",
            f"{auc(pooled[name], test.labels, recipe.positive_index):.3f}",
        ]
        for name in pooled
    ]
    header = ["", "ms, 1 thread (faster)", "ms, 2 threads (faster)", "MB (smaller)", "Drift (as much)", "AUC"]
    return TextTable(f"{recipe.name}: {len(test.cases)} test images. Ratios are to the best INT8 peer.", header, rows)


def _repeat(job: Job) -> None:
    for _ in range(BURST):
        job()


def _on_photo(recipe: Recipe, peers: Peers, photo: Path, box: Roi) -> TextTable:
    def scan_and_run(peer: Peer) -> Floats:
        return _by_hand(peer, recipe, opencv_scanner.region_of(photo, box))

    times = []
    for threads in THREADS:
        cv2.setNumThreads(threads)
        started = {f"OpenCV, {name}": peer for name, peer in peers.start(threads).items() if "INT8" in name}
        models = {f"sonoedge, {runtime}": sonoedge.load(None, runtime, threads) for runtime in RUNTIMES}
        if any(model.predict(photo, box).probabilities is None for model in models.values()):
            raise click.ClickException("The photo is unusable, so timing it would flatter sonoedge.")
        jobs: dict[str, Job] = {name: partial(scan_and_run, peer) for name, peer in started.items()}
        jobs |= {name: partial(model.predict, photo, box) for name, model in models.items()}
        times.append(milliseconds(jobs, PHOTO_ROUNDS))
    rows = [
        [name, *(f"{each[name]:.1f} ({min(map(each.__getitem__, started)) / each[name]:.2f}x)" for each in times)]
        for name in jobs
    ]
    title = f"A simulated 12 MP JPEG of {photo.stat().st_size / 1e6:.1f} MB, to a decision"
    return TextTable(title, ["", "ms, 1 thread (faster)", "ms, 2 threads (faster)"], rows)


def _inputs(folder: Path) -> dict[str, tuple[Path, Roi]]:
    random, (phantom, box) = np.random.default_rng(PHOTO_SEED), make_phantom(seed=2, shrunken=False, height=480)
    screen = make_screen(random, (1600, 1200), Library(), (np.asarray(phantom), box))
    photo = photograph(random, screen, (4000, 3000), Conditions())
    crop, large, huge = (folder / name for name in ("crop.png", "12.jpg", "50.jpg"))
    phantom.crop((box[0], box[1], box[0] + box[2], box[1] + box[3])).save(crop)
    Image.fromarray(photo.pixels).save(large, quality=92)
    Image.fromarray(photo.pixels).resize((8160, 6120)).save(huge, quality=92)
    scaled = [side * 8160 / 4000 for side in photo.box]
    return {"crop": (crop, "full"), "12 MP photo": (large, photo.box), "50 MP photo": (huge, scaled)}


if __name__ == "__main__":
    main()
