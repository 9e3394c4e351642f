"""Finished work, kept in a folder for a rerun. Each piece is named by all that went into it, so none is ever stale."""

import hashlib
import shutil
from collections.abc import Iterable, Iterator
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch.fx import GraphModule

from sonoedge.arrays import Feeds, Pixels
from sonoedge.files import write_text, write_whole
from sonoedge_export import formats
from sonoedge_export.compress.layers import example_inputs, stored
from sonoedge_export.console import say
from sonoedge_export.console.quiet import quiet
from sonoedge_export.gate.check import Gate
from sonoedge_export.gate.convert import Variant
from sonoedge_export.packaging.card import CONVERTERS, LIBRARIES
from sonoedge_export.wrong_input import WrongInputCheck, fit_check
from sonoedge_export.wrong_input.descriptor import FEATURES
from sonoedge_export.wrong_input.framing import Framing
from sonoedge_export.wrong_input.planes import LinearScores
from sonoedge_export.wrong_input.pretrained import Pretrained

GRAPH, REPAIR = "quantized.pt2", "repair.txt"


def kept_check(work: Path | None, learning: Pixels, calibration: Pixels, seed: int, boxed: bool) -> WrongInputCheck:
    path = work and work / f"wrong-input-{_fingerprint([learning, calibration, seed, boxed])}.safetensors"
    if path and path.exists():
        say("Reusing the wrong-input check")
        weights = safetensors.torch.load_file(path)
        # Any planes of the right shape, which the kept ones then replace.
        count = len(weights["kinds.bias"]) + 1
        planes = LinearScores(torch.ones(count, FEATURES), torch.ones(count))
        descriptor, scores = Pretrained.read().descriptor, planes.bias[None]
        check = WrongInputCheck(calibration.shape[1:3], descriptor, planes, [Framing.TURNED], scores)
        check.load_state_dict(weights)
        return check
    say("Fitting the wrong-input check")
    check = fit_check(learning, calibration, seed, boxed)
    if path:
        with write_whole(path) as file:
            file.write(safetensors.torch.save({name: each.contiguous() for name, each in check.state_dict().items()}))
    return check


def kept_variants(
    work: Path | None, gate: Gate, precision: str, samples: Feeds | None, graph: GraphModule, fresh: Iterator[Variant]
) -> Iterator[Variant]:
    """The variant that the last run ended on, and only then the `fresh` ones. Kept files face the gate again."""
    if work is None:
        yield from fresh
        return
    inputs = [*_contents(graph), precision, *(samples or ()), gate.reference, gate.recipe.gate]
    folder = work / f"{precision}-{_fingerprint(inputs)}"
    convert = partial(_kept_file, folder)
    if (folder / REPAIR).exists():
        if samples:
            say("Reusing the quantized model")
            with quiet():
                graph = torch.export.load(folder / GRAPH).module(check_guards=False)
        yield Variant(graph, (folder / REPAIR).read_text("utf-8"), convert)
    for variant in fresh:
        (folder / REPAIR).unlink(missing_ok=True)  # it is written last, and says that the folder can be used
        shutil.rmtree(folder, ignore_errors=True)
        if samples:
            with write_whole(folder / GRAPH) as file, quiet():
                torch.export.save(torch.export.export(variant.graph, example_inputs(variant.graph)), file)
        write_text(folder / REPAIR, variant.repair)
        yield variant._replace(convert=convert)


def _kept_file(folder: Path, name: str, graph: GraphModule, precision: str) -> bytes:
    path = folder / f"{name}-{_fingerprint(map(version, CONVERTERS[name]))}"
    if path.exists():
        say(f"Reusing the {name} file")
        return path.read_bytes()
    saved = formats.convert(name, graph, precision)
    with write_whole(path) as file:
        file.write(saved)
    return saved


def _contents(graph: GraphModule) -> Iterator[object]:
    """Its steps and its weights. A live module's file or hash would not show a change to its forward."""
    yield graph.code
    for node in graph.graph.find_nodes(op="get_attr"):
        part = stored(graph, node.target)
        yield from _contents(part) if isinstance(part, GraphModule) else [part.detach().numpy()]


def _fingerprint(parts: Iterable[object]) -> str:
    digest = hashlib.sha256(_toolchain())
    for part in parts:
        if isinstance(part, np.ndarray):
            digest.update(repr((part.shape, part.dtype)).encode() + part.tobytes())
        else:
            digest.update(repr(part).encode())
    return digest.hexdigest()[:16]


@cache
def _toolchain() -> bytes:
    """Its own files, since a checkout changes without a new version, and the versions of what it stands on."""
    files = sorted(path for kind in ("py", "safetensors") for path in Path(__file__).parents[1].rglob(f"*.{kind}"))
    return hashlib.sha256(
        b"".join([*map(Path.read_bytes, files), *(version(name).encode() for name in LIBRARIES)])
    ).digest()
