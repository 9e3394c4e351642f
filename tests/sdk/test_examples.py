"""Every public name and method has a docstring with an example, and the examples run."""

import doctest
import inspect
import pkgutil
import sys
from functools import cached_property
from types import FunctionType

import pytest

import sonoedge
import sonoedge.batch
from sonoedge.errors import MissingExtraError

pytestmark = pytest.mark.skipif(sys.flags.optimize == 2, reason="python -OO removes docstrings")

PUBLIC = [
    *(f"sonoedge.{name}" for name in sonoedge.__all__ if isinstance(getattr(sonoedge, name), type | FunctionType)),
    *(f"sonoedge.batch.{name}" for name in sonoedge.batch.__all__),
    "sonoedge.hospital:Equipment",
    "sonoedge.hospital:write_dicom",
    "sonoedge.inputs.clip.frames",
    "sonoedge.preprocess.parse_roi",
]


def examples(name, docstring, names):
    found = doctest.DocTestParser().get_doctest(docstring or "", names, name, None, None)
    assert found.examples, f"{name} has no example"
    assert not doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(found, clear_globs=False).failed
    return found.globs


@pytest.fixture(scope="module")
def first_example():
    """The names that the package's own example defines."""
    return examples("sonoedge", sonoedge.__doc__, {})


@pytest.mark.parametrize("name", PUBLIC)
def test_its_examples_run(name, first_example, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    try:
        public = pkgutil.resolve_name(name)
    except MissingExtraError as error:
        pytest.skip(str(error))
    names = examples(name, public.__doc__, first_example)
    for attribute, member in vars(public).items() if inspect.isclass(public) else ():
        is_method = inspect.isroutine(member) or isinstance(member, property | cached_property)
        if is_method and not attribute.startswith("_"):
            examples(f"{name}.{attribute}", member.__doc__, names)
