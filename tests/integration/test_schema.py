"""The manifest's schema, its page and its reader must agree."""

import copy
import json
import zipfile
from contextlib import suppress
from dataclasses import MISSING
from functools import reduce
from operator import getitem
from pathlib import Path

import jsonschema
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sonoedge import Bundle, BundleError, Manifest
from sonoedge.decision import Evidence, decide
from sonoedge.manifest.schema import json_schema

SCHEMA = json_schema()
VALIDATOR = jsonschema.Draft202012Validator(SCHEMA)
PAGE = (Path(__file__).parents[2] / "docs/bundle.md").read_text()
SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=60)
AWKWARD = [None, True, "", "pad", "\ud800", [], {}]
AWKWARD += [-1, 0, 1, 2, 3, 4097, 10**400, 0.5, 1.5, 1e-320, 1e308, float("nan")]
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner, max_size=3),
    max_leaves=5,
)


def test_the_schema_is_valid_and_its_page_has_every_field():
    VALIDATOR.check_schema(SCHEMA)
    names = {name for part in (SCHEMA, *SCHEMA["$defs"].values()) for name in part["properties"]}
    assert {"format_version", "clear_below", "swatches"} <= names
    assert [name for name in sorted(names) if f"`{name}`" not in PAGE] == []


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        ("views.cord.margin", 1.5, "margin is 1.5; it must be at least 0 and at most 1"),
        ("views.cord.frames", 0, "frames is 0.0; it must be above 0 and at most 1"),
        ("views.cord.resize", "zoom", "resize is 'zoom'; give 'stretch' or 'pad' or 'crop'"),
        ("targets.sensitivity", 1, "sensitivity is 1.0; it must be above 0 and below 1"),
        ("vote.stills", 50, "stills is 50.0; it must be above 0 and at most 1"),
        ("classes", ["ba"], "the number of classes is 1; it must be at least 2"),
        ("views", {}, "the number of views is 0; it must be at least 1 and at most 9"),
    ],
)
def test_the_reader_and_the_schema_refuse_a_field_past_its_limit(document, place, value, message):
    changed, (*path, key) = copy.deepcopy(document), place.split(".")
    reduce(getitem, path, changed)[key] = value
    assert [list(error.path) for error in VALIDATOR.iter_errors(changed)] == [[*path, key]]
    with pytest.raises(BundleError, match=message):
        Manifest.from_json(json.dumps(changed).encode())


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
    accepted = []
    for (*path, key), value in ((place, value) for place in places(document) for value in AWKWARD):
        holder = reduce(getitem, path, document)
        original, holder[key] = holder[key], value
        try:
            accepted.append(check(document))
        finally:
            holder[key] = original
    assert set(accepted) == {True, False}


def check(document):
    """Whether it is accepted."""
    try:
        read = Manifest.from_json(json.dumps(document).encode())
    except BundleError:
        return False
    VALIDATOR.validate(document)
    assert Manifest.from_json(read.to_json().encode()) == read
    for image_only in (False, True):
        logits = np.arange(3.0 * len(read.classes)).reshape(3, 1, -1)
        assert decide(read, Evidence(logits, [logits.copy] * 3, image_only)).probabilities.sum() == pytest.approx(1)
    return True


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
