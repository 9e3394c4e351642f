"""One still image, in any form, as upright 8-bit grey or RGB."""

import io
import os
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from sonoedge.arrays import Pixels
from sonoedge.errors import InputError

Still = str | os.PathLike[str] | bytes | Image.Image | Pixels

MAX_PIXELS = 210_000_000
FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP", "GIF")
EXIF_ORIENTATION = 0x0112

# Pillow's own guard would refuse a 200 MP phone photo, and it can only be set for the whole process.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


def read_still(still: Still, name: str) -> Image.Image:
    """Decode `still`; errors call it `name`."""
    if isinstance(still, np.ndarray):
        return _from_array(still, name)
    if not isinstance(still, str | os.PathLike | bytes | Image.Image):
        raise InputError(f"{name} is a {type(still).__name__}. Pass a path, bytes, a PIL image or a uint8 array.")
    try:
        if isinstance(still, Image.Image):
            return _as_displayed(still, name)
        # Given a path, Pillow maps the file into memory, and then scrambles a rotated TIFF.
        with io.BytesIO(still) if isinstance(still, bytes) else Path(still).open("rb") as file:
            image = Image.open(file, formats=FORMATS)
            if image.format != "MPO" and getattr(image, "is_animated", False):  # MPO: a JPEG with a gain map
                raise InputError(f"{name} has several frames. Save the one to be judged as a still image.")
            return _as_displayed(image, name)
    except UnidentifiedImageError as error:
        raise InputError(f"{name} is not an image. Pass one of: {', '.join(FORMATS)}.") from error
    except Image.DecompressionBombError as error:
        raise _too_large(name) from error
    except (OSError, SyntaxError, ValueError, EOFError) as error:
        if cause := getattr(error, "strerror", None):
            raise InputError(f"Cannot open {name}: {cause}. Give the path of an image file.") from error
        raise InputError(f"{name} is damaged ({error}). Save or copy it again.") from error


def _from_array(array: Any, name: str) -> Image.Image:
    pixels = array[..., 0] if array.ndim == 3 and array.shape[2] == 1 else array
    if pixels.dtype != np.uint8 or not pixels.size or pixels.ndim < 2 or pixels.shape[2:] not in ((), (3,)):
        raise InputError(
            f"{name} is a {array.dtype} array of shape {array.shape}. "
            "Pass uint8, as (height, width) grey or (height, width, 3) RGB."
        )
    return Image.fromarray(pixels)


def _as_displayed(image: Image.Image, name: str) -> Image.Image:
    if image.width * image.height > MAX_PIXELS:
        raise _too_large(name)
    if image.mode == "F" or not image.width * image.height:
        raise InputError(f"{name} is empty or has floating-point pixels. Pass an 8-bit or 16-bit image.")
    image.load()
    if image.getexif().get(EXIF_ORIENTATION, 1) != 1:  # exif_transpose would copy an upright image too
        image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I"):
        return _to_eight_bits(image)
    if image.mode in ("RGBA", "LA", "PA") or "transparency" in image.info:
        screen = Image.new("RGBA", image.size, "black")
        return Image.alpha_composite(screen, image.convert("RGBA")).convert("RGB")
    return image if image.mode in ("L", "RGB") else image.convert("RGB")


def _to_eight_bits(image: Image.Image) -> Image.Image:
    """A 16-bit file does not say how many bits it uses; its brightest pixel does."""
    levels = np.clip(np.asarray(image), 0, 2**16 - 1)
    bits = next(bits for bits in (8, 12, 16) if int(levels.max()) < 2**bits)
    return Image.fromarray((levels >> (bits - 8)).astype(np.uint8))


def _too_large(name: str) -> InputError:
    return InputError(f"{name} has over {MAX_PIXELS // 10**6} megapixels, which is the limit. Shrink it first.")
