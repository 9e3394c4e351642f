"""One still image, in any form, as upright 8-bit grey or RGB."""

import io
import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any, BinaryIO

import numpy as np
from PIL import Image, UnidentifiedImageError

from sonoedge.arrays import Pixels
from sonoedge.errors import Error, InputError, needs_extra
from sonoedge.inputs import containers, jpeg, png, raster
from sonoedge.inputs.formats import FROM_CAMERA, FROM_SCANNER, VIDEOS, cut_short, damaged, explained, format_of, opened
from sonoedge.inputs.limits import check_pixels
from sonoedge.inputs.memory import BinaryFile, in_memory
from sonoedge.inputs.opening import FORMATS, open_image
from sonoedge.inputs.quiet import quietly
from sonoedge.preprocess import Box, crop

Still = str | os.PathLike[str] | bytes | bytearray | memoryview | BinaryFile | Image.Image | Pixels
Size = tuple[int, int]

EXIF_ORIENTATION, EXIF_DETAILS, EXIF_EXPOSURE_TIME = 0x0112, 0x8769, 0x829A
# For each orientation, Pillow's number for the flip or turn that undoes it.
TRANSPOSES: dict[int, Any] = {2: 0, 3: 3, 4: 1, 5: 5, 6: 4, 7: 6, 8: 2}
READ_AT_ONCE = 2**19  # bytes. A JPEG decoder is slower near the end of what it has been given
NEARLY_OPAQUE = 250
QUARTER_TURNS = (5, 6, 7, 8)
KNOWN_STARTS = (jpeg.START, png.START, b"II*\0", b"MM\0*")


class DecodedImage:
    """A picture decoded at a half, a quarter or an eighth of its size, or in full."""

    def __init__(self, image: Image.Image, size: Size, full: Callable[[], Image.Image]) -> None:
        self.image, self._full = image, full
        self.size = size  # upright, and in full
        self.from_scanner = FROM_SCANNER in image.info

    @staticmethod
    def of(image: Image.Image) -> "DecodedImage":
        return DecodedImage(image, image.size, lambda: image)

    @property
    def decoded_size(self) -> Size:
        return self.image.size

    def full(self) -> Image.Image:
        return self._full()

    def crop(self, box: Box) -> Image.Image:
        """From the picture in full."""
        return crop(self.full(), box)

    def reduced(self, box: Box, shrink: int) -> Image.Image:
        """From the picture as it was decoded, with this many pixels to a side averaged."""
        x, y, width, height = box
        return self.image.reduce(shrink, (x, y, x + width, y + height))

    def turned(self, turns: int) -> "DecodedImage":
        if not turns:
            return self
        size = (self.size[1], self.size[0]) if turns % 2 else self.size
        image = rotated(self.image, turns)
        return DecodedImage(image, size, lambda: image if image.size == size else rotated(self.full(), turns))


def rotated(image: Image.Image, turns: int) -> Image.Image:
    """By quarters, clockwise."""
    return image.rotate(-90 * turns, expand=True)


def name_of(still: object, otherwise: str) -> str:
    return os.fspath(still) if isinstance(still, str | os.PathLike) else otherwise


def read_still(still: Still, name: str) -> Image.Image:
    """Decode `still`; errors call it `name`."""
    return _decode(in_memory(still, name), name, lambda _: 1)[0]


def read_reduced(still: Still, name: str, least_side: int, most: float = 8) -> DecodedImage:
    """Shrink by up to `most`, while the longer side keeps `least_side` pixels. A JPEG decodes that much faster."""

    def factor(size: Size) -> int:
        return next(factor for factor in (8, 4, 2, 1) if factor <= max(min(most, max(size) / least_side), 1))

    still = in_memory(still, name)
    image, size = _decode(still, name, factor)
    if image.size != size:
        return DecodedImage(image, size, lambda: read_still(still, name))
    with explained(name):
        return DecodedImage(image.reduce(factor(size)) if factor(size) > 1 else image, size, lambda: image)


def _decode(still: Still, name: str, factor: Callable[[Size], int]) -> tuple[Image.Image, Size]:
    """The image, shrunk if its format can do that cheaply, and its full upright size."""
    if isinstance(still, np.ndarray):
        image = _from_array(still, name)
        return image, image.size
    if not isinstance(still, str | os.PathLike | bytes | Image.Image):
        raise InputError(
            f"{name} is a {type(still).__name__}. Pass a path, bytes, a file, a PIL image or a uint8 array."
        )
    with quietly(), explained(name):
        if isinstance(still, Image.Image):
            check_pixels(*still.size, name)
            still.load()
            image = _upright(raster.flattened(still, name), _orientation(still))
            return image, image.size
        # Given a path, Pillow maps the file into memory, and then scrambles a rotated TIFF.
        with opened(still, name) as file:
            image, orientation, size = _from_file(file, name, factor)
        return _upright(image, orientation), (size[1], size[0]) if orientation in QUARTER_TURNS else size


def _from_file(file: BinaryIO, name: str, factor: Callable[[Size], int]) -> tuple[Image.Image, int, Size]:
    """The image as it is stored, its orientation and its full size."""
    start = file.read(len(png.START))
    file.seek(0)
    try:
        return _load(_open(file, name), file, name, factor)
    except (Error, MemoryError):
        raise
    except Exception as error:
        if start.startswith((jpeg.START, png.START)):  # Pillow gives up on sound pixels over a fault in their metadata
            file.seek(0)
            data, exif = png.without_metadata(file) if start == png.START else jpeg.without_metadata(file.read())
            with suppress(UnidentifiedImageError):
                image = _open(bare := io.BytesIO(data), name)
                image.info["exif"] = exif
                return _load(image, bare, name, factor)
        if not isinstance(error, UnidentifiedImageError):
            raise
        if start.startswith(KNOWN_STARTS):
            raise damaged(name, "its header is cut short or cannot be read") from error
        raise InputError(
            f"{name} is not an image or a clip. Pass one of: {', '.join(FORMATS)}, HEIC, DICOM, MP4, MOV, AVI, MPEG."
        ) from error


def _open(file: BinaryIO, name: str) -> Image.Image:
    kind = format_of(file)
    if containers.is_cut(file, kind):
        raise cut_short(name)
    if kind == "heic":
        with needs_extra("heic"):
            from pillow_heif.as_plugin import HeifImageFile
        # Its main picture, turned as the container says.
        heic: Image.Image = HeifImageFile(file)  # type: ignore[no-untyped-call]
        check_pixels(*heic.size, name)
        return heic
    if kind == "dicom":
        from sonoedge.inputs import dicom

        if not dicom.is_clip(file, name):
            return next(dicom.frames(file, name)).image
    elif kind == "gif" or kind not in VIDEOS:
        image = open_image(file, name)
        if raster.is_one_picture(image):
            return image
    raise InputError(f"{name} has several frames, where a still is needed. Save one of them as an image.")


def _load(
    image: Image.Image, file: BinaryIO, name: str, factor: Callable[[Size], int]
) -> tuple[Image.Image, int, Size]:
    width, height = image.size
    shrink = factor(image.size)
    is_shrunk = shrink > 1 and image.draft(image.mode, (max(width // shrink, 1), max(height // shrink, 1)))
    image.decodermaxblock = READ_AT_ONCE  # type: ignore[attr-defined]
    flat = raster.load(image, file, name)
    with suppress(Exception):  # the tags may be broken in any way
        if EXIF_EXPOSURE_TIME in image.getexif().get_ifd(EXIF_DETAILS):
            flat.info[FROM_CAMERA] = True
    return flat, _orientation(image), (width, height) if is_shrunk else flat.size


def _orientation(loaded: Image.Image) -> int:
    """Cameras and editors write it as any type, amid tags that may be broken."""
    with suppress(Exception):
        value = loaded.getexif().get(EXIF_ORIENTATION, 1)
        return int(value[0] if isinstance(value, tuple | bytes) else value)
    return 1


def _upright(image: Image.Image, orientation: int) -> Image.Image:
    if orientation not in TRANSPOSES:
        return image
    turned = image.transpose(TRANSPOSES[orientation])
    # Without its EXIF, or it would be turned again when it is passed back in.
    turned.info = {FROM_CAMERA: True} if FROM_CAMERA in image.info else {}
    return turned


def _from_array(array: Any, name: str) -> Image.Image:
    pixels = array[..., 0] if array.ndim == 3 and array.shape[2] == 1 else array
    if pixels.dtype != np.uint8 or not pixels.size or pixels.ndim < 2 or pixels.shape[2:] not in ((), (3,), (4,)):
        raise InputError(
            f"{name} is a {array.dtype} array of shape {array.shape}. "
            "Pass uint8, as (height, width) grey, (height, width, 3) RGB or (height, width, 4) RGBA."
        )
    check_pixels(pixels.shape[1], pixels.shape[0], name)
    with explained(name):
        image = Image.fromarray(pixels)
        if image.mode == "RGBA" and _lacks_alpha(image) and pixels.any():
            raise InputError(
                f"{name} is transparent, so its fourth channel may not be alpha. "
                "If it is padding, pass array[..., :3]. For ARGB, pass array[..., 1:]."
            )
        return raster.flattened(image, name)


def _lacks_alpha(image: Image.Image) -> bool:
    """Most of what a real RGBA frame shows is opaque. Padding or a colour in alpha's place would darken the scan."""
    counts = image.getchannel("A").histogram()
    return sum(counts[NEARLY_OPAQUE:]) <= sum(counts[1:NEARLY_OPAQUE])
