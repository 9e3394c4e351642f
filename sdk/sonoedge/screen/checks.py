"""What makes a photo too poor to judge. Each limit is about where simulated photos begin to change answers."""

from functools import cache

import numpy as np
from PIL import Image

from sonoedge.arrays import Flags, Floats, Ints, Pixels
from sonoedge.screen.geometry import Bounds, Size, median, scaling, side_lengths
from sonoedge.screen.locator import SIDE, sigmoid
from sonoedge.screen.plane import ScreenPlane

MAX_TILT, MAX_SQUEEZED_TILT = 58.0, 45.0  # degrees
MIN_WHITE = 50  # grey level of the screen's brightest marks
MIN_DETAIL = 0.75  # pixels of the photo for each of the model's
MAX_BLUR = 1.0  # standard deviation, in pixels of the model
SHARPEST = 0.2  # pixels of the thumbnail, whose own shrinking hides less blur than this
MAX_GLARE = 0.1  # share of the region
MAX_CLIPPED = 0.25
MAX_FRINGES = 0.32
ORGAN_CONTRAST = 30  # standard deviation in grey levels, which nine organs in ten reach
MIN_CYCLES = 5  # across the region: fewer bands cannot be told from anatomy
MAX_EDGE_WIDTH = 4.0  # pixels of the model


def of_photo(plane: ScreenPlane) -> list[str]:
    # Edges are hard to place in a steep photo, and its tilt may then read low. Its shape still gives it away.
    squeezed = plane.pose.tilt > MAX_SQUEEZED_TILT and plane.pose.aspect < 1
    found = {
        "turned": plane.on_its_side,
        "too_steep": plane.pose.tilt > MAX_TILT or squeezed,
        "too_dark": plane.white < MIN_WHITE,
    }
    return [code for code, holds in found.items() if holds]


def of_place(plane: ScreenPlane, bounds: Bounds, size: Size) -> list[str]:
    """What is known of a region before it is rectified, for a model that reads this size."""
    sides = side_lengths(scaling(plane.photo.size) @ plane.onto(bounds))
    detail = float(np.sqrt((sides / size).prod()))
    if detail < MIN_DETAIL:
        return ["too_small"]
    scale = max(plane.photo.size) / SIDE / detail  # from the thumbnail's pixels to the model's
    softness = np.exp(2 * median(plane.maps.blur[plane.lit])) - SHARPEST**2
    found = {
        "blur": softness * scale**2 > MAX_BLUR**2 or plane.edge_width * scale > MAX_EDGE_WIDTH,
        "glare": sigmoid(plane.under(plane.maps.glare, bounds)).mean() > MAX_GLARE,
    }
    return [code for code, holds in found.items() if holds]


def of_pixels(view: Image.Image, tensor: Pixels) -> list[str]:
    """`view` is the region before its reflection is removed, and `tensor` is what the model gets of it."""
    clipped = sum(view.convert("L").histogram()[250:]) / (view.width * view.height)
    found = {"glare": clipped > MAX_CLIPPED, "moire": _fringes(tensor.mean(2)) > MAX_FRINGES}
    return [code for code, holds in found.items() if holds]


def _fringes(levels: Floats) -> float:
    """The strongest set of bands, as a share of the region's contrast, or of an organ's if the region is plainer.

    A wall or a slit has power all along a ray of the spectrum, so a peak counts only as far as it rises above its ray.
    """
    taper, coarser, finer, in_spectrum, is_fine = _spectrum(*levels.shape)
    power = np.abs(np.fft.fft2((levels - levels.mean()) * taper)) ** 2
    bands = power
    for _ in range(2):  # with their neighbours, down and then across
        wrapped = np.concatenate([bands[-1:], bands, bands[:1]])
        bands = (bands + wrapped[:-2] + wrapped[2:]).T
    peaks = (bands - bands.take(coarser) - bands.take(finer) * in_spectrum)[is_fine]
    least = ORGAN_CONTRAST**2 * taper.size * np.square(taper).sum()
    return float(np.sqrt(2 * peaks.max(initial=0) / max(power.sum(), least)))


@cache
def _spectrum(height: int, width: int) -> tuple[Floats, Ints, Ints, Flags, Flags]:
    """The taper. Then for each frequency: a coarser and a finer one on its ray, if that exists, and if it counts."""
    down, across = (np.fft.fftfreq(side, 1 / side) for side in (height, width))
    coarser, finer = (
        (np.rint(step * down)[:, None] % height * width + np.rint(step * across) % width).astype(int)
        for step in (0.6, 1.4)
    )
    in_spectrum = np.outer(*(1.4 * np.abs(cycles) < len(cycles) / 2 for cycles in (down, across)))
    taper = np.outer(*(np.hanning(side + 2)[1:-1] for side in (height, width)))
    return taper, coarser, finer, in_spectrum, np.hypot(down[:, None], across) >= MIN_CYCLES
