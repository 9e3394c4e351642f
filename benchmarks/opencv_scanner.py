"""The usual way to straighten a photo with OpenCV: edges on a small copy, the largest quadrilateral, one full warp."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np

SEARCH_HEIGHT = 500
DECODING = {
    1: cv2.IMREAD_COLOR,
    2: cv2.IMREAD_REDUCED_COLOR_2,
    4: cv2.IMREAD_REDUCED_COLOR_4,
    8: cv2.IMREAD_REDUCED_COLOR_8,
}


def region_of(path: Path, box: Any, size: tuple[int, int], reduced: bool) -> Any:
    """The box in RGB, at this size. If `reduced`, the JPEG is decoded as small as leaves the box that many pixels."""
    shrink = max(each for each in DECODING if each == 1 or (reduced and min(box[2:]) / each >= min(size)))
    photo, box = cv2.imread(str(path), DECODING[shrink]), np.divide(box, shrink)
    scale = len(photo) / SEARCH_HEIGHT
    small = cv2.cvtColor(cv2.resize(photo, None, fx=1 / scale, fy=1 / scale), cv2.COLOR_BGR2GRAY)
    edges = cv2.morphologyEx(cv2.Canny(cv2.GaussianBlur(small, (5, 5), 0), 20, 60), cv2.MORPH_CLOSE, np.ones((5, 5)))
    contours = sorted(cv2.findContours(edges, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0], key=cv2.contourArea)[::-1]
    outlines = (cv2.approxPolyDP(contour, 0.02 * cv2.arcLength(contour, True), True) for contour in contours[:10])
    found = next((outline[:, 0] for outline in outlines if len(outline) == 4), None)
    points = (cv2.boxPoints(cv2.minAreaRect(contours[0])) if found is None else found) * scale

    sums, differences = points.sum(1), points[:, 1] - points[:, 0]
    corners = points[[sums.argmin(), differences.argmin(), sums.argmax(), differences.argmax()]].astype(np.float32)
    width, height = np.linalg.norm(corners - np.roll(corners, -1, 0), axis=1).reshape(2, 2).max(0).astype(int).tolist()
    upright = np.array([[0, 0], [width, 0], [width, height], [0, height]], np.float32)
    homography = cv2.getPerspectiveTransform(corners, upright)
    flat = cv2.warpPerspective(photo, homography, (width, height))

    x, y, across, down = box
    middles = np.array([[[0, 0.5], [0.5, 0], [1, 0.5], [0.5, 1]]]) * (across, down) + (x, y)
    left, top, across, down = cv2.boundingRect(cv2.perspectiveTransform(middles, homography).astype(np.float32))
    region = cv2.resize(
        flat[max(top, 0) : top + down, max(left, 0) : left + across], size, interpolation=cv2.INTER_AREA
    )
    return cv2.cvtColor(region, cv2.COLOR_BGR2RGB)
