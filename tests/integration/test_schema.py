"""The manifest's schema, its page and its reader, held to the dataclasses and to each other."""

import copy
import json
import zipfile
from contextlib import suppress
from dataclasses import MISSING, fields, is_dataclass
from functools import reduce
from operator import getitem
from pathlib import Path
from types import UnionType
from typing import get_args, get_origin, get_type_hints

import jsonschema
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sonoedge import BundleError, manifest
from sonoedge.bundle import Bundle
from sonoedge.cli import unpack
from sonoedge.decision import Evidence, decide
from sonoedge.manifest import Manifest

SCHEMA = json.loads(unpack.SCHEMA.read_text())
VALIDATOR = jsonschema.Draft202012Validator(SCHEMA)
PAGE = (Path(__file__).parents[2] / "docs/bundle.md").read_text()
SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=60)
AWKWARD = [
    None,
    True,
    -1,
    0,
    1,
    2,
    3,
    4097,
    10**400,
    0.5,
    1.5,
    1e-320,
    1e308,
    float("nan"),
    "",
    "pad",
    "\ud800",
    [],
    {},
]
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner, max_size=3),
    max_leaves=5,
)


def shape_of(kind):
    """What the schema must at least say of this annotation."""
    container, parts = get_origin(kind), get_args(kind)
    if container is UnionType:
        inner = shape_of(parts[0])
        return {"anyOf": [inner, {"type": "null"}]} if "$ref" in inner else {"type": [inner["type"], "null"]}
    if container is list:
        return {"type": "array", "items": shape_of(parts[0])}
    if container is dict:
        return {"type": "object", "additionalProperties": shape_of(parts[1])}
    if is_dataclass(kind):
        return {"$ref": f"#/$defs/{kind.__name__}"}
    return {"type": {int: "integer", float: "number", str: "string", bool: "boolean"}[kind]}


@pytest.mark.parametrize("kind", [kind for kind in vars(manifest).values() if is_dataclass(kind)])
def test_the_schema_and_the_page_have_every_field(kind):
    part = copy.deepcopy(SCHEMA if kind is Manifest else SCHEMA["$defs"][kind.__name__])
    if kind is Manifest:
        assert part["properties"].pop("format_version")["maximum"] == manifest.FORMAT_VERSION
        part["required"].remove("format_version")
    assert list(part["properties"]) == [field.name for field in fields(kind)]
    for field in fields(kind):
        said, default = part["properties"][field.name], field.default
        if field.default_factory is not MISSING:
            default = [] if field.default_factory is list else {}
        assert shape_of(get_type_hints(kind)[field.name]).items() <= said.items()
        assert (said.get("default", MISSING), field.name in part["required"]) == (default, default is MISSING)
        assert f"`{field.name}`" in PAGE


@pytest.fixture(scope="module")
def document(with_locator):
    return json.loads(Bundle.read(with_locator).manifest.to_json())


def places(value, path=()):
    for key in value if isinstance(value, dict) else range(min(len(value), 1)) if isinstance(value, list) else ():
        yield (*path, key)
        yield from places(value[key], (*path, key))


@SEEDED
@given(st.data())
def test_a_changed_manifest_is_refused_or_is_valid_and_usable(document, data):
    changed = copy.deepcopy(document)
    *path, key = data.draw(st.sampled_from(list(places(document))))
    value = data.draw(st.just(MISSING) | st.sampled_from(AWKWARD) | ANY_JSON)
    holder = reduce(getitem, path, changed)
    holder.pop(key) if value is MISSING else holder.__setitem__(key, value)
    check(changed)


def test_so_is_each_field_at_each_awkward_value(document):
    for (*path, key), value in ((place, value) for place in places(document) for value in AWKWARD):
        holder = reduce(getitem, path, document)
        original, holder[key] = holder[key], value
        try:
            check(document)
        finally:
            holder[key] = original


def check(document):
    try:
        read = Manifest.from_json(json.dumps(document).encode())
    except BundleError:
        return
    VALIDATOR.validate(document)
    assert Manifest.from_json(read.to_json().encode()) == read
    for image_only in (False, True):
        logits = np.arange(3.0 * len(read.classes)).reshape(3, 1, -1)
        assert decide(read, Evidence(logits, [logits.copy] * 3, image_only)).probabilities.sum() == pytest.approx(1)


@SEEDED
@given(st.data())
def test_a_bundle_with_a_changed_byte_is_refused_or_unharmed(with_locator, data):
    damaged, path = bytearray(with_locator.read_bytes()), with_locator.with_name("damaged.sono")
    index = st.integers(len(damaged) - 600, len(damaged) - 1)  # the zip's directory, which has no checksum
    damaged[data.draw(index | st.integers(0, len(damaged) - 1))] = data.draw(st.integers(0, 255))
    path.write_bytes(damaged)
    with suppress(BundleError):
        assert Bundle.read(path).parts() == Bundle.read(with_locator).parts()


def test_unpack_never_writes_among_other_files(run, scans, two_views):
    assert "new or empty folder" in run("unpack -o .", two_views).error
    run("unpack", two_views)
    with zipfile.ZipFile(two_views) as archive:
        assert (scans / "two-views/model.onnx").read_bytes() == archive.read("model.onnx")
    assert not list(scans.glob(".draft*"))
