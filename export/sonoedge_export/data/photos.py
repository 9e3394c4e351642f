"""Cases as the SDK would read them from phone photos: shown on a scanner, photographed, found and rectified."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed
from numpy.random import Generator
from PIL import Image

from sonoedge.arrays import Pixels
from sonoedge.extract import RegionExtractor
from sonoedge.manifest import View
from sonoedge.preprocess import Box
from sonoedge.regions.cropper import Crop, Cropper
from sonoedge.regions.inputs import InputImage
from sonoedge.regions.still import cut, decode, find_screen
from sonoedge_export.console import say, track
from sonoedge_export.data.cases import Case
from sonoedge_export.data.dataset import Dataset, gather
from sonoedge_export.data.loader import CaseLoader
from sonoedge_export.simulate.library import Library
from sonoedge_export.simulate.patterns import pick
from sonoedge_export.simulate.photo import Conditions, Photo, photograph
from sonoedge_export.simulate.vendor import make_screen

# A photo's longer side, in sides of the model's input, up to what a messenger app sends. Those to train on are
# coarser, which makes them harder and four times as quick.
MEASURING_SCALE, TRAINING_SCALE, PHOTO_SIDES = 22, 11, (480, 1600)
BOX_SLIP = 0.04  # of its size: how far each side of a hand-drawn box strays
FOR_MEASURING, FOR_TRAINING, FOR_THRESHOLDS = 0, 1, 2  # seeds, so that no photo serves two
RIM, RIMMED_EVERY = 1 / 60, 5  # of the box's size; one box in so many
REDRAWS = 10  # boxes on one photo, by someone who tries until there is an answer
REDRAWN_SHIFT, REDRAWN_SIZE = 0.05, 0.1  # standard deviations, in shares of the box


def photographed(cases: Sequence[Case], loader: CaseLoader) -> Dataset:
    """One ordinary photo of each case, the same in every run."""
    jobs = (delayed(_measured)(_shown(case, loader), row) for row, case in enumerate(cases))
    return gather(cases, track(Parallel(-1, return_as="generator")(jobs), "Simulating photos", len(cases)), loader)


def redrawn_photos(cases: Sequence[Case], loader: CaseLoader) -> Dataset:
    """Another photo of each case, with a row for each box that is drawn on it. Some boxes catch the scan's dark rim."""
    jobs = (delayed(_redrawn)(_shown(case, loader), row) for row, case in enumerate(cases))
    dataset = gather(cases, track(Parallel(-1, return_as="generator")(jobs), "Simulating photos", len(cases)), loader)
    return with_rims(dataset, slice(RIMMED_EVERY - 1, None, RIMMED_EVERY))


def with_rims(dataset: Dataset, rows: slice = slice(None)) -> Dataset:
    """A box that just passes the scan's edge has a thin black rim, which an untaught network reads as a finding."""
    feeds = tuple(feed.copy() for feed in dataset.feeds)
    for images in feeds[: len(dataset.images)]:
        down, across = (max(round(RIM * side), 1) for side in images.shape[1:3])
        inside = images[rows, down:-down, across:-across]
        images[rows] = np.pad(inside, [(0, 0), (down, down), (across, across), (0, 0)])
    return replace(dataset, feeds=feeds)


def with_photos(dataset: Dataset, loader: CaseLoader, count: int) -> Dataset:
    """Add this many photos of each row, to train on. The clean tensor stands in for one that is unusable."""
    if not count:
        return dataset
    say(f"Simulating {count} photos of each of {len(dataset.cases)} images")
    pairs = enumerate(zip(_each_row(dataset, loader), dataset.images[0], strict=True))
    jobs = (delayed(_retaken)(shown, tensor, row, count) for row, (shown, tensor) in pairs)
    photos = track(Parallel(-1, return_as="generator")(jobs), "Simulating photos", len(dataset.cases))
    return replace(dataset, photos=np.stack(list(photos)))


class Shown(NamedTuple):
    """What goes on the scanner's screen."""

    image: Image.Image
    box: Box
    view: View


def take_photo(random: Generator, shown: Shown, scale: int, conditions: Conditions | None = None) -> Photo:
    longer = int(np.clip(scale * max(shown.view.width, shown.view.height), *PHOTO_SIDES))
    display = round(longer * pick(random, (1, 0.94, 1.2, 1.33))), round(longer * 0.75)
    screen = make_screen(random, display, Library(), (np.asarray(shown.image), shown.box))
    size = (longer, longer * 3 // 4) if random.random() < 0.75 else (longer * 7 // 8, longer * 7 // 6)
    return photograph(random, screen, size, conditions or Conditions.ordinary(random))


def _each_row(dataset: Dataset, loader: CaseLoader) -> Iterator[Shown]:
    """A clip is read once, and has a row for each of its sound frames."""
    for case, _ in groupby(dataset.cases):
        yield from (_shown(case, loader, region) for region in loader.crops(case) if not region.codes)


def _shown(case: Case, loader: CaseLoader, region: Crop | None = None) -> Shown:
    """The box has its margin already."""
    return Shown(*loader.in_context(case, region), replace(loader.extractors[case.view].view, margin=0.0))


def _measured(shown: Shown, row: int) -> list[Crop]:
    photo = take_photo(np.random.default_rng([FOR_MEASURING, row]), shown, MEASURING_SCALE)
    return RegionExtractor(shown.view, threads=1).crops(InputImage("a photo", photo.pixels, photo.box))


def _redrawn(shown: Shown, row: int) -> list[Crop]:
    random = np.random.default_rng([FOR_THRESHOLDS, row])
    photo = take_photo(random, shown, MEASURING_SCALE)
    marked = InputImage("a photo", photo.pixels, photo.box)
    picture = decode(marked, shown.view, "photo")
    scan, crops = find_screen(picture, marked, "photo", None, 1), []
    for _ in range(REDRAWS):
        start, size = np.reshape(_drawn_box(random, photo), (2, 2))
        middle = start + size * random.normal(0.5, REDRAWN_SHIFT, 2)
        size = size * random.lognormal(0, REDRAWN_SIZE)
        crops.append(cut(picture, scan, marked._replace(roi=[*(middle - size / 2), *size]), Cropper(shown.view)))
    return crops


def _retaken(shown: Shown, clean: Pixels, row: int, count: int) -> Pixels:
    random, tensors = np.random.default_rng([FOR_TRAINING, row]), []
    for _ in range(count):
        photo = take_photo(random, shown, TRAINING_SCALE)
        given = InputImage("a photo", photo.pixels, _drawn_box(random, photo))
        (region,) = RegionExtractor(shown.view, threads=1).crops(given, "photo")
        tensors.append(clean if region.codes else region.tensor)
    return np.stack(tensors)


def _drawn_box(random: Generator, photo: Photo) -> list[float]:
    """Some people pass through the middles of a slanted region's sides, and some enclose its corners."""
    x, y, width, height = photo.box
    corners = photo.corners(photo.screen.organ)
    through, around = np.array([x, y, x + width, y + height]), np.concatenate([corners.min(0), corners.max(0)])
    sides = through + (around - through) * pick(random, (0, 0, random.random(), 1))
    sides += random.normal(0, BOX_SLIP * random.random(), 4) * (width, height, width, height)
    return [*sides[:2], *(sides[2:] - sides[:2])]
