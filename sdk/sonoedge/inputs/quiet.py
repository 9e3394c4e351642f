"""Keeping the decoders' remarks on odd headers from the host program."""

import logging
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

IGNORED = ("ignore", None, Warning, re.compile(r"(PIL|pillow_heif|pydicom|highdicom)\b"), 0)
QUOTING_LOGGERS = ("pydicom", "PIL.TiffImagePlugin")  # they log the values of tags

_quiet_threads: list[int] = []  # the host's own use of those libraries is still logged

for _name in QUOTING_LOGGERS:
    logging.getLogger(_name).addFilter(lambda _record: threading.get_ident() not in _quiet_threads)


@contextmanager
def quietly() -> Iterator[None]:
    """The remarks may quote a patient's name, and they would cost the result where warnings are errors.

    `catch_warnings` is not used, as two threads inside it can leave the host's filters changed for good.
    """
    filters: Any = warnings.filters
    filters.insert(0, IGNORED)
    _quiet_threads.append(thread := threading.get_ident())
    try:
        yield
    finally:
        _quiet_threads.remove(thread)
        with suppress(ValueError):  # the host has reset them meanwhile
            filters.remove(IGNORED)
