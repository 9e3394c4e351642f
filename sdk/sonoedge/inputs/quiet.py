"""Keeping the decoders' remarks on odd headers from the host program."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

IGNORED = ("ignore", None, Warning, re.compile(r"(PIL|pillow_heif|pydicom|highdicom)\b"), 0)


@contextmanager
def quietly() -> Iterator[None]:
    """The remarks may quote a patient's name, and they would cost the result where warnings are errors.

    `catch_warnings` is not used, as two threads inside it can leave the host's filters changed for good.
    """
    filters: Any = warnings.filters
    filters.insert(0, IGNORED)
    try:
        yield
    finally:
        with suppress(ValueError):  # the host has reset them meanwhile
            filters.remove(IGNORED)
