"""Saving a graph in each format, and running every saved file. Classifiers and locators all pass through here."""

from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from torch.fx import GraphModule

from sonoedge.arrays import Feeds, Floats
from sonoedge.backends import Runner, run_each
from sonoedge_export import formats
from sonoedge_export.console import say, track
from sonoedge_export.gate import aside

Measures = TypeVar("Measures")
NOT_FINITE = "it gives NaN or infinity"


class Variant(NamedTuple):
    graph: GraphModule
    repair: str = ""  # how it differs from the first
    convert: aside.Converter | None = None  # in place of `formats.convert`, to keep its files


@dataclass(frozen=True)
class SavedGraph:
    name: str  # of its format
    saved: bytes = field(repr=False)
    runner: Runner
    outputs: dict[str, Floats] = field(repr=False)  # for the gate's images, with 0 for NaN and infinity


@dataclass(frozen=True)
class Conversion(Generic[Measures]):
    """One variant's files, up to the first that failed."""

    repair: str
    files: list[SavedGraph] = field(default_factory=list)
    measures: list[Measures] = field(default_factory=list)  # of each file
    failures: list[str] = field(default_factory=list)  # of the last file


def convert_and_compare(
    variants: Iterable[Variant],
    names: Iterable[str],
    precision: str,
    feeds: Feeds,
    compare: Callable[[SavedGraph, Sequence[Measures]], tuple[Measures, list[str]]],
) -> Conversion[Measures]:
    """The first variant that passes in every format, or else the last, with its failures.

    `compare` takes a file and the measures of the variant's earlier files. It gives the file's measures and failures.
    """
    for variant in variants:
        conversion = Conversion[Measures](variant.repair)
        with closing(_files(variant, list(names), precision, feeds)) as files:
            for file, finite in files:
                measures, failures = compare(file, conversion.measures)
                conversion.files.append(file)
                conversion.measures.append(measures)
                conversion.failures.extend(f"{file.name}: {each}" for each in (failures if finite else [NOT_FINITE]))
                if conversion.failures:
                    say(f"The gate failed. {'; '.join(conversion.failures)}.")
                    break
        if not conversion.failures:
            break
    return conversion


def _files(
    variant: Variant, names: list[str], precision: str, feeds: Feeds
) -> Generator[tuple[SavedGraph, bool], None, None]:
    """In the order of `names`. Of a large graph, the second is converted alongside the others."""
    convert = variant.convert or formats.convert

    def here(name: str) -> bytes:
        say(f"Converting to {name}")
        return convert(name, variant.graph, precision)

    if len(names) < 2 or not aside.is_worthwhile(variant.graph):
        yield from (_run(name, here(name), feeds) for name in names)
        return
    first, second, *rest = names
    with aside.converting(convert, second, variant.graph, precision) as wait:
        say(f"Converting to {second}, in another process")
        yield _run(first, here(first), feeds)
        later = {name: here(name) for name in rest}
        later = {second: wait()} | later
    yield from (_run(name, saved, feeds) for name, saved in later.items())


def _run(name: str, saved: bytes, feeds: Feeds) -> tuple[SavedGraph, bool]:
    """Also says whether every output was finite."""
    runner = formats.start(name, saved)
    rows = list(track(run_each(runner, feeds), f"Checking {name}", len(feeds[0])))
    outputs = {output: np.concatenate([row[output] for row in rows]) for output in rows[0]}
    cleaned = {output: np.nan_to_num(values, posinf=0, neginf=0) for output, values in outputs.items()}
    return SavedGraph(name, saved, runner, cleaned), all(np.isfinite(values).all() for values in outputs.values())
