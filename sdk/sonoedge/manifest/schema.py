"""The manifest's JSON Schema, generated from its dataclasses for those who read a bundle without Python."""

from dataclasses import MISSING, fields, is_dataclass
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

from sonoedge.manifest import FORMAT_VERSION, Manifest
from sonoedge.manifest.limits import Limits, limits_of

Schema = dict[str, Any]

TYPES = {int: "integer", float: "number", str: "string", bool: "boolean"}
# JSON Schema's word for each bound, by what is bounded.
NUMBER_KEYWORDS = {"least": "minimum", "above": "exclusiveMinimum", "most": "maximum", "below": "exclusiveMaximum"}
COUNT_KEYWORDS = {
    "array": {"least": "minItems", "most": "maxItems"},
    "object": {"least": "minProperties", "most": "maxProperties"},
}


def json_schema() -> Schema:
    definitions: dict[str, Schema] = {}
    top = _of_dataclass(Manifest, definitions)
    version = {"type": "integer", "minimum": 1, "maximum": FORMAT_VERSION}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "The manifest of a .sono bundle",
        "description": "The bundle's specification explains each field, and gives the rules that span several.",
        "type": "object",
        "required": ["format_version", *top["required"]],
        "properties": {"format_version": version, **top["properties"]},
        "$defs": definitions,
    }


def _of_dataclass(kind: type, definitions: dict[str, Schema]) -> Schema:
    required, properties, hints, limits = [], {}, get_type_hints(kind), limits_of(kind)
    for field in fields(kind):
        schema = properties[field.name] = _of_type(hints[field.name], definitions)
        if field.name in limits:
            schema |= _of_limits(limits[field.name], str(schema["type"]))
        if field.default is not MISSING:
            schema["default"] = field.default
        elif field.default_factory is not MISSING:
            schema["default"] = [] if field.default_factory is list else {}
        else:
            required.append(field.name)
    return {"type": "object", "required": required, "properties": properties}


def _of_type(kind: Any, definitions: dict[str, Schema]) -> Schema:
    container, parts = get_origin(kind), get_args(kind)
    if container is UnionType:
        inner = _of_type(parts[0], definitions)
        return {"anyOf": [inner, {"type": "null"}]} if "$ref" in inner else {"type": [inner["type"], "null"]}
    if container is list:
        return {"type": "array", "items": _of_type(parts[0], definitions)}
    if container is dict:
        return {"type": "object", "additionalProperties": _of_type(parts[1], definitions)}
    if not (isinstance(kind, type) and is_dataclass(kind)):
        return {"type": TYPES[kind]}
    if kind.__name__ not in definitions:
        definitions[kind.__name__] = {}  # first, because a calibration may hold another
        definitions[kind.__name__] = _of_dataclass(kind, definitions)
    return {"$ref": f"#/$defs/{kind.__name__}"}


def _of_limits(limits: Limits, json_type: str) -> Schema:
    if limits.choices:
        return {"enum": list(limits.choices)}
    keywords = COUNT_KEYWORDS.get(json_type, NUMBER_KEYWORDS)
    return {keyword: bound for name, keyword in keywords.items() if (bound := getattr(limits, name)) is not None}
