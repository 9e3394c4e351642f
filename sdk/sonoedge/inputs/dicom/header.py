"""A header's values, of which scanners get many wrong. One that cannot be read counts as absent."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from pydicom import Dataset
from pydicom.uid import UID


def values(header: Dataset, keyword: str) -> list[Any]:
    with suppress(Exception):  # pydicom has no class of its own for a broken value
        value = header[keyword].value
        if isinstance(value, Sequence) and not isinstance(value, str | bytes):
            return list(value)
        return [] if value is None else [value]
    return []


def text(header: Dataset, keyword: str) -> str:
    return "\\".join(map(str, values(header, keyword))).strip(" \0")


def numbers(header: Dataset, keyword: str) -> list[float]:
    with suppress(ValueError):
        found = [float(str(value).replace(",", ".")) for value in values(header, keyword)]
        return found if all(map(math.isfinite, found)) else []
    return []


def number(header: Dataset, keyword: str, otherwise: float = 0) -> float:
    return next(iter(numbers(header, keyword)), otherwise)


def item(header: Dataset, keyword: str, index: int = 0) -> Dataset:
    """One item of a sequence, or an empty dataset if it is not there."""
    found = values(header, keyword)[index : index + 1]
    return found[0] if found and isinstance(found[0], Dataset) else Dataset()


def of_frame(header: Dataset, group: str, index: int) -> Dataset:
    """Where a frame's values stand: an enhanced file keeps them in functional groups, and any other at its top."""
    own, shared = (
        item(header, "PerFrameFunctionalGroupsSequence", index),
        item(header, "SharedFunctionalGroupsSequence"),
    )
    return item(own, group) or item(shared, group) or header


def is_image(header: Dataset) -> bool:
    """Told by its class, since an image that is cut short has no pixels either, and must not pass for a report."""
    kind = UID(text(header, "SOPClassUID") or text(header.file_meta, "MediaStorageSOPClassUID"))
    if kind.type == "SOP Class":
        return "Image Storage" in kind.name or "US Volume" in kind.name
    return "Rows" in header or "Modality" not in header
