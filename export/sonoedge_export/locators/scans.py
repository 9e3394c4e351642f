"""Cases as the scan areas that a locator is given on the device."""

from collections.abc import Iterable

import numpy as np
from PIL import Image

from sonoedge.arrays import Pixels
from sonoedge.cases.masks import read_mask
from sonoedge.cases.rows import row_context
from sonoedge.inputs.still import read_still
from sonoedge.preprocess import crop
from sonoedge.regions.auto_box import scan_area
from sonoedge.regions.organ import to_input
from sonoedge_export.data.cases import Case


def with_masks(cases: Iterable[Case], view: str) -> list[Case]:
    return [case for case in cases if case.view == view and case.mask]


def read_outlined(case: Case, height: int, width: int) -> Pixels:
    """[row, column, (scan, mask)]. A photo is cut to its scan but not rectified, so that the mask still fits it."""
    with row_context(case):
        image, area = read_still(case.image, str(case.image)), scan_area(case.image, threads=1)
        mask = Image.fromarray(read_mask(case.mask, case.image)) if case.mask else Image.new("1", image.size)
    box = area.box if area else (0, 0, *image.size)
    return np.concatenate([to_input(crop(each, box), height, width) for each in (image, mask.convert("L"))], 2)
