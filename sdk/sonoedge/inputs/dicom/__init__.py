"""DICOM files, frame by frame, as a viewer shows them. The scan is found by looking, as in any export."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import BinaryIO

from sonoedge.errors import InputError, needs_extra
from sonoedge.inputs.formats import explained
from sonoedge.inputs.frame import Frame
from sonoedge.inputs.quiet import quietly

with needs_extra("dicom"):
    from pydicom import Dataset, dcmread

    from sonoedge.inputs.dicom.display import displayed
    from sonoedge.inputs.dicom.header import is_image, text
    from sonoedge.inputs.dicom.pixels import PixelData


def read_header(file: BinaryIO, name: str) -> Dataset:
    """Its values are parsed only when they are asked for, so an odd one does no harm."""
    with _explained(name):
        return dcmread(file, stop_before_pixels=True, force=True)


def is_clip(file: BinaryIO, name: str) -> bool:
    with _explained(name):
        pixels = _pixel_data(file, name)
        return pixels.is_video or pixels.count > 1


def frames(file: BinaryIO, name: str) -> Iterator[Frame]:
    with _explained(name):
        pixels = _pixel_data(file, name)
        shown = pixels.video() if pixels.is_video else displayed(pixels, partial(_explained, name))
        from_scanner = text(pixels.header, "Modality") == "US"
    while True:
        with _explained(name):  # left before each yield, as the caller's own warnings must not be silenced
            frame = next(shown, None)
        if frame is None:
            return
        frame.from_scanner = from_scanner
        yield frame


def _pixel_data(file: BinaryIO, name: str) -> PixelData:
    file.seek(0)
    header = read_header(file, name)
    if not is_image(header):
        raise InputError(f"{name} is a DICOM file with no image, such as a report or an index. Pass an image.")
    return PixelData(header, file, name)


@contextmanager
def _explained(name: str) -> Iterator[None]:
    with quietly(), explained(name):
        try:
            yield
        except RuntimeError as error:
            if not isinstance(error, NotImplementedError) and not re.search("not support|missing dep", str(error)):
                raise
            raise InputError(f"{name} is stored in a way that cannot be read. Export it uncompressed.") from error
