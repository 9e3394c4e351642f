"""Simulated photos and exports, each with the maps that the locator should give for it."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image

from sonoedge.arrays import Floats, Pixels
from sonoedge.screen.checks import SHARPEST
from sonoedge.screen.geometry import Size, grid_centres, window
from sonoedge.screen.locator import GRID, MAPS, SIDE, thumbnail
from sonoedge_export.simulate import camera, scene
from sonoedge_export.simulate.desktop import everyday, make_desktop
from sonoedge_export.simulate.library import Library
from sonoedge_export.simulate.patterns import between, colour, field, flat, gradient, pick, resized
from sonoedge_export.simulate.photo import Conditions, Photo, photograph
from sonoedge_export.simulate.tissue import make_tissue
from sonoedge_export.simulate.vendor import Screen, make_screen

DISPLAY_ASPECTS = (4 / 3, 4 / 3, 5 / 4, 16 / 10, 16 / 9, 16 / 9, 1.0, 0.72, 0.55)
PHOTO_SIZES = ((416, 312), (416, 312), (448, 252), (400, 340), (312, 416), (270, 448))
GLARE_FROM = 0.12  # of the display's white: about the light of mid-grey tissue
FINE = 2 * GRID


def make_example(random: Generator, library: Library) -> tuple[Pixels, Floats]:
    """A thumbnail and its [map, row, column] targets."""
    kind = random.random()
    if kind < 0.81:
        conditions = _any_conditions(random)
        photo = photograph(
            random, _any_screen(random, library), pick(random, PHOTO_SIZES), conditions, library.pictures
        )
        pixels, targets = photo.pixels, _targets(photo, conditions.blur) | {"photo": 1.0}
    elif kind < 0.97:
        photo = _export(random, library)
        pixels, targets = photo.pixels, _targets(photo, 0)
    else:  # a room with no display in it
        light = camera.to_light(everyday(random, pick(random, PHOTO_SIZES), library.pictures))
        pixels, targets = camera.develop(random, camera.defocus(random, light, 0.7), 2), {"photo": 1.0}
    maps = [np.broadcast_to(targets.get(name, 0.0), (GRID, GRID)) for name in MAPS]
    return thumbnail(Image.fromarray(pixels)), np.stack(maps).astype(np.float16)


def _any_conditions(random: Generator) -> Conditions:
    """Ordinary ones, with one thing or another taken to an extreme."""
    extremes = {
        "fill": (0.45, pick(random, (random.uniform(0.28, 0.6), random.uniform(0.85, 1.05), between(random, 0.9, 2)))),
        "tilt": (0.07, random.uniform(30, 62)),
        "exposure": (0.12, between(random, 0.03, 4)),
        "blur": (0.15, between(random, 0.002, 0.016)),
        "noise": (0.35, random.uniform(0.1, 1)),  # what is left of it in a large photo's thumbnail
        "moire": (0.05, random.uniform(0.25, 0.8)),
        "glare": (0.15, between(random, 0.1, 2)),
        "glare_on_organ": (0.15, True),
    }
    chosen = {name: value for name, (chance, value) in extremes.items() if random.random() < chance}
    return replace(Conditions.ordinary(random), **chosen)  # type: ignore[arg-type]


def _any_screen(random: Generator, library: Library, scan_share: float = 0.5) -> Screen:
    aspect = pick(random, DISPLAY_ASPECTS) * random.uniform(0.95, 1.05)
    size = round(370 * aspect**0.5), round(370 / aspect**0.5)
    if random.random() > scan_share:
        return Screen(make_desktop(random, size, library.pictures))
    if random.random() < 0.3:
        organ = make_tissue(random, (60, 60), library.scans)
        return make_screen(random, size, library, (organ, (0, 0, 60, 60)))
    return make_screen(random, size, library)


def _export(random: Generator, library: Library) -> Photo:
    """A file from the scanner: the whole screen, a part of it, or a scan pasted on a page."""
    kind = random.random()
    screen = _on_a_page(random, library) if kind < 0.3 else _any_screen(random, library, 0.9)
    size, margins = screen.size, np.zeros(4)
    if screen.area and kind > 0.75:
        margins = np.array([*screen.area[:2], 1 - screen.area[2], 1 - screen.area[3]]) * min(random.uniform(0, 2), 1)
    left, top, right, bottom = margins
    homography = np.diag([*size, 1]) @ np.linalg.inv(window((left, top, 1 - right, 1 - bottom)))
    pixels = scene.project(screen.pixels, homography, size, cv2.BORDER_REPLICATE)
    if random.random() < 0.4:
        pixels = camera.jpeg(pixels, random.integers(50, 96))
    return Photo(pixels, screen, homography, np.zeros(size[::-1], np.float32))


def _on_a_page(random: Generator, library: Library) -> Screen:
    size: Size = pick(random, PHOTO_SIZES)
    noise = cv2.convertScaleAbs(field(random, size, between(random, 20, 400)), alpha=between(random, 5, 60), beta=90)
    pages = flat(size, (0, 0, 0)), flat(size, colour(random)), gradient(random, size), cv2.merge([noise] * 3)
    page = pick(random, (*pages, random.integers(0, 256, pages[0].shape, np.uint8)))
    width, height = size if random.random() < 0.5 else (round(side * random.uniform(0.15, 0.9)) for side in size)
    x, y = random.integers(size[0] - width + 1), random.integers(size[1] - height + 1)
    tissue = np.zeros(size[::-1], np.uint8)
    tissue[y : y + height, x : x + width] = 255
    page[y : y + height, x : x + width] = make_tissue(random, (width, height), library.scans)[..., None]
    return Screen(page, (x / size[0], y / size[1], (x + width) / size[0], (y + height) / size[1]), tissue)


def _targets(photo: Photo, blur: float) -> dict[str, Floats | float]:
    height, width = photo.pixels.shape[:2]
    to_shares = np.linalg.inv(photo.homography) @ np.diag([width, height, 1])
    middles = grid_centres(FINE)
    places = cv2.perspectiveTransform(middles, to_shares).astype(np.float32)

    def coarse(fine: Floats | Pixels) -> Floats:
        return np.asarray(cv2.resize(fine.astype(np.float32), (GRID, GRID), interpolation=cv2.INTER_AREA))

    def inside(left: float, top: float, right: float, bottom: float) -> Floats:
        return coarse(cv2.inRange(places, (left, top), (right, bottom))) / 255

    background = resized(photo.screen.background, (FINE, FINE))
    across, down = np.moveaxis(np.clip(coarse(places), -1, 2), -1, 0)
    return {
        "display": inside(0, 0, 1, 1),
        "across": across,
        "down": down,
        "area": inside(*photo.screen.area) if photo.screen.area else 0.0,
        "black": coarse(cv2.remap(background, places * FINE - 0.5, None, cv2.INTER_LINEAR)) / 255,
        "glare": coarse(np.clip(photo.glare / GLARE_FROM - 0.5, 0, 1)),
        "blur": float(np.log(np.hypot(blur * SIDE, SHARPEST))),
    }
