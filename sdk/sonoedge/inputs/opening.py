"""Opening a still under sonoedge's limit on pixels, while the host program keeps Pillow's."""

import threading
from typing import BinaryIO

from PIL import Image

from sonoedge.inputs.limits import MAX_PIXELS, check_pixels, too_large

FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP", "GIF")

_lifting = threading.Lock()


def open_image(file: BinaryIO, name: str) -> Image.Image:
    """Only its header is read."""
    try:
        image: Image.Image = Image.open(file, formats=FORMATS)
    except Image.DecompressionBombError:
        image = _open_large(file, name)
    check_pixels(*image.size, name)
    return image


def _open_large(file: BinaryIO, name: str) -> Image.Image:
    """Pillow refuses a 200 MP phone photo, and has one limit for the whole process. It is lifted for this header."""
    with _lifting:
        hosts, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, MAX_PIXELS
        try:
            return Image.open(file, formats=FORMATS)
        except Image.DecompressionBombError as error:
            raise too_large(name) from error
        finally:
            Image.MAX_IMAGE_PIXELS = hosts
