"""From a still and a box to what the model reads. Training, evaluation and the device all come this way."""

from dataclasses import replace

from sonoedge.inputs.clip import Clip
from sonoedge.inputs.still import DecodedImage, read_reduced
from sonoedge.manifest import View
from sonoedge.preprocess import is_full, locate, shorter_side
from sonoedge.regions.auto_box import box_on
from sonoedge.regions.cropper import Crop, Cropper
from sonoedge.regions.inputs import InputImage, StoredCrop
from sonoedge.regions.organ import OrganLocator
from sonoedge.screen.geometry import part_of, share_of, to_box
from sonoedge.screen.scan import VIEWING_SIDE, Scan, could_be_photo, search

__all__ = ["Crop", "cut", "decode", "extract", "find_screen"]

LOCATING_SIDE = 500
ROUND_TRIP = 0.01  # of its size, a box moves on its way to the plane and back


def extract(
    marked: InputImage,
    view: View,
    source: str | None = None,
    backend: str | None = None,
    threads: int | None = None,
    locator: OrganLocator | None = None,
) -> Crop:
    cutter, still = Cropper(view, locator, False, backend, threads), marked.image
    if isinstance(still, StoredCrop):
        region = cutter.export(still.image, (0, 0, *still.image.size)).finish()
        return replace(region, source=still.source, frame=still.frame)
    if isinstance(still, Scan):
        return _from_scan(still, marked, cutter)
    picture = decode(marked, view, source)
    region = cut(picture, find_screen(picture, marked, source, backend, threads), marked, cutter)
    return replace(region, source="photo") if source == "photo" else region  # a finished crop of one too


def decode(marked: InputImage, view: View, source: str | None = None) -> DecodedImage:
    """No larger than the box needs, if it may be a photo."""
    name, still, roi = marked
    assert not isinstance(still, Scan | Clip | StoredCrop)
    if roi is None:
        return read_reduced(still, name, VIEWING_SIDE)
    most = 1 if source == "export" or is_full(roi) else shorter_side(roi) / Cropper(view).enough
    return read_reduced(still, name, LOCATING_SIDE, most)


def find_screen(
    picture: DecodedImage, marked: InputImage, source: str | None, backend: str | None, threads: int | None
) -> Scan | None:
    """None for an export with a box, which is cropped as it is."""
    if marked.roi is None:
        return search(picture, source, backend, threads)
    if source == "export" or is_full(marked.roi) or not (source or could_be_photo(picture)):
        return None
    scan = search(picture, source, backend, threads)
    return scan if scan.source == "photo" else None


def cut(picture: DecodedImage, scan: Scan | None, marked: InputImage, cutter: Cropper) -> Crop:
    if marked.roi is None:
        assert scan is not None
        return cutter.by_rule(scan).finish()
    if scan is None:
        marks = picture.full(), marked.roi, marked.name
        return (cutter.refusal(*marks) or cutter.marked_export(*marks)).finish()
    box = locate(marked.roi, picture.size, marked.name)
    region = cutter.marked_photo(scan, scan.plane.bounds_of(box) if scan.plane else None, box).finish()
    moved = max(abs(after - before) for after, before in zip(region.box, box, strict=True))
    return region if moved > ROUND_TRIP * max(box[2:]) else replace(region, box=box)


def _from_scan(scan: Scan, marked: InputImage, cutter: Cropper) -> Crop:
    """Boxes are in pixels of `scan.image`, but a photo is still resampled only once."""
    if scan.bounds is None:
        return cutter.by_rule(scan).finish()
    size = scan.plane.size_of(scan.bounds) if scan.plane else box_on(scan, scan.bounds)[2:]
    if marked.roi is None:
        draft = cutter.by_rule(scan)
        return replace(draft.finish(), box=to_box(share_of(draft.bounds or scan.bounds, scan.bounds), size))
    box = cutter.box(marked.roi, size, f"the scan in {marked.name}")
    if scan.plane:
        return replace(cutter.photo(scan.plane, part_of(scan.bounds, size, box)).finish(), box=box)
    assert scan.image is not None
    return (cutter.refusal(scan.image, box, marked.name) or cutter.export(scan.image, box)).finish()
