"""Vectors from a picture and a box to a tensor."""

from collections.abc import Iterator
from dataclasses import asdict
from itertools import product

import numpy as np
from PIL import Image

from sonoedge.arrays import Pixels
from sonoedge.cli.vectors.files import Files, Vector, pattern
from sonoedge.manifest import Manifest, View
from sonoedge.manifest.inputs import INTERPOLATIONS, RESIZES
from sonoedge.preprocess import Box
from sonoedge.regions.cropper import Crop, Cropper
from sonoedge.scoring.moves import MOVES, move_view

# Each image's shape and box: one that shrinks, one that sticks out, and a small grey one that is enlarged.
SOURCES = [((540, 720, 3), (61, 43, 592, 416)), ((350, 260, 3), (-12, 30, 188, 400)), ((60, 70, 1), (9, 4, 25, 35))]
LONG = (20, 4200, 1), (0, 0, 4200, 20)  # past the limit for padding
OTHERS = [View(16, 44, 1, "pad", interpolation="bicubic"), View(24, 24, 3, "stretch_crop", 29)]


def resizes(manifest: Manifest, files: Files) -> Iterator[Vector]:
    """For the bundle's own views, and then for every rule and filter that any bundle may have."""
    sources = [(pattern(shape), box) for shape, box in SOURCES]
    for (name, view), source in product(manifest.views.items(), sources):
        yield _resize(name, view, *source, files)
    views = [View(40, 36, 3, rule, 45, interpolation=each) for rule, each in product(RESIZES, INTERPOLATIONS)]
    for view, source in product([*views, View(30, 30, 3, margin=0.1, others=OTHERS)], sources[1:]):
        yield _resize(None, view, *source, files)
    yield _resize(None, View(8, 512, 1, "pad"), pattern(LONG[0]), LONG[1], files)


def cut(view: View, image: Pixels, box: Box) -> Crop:
    cropper, picture = Cropper(view), Image.fromarray(image.squeeze())
    return cropper.from_export(picture, *cropper.box_on_export(box, picture.size, "the image"))


def _resize(name: str | None, view: View, image: Pixels, box: Box, files: Files) -> Vector:
    crop = cut(view, image, box)
    moved = np.stack([move_view(crop.tensor, view, *corners) for corners in MOVES])
    given = {"view": name, "settings": asdict(view), "image": files.add(image), "shape": image.shape, "box": box}
    return given | {"cropped": crop.box, "tensor": files.add(crop.tensor), "moved": files.add(moved)}
