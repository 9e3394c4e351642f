"""The SDK's answer for crops that were cut earlier, from originals that are gone."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from PIL import Image

from sonoedge import ImageResult, Model, Result, StoredCrop
from sonoedge.render.picture import result_tiles
from sonoedge_app.exam import Shot

Crops = Sequence[tuple[Shot, Sequence[Image.Image]]]


def judge(model: Model, crops: Crops, values: Mapping[str, str]) -> Result:
    """Images are named by their shots."""
    views: dict[str, list[StoredCrop]] = {view: [] for view in model.manifest.views}
    for shot, images in crops:
        pairs = zip(images, shot.frames, strict=True)
        views[shot.view] += [StoredCrop(image, shot.source, frame, shot.code) for image, frame in pairs]
    return model.predict(views, clinical=values)


def faults_of(result: Result, shot: Shot) -> list[str]:
    """Why this shot took no part, if none of its crops did."""
    images = _images_of(result, shot)
    return [reason.code for reason in images[0].reasons] if all(image.reasons for image in images) else []


def heatmap_of(result: Result, shot: Shot) -> Image.Image | None:
    for image in _images_of(result, shot):
        if image.heatmap is not None:
            return result_tiles(replace(result, images=(image,)))[1].image
    return None


def _images_of(result: Result, shot: Shot) -> list[ImageResult]:
    return [image for image in result.images if image.name == shot.code]
