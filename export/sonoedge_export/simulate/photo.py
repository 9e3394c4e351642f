"""A simulated phone photo of a display, with the truth about where everything lies."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np
from numpy.random import Generator

from sonoedge.arrays import Floats, Pixels
from sonoedge.screen.geometry import SQUARE, WHOLE, Bounds, Size, transform_points, window
from sonoedge_export.simulate import camera, patterns, scene
from sonoedge_export.simulate.patterns import between, pick, resized
from sonoedge_export.simulate.vendor import Screen

AIMING_TRIES = 20


@dataclass(frozen=True)
class Conditions:
    """How a photo is taken. The defaults are a careful one."""

    fill: float = 0.8  # 1 when the display about fits the frame
    tilt: float = 10.0  # degrees off square
    veil: float = 50.0  # the grey level to which reflections lift black
    exposure: float = 1.0
    blur: float = 0.0005  # a standard deviation, as a share of the photo's longer side
    noise: float = 2.0  # grey levels
    moire: float = 0.0  # depth of the bands, as a share of the light
    glare: float = 0.0  # a lamp's brightness in the glass, against the display's white
    glare_on_organ: bool = False

    @staticmethod
    def ordinary(random: Generator) -> "Conditions":
        """A clinician's everyday photo."""
        return Conditions(
            fill=random.uniform(0.55, 1) if random.random() < 0.7 else random.uniform(1, 1.6),
            tilt=min(abs(random.normal(0, 16)), 38),
            veil=between(random, 25, 150) if random.random() < 0.8 else random.uniform(2, 25),
            exposure=between(random, 0.55, 1.9),
            blur=between(random, 0.0003, 0.0022),
            noise=between(random, 1, 7),
            moire=between(random, 0.02, 0.25) * (random.random() < 0.55),
            glare=between(random, 0.03, 1.5) * (random.random() < 0.3),
        )


@dataclass(frozen=True)
class Photo:
    pixels: Pixels = field(repr=False)
    screen: Screen = field(repr=False)
    homography: Floats  # shares of the display to pixels of the photo
    glare: Floats = field(repr=False)  # the light that a lamp adds to each pixel

    def corners(self, bounds: Bounds | None = None) -> Floats:
        """Of the display, or of a part of it such as `screen.area`, clockwise from the top left."""
        return _corners(bounds or WHOLE, self.homography)

    @property
    def box(self) -> tuple[float, float, float, float]:
        """The box whose sides pass through the middles of the organ's."""
        corners = self.corners(self.screen.organ)
        (_, top), (right, _), (_, bottom), (left, _) = (corners + np.roll(corners, -1, 0)) / 2
        return left, top, right - left, bottom - top


def photograph(
    random: Generator, screen: Screen, size: Size, conditions: Conditions, pictures: Sequence[Pixels] = ()
) -> Photo:
    """`pictures` are everyday photos, which stand in for the room."""
    homography = _frame(random, screen, size, conditions)
    corners = _corners(WHOLE, homography)
    across, down = np.linalg.norm(corners[[1, 3]] - corners[0], axis=1)
    shown = round(min(across, screen.size[0] * 2)), round(min(down, screen.size[1] * 2))
    lit = scene.project(np.ones(shown[::-1], np.float32), homography, size).astype(np.float32)
    room, front = scene.surround(random, homography, shown, size, pictures)

    emitted = scene.project(resized(screen.pixels, shown), homography, size, cv2.BORDER_REPLICATE)
    physical = random.random() < 0.8
    if not physical:  # local tone mapping, and a panel seen from the side, lift black more evenly than light does
        emitted = cv2.convertScaleAbs(emitted, alpha=1 - conditions.veil / 300, beta=0.8 * conditions.veil)
    display = camera.to_light(emitted, between(random, 1.85, 2.6), camera.tint(random, 0.09))
    veil = camera.reflection(random, size, conditions.veil * (1 if physical else 0.5))
    display += veil
    if conditions.moire:
        display *= camera.fringes(random, size, conditions.moire)

    light = camera.to_light(room, gain=between(random, 0.18, 1.7) * camera.tint(random, 0.12))
    # A black bezel mirrors the same room as the glass, which is what makes its edge so faint.
    cv2.add(light, veil * pick(random, (between(random, 0.03, 0.6), random.uniform(0.6, 1.15))), light, front)
    light = cv2.blendLinear(light, display, 1 - lit, lit)
    glare = _glare(random, screen, homography, size, conditions) * lit
    vignette = np.exp(between(random, 0.02, 0.25) * patterns.field(random, size, 2)) * conditions.exposure
    light = (light + glare[..., None]) * vignette[..., None]

    light = camera.defocus(random, light, conditions.blur * max(size))
    return Photo(camera.send(random, camera.develop(random, light, conditions.noise)), screen, homography, glare)


def _corners(bounds: Bounds, homography: Floats) -> Floats:
    return transform_points(homography @ window(bounds), SQUARE)


def _frame(random: Generator, screen: Screen, size: Size, conditions: Conditions) -> Floats:
    """Aim at the scan when close, and step back until the organ is in the picture."""
    middle = np.reshape(screen.area or WHOLE, (2, 2)).mean(0) if conditions.fill > 1 else np.full(2, 0.5)
    aspect = screen.size[0] / screen.size[1]
    for attempt in range(AIMING_TRIES):
        homography = scene.aim(random, aspect, size, conditions.fill * 0.97**attempt, conditions.tilt, middle)
        organ = _corners(screen.organ or (0.5, 0.5, 0.5, 0.5), homography)
        in_front = (np.column_stack([SQUARE * 2 - 0.5, np.ones(4)]) @ homography[2]).min() > 0.15
        if in_front and (organ > 0).all() and (organ < size).all():
            break
    return homography


def _glare(random: Generator, screen: Screen, homography: Floats, size: Size, conditions: Conditions) -> Floats:
    if not conditions.glare:
        return np.zeros(size[::-1], np.float32)
    display = _corners(WHOLE, homography)
    if conditions.glare_on_organ:
        organ = _corners(screen.organ or screen.area or WHOLE, homography)
        return conditions.glare * camera.lamp(random, size, organ.mean(0), np.ptp(organ, axis=0).min() / 3)
    centre = random.dirichlet(np.full(4, 0.5)) @ display
    radius = between(random, 0.015, 0.14) * np.ptp(display, axis=0).min()
    return conditions.glare * camera.lamp(random, size, centre, radius)
