"""Clinical values, as people type them, to the vector that a graph takes."""

import math
import re
import unicodedata
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from sonoedge.arrays import Floats
from sonoedge.errors import InputError
from sonoedge.manifest import Clinical

Values = Mapping[str, float | str | None]

THOUSANDS_OR_DECIMALS = re.compile(r"[1-9]\d{0,2},\d{3}")


class Encoded(NamedTuple):
    vector: Floats
    missing: tuple[str, ...]  # with any of these, the answer is from the images alone


def encode(given: Values | None, inputs: Mapping[str, Clinical], optional: bool) -> Encoded:
    """If the values are `optional`, the vector ends in a flag of 1. If any is then missing, all of it is zero."""
    values = _by_name(given or {}, inputs)
    numbers = {name: read_value(name, values.get(name), wanted) for name, wanted in inputs.items()}
    missing = tuple(name for name, number in numbers.items() if number is None)
    if missing and not optional:
        raise InputError(f"No value was given for {', '.join(missing)}. This model needs: {describe(inputs)}.")
    if missing:
        return Encoded(np.zeros(len(inputs) + 1, np.float32), missing)
    scaled = [(number - inputs[name].mean) / inputs[name].std for name, number in numbers.items() if number is not None]
    return Encoded(np.array(scaled + [1.0] * optional, np.float32), ())


def read_value(name: str, value: object, wanted: Clinical) -> float | None:
    """One typed value as a number, not yet standardised. None if it is blank or NaN; an `InputError` if wrong.

    >>> from sonoedge.manifest import Clinical
    >>> sonoedge.read_value("ggt", "420,5", Clinical("U/L", low=1, high=5000))
    420.5
    """
    text = "" if value is None else unicodedata.normalize("NFKC", str(value)).strip()  # as for full-width digits
    if text.lower() in ("", "nan"):
        return None
    problem = f"{name} is {text[:40]!r}. Give {_allowed(wanted)}"
    if wanted.choices:
        for choice, code in wanted.choices.items():
            if unicodedata.normalize("NFKC", choice).casefold() == text.casefold():
                return code
        raise InputError(f"{problem}.")
    if THOUSANDS_OR_DECIMALS.fullmatch(text):
        raise InputError(f"{problem}, with a point for decimals and no comma for thousands.")
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        raise InputError(f"{problem}.") from None
    if not wanted.low <= number <= wanted.high:
        raise InputError(f"{problem}. Check its unit.")
    return math.log1p(number) if wanted.log else number


def describe(inputs: Mapping[str, Clinical]) -> str:
    return "; ".join(f"{name} ({_allowed(wanted)})" for name, wanted in inputs.items())


def _by_name(given: Values, inputs: Mapping[str, Clinical]) -> dict[str, object]:
    if not isinstance(given, Mapping):
        raise InputError(f"clinical is a {type(given).__name__}. Pass a dictionary of values by name.")
    names, values = {name.casefold(): name for name in inputs}, dict[str, object]()
    for typed, value in given.items():
        name = names.get(str(typed).strip().casefold())
        if name is None:
            takes = describe(inputs) or "no clinical values"
            raise InputError(f"There is no clinical value named {typed!r:.40}. This model takes {takes}.")
        if name in values:
            raise InputError(f"{name} was given twice. Give it once.")
        values[name] = value
    return values


def _allowed(wanted: Clinical) -> str:
    if wanted.choices:
        return " or ".join(wanted.choices)
    return f"a number from {wanted.low:g} to {wanted.high:g} {wanted.unit}".rstrip()
