"""The stages that one still passes, in order: `decode`, `find_screen`, `cut`."""

from dataclasses import replace

from sonoedge.inputs.clip import Clip
from sonoedge.inputs.still import DecodedImage, read_reduced
from sonoedge.manifest import View
from sonoedge.preprocess import Box, is_full, locate, shorter_side
from sonoedge.regions.auto_box import box_on, choose_region
from sonoedge.regions.cropper import Crop, Cropper
from sonoedge.regions.inputs import InputImage, StoredCrop
from sonoedge.screen.geometry import Bounds, part_of, share_of, to_box
from sonoedge.screen.scan import VIEWING_SIDE, Scan, could_be_photo, search

LOCATING_SIDE = 500  # pixels on a photo's longer side that are enough to find its screen
ROUND_TRIP = 0.01  # a box may move by this share of its size when it is mapped to the screen and back


def decode(given: InputImage, view: View, source: str | None = None) -> DecodedImage:
    """A picture that may be a photo is decoded no larger than its box needs."""
    name, image, roi = given.name, given.image, given.roi
    assert not isinstance(image, Scan | Clip | StoredCrop)
    if roi is None:
        return read_reduced(image, name, VIEWING_SIDE).turned(given.turns)
    most_shrink = 1 if source == "export" or is_full(roi) else shorter_side(roi) / Cropper(view).least_side
    return read_reduced(image, name, LOCATING_SIDE, most_shrink).turned(given.turns)


def find_screen(
    picture: DecodedImage, given: InputImage, source: str | None, backend: str | None, threads: int | None
) -> Scan | None:
    """None for an export with a box, which is cropped as it is."""
    if given.roi is None:
        return search(picture, source, backend, threads)
    if source == "export" or is_full(given.roi) or not (source or could_be_photo(picture)):
        return None
    scan = search(picture, source, backend, threads)
    return scan if scan.source == "photo" else None


def cut(picture: DecodedImage, scan: Scan | None, given: InputImage, cropper: Cropper) -> Crop:
    """Crop and check the region: by the view's rule, by a box on an export, or by a box on a photo."""
    name, roi = given.name, given.roi
    if roi is None:
        assert scan is not None
        return _by_rule(scan, cropper)[0]
    if scan is None:
        image = picture.full()
        refused = cropper.refuse_whole_screen(DecodedImage.of(image), roi, name)
        return refused or cropper.from_export(image, *cropper.box_on_export(roi, image.size, name))
    return _by_box_on_photo(scan, locate(roi, picture.size, name), cropper)


def cut_scan(scan: Scan, given: InputImage, cropper: Cropper) -> Crop:
    """For the caller's own `Scan`. Boxes are in pixels of `scan.image`, but a photo is still resampled only once."""
    if scan.bounds is None:
        return cropper.not_found(scan)
    size = scan.plane.size_of(scan.bounds) if scan.plane else box_on(scan, scan.bounds)[2:]
    if given.roi is None:
        crop, bounds = _by_rule(scan, cropper)
        return replace(crop, box=to_box(share_of(bounds or scan.bounds, scan.bounds), size))
    box, _ = cropper.box_on_export(given.roi, size, f"the scan in {given.name}")
    if scan.plane:
        return replace(cropper.from_photo(scan.plane, part_of(scan.bounds, size, box)), box=box)
    assert scan.image is not None
    refused = cropper.refuse_whole_screen(DecodedImage.of(scan.image), box, given.name)
    return refused or cropper.from_export(scan.image, box)


def cut_stored(stored: StoredCrop, cropper: Cropper) -> Crop:
    crop = cropper.from_export(stored.image, (0, 0, *stored.image.size))
    return replace(crop, source=stored.source, frame=stored.frame)


def _by_rule(scan: Scan, cropper: Cropper) -> tuple[Crop, Bounds | None]:
    region = choose_region(scan, cropper.view, cropper.locator)
    if region is None:
        return cropper.not_found(scan), None
    if scan.plane:
        return cropper.from_photo(scan.plane, region.bounds), region.bounds
    return cropper.from_export(scan.picture.full(), box_on(scan, region.bounds)), region.bounds


def _by_box_on_photo(scan: Scan, box: Box, cropper: Cropper) -> Crop:
    bounds = cropper.bounds_on_photo(scan.plane, scan.plane.bounds_of(box) if scan.plane else None)
    if not (scan.plane and bounds):
        return cropper.unusable(scan, box, "no_scan")
    crop = cropper.from_photo(scan.plane, bounds)
    moved = max(abs(after - before) for after, before in zip(crop.box, box, strict=True))
    return crop if moved > ROUND_TRIP * max(box[2:]) else replace(crop, box=box)
