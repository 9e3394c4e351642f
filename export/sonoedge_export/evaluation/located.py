"""What is lost when a bundle's organ locator draws the boxes in place of a person."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sonoedge.backends import Runner
from sonoedge.manifest import Manifest
from sonoedge.preprocess import Box, is_full
from sonoedge.regions.cropper import Crop
from sonoedge_export.console import track
from sonoedge_export.data.cases import Case
from sonoedge_export.data.dataset import gather
from sonoedge_export.data.loader import CaseLoader
from sonoedge_export.data.scores import score
from sonoedge_export.errors import NothingUsableError
from sonoedge_export.evaluation.answers import Answers, Rules, by_patient
from sonoedge_export.evaluation.comparison import Comparison, compare
from sonoedge_export.evaluation.inference import Estimate, proportion

GIVEN, LOCATED = "Given boxes", "Locator's boxes"
GOOD_IOU = 0.5
NOTHING_FOUND = {"no_organ", "no_scan"}


@dataclass(frozen=True)
class Boxes:
    """One view's located boxes against the given ones. Both have the view's margin."""

    images: int
    not_found: Estimate
    mean_iou: float | None  # where found
    median_iou: float | None
    overlapping: Estimate  # the share of all images with an IoU of at least GOOD_IOU


@dataclass(frozen=True)
class OnLocator:
    views: dict[str, Boxes]
    auc_lost: Estimate | None
    comparison: Comparison


def with_locator(
    manifest: Manifest, run: Runner, loader: CaseLoader, cases: Sequence[Case], given: Answers, rules: Rules
) -> OnLocator | None:
    """None unless some case has both a box and a locator that could have drawn it."""
    if not any(_has_both(case, loader) for case in cases):
        return None
    crops, overlaps = [], {view: list[float]() for view in manifest.views}
    for case in track(cases, "Locating"):
        found = loader.crops(case)
        if _has_both(case, loader):
            drawn, found = found[0].box, loader.crops(replace(case, roi=None, mask=None))
            overlaps[case.view].append(_overlap(drawn, found))
        crops.append(found)
    try:
        rows = gather(cases, crops, loader)
    except NothingUsableError:  # the locator left no patient to judge, which is a finding and no fault of the table
        located = replace(given.take([]), unusable=len(given.cases) + given.unusable)
    else:
        located = by_patient(score(rows, run, manifest), rules)
    comparison = compare({GIVEN: given, LOCATED: located}, manifest.positive_index)
    views = {view: _boxes(each) for view, each in overlaps.items() if each}
    return OnLocator(views, comparison.pairs[0].auc_difference if comparison.pairs else None, comparison)


def iou(first: Box, second: Box) -> float:
    starts, sizes = np.array([first, second]).reshape(2, 2, 2).swapaxes(0, 1)
    shared = np.maximum((starts + sizes).min(0) - starts.max(0), 0).prod()
    return float(shared / (sizes.prod(1).sum() - shared))


def _has_both(case: Case, loader: CaseLoader) -> bool:
    boxed = case.mask is not None if case.roi is None else not is_full(case.roi)
    extractor = loader.extractors[case.view]
    return boxed and extractor.locator is not None and extractor.view.region == "box"


def _overlap(drawn: Box, crops: Sequence[Crop]) -> float:
    """The mean over a clip's chosen frames, or NaN if the organ was not found."""
    found = [iou(drawn, region.box) for region in crops if not NOTHING_FOUND & set(region.codes)]
    return float(np.mean(found)) if found else np.nan


def _boxes(overlaps: Sequence[float]) -> Boxes:
    found = [each for each in overlaps if not np.isnan(each)]
    return Boxes(
        images=len(overlaps),
        not_found=proportion(len(overlaps) - len(found), len(overlaps)),
        mean_iou=float(np.mean(found)) if found else None,
        median_iou=float(np.median(found)) if found else None,
        overlapping=proportion(sum(each >= GOOD_IOU for each in found), len(overlaps)),
    )
