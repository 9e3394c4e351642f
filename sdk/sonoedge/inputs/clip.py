"""A clip, in any form, as a stream of upright frames."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import BinaryIO, TypeGuard

from PIL import Image

from sonoedge.errors import InputError
from sonoedge.inputs.dicom_identity import OnePatient
from sonoedge.inputs.formats import VIDEOS, File, format_of, opened
from sonoedge.inputs.frame import Frame
from sonoedge.inputs.limits import check_clip
from sonoedge.inputs.opening import open_image
from sonoedge.inputs.quiet import quietly
from sonoedge.inputs.still import Still, name_of, read_still


@dataclass(frozen=True)
class Clip:
    """Upright frames from your own decoder, each in any form that a still takes. They are read once, in order.

    >>> result = model.predict(sonoedge.Clip([sonoedge.SAMPLE] * 3), roi=(686, 480, 476, 354))
    >>> [image.frame for image in result.images]  # the best fifth of the frames, and at least one
    [0]
    """

    frames: Iterable[Still]
    name: str = "the clip"

    def __post_init__(self) -> None:
        if isinstance(self.frames, str | bytes) or not isinstance(self.frames, Iterable):
            raise InputError(
                f"Clip got a {type(self.frames).__name__}. Give it an iterable of frames; pass a video file as it is."
            )


def is_clip(source: object, name: str = "the image") -> TypeGuard[Clip | File]:
    """Whether this is a `Clip`, a video, or a GIF or DICOM file with several frames."""
    if not isinstance(source, str | os.PathLike | bytes):
        return isinstance(source, Clip)
    name = name_of(source, name)
    with opened(source, name) as file:
        kind = format_of(file)
        if kind == "dicom":
            from sonoedge.inputs import dicom

            return dicom.is_clip(file, name)
        return _is_animated(file, name) if kind == "gif" else kind in VIDEOS


def frames(source: Clip | File, name: str, patient: OnePatient | None = None) -> Iterator[Image.Image]:
    """A clip's frames as 8-bit grey or RGB, decoded one at a time. Errors call the clip `name`.

    DICOM files among a `Clip`'s frames must be of one patient, who is `patient` if that is given.

    >>> from sonoedge.inputs.clip import frames
    >>> [frame.mode for frame in frames(sonoedge.Clip([sonoedge.SAMPLE] * 2), "the sweep")]
    ['RGB', 'RGB']
    """
    return (frame.image for frame in read_frames(source, name, patient))


def read_frames(source: Clip | File, name: str, patient: OnePatient | None = None) -> Iterator[Frame]:
    count = 0
    for count, frame in enumerate(_decoded(source, name, patient or OnePatient()), 1):
        check_clip(name, frames=count, pixels=frame.size[0] * frame.size[1])
        yield frame
    if not count:
        again = "An iterator can be read only once" if isinstance(source, Clip) else "Record or copy it again"
        raise InputError(f"{name} has no frames, and a clip needs at least one. {again}.")


def _decoded(source: Clip | File, name: str, patient: OnePatient) -> Iterator[Frame]:
    if isinstance(source, Clip):
        for number, frame in enumerate(source.frames):
            label = f"frame {number} of {name}"
            yield Frame.of(read_still(patient.admit(name_of(frame, label), frame), label))
        return
    with opened(source, name) as file:
        kind = format_of(file)
        if kind == "dicom":
            from sonoedge.inputs import dicom

            yield from dicom.frames(file, name)
        elif kind in VIDEOS:
            from sonoedge.inputs import video

            yield from video.frames(file, kind, name)
        else:
            yield Frame.of(read_still(source, name))


def _is_animated(file: BinaryIO, name: str) -> bool:
    with suppress(Exception), quietly():  # the still decoder will say what is wrong
        return bool(getattr(open_image(file, name), "is_animated", False))
    return False
