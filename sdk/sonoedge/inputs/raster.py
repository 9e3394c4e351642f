"""An image that Pillow has opened, as 8-bit grey or RGB."""

import re
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFile

from sonoedge.errors import InputError
from sonoedge.inputs import jpeg, png
from sonoedge.inputs.formats import cut_short, size_of
from sonoedge.inputs.levels import to_eight_bits
from sonoedge.inputs.opening import open_image

# TIFF's tags
SUBFILE_TYPE, BITS_PER_SAMPLE, PHOTOMETRIC, MAX_SAMPLE_VALUE = 254, 258, 262, 281
PARTS = ((273, 279), (324, 325))  # offsets and lengths, of strips and of tiles
DEEP_COLOUR = re.compile(r"(RGB[AX]?;16)([BLN])")


def is_one_picture(image: Any) -> bool:
    """A JPEG's gain map and a TIFF's thumbnail do not count."""
    if image.format == "MPO" or not getattr(image, "is_animated", False):
        return True
    if image.format != "TIFF" or image.n_frames > 2:
        return False
    image.seek(1)
    is_thumbnail = bool(image.tag_v2.get(SUBFILE_TYPE, 0) & 1)
    image.seek(0)
    return is_thumbnail


def load(image: Any, file: BinaryIO, name: str) -> Image.Image:
    tiles = list(getattr(image, "tile", None) or ())
    if image.format == "PNG" and png.is_cut(file):
        raise cut_short(name)
    # A host program may have told Pillow to fill in what is missing.
    if ImageFile.LOAD_TRUNCATED_IMAGES and _pixels_end(image, tiles) > size_of(file):
        raise cut_short(name)
    try:
        image.load()
    except OSError as error:
        if "truncated" in str(error) or _pixels_end(image, tiles) > size_of(file):
            raise cut_short(name) from error
        raise
    if image.format in ("JPEG", "MPO") and jpeg.is_cut(file, image):
        raise cut_short(name)
    bits = png.significant_bits(file) if image.format == "PNG" and ";16" in _layout(tiles[0]) else 16
    if tiles and DEEP_COLOUR.fullmatch(_layout(tiles[0])) and max(top for _, top in image.getextrema()[:3]) < 128:
        levels = _deep_colour(image, file, name)
        shown = Image.fromarray(to_eight_bits(levels[..., :3], _stated_bits(image, bits)))
        if image.mode == "RGBA":
            shown.putalpha(Image.fromarray(to_eight_bits(levels[..., 3])))
        return flattened(shown, name)
    return flattened(image, name, bits)


def flattened(image: Image.Image, name: str, bits: int = 16) -> Image.Image:
    """As it looks on a black screen."""
    if image.mode == "F" or not image.width * image.height:
        raise InputError(f"{name} is empty or has floating-point pixels. Pass an 8-bit or 16-bit image.")
    if image.mode.startswith("I"):
        grey = to_eight_bits(np.asarray(image), _stated_bits(image, bits))
        white_is_zero = getattr(image, "tag_v2", {}).get(PHOTOMETRIC) == 0  # which Pillow undoes only for 8 bits
        return Image.fromarray(~grey if white_is_zero else grey)
    if image.mode in ("RGBA", "LA", "PA") or "transparency" in image.info:
        coloured = image if image.mode == "RGBA" else image.convert("RGBA")
        screen = Image.new("RGB", image.size)
        screen.paste(coloured, mask=coloured)
        return screen
    return image if image.mode in ("L", "RGB") else image.convert("RGB")


def _stated_bits(image: Image.Image, otherwise: int) -> int:
    tags = getattr(image, "tag_v2", {})
    bits, top = (np.ravel(tags.get(tag, 0))[0] for tag in (BITS_PER_SAMPLE, MAX_SAMPLE_VALUE))
    if isinstance(top, np.integer) and top > 255 and not top & (top + 1):
        return int(top).bit_length()
    return int(bits) or otherwise


def _layout(tile: Any) -> str:
    return str(tile[3][0] if isinstance(tile[3], tuple) else tile[3])


def _deep_colour(loaded: Image.Image, file: BinaryIO, name: str) -> NDArray[Any]:
    """Pillow keeps only each sample's high byte, which leaves a picture of 10 to 14 bits nearly black.

    Told the wrong byte order, it gives the low one.
    """
    low: Any = open_image(file, name)
    for index, tile in enumerate(low.tile):
        swapped = DEEP_COLOUR.sub(lambda found: found[1] + ("L" if found[2] == "B" else "B"), _layout(tile))
        parts = (*tile[:3], (swapped, *tile[3][1:]) if isinstance(tile[3], tuple) else swapped)
        low.tile[index] = type(tile)(*parts) if hasattr(tile, "_fields") else parts
    levels: NDArray[Any] = np.asarray(loaded).astype(np.uint16) << 8 | np.asarray(low)
    return levels


def _pixels_end(image: Any, tiles: list[Any]) -> int:
    """The offset in a TIFF or an uncompressed BMP file."""
    if image.format == "BMP" and tiles[0][0] == "raw":
        return int(tiles[0][2] + tiles[0][3][1] * image.height)
    tags = getattr(image, "tag_v2", {})
    ends = (map(sum, zip(tags.get(offsets, ()), tags.get(lengths, ()), strict=False)) for offsets, lengths in PARTS)
    return max((end for each in ends for end in each), default=0)
