"""Images with no label, which serve compression alone. None may be of a patient who judges the model."""

from collections.abc import Iterable, Sequence
from pathlib import PureWindowsPath

import numpy as np
from PIL import Image
from scipy.spatial.distance import cdist

from sonoedge.arrays import Floats
from sonoedge.cases.rows import read_row
from sonoedge.files import normalise_name
from sonoedge.manifest import View
from sonoedge.preprocess import own_picture
from sonoedge_export.data.cases import Case, check_boxes, check_no_copies_across_splits, check_views
from sonoedge_export.data.dataset import Dataset
from sonoedge_export.data.layouts import folder_of, unlabelled_rows
from sonoedge_export.errors import CasesError
from sonoedge_export.recipe import Recipe

SPLIT = "unlabelled"
THUMBNAIL = (32, 32)
SAME_PICTURE = 1.5  # in levels of 255, as a root mean square of two thumbnails. Saving again as JPEG gives under 1


def unlabelled_of(recipe: Recipe) -> list[Case]:
    if (path := recipe.data.unlabelled) is None:
        return []
    rows = (read_row(where, row, folder_of(path), recipe.views) for where, row in unlabelled_rows(path, recipe.data))
    cases = list(dict.fromkeys(Case(**vars(row), label=0, split=SPLIT, labelled=False) for row in rows))
    check_boxes(cases, recipe.views)
    check_views(cases, recipe.views)
    return cases


def check_apart(unlabelled: Sequence[Case], held_out: Sequence[Case]) -> None:
    """By patient, whose id may also name a folder, and by the bytes of each file."""
    judges = {normalise_name(case.patient): case for case in held_out}
    for case in unlabelled:
        folders = PureWindowsPath(case.cells["image"]).parts[:-1] if case.patient.startswith(f"{SPLIT}-") else ()
        for name in (case.patient, *folders):
            if judge := judges.get(normalise_name(name)):
                rename = " If that folder is not a patient's, rename it." * (name in folders)
                raise CasesError(
                    f"{case.where}: patient {name!r} is in {judge.split}, so may not serve compression. "
                    f"Remove their unlabelled images.{rename}"
                )
    if unlabelled:
        check_no_copies_across_splits([*held_out, *unlabelled])


def check_no_twins(learning: Dataset, held_out: Iterable[Dataset], view: View) -> None:
    """By the crops, which show a copy that was cut out, resized, mirrored or saved in another format."""
    own = learning.take(np.flatnonzero(~learning.labelled))
    for judges in held_out if own.cases else ():
        ours, theirs = _thumbnails(own, view), _thumbnails(judges, view)
        ways = (cdist(each.reshape(len(ours), -1), theirs.reshape(len(theirs), -1)) for each in (ours, ours[..., ::-1]))
        gaps = np.minimum(*ways) / THUMBNAIL[0]
        if gaps.min() < SAME_PICTURE:
            row, column = np.unravel_index(gaps.argmin(), gaps.shape)
            case, judge = own.cases[row], judges.cases[column]
            raise CasesError(
                f"{case.where} is a copy of patient {judge.patient!r}'s {judge.image.name}, in {judge.split}, so may "
                "not serve compression. Remove it."
            )


def _thumbnails(dataset: Dataset, view: View) -> Floats:
    greys = (Image.fromarray(image.squeeze()).convert("F") for image in own_picture(dataset.images[0], view))
    return np.stack([np.asarray(grey.resize(THUMBNAIL, Image.Resampling.BOX)) for grey in greys])
