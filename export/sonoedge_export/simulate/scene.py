"""Where the phone is held, and what surrounds the display."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from sonoedge.arrays import Floats, Pixels
from sonoedge.screen.geometry import SQUARE, Size, fit_homography, window
from sonoedge_export.simulate.desktop import everyday, make_desktop
from sonoedge_export.simulate.lettering import Pen
from sonoedge_export.simulate.patterns import Colour, between, block, colour, field, flat, pick, resized, shaded


def aim(random: Generator, aspect: float, size: Size, fill: float, tilt: float, target: Floats) -> Floats:
    """The homography from shares of the display to pixels of the photo.

    At a `fill` of 1 the display about fits the frame. It is `tilt` degrees off square, and `target` is near the middle.
    """
    focal = max(size) * between(random, 0.68, pick(random, (0.9, 0.9, 1.8)))
    heading, roll = random.uniform(0, 2 * np.pi), random.normal(0, pick(random, (0.02, 0.05, 0.14)))
    turn = cv2.Rodrigues(np.radians(tilt) * np.array([np.cos(heading), np.sin(heading), 0]))[0]
    turn = cv2.Rodrigues(np.array([0, 0, roll]))[0] @ turn
    scale = fill * min(size[0] / aspect, size[1])  # pixels for the display's height
    slack = np.maximum(size - scale * np.array([aspect, 1]), 0) / 2 + 0.04 * np.array(size)
    distance = focal / scale
    axes = turn[:, :2] * (aspect, 1)
    origin = np.array([*(random.uniform(-0.9, 0.9, 2) * slack / scale), distance]) - axes @ target
    lens = np.array([[focal, 0, size[0] / 2], [0, focal, size[1] / 2], [0, 0, 1]])
    return lens @ np.column_stack([axes, origin]) / distance


def project(layer: Pixels | Floats, homography: Floats, size: Size, border: int = cv2.BORDER_CONSTANT) -> Pixels:
    """Draw a layer whose corners are (0, 0) and (1, 1) into a photo. OpenCV counts from the middles of pixels."""
    height, width = layer.shape[:2]
    to_shares = np.array([[1 / width, 0, 0.5 / width], [0, 1 / height, 0.5 / height], [0, 0, 1]])
    to_middles = np.array([[1, 0, -0.5], [0, 1, -0.5], [0, 0, 1]])
    return cv2.warpPerspective(layer, to_middles @ homography @ to_shares, size, borderMode=border)


def surround(
    random: Generator, homography: Floats, shown: Size, size: Size, pictures: Sequence[Pixels]
) -> tuple[Pixels, Pixels]:
    """The room and the machine around a display of `shown` pixels, and the mask of its glossy front."""
    room = resized(everyday(random, (size[0] * 2 // 3, size[1] * 2 // 3), pictures), size)
    dark = random.random() < 0.7
    plastic = colour(random, 4, 45, 0.05) if dark else colour(random, 60, 235, 0.08)
    side = between(random, 0.012, 0.13)
    bezel = np.array([1, random.uniform(0.8, 1.8), 1, random.uniform(1, 2.5)]) * side  # left, top, right, bottom
    bezel[::2] *= shown[1] / shown[0]
    housing = bezel.copy()
    if random.random() < 0.45:
        housing += between(random, 0.008, 0.2) * np.array([0.75, 1, 0.75, 1])
        if random.random() < 0.35:  # an instrument's front panel
            housing[random.integers(2, 4)] += random.uniform(0.15, 0.7)

    edge = np.array([-housing[0], 1 + housing[2]]), 1 + housing[3] + random.uniform(-0.01, 0.05)
    if random.random() < 0.62:
        spread, drop = random.uniform(0, 0.2), random.uniform(0.35, 1.25)
        (left, right), top = edge
        deck = [[left, top], [right, top], [right + spread, top + drop], [left - spread, top + drop]]
        keys = _keyboard(random, plastic if random.random() < 0.7 else colour(random, vivid=0.05))
        _cover(room, keys, homography @ fit_homography(SQUARE, np.array(deck)))
    else:
        stand = window((0.4, 1, random.uniform(0.5, 0.7), random.uniform(1.3, 1.7)))
        _cover(room, flat((8, 8), (*plastic, 255)), homography @ stand)
    if (housing > bezel).any():
        _cover(room, _frame(random, shown, housing, colour(random, vivid=0.1)), homography @ _outline(housing))
    return room, _cover(room, _frame(random, shown, bezel, plastic), homography @ _outline(bezel))


def _outline(margins: Floats) -> Floats:
    left, top, right, bottom = margins
    return window((-left, -top, 1 + right, 1 + bottom))


def _cover(room: Pixels, layer: Pixels, homography: Floats) -> Pixels:
    drawn = project(layer, homography, room.shape[1::-1])
    mask = cv2.compare(cv2.extractChannel(drawn, 3), 250, cv2.CMP_GT)
    cv2.copyTo(cv2.cvtColor(drawn, cv2.COLOR_RGBA2RGB), mask, room)
    return mask


def _frame(random: Generator, shown: Size, margins: Floats, plastic: Colour) -> Pixels:
    """An RGBA slab with rounded corners, which reaches this far past the display."""
    spans = 1 + margins[:2] + margins[2:]
    width, height = np.rint(spans * shown).astype(int).tolist()
    (left, top), (right, bottom) = margins[:2] / spans, (1 + margins[:2]) / spans
    canvas = flat((width, height), plastic)

    def tone(spread: float) -> Colour:
        gain, lift = np.exp(random.normal(0, spread)), random.exponential(25 * spread)
        return tuple(min(round(level * gain + lift), 255) for level in plastic)

    if random.random() < 0.6:  # the bevel down to the glass, lit differently on each side
        depth = between(random, 0.003, 0.025) * np.array([shown[1] / shown[0], 1])
        inner = np.array([[left, top], [right, top], [right, bottom], [left, bottom]])
        outer = inner + (2 * SQUARE - 1) * depth
        for side in ([0, 1], [1, 2], [2, 3], [3, 0]):
            face = np.vstack([inner[side], outer[side[::-1]]]) * (width, height)
            cv2.fillConvexPoly(canvas, np.rint(face).astype(np.int32), tone(0.45), cv2.LINE_AA)
    if random.random() < 0.35:  # the panel's own unlit border
        gap = between(random, 0.002, 0.015)
        block(canvas, left - gap, top - gap, right - left + 2 * gap, bottom - top + 2 * gap, colour(random, 0, 20, 0))
    if random.random() < 0.5:
        block(canvas, 0, 0, 1, 1, tone(0.6), int(random.integers(1, 3 + height // 60)))
    for y, room in ((0, top), (bottom, 1 - bottom)):
        for _ in range(random.integers(3)):  # a logo or a label
            pen = Pen(random, canvas, min(room * 0.6, between(random, 0.015, 0.06)), colour(random))
            pen.write(random.uniform(0.03, 0.85), y + room * 0.25, random.uniform(0.04, 0.2))
    for _ in range(random.integers(40)):  # buttons and lights, of which the display will hide most
        x, y = random.uniform(right if random.random() < 0.5 else 0, 1), random.uniform(0, 1)
        if (x > right + 0.02 and right < 0.92) or y > bottom + 0.02:
            fill = tone(0.5) if random.random() < 0.8 else colour(random, 150, vivid=1)
            cv2.circle(
                canvas, (round(x * width), round(y * height)), round(between(random, 0.004, 0.03) * height), fill, -1
            )
    size = width, height
    sheen = between(random, 0.03, 0.3) * field(random, size, between(random, 1, 4))
    radius = round(random.uniform(0, 1.2) * min(left * width, top * height)) + 1
    shape = cv2.rectangle(np.zeros(size[::-1], np.uint8), (radius,) * 2, (width - radius, height - radius), 255, -1)
    cv2.rectangle(shape, (radius,) * 2, (width - radius, height - radius), 255, 2 * radius)
    return cv2.merge([shaded(canvas, np.exp(sheen)), shape])


def _keyboard(random: Generator, plastic: Colour) -> Pixels:
    canvas = flat((240, 160), plastic)
    key = plastic if random.random() < 0.5 else colour(random, vivid=0.05)
    groove, legend = colour(random, 0, pick(random, (15, 90)), 0), colour(random, 100)
    top, columns, row = random.uniform(0.05, 0.3), random.integers(10, 18), random.uniform(0.06, 0.11)
    if random.random() < 0.15:  # a scanner's own touch panel
        canvas[4:44, 80:160], top = make_desktop(random, (80, 40)), 0.3
    for y in top + row * np.arange(random.integers(4, 7)):
        for x in np.linspace(0.04, 0.9, columns) + random.uniform(0, 0.02):
            block(canvas, x, y, 0.86 / columns, row * 0.9, key)
            block(canvas, x, y, 0.86 / columns, row * 0.9, groove, 1)
            block(canvas, x + 0.015, y + row / 3, 0.004, 0.006, legend)
    block(canvas, 0.36, 0.8, 0.28, 0.17, groove, pick(random, (1, -1)))
    return cv2.cvtColor(canvas, cv2.COLOR_RGB2RGBA)
