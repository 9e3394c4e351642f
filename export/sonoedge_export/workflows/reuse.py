"""Finished work, kept in a folder for a rerun. Each piece is named by all that went into it, so none is ever stale."""

import hashlib
import io
import shutil
import zipfile
from collections.abc import Iterable, Iterator
from functools import cache, partial
from importlib.metadata import version
from itertools import chain, count, filterfalse
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch.fx import GraphModule

from sonoedge.arrays import Feeds, Pixels
from sonoedge.files import write_whole
from sonoedge_export import formats
from sonoedge_export.compress.layers import example_inputs, stored
from sonoedge_export.console import say
from sonoedge_export.console.quiet import quiet
from sonoedge_export.data.dataset import Dataset
from sonoedge_export.gate.check import Gate
from sonoedge_export.gate.convert import Variant
from sonoedge_export.networks.ensemble import Ensemble
from sonoedge_export.packaging.card import CONVERTERS, LIBRARIES
from sonoedge_export.wrong_input import WrongInputCheck, fit_check
from sonoedge_export.wrong_input.descriptor import FEATURES
from sonoedge_export.wrong_input.framing import Framing
from sonoedge_export.wrong_input.planes import LinearScores
from sonoedge_export.wrong_input.pretrained import Pretrained

GRAPH, REPAIR = "quantized", "repair"
TEACHERS, TEACHER_IMAGES, SAME_LOGITS = "teachers", 8, 1e-4
DIGEST = hashlib.sha256().digest_size


def student_folder(work: Path | None, teachers: Ensemble, learning: Dataset) -> Path | None:
    """One for each set of teachers. Their answers tell them apart, as a hash misses a changed forward or transform.

    Those are compared and not hashed, since their last digits change with the number of threads.
    """
    if work is None:
        return None
    rows = np.linspace(0, len(learning.cases) - 1, TEACHER_IMAGES).astype(int)
    answers = np.append(teachers.score(*learning.take(rows).feeds), teachers.weights).astype(float)
    for folder in chain([work], (work / f"{TEACHERS}-{number}" for number in count(2))):
        if not (folder / TEACHERS).exists():
            _keep(folder / TEACHERS, answers.tobytes())
            break
        known = np.frombuffer(_kept(folder / TEACHERS) or b"")
        if known.shape == answers.shape and np.allclose(known, answers, SAME_LOGITS, SAME_LOGITS):
            break
    for damaged in filterfalse(zipfile.is_zipfile, list(folder.glob("student-*.progress"))):
        damaged.unlink()
    return folder


def kept_check(work: Path | None, learning: Pixels, calibration: Pixels, seed: int, boxed: bool) -> WrongInputCheck:
    path = work and work / f"wrong-input-{_fingerprint([learning, calibration, seed, boxed])}"
    if path and (saved := _kept(path)):
        say("Reusing the wrong-input check")
        weights = safetensors.torch.load(saved)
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
        _keep(path, safetensors.torch.save({name: each.contiguous() for name, each in check.state_dict().items()}))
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
    repair = _kept(folder / REPAIR)
    if repair is not None and (kept := _quantized(folder / GRAPH) if samples else graph) is not None:
        yield Variant(kept, repair.decode(), convert)
    for variant in fresh:
        (folder / REPAIR).unlink(missing_ok=True)  # it is written last, and says that the folder can be used
        shutil.rmtree(folder, ignore_errors=True)
        if samples:
            with io.BytesIO() as file, quiet():
                torch.export.save(torch.export.export(variant.graph, example_inputs(variant.graph)), file)
                _keep(folder / GRAPH, file.getvalue())
        _keep(folder / REPAIR, variant.repair.encode())
        yield variant._replace(convert=convert)


def _quantized(path: Path) -> GraphModule | None:
    if not (saved := _kept(path)):
        return None
    say("Reusing the quantized model")
    with quiet():
        graph: GraphModule = torch.export.load(io.BytesIO(saved)).module(check_guards=False)
    return graph


def _kept_file(folder: Path, name: str, graph: GraphModule, precision: str) -> bytes:
    path = folder / f"{name}-{_fingerprint(map(version, CONVERTERS[name]))}"
    if saved := _kept(path):
        say(f"Reusing the {name} file")
        return saved
    _keep(path, saved := formats.convert(name, graph, precision))
    return saved


def _keep(path: Path, contents: bytes) -> None:
    with write_whole(path) as file:
        file.writelines([hashlib.sha256(contents).digest(), contents])


def _kept(path: Path) -> bytes | None:
    """None if it is missing or damaged, as after a copy of the folder that was cut short."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        digest, contents = file.read(DIGEST), file.read()
    return contents if hashlib.sha256(contents).digest() == digest else None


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
