"""Parsed JSON as typed values and dataclasses. The phones have no pydantic to do it."""

import math
from dataclasses import is_dataclass
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints


def build(kind: Any, value: Any, where: str) -> Any:
    """Raises a ValueError that names `where`, unless the value fits the annotation `kind`."""
    container, parts = get_origin(kind), get_args(kind)
    if container is UnionType:
        return None if value is None else build(parts[0], value, where)
    if container is list and isinstance(value, list):
        return [build(parts[0], item, where) for item in value]
    if container is dict and isinstance(value, dict):
        return {build(str, key, where): build(parts[1], item, f"{where}.{key}") for key, item in value.items()}
    if isinstance(kind, type) and is_dataclass(kind) and isinstance(value, dict):
        present = (entry for entry in get_type_hints(kind).items() if entry[0] in value)
        return kind(**{name: build(part, value[name], name) for name, part in present})
    if kind is float and type(value) in (int, float) and math.isfinite(value):
        return float(value)
    if kind is str and type(value) is str:
        return value.encode().decode()  # JSON can spell half a character, which nothing could print
    if kind in (int, bool) and type(value) is kind:
        return value
    raise ValueError(f"{where} cannot be {value!r:.40}")
