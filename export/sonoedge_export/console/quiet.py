"""Silencing the converters, which print pages even when all is well."""

import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


@contextmanager
def quiet() -> Iterator[None]:
    """Redirects the file descriptors, since much of the noise comes from C++. SONOEDGE_VERBOSE=1 lets it out."""
    if os.environ.get("SONOEDGE_VERBOSE"):
        yield
        return
    _flush()
    originals = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
    try:
        with (
            Path(os.devnull).open("w") as nowhere,
            warnings.catch_warnings(action="ignore"),
            _muted(sys.stdout),
            _muted(sys.stderr),
        ):
            for descriptor in originals:
                os.dup2(nowhere.fileno(), descriptor)
            yield
    finally:
        _flush()
        for descriptor, original in originals.items():
            os.dup2(original, descriptor)
            os.close(original)


@contextmanager
def _muted(stream: Any) -> Iterator[None]:
    """A notebook's streams pass no descriptor. They are muted in place, as each logger holds on to the one it met."""
    own = vars(stream).get("write")
    stream.write = len
    try:
        yield
    finally:
        del stream.write
        if own:
            stream.write = own


def _flush() -> None:
    sys.stdout.flush()
    sys.stderr.flush()
