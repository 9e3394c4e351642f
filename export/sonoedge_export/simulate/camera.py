"""From the light that reaches a phone to the JPEG that it sends. Light is linear, and a display's white is 1."""

import cv2
import numpy as np
from numpy.random import Generator

from sonoedge.arrays import Floats, Pixels
from sonoedge.screen.geometry import Size
from sonoedge_export.simulate.patterns import between, clutter, field, pick, resized

GAMMA = 2.2
TONE_STEPS = 4096
LEVELS = np.linspace(0, 1, 256, dtype=np.float32)


def to_light(pixels: Pixels, gamma: float = GAMMA, gain: Floats | float = 1.0) -> Floats:
    return cv2.LUT(pixels, (LEVELS[:, None, None] ** gamma * gain * np.ones(3)).astype(np.float32))


def tint(random: Generator, spread: float) -> Floats:
    return np.exp(random.normal(0, spread, 3)).astype(np.float32)


def reflection(random: Generator, size: Size, veil: float) -> Floats:
    """The room in the glass, which lifts black to about the grey level `veil`."""
    small = 96, 72
    room = cv2.GaussianBlur(to_light(clutter(random, small)), (0, 0), between(random, 0.7, 14))
    structure = between(random, 0.05, 0.8)
    light = 1 - structure + structure * np.minimum(room / (room.mean() + 1e-4), 3)
    light *= np.exp(between(random, 0.05, 0.6) * field(random, small, pick(random, (1, 1, 2))))[..., None]
    return cv2.resize(light / light.mean() * (veil / 255) ** GAMMA * tint(random, 0.16), size)


def lamp(random: Generator, size: Size, centre: Floats, radius: float) -> Floats:
    """The reflection of a lamp, a tube or a window: 1 at its brightest."""
    scale = 160 / max(size)
    spot = np.zeros((round(size[1] * scale), round(size[0] * scale)), np.float32)
    stretch, reach = between(random, 1, 2.5), max(radius * scale, 0.7)
    shape = tuple(centre * scale), (2 * reach * stretch, 2 * reach / stretch), random.uniform(0, 180)
    if random.random() < 0.6:
        cv2.ellipse(spot, shape, 1, -1)
    else:
        cv2.fillConvexPoly(spot, cv2.boxPoints(shape).astype(np.int32), 1)
    spot = cv2.GaussianBlur(spot, (0, 0), reach * between(random, 0.08, 0.8))
    return cv2.resize(spot / max(spot.max(), 1e-6), size)


def fringes(random: Generator, size: Size, depth: float) -> Floats:
    """Moire: the display's pixels beat against the sensor's, in curved bands that differ for each colour."""
    x, y = np.meshgrid(*(np.arange(side, dtype=np.float32) / max(size) for side in size), sparse=True)
    gain = np.ones((size[1], size[0], 3), np.float32)
    for _ in range(2):
        cycles, heading = between(random, 10, max(size) / 3), random.uniform(0, np.pi)
        bands = cycles * (x * float(np.cos(heading)) + y * float(np.sin(heading)))
        phase = 2 * np.pi * (bands + between(random, 0.3, 4) * field(random, size, 2))
        shift = pick(random, (0.0, 0.5, 2.1))
        gain += depth * cv2.merge([np.cos(phase + shift * channel) for channel in range(3)])
        depth *= random.random()
    return gain


def defocus(random: Generator, light: Floats, blur: float) -> Floats:
    """`blur` is the standard deviation in pixels, along the worst direction if the hand shook."""
    if blur < 1 or random.random() < 0.65:
        return cv2.GaussianBlur(light, (0, 0), blur)
    reach = round(blur * np.sqrt(3))
    heading = random.uniform(0, np.pi)
    end = np.rint(reach * np.array([np.cos(heading), np.sin(heading)])).astype(int)
    streak = cv2.line(np.zeros((2 * reach + 1,) * 2, np.float32), (reach - end).tolist(), (reach + end).tolist(), 1)
    return cv2.GaussianBlur(cv2.filter2D(light, -1, streak / streak.sum()), (0, 0), blur / 3)


def develop(random: Generator, light: Floats, noise: float) -> Pixels:
    """The phone's own processing: a tone curve, sensor noise of this many grey levels, and sharpening."""
    size = light.shape[1], light.shape[0]
    steps = np.linspace(0, 2, TONE_STEPS)
    shoulder = pick(random, (50, between(random, 2, 8)))  # how sharply highlights clip
    curve = (steps / (1 + steps**shoulder) ** (1 / shoulder)) ** (1 / between(random, 1.9, 2.6))
    curve += random.uniform(-0.1, 0.5) * (curve * curve * (3 - 2 * curve) - curve)
    tones = (255 * curve).astype(np.float32)
    levels = tones.take((light * np.float32(TONE_STEPS / 2)).astype(np.int32), mode="clip")

    grains = size[0] / between(random, 1, 2.5)
    levels += noise * field(random, size, grains, grains * size[1] / size[0])[..., None]
    levels += cv2.resize(random.standard_normal((size[1] // 5, size[0] // 5, 3), np.float32) * (noise / 3), size)
    if random.random() < 0.5:
        amount, soft = random.uniform(0.2, 1), cv2.GaussianBlur(levels, (0, 0), between(random, 0.7, 2))
        levels = cv2.addWeighted(levels, 1 + amount, soft, -amount, 0)
    return cv2.convertScaleAbs(cv2.max(levels, 0))


def send(random: Generator, pixels: Pixels) -> Pixels:
    """Saved by the camera, and perhaps shrunk and saved again by a messenger app."""
    pixels = jpeg(pixels, random.integers(80, 97))
    if random.random() < 0.4:
        size, shrink = pixels.shape[1::-1], random.uniform(0.7, 1)
        small = resized(pixels, (round(size[0] * shrink), round(size[1] * shrink)))
        pixels = resized(jpeg(small, random.integers(45, 85)), size)
    return pixels


def jpeg(pixels: Pixels, quality: int | np.integer) -> Pixels:
    saved = cv2.imencode(".jpg", cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, int(quality)])[1]
    return cv2.cvtColor(cv2.imdecode(saved, cv2.IMREAD_COLOR), cv2.COLOR_BGR2RGB)
