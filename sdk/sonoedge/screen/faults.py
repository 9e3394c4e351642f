"""What makes a photo too poor to judge. Each limit is about where simulated photos begin to change answers."""

import numpy as np
from PIL import Image

from sonoedge.arrays import Floats, Pixels
from sonoedge.screen.geometry import Bounds, carry, scaling, side_lengths
from sonoedge.screen.glass import Glass
from sonoedge.screen.locator import SIDE, chance, sample

MIN_SCAN = 0.1  # mean chance of the region: stripes or glare can hide a scan's outline, but not all of it
MAX_TILT = 58.0  # degrees
MIN_WHITE = 50  # grey level of the screen's brightest marks
MIN_DETAIL = 0.75  # pixels of the photo for each of the model's
MAX_BLUR = 1.3  # standard deviation, in pixels of the model
SHARPEST = 0.2  # pixels of the thumbnail, whose own shrinking hides less blur than this
MAX_GLARE = 0.1  # share of the region
MAX_CLIPPED = 0.25
MAX_FRINGES = 0.35
MIN_CYCLES = 5  # across the region: fewer bands cannot be told from anatomy
STEPS = (np.arange(16) + 0.5) / 16


def of_photo(glass: Glass) -> list[str]:
    return [
        code
        for code, holds in (("too_steep", glass.pose.tilt > MAX_TILT), ("too_dark", glass.white < MIN_WHITE))
        if holds
    ]


def measure(glass: Glass, bounds: Bounds, view: Image.Image, tensor: Pixels) -> dict[str, float]:
    """`view` is the region with its veil on, and `tensor` is what the model gets of it."""
    onto, wanted = glass.onto(bounds), tensor.shape[1::-1]
    points = carry(onto, np.stack(np.meshgrid(STEPS, STEPS), -1))
    detail = float(np.sqrt((side_lengths(scaling(glass.photo.size) @ onto) / wanted).prod()))
    softness = np.exp(2 * np.median(glass.maps.blur[glass.lit])) - SHARPEST**2
    blur = np.sqrt(max(softness, 0)) / SIDE * max(glass.photo.size) / detail
    return {
        "scan": float(chance(sample(glass.maps.area, points)).mean()),
        "detail": detail,
        "blur": float(blur),
        "glare": float(chance(sample(glass.maps.glare, points)).mean()),
        "clipped": sum(view.convert("L").histogram()[250:]) / (view.width * view.height),
        "fringes": _fringes(tensor.mean(2)),
    }


def of_region(glass: Glass, bounds: Bounds, view: Image.Image, tensor: Pixels) -> list[str]:
    measured = measure(glass, bounds, view, tensor)
    if measured["detail"] < MIN_DETAIL:
        return ["too_small"]
    found = {
        "blur": measured["blur"] > MAX_BLUR,
        "glare": measured["glare"] > MAX_GLARE or measured["clipped"] > MAX_CLIPPED,
        "moire": measured["fringes"] > MAX_FRINGES,
        "no_scan": measured["scan"] < MIN_SCAN and glass.area is None,
    }
    return [code for code, holds in found.items() if holds]


def _fringes(levels: Floats) -> float:
    """The strongest set of bands, as a share of the region's contrast.

    An organ's wall has power all along a ray of the spectrum, so only a peak that rises above its ray counts.
    """
    taper = np.outer(*(np.hanning(side + 2)[1:-1] for side in levels.shape))
    power = np.abs(np.fft.fft2((levels - levels.mean()) * taper)) ** 2
    bands = power
    for axis in (0, 1):
        bands = bands + np.roll(bands, 1, axis) + np.roll(bands, -1, axis)
    down, across = (np.fft.fftfreq(side, 1 / side) for side in levels.shape)
    lower = bands[np.ix_(*(np.rint(0.6 * cycles).astype(int) for cycles in (down, across)))]
    peaks = (bands - lower)[np.hypot(down[:, None], across) >= MIN_CYCLES]
    return float(np.sqrt(2 * peaks.max(initial=0) / (power.sum() + 1e-9)))
