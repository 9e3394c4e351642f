"""A generated scan of an infant's gallbladder, from a linear probe. It depicts no one."""

import numpy as np
from PIL import Image
from scipy import ndimage

from sonoedge.arrays import Floats
from sonoedge.preprocess import Box

ASPECT = 4 / 3
LUMEN_DB = -27.0
DYNAMIC_RANGE_DB = (48, 64)


def make_phantom(seed: int, shrunken: bool, height: int = 240) -> tuple[Image.Image, Box]:
    """Return the scan and a box around the organ. A shrunken one is short and uneven, with a faint wall."""
    scene = _Scene(np.random.default_rng(seed), height)
    echoes = scene.liver_and_abdominal_wall()
    echoes, lumen = scene.add_gallbladder(echoes, shrunken)
    return scene.scan(echoes), _box_around(lumen, scene.random.uniform(0.12, 0.25))


class _Scene:
    """Lengths are shares of the image's height, and echoes are decibels above the liver's."""

    def __init__(self, random: np.random.Generator, height: int) -> None:
        self.random, self.height = random, height
        self.y, self.x = np.indices((height, round(height * ASPECT)), np.float32) / np.float32(height)

    def texture(self, down: float, across: float) -> Floats:
        """Smooth noise with about unit spread, and grains of this size."""
        coarse = self.random.standard_normal((round(1 / down) + 1, round(ASPECT / across) + 1), np.float32)
        return np.asarray(Image.fromarray(coarse).resize(self.x.shape[::-1], Image.Resampling.BICUBIC))

    def liver_and_abdominal_wall(self) -> Floats:
        echoes = 1.0 * self.texture(0.2, 0.25) + 1.1 * self.texture(0.015, 0.035)
        depth = self.y + 0.008 * self.texture(0.5, 0.25) - 0.05 * (self.x - ASPECT / 2) ** 2
        capsule = self.random.uniform(0.12, 0.17)
        echoes += _step(capsule - depth, 0.004) * (5 * self.texture(0.012, 0.14) - 5)
        for layer in (0.015, capsule * 0.45, capsule):
            echoes += _ridge(depth - layer, 0.005) * (15 + 3 * self.texture(0.2, 0.08))
        for x, y in self.random.uniform((0.05, 0.25), (ASPECT, 0.8), (4, 2)):  # small vessels, end on
            reach = np.hypot((self.x - x) / 1.7, self.y - y) - self.random.uniform(0.004, 0.012)
            echoes += 6 * _ridge(reach - 0.006, 0.004) - 14 * _step(-reach, 0.002)
        return echoes

    def add_gallbladder(self, echoes: Floats, shrunken: bool) -> tuple[Floats, Floats]:
        uniform = self.random.uniform
        severity = uniform(0.4, 1) if shrunken else uniform(0, 0.5)  # the classes overlap, as real ones do
        length = (0.37 - 0.2 * severity) * uniform(0.9, 1.1)
        girth = (0.11 - 0.085 * severity) * uniform(0.85, 1.15)
        tilt, x, y = uniform(0.45, 0.8), self.x - uniform(0.58, 0.72), self.y - uniform(0.46, 0.52)
        along = (x * np.cos(tilt) - y * np.sin(tilt)) / length  # -1 at the neck, 1 at the fundus
        across = x * np.sin(tilt) + y * np.cos(tilt) - uniform(0.1, 0.25) * length * np.minimum(along**2, 2)
        unevenness = (0.03 + 0.25 * severity**2) * self.texture(0.07, 0.07) + 0.06 * self.texture(0.2, 0.2)
        radius = girth * (0.8 + 0.25 * np.tanh(2.5 * along + 0.5)) * np.exp(unevenness)
        lumen = (np.abs(along) ** 4 + (across / radius) ** 2 < 1).astype(np.float32)
        gap = ndimage.distance_transform_edt(1 - lumen) / self.height

        bowel = _step(across - radius - 0.04 + 0.025 * self.texture(0.12, 0.15), 0.012) * _step(along + 1, 0.2)
        echoes = echoes + bowel * (2 + 3.5 * self.texture(0.04, 0.09) + 2.5 * self.texture(0.018, 0.05))
        facing = np.square(np.gradient(gap * self.height, axis=0))  # a wall echoes most when square to the beam
        wall = (15 - 12 * severity) * (0.25 + 0.75 * facing) + 2.5 * self.texture(0.05, 0.08)
        echoes += _ridge(gap - 0.012, 0.007) * wall
        enhancement = 28 * ndimage.gaussian_filter1d(lumen.cumsum(0) / self.height, 0.015 * self.height, axis=1)
        depth = ndimage.distance_transform_edt(lumen) / self.height
        haze = LUMEN_DB + 16 * np.exp(-depth / 0.012) + 1.5 * self.texture(0.02, 0.1)  # the beam's side lobes
        return np.where(lumen > 0, haze, echoes + enhancement), lumen

    def scan(self, echoes: Floats) -> Image.Image:
        """Scatter, blur with the beam, take the envelope, compound three looks, and log-compress."""
        uniform = self.random.uniform
        amplitude = 10 ** ((echoes - uniform(4, 10) * self.y) / 20).astype(np.float32)
        scatter = self.random.standard_normal((6, *echoes.shape), np.float32) * amplitude
        beam = np.array([0.0022, uniform(0.004, 0.007)]) * self.height
        power = np.square(ndimage.gaussian_filter(scatter, (0, *beam))).mean(0)
        decibels = 10 * np.log10(power / np.median(power) + 1e-4)
        levels = uniform(0.36, 0.52) + decibels / uniform(*DYNAMIC_RANGE_DB)
        return Image.fromarray((np.clip(levels, 0.02, 1) * 255).astype(np.uint8))


def _step(distance: Floats, softness: float) -> Floats:
    return np.asarray((1 + np.tanh(distance / softness)) / 2)


def _ridge(distance: Floats, width: float) -> Floats:
    return np.asarray(1 / (1 + (distance / width) ** 4))


def _box_around(lumen: Floats, margin: float) -> Box:
    ((rows, columns),) = ndimage.find_objects(lumen.astype(np.uint8))
    pad = round(margin * (rows.stop - rows.start + columns.stop - columns.start) / 2)
    left, top = max(columns.start - pad, 0), max(rows.start - pad, 0)
    return (left, top, min(columns.stop + pad, lumen.shape[1]) - left, min(rows.stop + pad, lumen.shape[0]) - top)
