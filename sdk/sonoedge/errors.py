"""Every message says what arrived, what was expected and what to do."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


class Error(Exception):
    """The base of everything that sonoedge raises.

    >>> issubclass(sonoedge.InputError, sonoedge.Error)
    True
    """


class InputError(Error):
    """An image, box or argument cannot be used.

    >>> model.predict("absent.png", roi="full")
    Traceback (most recent call last):
    sonoedge.errors.InputError: Cannot open absent.png: ...
    """


class CasesError(Error):
    """A table of cases cannot be used.

    >>> from sonoedge.batch import table_patients
    >>> sonoedge.write_rows(Path("cases.csv"), [{"patient": "007"}])
    >>> table_patients(Path("cases.csv"), model.manifest)
    Traceback (most recent call last):
    sonoedge.errors.CasesError: ...image...
    """


class BundleError(Error):
    """A .sono file is missing, damaged or too new.

    >>> sonoedge.load("absent.sono")
    Traceback (most recent call last):
    sonoedge.errors.BundleError: Cannot open absent.sono: ...
    """


class BackendError(Error):
    """No runtime here can run the bundle correctly.

    >>> sonoedge.load(backend="tpu")
    Traceback (most recent call last):
    sonoedge.errors.BackendError: There is no back end 'tpu'. ...
    """


class MissingExtraError(BackendError):
    """An optional part of sonoedge is not installed."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import into the line that installs what is missing."""
    try:
        yield
    except ModuleNotFoundError as error:
        # This Python's own pip adds the extra to the copy that is installed, from a wheel or a checkout.
        raise MissingExtraError(
            f'{error.name} is not installed. Run: {sys.executable} -m pip install "sonoedge[{extra}]"'
        ) from error
